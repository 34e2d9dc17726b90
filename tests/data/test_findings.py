from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from images.samples import put

from hilum.data import load_dataset, plan_splits
from hilum.data.labels import with_bars
from hilum.errors import HilumError

NAMES = ["Edema", "Mass", "Pleural Effusion"]
TRUTH = [[], [], ["Edema"], ["Mass"], ["Mass", "Edema"], ["Pleural Effusion", "Edema"], NAMES[1:], NAMES[2:]]
TARGETS = [[float(name in present) for name in NAMES] for present in TRUTH]
NAN = float("nan")


def cells(write):
    return [{"image_id": f"f{n}", "labels": write(present or ["No Finding"])} for n, present in enumerate(TRUTH)]


def columns(yes, no):
    return [{"file": f"f{n}"} | {name: yes if name in has else no for name in NAMES} for n, has in enumerate(TRUTH)]


def readers():
    """One reader marks all that is there, and one only the first of it. The third sees a mass on healthy films."""
    return [
        {"image_id": f"f{n}", "class_name": name, "rad_id": reader}
        for n, present in enumerate(TRUTH)
        for reader in ("R1", "R2", "R3")
        for name in {"R1": present, "R2": present[:1], "R3": present[:1] or ["Mass", "Mass"]}[reader] or ["No Finding"]
    ]


FORMS = {
    "bars": cells("|".join),
    "semicolons": cells("; ".join),
    "a list as text": cells(str),
    "a list": cells(list),
    "a row each": [{"file": f"f{n}", "label": name} for n, has in enumerate(TRUTH) for name in has or ["No Finding"]],
    "a row each, absent too": [
        {"file": f"f{n}", "finding": name, "present": name in has} for n, has in enumerate(TRUTH) for name in NAMES
    ],
    "a row each, with any name for the answer": [
        {"file": f"f{n}", "finding": name, "result": name in has} for n, has in enumerate(TRUTH) for name in NAMES
    ],
    "numbered columns": [
        dict(zip(["file", "Finding", "Finding 2"], [f"f{n}", *has, "No Finding", "No Finding"], strict=False))
        for n, has in enumerate(TRUTH)
    ],
    "readers": readers(),
    "columns": columns(1, 0),
    "columns with blanks": columns("1.0", ""),
    "readers' columns": [*columns("YES", "NO"), *columns("YES", "NO"), *columns("NO", "YES")],
    "study folders": [
        {"subject_id": 900 + n, "study_id": 50000 + n} | {name: float(name in has) for name in NAMES}
        for n, has in enumerate(TRUTH)
    ],
}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    root = put(tmp_path_factory.mktemp("films"), {f"p{900 + n}/s{50000 + n}/f{n}.png": n for n in range(len(TRUTH))})
    return lambda rows, **options: load_dataset(pd.DataFrame(rows), images=root, side=64, **options)


def labels(dataset):
    return {Path(row.file).stem: row.label for row in dataset.table.itertuples()}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same(load, form):
    dataset = load(FORMS[form], findings="all")
    assert (dataset.classes, dataset.targets.tolist(), dataset.targets.dtype) == (NAMES, TARGETS, np.float32)
    assert list(dataset.table["label"]) == ["|".join(sorted(present)) or "No Finding" for present in TRUTH]
    assert dataset.fingerprint == load(FORMS["bars"], findings="all").fingerprint
    assert all(item.kind == "ignored" for item in dataset.skipped)

    two = load(FORMS[form], classes="Edema,Mass,No Finding")
    assert two.targets is None
    assert list(labels(two).values()) == ["No Finding", "No Finding", "Edema", "Mass", "Edema", "Mass"]
    assert [Path(item.file).stem for item in two.skipped if item.kind == "excluded"] == ["f4", "f7"]
    with pytest.raises(HilumError, match=r"3 of 8 images have several findings.*--findings"):
        load(FORMS[form])


