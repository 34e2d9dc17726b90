"""Time and memory from 10,000 to 100,000 films, cold: python benchmarks/scaling.py DATA OUT

The films are those of `radiography`, each turned, zoomed and shifted at random, and every fiftieth is saved twice.
Scores on them mean nothing, since one patient's variants lie on both sides of the split.
"""

import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from common import HILUM, link, timed

from hilum.data import copies
from hilum.images import read_many
from hilum.threads import in_threads

COUNTS = (10_000, 100_000)
data, out = Path(sys.argv[1]), Path(sys.argv[2])
sources = [path for name in ("COVID", "Normal") for path in sorted((data / "radiography" / name).iterdir())]


def make(number):
    twice = number % 50 == 49
    random = np.random.default_rng(number - twice)
    source = sources[random.integers(len(sources))]
    path = out / "films" / source.parent.name / f"{number:06}.jpg"
    if not path.exists():
        film = cv2.imread(str(source), cv2.IMREAD_GRAYSCALE)
        move = cv2.getRotationMatrix2D((112, 112), random.uniform(-7, 7), random.uniform(0.95, 1.12))
        move[:, 2] += random.uniform(-9, 9, 2)
        film = cv2.warpAffine(film, move, (224, 224), borderMode=cv2.BORDER_REPLICATE)
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(
            str(path), cv2.resize(film, (200, 200)) if twice else film, [cv2.IMWRITE_JPEG_QUALITY, 90 - 20 * twice]
        )
    return path


files = list(in_threads(make, range(max(COUNTS))))
signatures = np.stack([copies.signature(film.pixels) for film in read_many(files)])
for count in COUNTS:
    start = time.monotonic()
    sets = copies.copy_sets(signatures[:count])
    found = np.count_nonzero(sets[48::50] == sets[49::50])
    print(f"{count:,} films, near-copy search: {time.monotonic() - start:.1f} s, found {found} of {count // 50}")
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        films, run = Path(scratch) / "films", Path(scratch) / "run"
        for name in ("COVID", "Normal"):
            link((file for file in files[:count] if file.parent.name == name), films / name)
        commands = {"inspect": ("--json",), "train": ("--out", run, "--time", "1h")}  # long enough for every film
        for name, options in commands.items():
            with tempfile.TemporaryDirectory(dir=scratch) as cache:
                seconds, memory = timed(HILUM, name, films, *options, cache=cache)
            print(f"{count:,} films, {name}: {seconds:.0f} s, {memory:.1f} GB", flush=True)
