"""Record which films the shipped networks were trained on: python scripts/build_fingerprints.py DATA WORK

Run it after rebuilding any of them. WORK is the folder that build_encoder.py worked in. The entries of earlier
releases' networks are kept, since saved models carry those networks.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from anatomy_data import lung_films, unlabelled_films, view_films

from hilum.anatomy import encoder, lungs, view
from hilum.data import copies, pretraining
from hilum.images import read_many
from hilum.model.manifest import checksum
from hilum.synthesis import start


def record(network, files):
    signatures = np.stack([copies.signature(film.pixels) for film in read_many(files)])
    entries = dict(np.load(pretraining.SHIPPED)) if pretraining.SHIPPED.exists() else {}
    entries[checksum(network)] = pretraining.sketches(signatures)
    np.savez(pretraining.SHIPPED, **entries)
    print(f"{network.name}: {len(files):,} films")


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:3])
    corpus = pd.read_csv(work / "corpus.csv")
    pretraining_films = [data / file for file in corpus["file"][~corpus["held_out"]]]
    record(encoder.SHIPPED, pretraining_films)
    with_masks = lung_films(data).query("not held_out")["path"].tolist()
    record(lungs.SHIPPED, with_masks + [data / file for file in unlabelled_films(corpus)["file"]])
    record(view.SHIPPED, view_films(data).query("not held_out")["path"].tolist())
    record(start.SHIPPED, pretraining_films)
