"""The nearest data to each paper's, as tables of `file`, `label`, `patient`, `split` and `elsewhere`.

The rows that are `elsewhere` are COVID films and healthy people from other collections. No test film of the
Radiography Database was seen by a shipped encoder or generator.
"""

from functools import cache

import numpy as np
import pandas as pd
import sources

from hilum.data import copies

TEST_FILMS = 600
ELSEWHERE = 250  # films of each class from the Radiography Database
HEALTHY_OF_A_SOURCE = 40
FEW_NORMALS, TEST_SHARE = 20, 0.2  # dcgan-vgg16 trains on 20 of its 25 normals


def radiography(data, classes):
    films = pd.concat([sources.radiography(data, label) for label in classes], ignore_index=True)
    sizes = (TEST_FILMS * films["label"].value_counts(normalize=True)).round().astype(int)
    test = sources.drawn(pd.concat([_scorable(data, label) for label in classes]), sizes.to_dict(), seed=0)
    home = films.assign(split=np.where(films["file"].isin(test["file"]), "test", "train"))
    healthy = [sources.half(own, final=True)[:HEALTHY_OF_A_SOURCE] for own in sources.healthy(data).values()]
    return _joined(home, pd.concat([sources.half(sources.cohen_covid(data), final=True), *healthy]))


def four_class(data, classes):
    """With the paper's own split."""
    sheet = _four_class_sheet(data)
    return _joined(sheet[sheet["label"].isin(classes)], _from_radiography(data))


def few_normals(data, classes):
    """All the COVID films of the four-class set, split by patient. The normals that do not train are all scored."""
    sheet, random = _four_class_sheet(data), np.random.default_rng(0)
    covid, normal = (random.permutation(sheet["patient"][sheet["label"] == label].unique()) for label in classes)
    normal_films = sheet["patient"].value_counts()[normal].cumsum().to_numpy()
    training = [*covid[round(TEST_SHARE * len(covid)) :], *normal[normal_films <= FEW_NORMALS]]
    home = sheet[sheet["label"].isin(classes)]
    return _joined(
        home.assign(split=np.where(home["patient"].isin(training), "train", "test")), _from_radiography(data)
    )


def _four_class_sheet(data):
    sheet = pd.read_csv(data / "four-class-306.csv").replace({"label": {"covid": "COVID", "normal": "Normal"}})
    return sheet.assign(file=[str(data / file) for file in sheet["file"]])


@cache
def _scorable(data, label):
    return sources.unseen(sources.half(sources.radiography(data, label), final=True))


@cache
def _from_radiography(data):
    """Less its copies of the four-class set's films."""
    films = pd.concat([_scorable(data, label) for label in ("COVID", "Normal")])
    sets = copies.copy_sets(sources.signatures([*films["file"], *_four_class_sheet(data)["file"]]))
    films = films[~np.isin(sets[: len(films)], sets[len(films) :])]
    return sources.drawn(films, {"COVID": ELSEWHERE, "Normal": ELSEWHERE}, seed=0)


def _joined(home, elsewhere):
    return pd.concat([home.assign(elsewhere=False), elsewhere.assign(split="test", elsewhere=True)], ignore_index=True)