def test_findings_are_picked_ordered_and_renamed(load):
    dataset = load(FORMS["bars"], findings=["pleural_effusion", "normal", "Any=Mass|Edema"])
    assert dataset.classes == ["pleural_effusion", "Any"]
    assert dataset.targets.tolist() == [[row[2], max(row[:2])] for row in TARGETS]
    with pytest.raises(HilumError, match=r"'Hernia'.*'Edema', 'Mass'"):
        load(FORMS["bars"], findings="Mass,Hernia")
    assert np.isnan(load(FORMS["bars"], findings="Mass,Hernia", allow_absent=True).targets[:, 1]).all()
    with pytest.raises(HilumError, match="only one"):
        load(FORMS["bars"], findings="Mass", classes="Mass,Edema")


CHEXPERT = [
    {"Path": f"f{n}.png", "Frontal/Lateral": "Frontal", "No Finding": normal, "Edema": edema, "Mass": mass}
    for n, (normal, edema, mass) in enumerate([(1, "", ""), ("", -1, 1), ("", 1, -1), ("", 0, -1), ("", "", 1)])
]


def test_uncertain_labels(load):
    dataset = load(CHEXPERT, findings="all")
    np.testing.assert_array_equal(dataset.targets, [[0, 0], [NAN, 1], [1, NAN], [0, NAN], [0, 1]])
    assert replace(dataset, targets=np.nan_to_num(dataset.targets)).fingerprint != dataset.fingerprint
    np.testing.assert_array_equal(dataset.without([1, 1, 0, 0, 1], "x").targets, [[1, NAN], [0, NAN]])
    assert labels(load(CHEXPERT, classes="Edema,No Finding")) == {"f0": "No Finding", "f2": "Edema"}
    assert labels(load(CHEXPERT, classes="Edema,rest=*")) == {"f0": "rest", "f2": "Edema", "f3": "rest", "f4": "rest"}
    assert labels(load(CHEXPERT, columns={"label": "Edema"})) == {"f0": "0", "f2": "1", "f3": "0", "f4": "0"}


def test_tied_readers_leave_a_finding_unknown(load):
    said = [("f0", "A", "Mass"), ("f0", "B", "normal"), ("f1", "A", "Mass"), ("f1", "B", "Mass")]
    dataset = load([{"file": file, "reader": reader, "label": label} for file, reader, label in said], findings="all")
    np.testing.assert_array_equal(dataset.targets, [[NAN], [1]])


def test_one_hot_columns_are_classes_and_an_unread_row_has_no_label(load):
    marks = [(1, 0), (0, 1), ("", ""), (0, 0)]
    rows = [{"filename": f"f{n}", "normal": normal, "typical": typical} for n, (normal, typical) in enumerate(marks)]
    assert labels(load(rows)) == {"f0": "normal", "f1": "typical"}


def test_a_slip_in_a_findings_column_is_named(load):
    rows = columns(1, 0)
    rows[3]["Mass"] = "maybe"
    with pytest.raises(HilumError, match=r"'maybe' under 'Mass'"):
        load(rows, findings="all")


def test_a_finding_that_one_site_never_mentions_is_unknown_there(tmp_path):
    put(tmp_path, {"a/Mass/0.png": 0, "b/Edema/1.png": 1, "b/notes/x.pdf": "", "c/normal/2.png": 2})
    dataset = load_dataset([tmp_path / name for name in "abc"], findings="all", side=64)
    np.testing.assert_array_equal(dataset.targets, [[NAN, 1], [1, NAN], [0, 0]])


def test_with_findings(load):
    dataset = load(FORMS["bars"], findings="all").with_findings(["Hernia", "pleural_effusion", "Edema"])
    np.testing.assert_array_equal(dataset.targets, [[NAN, row[2], row[0]] for row in TARGETS])
    assert list(dataset.table["label"][3:6]) == ["No Finding", "Edema", "pleural_effusion|Edema"]
    with pytest.raises(HilumError, match="Every finding is too rare"):
        dataset.without_rare_findings()


