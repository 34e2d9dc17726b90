"""What several test files share."""

import csv
import subprocess
import sys

import numpy as np
import pandas as pd
from PIL import Image

from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.task import Task

# The default recipe on a PyTorch backbone, small enough for a test.
QUICK = {"backbone": "resnet18", "image.size": 64, "gan.judged": 0}
TUNED = QUICK | {"fit.mode": "finetune", "fit.batch": 8, "fit.max_steps": 12, "fit.sizes": "48"}


def sets(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def cli(*arguments, **options):
    command = [sys.executable, "-m", "hilum", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def as_real(film, path, change=lambda pixels: pixels):
    """A simulated film without its mark."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(change(np.array(Image.open(film)))).save(path)
    return path


def held_out(truth, probabilities, predicted, groups, classes, positive=None, uncertain=None):
    """Predictions of one class for each film."""
    uncertain = np.zeros(len(truth), bool) if uncertain is None else uncertain
    task = Task(tuple(classes), positive)
    return HeldOut(task, truth[:, None], probabilities, predicted[:, None], uncertain[:, None], np.asarray(groups))


def table_of(folder):
    """The films in class folders, as a table."""
    paths = sorted(folder.glob("*/*"))
    return pd.DataFrame({"file": map(str, paths), "label": [path.parent.name for path in paths]})
