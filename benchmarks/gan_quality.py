"""KID after equal time: python benchmarks/gan_quality.py DATA OUT SET [CONTESTANT]...

SET is radiography or indiana. The shipped generator has seen other films of the first, and none of the second.
The contestants are default, projected and plain; all of them run unless some are named.
"""

import sys
import time
from pathlib import Path

import numpy as np
import sources
import torch
from common import HILUM, link, timed
from PIL import Image
from torch import nn

from hilum.images import read_film
from hilum.report.pictures import sheet
from hilum.synthesis.judge import Judge
from hilum.synthesis.synthesizer import Synthesizer

SECONDS, EACH = 180, 300
data, out, random = Path(sys.argv[1]), Path(sys.argv[2]), np.random.default_rng(0)
if sys.argv[3] == "indiana":
    by_class = dict(list(sources.with_or_without(sources.indiana(data), "No Finding").groupby("label")))
else:
    by_class = {name: sources.unseen(sources.radiography(data, name)) for name in ("COVID", "Normal")}
drawn = {name: random.permutation(films["file"].to_numpy()) for name, films in by_class.items()}
for name, files in drawn.items():
    link(files[:EACH], out / "data" / name)


def read(part):
    return np.stack([read_film(file, 64).pixels for files in drawn.values() for file in files[part]])


def plain_dcgan():
    """Width 64, batch 64, fp32, default initialisation."""

    def block(conv, a, b, act, *shape):
        return [conv(a, b, 4, *shape, bias=False), nn.BatchNorm2d(b), act]

    up, down = block(nn.ConvTranspose2d, 100, 512, nn.ReLU()), [nn.Conv2d(1, 64, 4, 2, 1), nn.LeakyReLU(0.2)]
    for width in (256, 128, 64):
        up += block(nn.ConvTranspose2d, 2 * width, width, nn.ReLU(), 2, 1)
        down += block(nn.Conv2d, 16384 // width, 32768 // width, nn.LeakyReLU(0.2), 2, 1)
    g, d = nn.Sequential(*up, nn.ConvTranspose2d(64, 1, 4, 2, 1), nn.Tanh()), nn.Sequential(*down, nn.Conv2d(512, 1, 4))
    steps = [torch.optim.Adam(net.parameters(), 2e-4, (0.5, 0.999)) for net in (d, g)]
    films, cost, end = (
        torch.from_numpy(read(slice(EACH)))[:, None] / 127.5 - 1,
        nn.Softplus(),
        time.monotonic() + SECONDS,
    )
    while time.monotonic() < end:
        real, fake = films[torch.randint(len(films), (64,))], g(torch.randn(64, 100, 1, 1))
        for optimizer in steps:
            optimizer.zero_grad()
            (cost(-d(real)) + cost(d(fake.detach())) if optimizer is steps[0] else cost(-d(fake))).mean().backward()
            optimizer.step()
    with torch.no_grad():
        return ((g(torch.randn(EACH, 100, 1, 1))[:, 0] + 1) * 127.5).byte().numpy()


def hilum_gan(name, *settings):
    options = [part for setting in settings for part in ("--set", setting)]
    timed(HILUM, "gan", "train", out / "data", "--out", out / name, "--time", SECONDS, *options)
    gan = Synthesizer.load(out / name)
    return random.permutation(np.concatenate([b for label in (0, 1) for b in gan.sample(label, EACH // 2, 0)]))


contestants = {
    "default": lambda: hilum_gan("default"),
    # Width 24 at 64 px from scratch, with all of its time for training.
    "projected": lambda: hilum_gan(
        "projected", "start=random", "size=64", "widths=192,96,48,24", "batch=16", "judged=0"
    ),
    "plain": plain_dcgan,
}
unseen, judge = random.permutation(read(slice(EACH, EACH + EACH // 2))), Judge()
for name in sys.argv[4:] or contestants:
    films = contestants[name]()
    Image.fromarray(sheet(films[:32], 8)).save(out / f"{name}.png")
    found = judge.quality(unseen, films, 64)
    kid, floor = ("{:.0f} ± {:.0f}".format(*np.multiply(1000, each)) for each in (found.kid, found.kid_floor))
    print(f"{name}: KID × 1000 {kid} (floor {floor}), FID {found.fid:.0f}, diversity {found.diversity:.2f}", flush=True)