def test_rare_findings_are_spread_over_the_folds_or_dropped(tmp_path):
    written = ["Hernia|Mass"] * 5 + ["Fibrosis"] + ["Mass"] * 10 + ["No Finding"] * 14
    frame = pd.DataFrame({"file": [f"{n}.png" for n in range(30)], "label": written})
    images = put(tmp_path, {f"{n}.png": n for n in range(30)})
    dataset = load_dataset(frame, images=images, findings="all", side=64)
    plan = plan_splits(dataset, folds=None, seed=0)
    assert [dataset.targets[fold.test, 1:].sum(0).tolist() for fold in plan.folds] == [[1, 3]] * 5
    common = dataset.without_rare_findings()
    assert (common.classes, common.targets.shape, len(dataset.notes)) == (["Mass"], (30, 1), len(common.notes) - 1)
    assert "Fibrosis (1 with, 29 without), Hernia (5 with, 25 without)" in common.notes[-1]


def test_a_blank_among_spelt_out_zeros_is_unknown(load):
    rows = [row | {"Notes": ""} for row in columns(1, 0)]
    rows[0] |= dict.fromkeys(NAMES, "")
    rows[1]["Mass"], rows[2]["Mass"] = "", -1
    dataset = load(rows, findings="all")
    assert [item.reason for item in dataset.skipped] == ["its row has no label"]
    np.testing.assert_array_equal(dataset.targets, [[0, NAN, 0], [1, NAN, 0], *TARGETS[3:]])


@pytest.mark.parametrize("last", ["1", "?", "#N/A"])
def test_gaps_in_one_column_of_ones_and_zeros_are_not_healthy(load, last):
    rows = [{"file": f"f{n}", "TB": cell, "Notes": ""} for n, cell in enumerate(["1.0", "0.0", "", "", last])]
    assert list(load(rows).table["label"]).count("No Finding") == 1


def test_chexperts_blanks_stay_absent_beside_a_full_column(load):
    rows = [row | {"Portable": n % 2} for n, row in enumerate(columns(1, ""))]
    rows[0]["Edema"] = 0
    assert load(rows, findings=NAMES).targets.tolist() == TARGETS


def test_a_blank_verdict_among_spelt_out_ones_is_unknown(load):
    first, *others = FORMS["a row each, absent too"]
    np.testing.assert_array_equal(load([first | {"present": ""}, *others], findings="all").targets[0], [NAN, 0, 0])


def test_readers_columns_are_not_findings(load):
    with pytest.raises(HilumError, match="a column for each reader"):
        load([{"file": f"f{n}", "Reader 1": n % 2, "Reader 2": n // 4} for n in range(8)], findings="all")


def test_a_models_findings_are_found_under_their_usual_names(load):
    matched = load(FORMS["bars"], findings="all").with_findings(["Effusion", "Oedema"])
    assert matched.targets.tolist() == [[effusion, edema] for edema, _, effusion in TARGETS]


@pytest.mark.parametrize("findings", ["all", "Effusion"])
def test_two_usual_names_in_one_sheet_are_one_finding(load, findings):
    rows = [{"file": f"f{n}", "label": name} for n, name in enumerate(["Effusion", "pleural effusion", "normal"])]
    assert load(rows, findings=findings).targets.tolist() == [[1], [1], [0]]


def test_a_plus_between_two_names_parts_findings():
    lists, names = ["Edema + Mass", "Edema+Mass"], ["Edema", "+", "TB+", "TB +ve", "TB+ve", "HIV+ TB"]
    for are_findings in (True, False):
        assert list(with_bars(lists + names, are_findings, named=()).values()) == ["Edema|Mass"] * 2 + names
    assert with_bars(["TB", "TB+HIV"], False, named={"tb", "tb+hiv"})["TB+HIV"] == "TB+HIV"
