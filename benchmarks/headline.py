"""COVID against Normal at home, from a cold cache: python benchmarks/headline.py DATA OUT [PYTHON]

Each model then predicts healthy people elsewhere. PYTHON is that of an environment with fastai and timm, which trains
on the same split.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import HILUM, shown, timed

import hilum

RUNS = {"default": (), "whole": ("--set", "region=whole")}
data, out = Path(sys.argv[1]), Path(sys.argv[2])
healthy = sorted(data.glob("lungs/images/*_0.*"))


def elsewhere(labels):
    print(f"Healthy people elsewhere called COVID: {np.count_nonzero(np.array(labels) == 'COVID')} of {len(labels)}")


for name, options in RUNS.items():
    with tempfile.TemporaryDirectory() as cache:
        command = (HILUM, "train", data / "radiography", "--classes", "COVID,Normal", "--out", out / name, *options)
        print("\n{}: {:.0f} s, {:.1f} GB".format(name, *timed(*command, cache=cache)))
    for key, score in json.loads((out / name / "metrics.json").read_text()).items():
        if isinstance(score, dict) and score.get("value") is not None:
            print(f"{key}: {shown(score)}")
    elsewhere([answer.label for answer in hilum.load(out / name).predict(healthy)])
    sys.stdout.flush()

for python in sys.argv[3:]:
    script = Path(__file__).parent / "peers" / "with_fastai.py"
    seconds, memory = timed(python, script, out / "default" / "split.csv", out / "fastai.json", *healthy)
    found = json.loads((out / "fastai.json").read_text())
    print(f"\nfastai: {seconds - found['seconds_after']:.0f} s, {memory:.1f} GB\naccuracy: {found['accuracy']:.1%}")
    elsewhere(found["labels"])
