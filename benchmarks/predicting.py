"""`hilum predict` against a plain timm loop, as whole processes: python benchmarks/predicting.py DATA RUN...

The first run is timed from Python too.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from common import HILUM, link, timed

PLAIN = """
import sys, pathlib, timm, torch
from PIL import Image
net = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=2).eval()
prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
files = sorted(pathlib.Path(sys.argv[1]).iterdir())
with torch.inference_mode():
    for i in range(0, len(files), 32):
        net(torch.stack([prepare(Image.open(f).convert("RGB")) for f in files[i : i + 32]])).softmax(1)
"""
API = "import hilum, sys; hilum.load(sys.argv[1]).predict(sys.argv[2])"

files, runs = sorted(Path(sys.argv[1]).glob("radiography/*/*"))[::5], sys.argv[2:]
print(f"hilum --help: {median(timed(HILUM, '--help')[0] for _ in range(5)):.2f} s")
with tempfile.TemporaryDirectory() as scratch:
    for count, repeats in ((1, 3), (2000, 1)):
        folder = link(files[:count], Path(scratch) / str(count))
        commands = {
            "timm": (sys.executable, "-c", PLAIN, folder),
            "Python": (sys.executable, "-c", API, runs[0], folder),
            **{
                run: (HILUM, "predict", run, folder, "--csv", Path(scratch) / f"{count}-{runs.index(run)}.csv")
                for run in runs
            },
        }
        seconds = {name: median(timed(*each)[0] for _ in range(repeats)) for name, each in commands.items()}
        for name, own in seconds.items():
            print(f"{count} files, {name}: {own:.2f} s, {seconds['timm'] / own:.1f} times as fast as timm", flush=True)
