"""Fourteen findings against one, and both kinds of model at Indiana: python benchmarks/findings.py DATA OUT

The costs are of whole processes with a cold cache. The large set joins `nih` and `nih-128`.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import HILUM, link, timed

import hilum

SCORED = ("Effusion", "Cardiomegaly", "Atelectasis")
PREDICTED = 1000  # films
data, out = Path(sys.argv[1]).resolve(), Path(sys.argv[2])


def sheet_of(folder):
    sheet = pd.read_csv(data / folder / "labels.csv")
    files = [data / folder / "images" / name for name in sheet["Image Index"]]
    return pd.DataFrame({"file": files, "label": sheet["Finding Labels"], "patient": sheet["Patient ID"]})


def costs(films):
    sheet = out / f"{len(films)}.csv"
    films.to_csv(sheet, index=False)
    to_predict = link(films["file"][:PREDICTED], out / f"{len(films)}-films")
    for findings in ("Effusion", "all"):
        run = out / f"{len(films)}-{findings}"
        with tempfile.TemporaryDirectory() as cache:
            training, memory = timed(HILUM, "train", sheet, "--findings", findings, "--out", run, cache=cache)
        predicting, _ = timed(HILUM, "predict", run, to_predict, "--csv", run.with_suffix(".answers.csv"))
        print(f"{len(films):,} films, {findings}: train {training:.1f} s, {memory:.1f} GB; predict {predicting:.1f} s")


def at_indiana(name, run):
    scores = hilum.evaluate(run, data / "indiana/labels.csv", out / f"indiana-{name}", new_patients=True).metrics
    for finding in SCORED:
        print(
            f"{name}, {finding}: AUC",
            "{value:.3f} ({low:.3f} to {high:.3f})".format(**scores["per_class"][finding]["auc"]),
        )


out.mkdir(parents=True, exist_ok=True)
at_indiana("chest", "chest")
at_indiana("nih", hilum.train(data / "nih/labels.csv", out / "nih", findings="all"))
everything = pd.concat([sheet_of("nih"), sheet_of("nih-128")]).drop_duplicates("file")
costs(everything[:1000])
costs(everything)
