"""Rebuild the shipped view model, and score it on patients kept out: python scripts/build_view.py DATA"""

import sys
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import torch
from anatomy_data import view_films
from matplotlib.cbook import get_sample_data
from sklearn.datasets import load_sample_images
from torch import nn
from torch.nn import functional as F

from hilum.anatomy.graph import resized
from hilum.anatomy.view import SHIPPED, VIEWS, ViewCheck
from hilum.clock import Deadline
from hilum.images import read_film
from hilum.nets.backbones import Backbone
from hilum.nets.unet import standardise
from hilum.recipes.schema import Schedule
from hilum.training import loop
from hilum.training.artefacts import with_artefacts
from hilum.training.augment import chance
from hilum.training.export import halved, to_onnx
from hilum.training.session import Session

SIDE = 96
data, rng = Path(sys.argv[1]), np.random.default_rng(0)


def read(files):
    return np.stack([resized(read_film(file).pixels, SIDE) for file in files])


def scraps(pictures, count, smallest, largest):
    """Random pieces, turned any way up."""
    for picture in (pictures[i] for i in rng.integers(len(pictures), size=count)):
        tall, wide = (np.array(picture.shape) * rng.uniform(smallest, largest, 2)).astype(int)
        y, x = rng.integers(picture.shape[0] - tall + 1), rng.integers(picture.shape[1] - wide + 1)
        yield np.rot90(resized(picture[y : y + tall, x : x + wide], SIDE), rng.integers(4))


def drawing():
    """A blank, noise, a page of text, shapes, or something like a limb."""
    kind, canvas = rng.integers(6), np.full((256, 256), rng.choice([0, 255, rng.integers(256)]), np.uint8)
    if kind == 1:
        canvas = cv2.resize(rng.integers(256, size=rng.integers(2, 200, 2), dtype=np.uint8), (256, 256))
    for line in range(rng.integers(1, 14) if kind == 2 else 0):
        text = "".join(map(chr, rng.integers(48, 123, 24)))
        cv2.putText(canvas, text, (8, 20 + 18 * line), 0, 0.5, 255 - int(canvas[0, 0]))
    for _ in range(rng.integers(1, 25) if kind == 3 else 0):
        at, axes = rng.integers(256, size=2).tolist(), rng.integers(3, 90, 2).tolist()
        cv2.ellipse(canvas, at, axes, int(rng.integers(180)), 0, 360, int(rng.integers(256)), int(rng.choice([-1, 2])))
    if kind >= 4:
        canvas[:], ends = 0, np.array([[rng.integers(60, 200), -20], [rng.integers(60, 200), 280]])
        cv2.line(canvas, *ends.tolist(), int(rng.integers(60, 140)), int(rng.integers(50, 150)))
        for _ in range(rng.integers(1, 6)):
            bone = (ends + rng.integers(-35, 35, (2, 2))).tolist()
            cv2.line(canvas, *bone, int(rng.integers(150, 256)), int(rng.integers(6, 35)))
        canvas = np.rot90(cv2.GaussianBlur(canvas, (0, 0), rng.uniform(1, 4)), rng.integers(4))
    return resized(canvas, SIDE)


table = view_films(data)
training, in_cohen = table[~table.held_out], table.source == "cohen"
cohen = {kind: read(rows.path) for kind, rows in table[~table.held_out & in_cohen].groupby("kind")}
frontal = np.concatenate([read(training[training.source != "cohen"].path), cohen["frontal"], cohen["frontal"]])

photos = [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in load_sample_images().images]
photos.append(read_film(Path(get_sample_data("grace_hopper.jpg", asfileobj=False))).pixels)
large = [read_film(path).pixels for path in table[~table.held_out & in_cohen & (table.kind == "frontal")].path]
other = [*scraps(photos, 500, 0.15, 1), *scraps(large, 300, 0.12, 0.3), *(drawing() for _ in range(700))]
# view, pictures, share of each batch
sources = [
    ("frontal", frontal, 0.46),
    ("lateral", cohen["lateral"], 0.13),
    ("other", cohen["CT"], 0.13),
    ("other", np.stack(other), 0.12),
    ("negative", frontal, 0.07),
    ("rotated", frontal, 0.09),
]


class ViewNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = Backbone("mobilenetv3_small_100.lamb_in1k", SIDE)
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(576, len(VIEWS)))

    def forward(self, images):
        return self.head(self.backbone(standardise(images))[-1].mean((2, 3)))


class ViewJob(loop.Job):
    def __init__(self, machine):
        machine.seed(0)
        self.machine, self.module = machine, machine.place(ViewNet())
        self.optimizers = [loop.optimizer_for(self.module.parameters(), schedule)]

    def step(self, rows, done):
        drawn = [sources[i] for i in rng.choice(len(sources), len(rows), p=[s[2] for s in sources])]
        images = self.machine.tensor(np.stack([rng.choice(pictures) for _, pictures, _ in drawn]))
        images = with_artefacts(torch.where(chance(images, 0.5), images.flip(-1), images), share=0.6)
        for image, (view, _, _) in zip(images, drawn, strict=True):
            if view == "negative" or (view != "frontal" and rng.random() < 0.08):
                image.copy_(1 - image)
            if view == "rotated":
                image.copy_(image.rot90(int(rng.integers(1, 4)), (1, 2)))
        labels = torch.tensor([VIEWS.index(view) for view, _, _ in drawn], device=images.device)
        loss = F.cross_entropy(self.module.train()(images), labels, label_smoothing=0.02)
        self.machine.update(loss, self.optimizers[0])
        return {"loss": loss}


schedule = Schedule(rate=1.5e-3, decay="cosine", weight_decay=0.02, batch=64, epochs=1500)
session = Session()
job = ViewJob(session.machine)
loop.run("view", job, np.arange(schedule.batch), schedule, session, Deadline())
SHIPPED.write_bytes(halved(to_onnx(job.module, torch.zeros(1, 1, SIDE, SIDE), ["view"])))

check = ViewCheck()
tests = {f"cohen {kind}": read(rows.path) for kind, rows in table[table.held_out & in_cohen].groupby("kind")}
tests["negatives"], tests["rotated"] = (255 - tests["cohen frontal"], np.rot90(tests["cohen frontal"], 1, (1, 2)))
tests |= {name: read(rows.path) for name, rows in table[table.held_out & ~in_cohen].groupby("source")}
for name, films in tests.items():
    print(name, dict(Counter(check.views(films))))
