import json

import cv2
import numpy as np
import pandas as pd

from hilum.evaluation import audit as auditing
from hilum.evaluation.task import UNKNOWN, Task
from hilum.stack import Stack


def made_up(n, k=2, seed=0):
    """Randomly labelled films of smooth noise, and their table."""
    random = np.random.default_rng(seed)
    films = np.array([cv2.resize(random.integers(0, 256, (12, 12), np.uint8), (256, 256)) for _ in range(n)])
    table = pd.DataFrame({"label": random.permutation([*"abcd"[:k]] * (n // k)), "group": np.arange(n)})
    blank = dict.fromkeys(["view", "modality", "site", "scanner", "sex"], "")
    sizes = {"width": 256, "height": 256, "bytes": random.integers(9000, 12000, n)}
    return table.assign(file="a.png", age=np.nan, synthetic=False, **blank, **sizes), films


def audit(table, films):
    pixels, masks, lungs = Stack((256, 256)), Stack((128, 128)), np.zeros((len(films), 128, 128), np.uint8)
    lungs[:, 24:104, 24:104] = 255
    pixels.extend(films)
    masks.extend(lungs)
    labels, classes = pd.factorize(table["label"], sort=True)
    audited = auditing.Audited(Task(tuple(classes)), labels[:, None], table, pixels, masks)
    result = auditing.audit(audited.select(np.flatnonzero(~table["synthetic"])), seed=0)
    return json.loads(json.dumps(result, allow_nan=False))


def mark(films, chosen):
    for i in np.flatnonzero(chosen):
        cv2.putText(films[i], "R", (8 + i % 5, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.3, 255)


def test_a_corner_marker_is_a_shortcut_and_disease_in_the_lungs_is_not():
    table, films = made_up(600)
    films[table["label"] == "a", 60:190, 60:190] = 255
    result = audit(table, films)
    assert result["verdict"] == "clear"
    assert list(result["probes"]) == ["file_facts", "border", "outside_lungs"]
    mark(films, table["label"] == "a")
    result = audit(table, films)
    assert result["verdict"] == "shortcut"
    assert result["probes"]["border"]["low"] > 0.9 > result["probes"]["file_facts"]["high"]


def test_one_give_away_class_of_four_is_not_averaged_away():
    table, films = made_up(120, 4)
    assert audit(table, films)["verdict"] != "shortcut"
    mark(films, table["label"] == "c")
    result = audit(table, films)
    assert (result["verdict"], result["probes"]["border"]["class"]) == ("shortcut", "c")


def test_file_facts_and_metadata_are_probed():
    table, films = made_up(60)
    first = table["label"] == "a"
    probes = audit(table.assign(width=256 + first, age=np.where(first, 4, 60)), films)["probes"]
    assert probes["file_facts"]["value"] == probes["metadata"]["value"] == 1


def test_recognising_a_patient_is_no_shortcut():
    table, films = made_up(30)
    again = np.repeat(np.arange(30), 5)
    assert audit(table.iloc[again], films[again])["verdict"] != "shortcut"


def test_a_one_class_site_counts_only_when_it_is_no_accident():
    table, films = made_up(100)
    table["site"] = [f"clinic {i // 2}" for i in range(100)]
    assert audit(table, films)["one_class_sites"] == []
    table.loc[table.index[table["label"] == "a"][:12], "site"] = "children’s"
    result = audit(table, films)
    assert (result["verdict"], result["one_class_sites"]) == ("shortcut", ["children’s"])
    assert result["sites"]["children’s"]["images"] == {"a": 12, "b": 0}


def test_synthetic_films_are_left_out_and_too_few_patients_settle_nothing():
    table, films = made_up(40)
    table["synthetic"] = (table["label"] == "a") & (table["group"] > 6)
    result = audit(table, films)
    assert (result["verdict"], result["probes"], result["too_few"]) == ("inconclusive", {}, ["a"])


def test_a_large_set_is_sampled_with_its_rare_class_whole(monkeypatch):
    monkeypatch.setattr(auditing, "MOST_IMAGES", 50)
    table, films = made_up(200)
    table["label"] = np.where(table["group"] < 12, "a", "b")
    mark(films, table["label"] == "a")
    result = audit(table, films)
    assert (result["images"], result["verdict"]) == (50, "shortcut")


def test_a_finding_without_labels_is_not_said_to_have_too_few_patients():
    table, films = made_up(6)
    pixels = Stack((256, 256))
    pixels.extend(films)
    targets = np.array([[n % 2, UNKNOWN] for n in range(6)])
    audited = auditing.Audited(Task(("Mass", "Edema"), findings=True), targets, table, pixels, pixels)
    assert auditing.audit(audited)["too_few"] == ["Mass"]
