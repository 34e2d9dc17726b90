import shutil

import numpy as np
import pandas as pd
import pytest
from images.samples import put

from hilum.data import load_dataset, plan_splits, site_folds
from hilum.errors import HilumError


def hospital(root, first_seed, count=24, labels=("covid", "normal")):
    """A sheet with two films a patient, and patients numbered from 0."""
    rows = "".join(f"{n}.png,{labels[n // 2 % len(labels)]},{n // 2}\n" for n in range(count))
    files = {f"{n}.png": first_seed + n for n in range(count)}
    return put(root, files | {"labels.csv": "file,label,patient\n" + rows}) / "labels.csv"


@pytest.fixture(scope="module")
def sheets(tmp_path_factory):
    root = tmp_path_factory.mktemp("sites")
    return [hospital(root / "north", 0, 32), hospital(root / "south", 100), hospital(root / "west", 200, 8)]


def test_any_mixture_of_forms(tmp_path):
    folder = put(tmp_path / "leeds", {"COVID/1.png": 1, "Normal/2.png": 2})
    archive = shutil.make_archive(tmp_path / "york", "zip", put(tmp_path / "packed", {"Normal/3.png": 3}))
    named = put(tmp_path / "x", {"4.png": 4, "s.csv": "file,outcome,site\n4.png,COVID,Hull\n"}) / "s.csv"
    frame = pd.DataFrame({"file": [put(tmp_path, {"copy.png": 1}) / "copy.png"], "label": ["covid"]})
    dataset = load_dataset((folder, archive, named, frame), columns={"label": "outcome"}, side=64)
    table = dataset.table
    assert sorted(zip(table["site"], table["label"], strict=True)) == [
        ("Hull", "COVID"),
        ("leeds", "COVID"),
        ("leeds", "Normal"),
        ("table4", "COVID"),
        ("york", "Normal"),
    ]
    assert (len(dataset.duplicates), table["group"].nunique()) == (1, 4)
    with pytest.raises(HilumError, match="No sheet has a column 'typo'"):
        load_dataset([folder, frame], columns={"patient": "typo"}, side=64)


def test_a_list_of_one_is_that_one(sheets):
    assert load_dataset(sheets[:1], side=64).fingerprint == load_dataset(sheets[0], side=64).fingerprint


def test_sheets_of_one_name_go_by_their_folders_and_number_their_own_patients(sheets):
    table = load_dataset(sheets, side=64).table
    assert table.groupby("site")["group"].nunique().to_dict() == {"north": 16, "south": 12, "west": 4}
    assert table["group"].nunique() == 32


@pytest.mark.parametrize("findings", [None, "all"])
def test_a_site_fold_is_the_refit_on_the_other_sites(sheets, findings):
    def files(dataset, fold):
        return [list(dataset.table["file"][rows]) for rows in (fold.train, fold.val, fold.calibration)]

    dataset = load_dataset(sheets, findings=findings, side=64)
    plan = plan_splits(dataset, folds="site", seed=3)
    assert [(fold.name, fold.site, len(fold.test)) for fold in plan.folds] == [
        ("site1", "north", 32),
        ("site2", "south", 24),
    ]
    assert plan.names == ["site1"] * 32 + ["site2"] * 24 + ["train"] * 8
    assert sum(map(len, files(dataset, plan.final))) == 64
    again = site_folds(dataset, seed=3, val_share=0.08, calibration_share=0.10)
    for index, fold in enumerate(plan.folds):
        alone = load_dataset(sheets[:index] + sheets[index + 1 :], findings=findings, side=64)
        expected = files(alone, plan_splits(alone, folds=None, seed=3).final)
        assert files(dataset, fold) == files(dataset, again[index]) == expected


def test_a_group_at_two_sites_never_trains_for_either(sheets, tmp_path):
    dataset = load_dataset([sheets[0], hospital(tmp_path / "again", 31, labels=("normal", "covid"))], side=64)
    groups = dataset.table["group"].to_numpy()
    for fold in plan_splits(dataset, folds="site", seed=0).folds:
        fitted = np.concatenate([fold.train, fold.val, fold.calibration])
        assert set(groups[fitted]).isdisjoint(groups[fold.test])
        assert len(fitted) + len(fold.test) == len(dataset) - 2


def test_when_no_site_can_be_held_out(sheets, tmp_path):
    apart = [hospital(tmp_path / "a", 0, labels=["covid"]), hospital(tmp_path / "b", 100, labels=["normal"])]
    for data, cause in ((sheets[0], "needs two sites"), (apart, "None of the sites 'a', 'b'")):
        dataset = load_dataset(data, side=64)
        assert site_folds(dataset, seed=0) == []
        with pytest.raises(HilumError, match=cause):
            plan_splits(dataset, folds="site", seed=0)


@pytest.mark.parametrize("classes", ["Normal=0,TB=1", "TB=1,Normal=*"])
def test_renaming_one_sites_classes_keeps_a_site_that_has_those_names_already(tmp_path, classes):
    north, south = hospital(tmp_path / "north", 0, 4, "01"), hospital(tmp_path / "south", 10, 4, ("normal", "TB"))
    table = load_dataset([north, south], classes=classes, side=64).table
    assert table.groupby("site")["label"].agg(list).to_dict() == {
        site: ["Normal", "Normal", "TB", "TB"] for site in ("north", "south")
    }


def test_renaming_one_sites_finding_keeps_a_site_that_has_that_name_already(tmp_path):
    north = hospital(tmp_path / "north", 0, 4, ("Mass", "Pleural Effusion"))
    south = hospital(tmp_path / "south", 10, 4, ("Mass", "Effusion"))
    dataset = load_dataset([north, south], findings="Effusion=Pleural Effusion", side=64)
    assert dataset.targets[:, 0].tolist() == [0, 0, 1, 1] * 2


def test_a_site_whose_labels_are_all_left_out_is_an_error(tmp_path):
    north, south = hospital(tmp_path / "north", 0, 4, "01"), hospital(tmp_path / "south", 10, 4, ("well", "ill"))
    with pytest.raises(HilumError, match="takes no label of south, which has 'ill', 'well'"):
        load_dataset([north, south], classes="Normal=0,TB=1", side=64)
