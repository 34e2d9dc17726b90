"""Train at one hospital, test at others: python benchmarks/hospitals.py DATA [--final] [--set KEY=VALUE]... [PART]...

Defaults are chosen without --final, on one half of each test source's patients. With it, the other half is scored.
The parts are covid, tuberculosis, findings, four-class and boxes; all of them run unless some are named.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import sources
from sklearn.metrics import roc_auc_score

import hilum
from hilum.evaluation.resaving import RESAVINGS
from hilum.images import read_film

FINDINGS = ("Effusion", "Cardiomegaly", "Atelectasis")
DRAWS = 2  # of each 200-film training set
RESAVED = 60  # films of each source

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("parts", nargs="*")
parser.add_argument("--final", action="store_true")
parser.add_argument("--set", action="append", default=[])
arguments = parser.parse_intermixed_args()
data, settings = arguments.data, dict(item.split("=", 1) for item in arguments.set)
scratch = tempfile.TemporaryDirectory()
small_set_aucs = []


def to_score(films):
    return sources.half(films, arguments.final)


def trained(films, own_settings=None, **options):
    folder = tempfile.mkdtemp(dir=scratch.name)
    return hilum.train(films, folder, settings=settings | (own_settings or {}), **options)


def predicted(run, films, name):
    """The films with the probability of `name`, and whether each was called that. A refusal is not called."""
    answers = hilum.load(run).predict(list(films["file"]))
    return films.assign(p=[a.probabilities.get(name, 0) for a in answers], called=[a.label == name for a in answers])


def auc(films, name):
    return roc_auc_score(films["label"] == name, films["p"])


def show(what, figure):
    print(f"{what}: {figure}", flush=True)


def covid():
    """All of the Radiography Database's COVID and Normal films train, less those that score it at home."""
    films = pd.concat([sources.radiography(data, label) for label in ("COVID", "Normal")], ignore_index=True)
    home = sources.drawn(to_score(sources.unseen(films)), {"COVID": 400, "Normal": 400}, seed=0)
    run = trained(films.assign(split=np.where(films["file"].isin(home["file"]), "test", "train")))
    show("COVID at home, AUC", f"{run.metrics['auc']['value']:.3f} on {run.metrics['images']} films")

    sick = predicted(run, to_score(sources.cohen_covid(data)), "COVID")
    healthy = {name: predicted(run, to_score(own), "COVID") for name, own in sources.healthy(data).items()}
    aucs = {name: auc(pd.concat([sick, own]), "COVID") for name, own in healthy.items()}
    show("COVID elsewhere, AUC", f"mean {np.mean(list(aucs.values())):.3f}, worst {min(aucs.values()):.3f}")
    show("COVID elsewhere, sensitivity", f"{sick['called'].mean():.1%} of {len(sick)}")
    for name, own in healthy.items():
        show(f"Healthy people called COVID, {name}", f"{own['called'].mean():.1%} of {len(own)}; AUC {aucs[name]:.3f}")
    stability(run, pd.concat([own[:RESAVED] for own in (home[::6], sick, *healthy.values())]))


def stability(run, films):
    model, random = hilum.load(run), np.random.default_rng(0)
    pictures = [read_film(file, None).pixels for file in films["file"]]
    before = np.array([answer.label for answer in model.predict(pictures)])
    for kind, resave in RESAVINGS.items():
        after = np.array([answer.label for answer in model.predict([resave(each, random) for each in pictures])])
        show(f"Labels changed by {kind}", f"{np.mean(before != after):.1%} of {len(films)}")


def tuberculosis():
    run = trained(sources.tuberculosis(data, "CHN"))
    show("Tuberculosis at home, AUC", f"{run.metrics['auc']['value']:.3f}")
    healthy = [own for name, own in sources.healthy(data).items() if name in ("Indiana", "Teaching")]
    tests = {"Montgomery": sources.tuberculosis(data, "MCU"), "TBX": pd.concat([sources.tbx(data), *healthy])}
    for name, films in tests.items():
        small_set_aucs.append(auc(predicted(run, to_score(films), "TB"), "TB"))
        show(f"Tuberculosis, Shenzhen to {name}, AUC", f"{small_set_aucs[-1]:.3f} on {len(to_score(films))} films")
    show("Hottest point in a tuberculosis box", pointing(run, to_score(sources.tbx(data)), "tbx", None))


def findings():
    """A finding against all other films. Up to 60 of the 200 training films have it."""
    hospitals = {"NIH": sources.nih(data), "Indiana": sources.indiana(data)}
    for home, away in (("NIH", "Indiana"), ("Indiana", "NIH")):
        for finding in FINDINGS:
            pool, test = (sources.with_or_without(hospitals[name], finding) for name in (home, away))
            test = sources.drawn(to_score(test), {finding: 150, "other": 300}, seed=0)
            having = min(60, (pool["label"] == finding).sum())
            aucs = []
            for seed in range(DRAWS):
                run = trained(sources.drawn(pool, {finding: having, "other": 200 - having}, seed), folds=2)
                aucs.append(auc(predicted(run, test, finding), finding))
            small_set_aucs.append(np.mean(aucs))
            show(f"{finding}, 200 films, {home} to {away}, AUC", f"{small_set_aucs[-1]:.3f}")


def four_class():
    """Too small to halve: the choosing uses the paper's 270 training films, and the final figure all 306."""
    sheet = pd.read_csv(data / "four-class-306.csv")
    sheet = sheet if arguments.final else sheet[sheet["split"] == "train"]
    metrics = trained(sheet.drop(columns="split"), images=data, folds=5).metrics
    show("Four classes, cross-validated accuracy", f"{metrics['accuracy']['value']:.1%} of {metrics['images']}")


def boxes():
    """Each model learns from labels alone, on the half of NIH's patients whose boxes are not scored."""
    nih = sources.nih(data)
    for finding in FINDINGS:
        pool = sources.with_or_without(sources.half(nih, not arguments.final), finding)
        films = sources.drawn(pool, {finding: 100, "other": 200}, seed=0)
        # A film's heat map is for its label, so the threshold is set to call most of them.
        run = trained(films, {"sensitivity": 0.9}, positive=finding, folds=2)
        show(f"Hottest point in a box of {finding}", pointing(run, to_score(nih), "nih", finding))


def pointing(run, films, folder, finding):
    """Of the boxed films that are called positive, the share whose hottest point lies in a box."""
    marks = pd.read_csv(data / folder / "boxes.csv")
    marks = marks[marks["label"] == finding] if finding else marks
    files = [file for file in films["file"] if Path(file).name in set(marks["file"])]
    hits = []
    for answer in hilum.load(run).predict(files, heatmaps=True):
        if answer.label == (finding or "TB"):
            down, across = (np.array(np.unravel_index(answer.heat.argmax(), answer.heat.shape)) + 0.5) / len(
                answer.heat
            )
            own = marks[marks["file"] == Path(answer.file).name]
            hits.append(((own.left <= across) & (across <= own.right) & (own.top <= down) & (down <= own.bottom)).any())
    return f"{np.mean(hits):.0%} of {len(hits)} found, among {len(files)}"


logging.getLogger("hilum").disabled = True
parts = {"covid": covid, "tuberculosis": tuberculosis, "findings": findings, "four-class": four_class, "boxes": boxes}
with scratch:
    for part in arguments.parts or parts:
        parts[part]()
if small_set_aucs:
    show("Small sets at another hospital, AUC", f"mean {np.mean(small_set_aucs):.3f}, worst {min(small_set_aucs):.3f}")
