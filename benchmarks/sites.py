"""Several sites, and adapting: python benchmarks/sites.py DATA [--final] [planted] [held-out] [adapt]

--final changes the draws, and for `planted` the half of the patients that is scored.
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

PLANTED_DRAWS, ADAPT_DRAWS = 4, 60
LOCAL_FILMS = 20  # of each class

parser = argparse.ArgumentParser()
parser.add_argument("data", type=Path)
parser.add_argument("parts", nargs="*")
parser.add_argument("--final", action="store_true")
arguments = parser.parse_intermixed_args()
data, first_seed = arguments.data, 100 * arguments.final
scratch = tempfile.TemporaryDirectory()
shenzhen, montgomery = sources.tuberculosis(data, "CHN"), sources.tuberculosis(data, "MCU")


def new_folder():
    return tempfile.mkdtemp(dir=scratch.name)


def planted():
    """Nine tenths of the sick come from the first site, and nine tenths of the healthy from the second."""
    nih, indiana = sources.nih(data), sources.indiana(data)
    tasks = {"TB": (shenzhen, montgomery, 50)}
    for finding in ("Effusion", "Cardiomegaly"):
        tasks[finding] = (sources.with_or_without(nih, finding), sources.with_or_without(indiana, finding), 60)
    for sick, (first, second, each) in tasks.items():
        films = pd.concat([first.assign(site="first"), second.assign(site="second")], ignore_index=True)
        films = films.assign(label=np.where(films["label"] == sick, "sick", "healthy")).drop_duplicates("patient")
        aucs = np.array([planted_draw(films, each, first_seed + draw) for draw in range(PLANTED_DRAWS)])
        even, skewed, unnamed = aucs.mean(0)
        print(f"{sick}, AUC: even mix {even:.3f}, planted {skewed:.3f}, planted with no site given {unnamed:.3f}")


def planted_draw(films, each, seed):
    """AUCs after an even mix, the planted one, and the planted one with no site column. `each` is a class's size."""
    films = films.sample(frac=1, random_state=seed)
    pools = dict(list(films.groupby(["label", "site"])))

    def mix(share):
        most, rest = round(share * each), each - round(share * each)
        sizes = {("sick", "first"): most, ("healthy", "second"): most}
        return pd.concat([pool[: sizes.get(key, rest)] for key, pool in pools.items()])

    even, skewed = mix(0.5), mix(0.9)
    left = films.drop(even.index.union(skewed.index))
    test = sources.half(left, arguments.final).groupby(["label", "site"]).head(50)
    # Weights turn the test into the reverse of the planted mix, with no film thrown away.
    as_planted = (test["label"] == "sick") == (test["site"] == "first")
    weights = np.where(as_planted, 0.1, 0.9) / test.groupby(["label", "site"])["file"].transform("size")
    aucs = []
    for training in (even, skewed, skewed.drop(columns="site")):
        answers = hilum.load(hilum.train(training, new_folder(), folds=2)).predict(list(test["file"]))
        scores = [answer.probabilities.get("sick", 0) for answer in answers]
        aucs.append(roc_auc_score(test["label"] == "sick", scores, sample_weight=weights))
    return aucs


def held_out():
    """Does a run on both sites foretell what training on one and evaluating on the other gives?"""
    sites, settings = {"Shenzhen": shenzhen, "Montgomery": montgomery}, {"sensitivity": 0.9}
    both = pd.concat([films.assign(site=name) for name, films in sites.items()])
    foretold = hilum.train(both, new_folder(), positive="TB", settings=settings).metrics["sites_held_out"]
    for away, home in zip(sites, reversed(sites), strict=True):
        run = hilum.train(sites[home], new_folder(), positive="TB", folds=5, settings=settings)
        for how, scores in (
            ("held out", foretold[away]),
            ("evaluated", hilum.evaluate(run, sites[away], new_folder()).metrics),
        ):
            figures = ", ".join(f"{key} {scores[key]['value']:.3f}" for key in ("auc", "sensitivity", "specificity"))
            print(f"{away}, {how}: {figures}")


def adapt():
    """A Shenzhen model set to 90 % sensitivity is adapted on a few Montgomery films, and scored on the rest."""
    run = hilum.train(shenzhen, new_folder(), positive="TB", settings={"sensitivity": 0.9})
    print("Before adapting: sensitivity {:.1%}, specificity {:.1%}".format(*rates(run, montgomery)))
    found = []
    for draw in range(ADAPT_DRAWS):
        local = sources.drawn(montgomery, {"TB": LOCAL_FILMS, "Normal": LOCAL_FILMS}, first_seed + draw)
        found.append(rates(hilum.adapt(run, local, new_folder()), montgomery[~montgomery["file"].isin(local["file"])]))
    for name, own in zip(("sensitivity", "specificity"), np.transpose(found), strict=True):
        print(f"After adapting, {name}: mean {own.mean():.1%}, worst draw {own.min():.1%}")


def rates(run, films):
    called = np.array([answer.label == "TB" for answer in hilum.load(run).predict(list(films["file"]))])
    sick = (films["label"] == "TB").to_numpy()
    return called[sick].mean(), 1 - called[~sick].mean()


logging.getLogger("hilum").disabled = True
parts = {"planted": planted, "held-out": held_out, "adapt": adapt}
with scratch:
    for part in arguments.parts or parts:
        parts[part]()
