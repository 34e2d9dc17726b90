import shutil
from pathlib import Path

import numpy as np
import pytest
from images.samples import dicom, encoded, picture, put
from PIL.PngImagePlugin import PngInfo

from hilum.data import load_dataset
from hilum.data.patients import patient_in_name
from hilum.errors import HilumError
from hilum.images import read_film


def load(root, files, **options):
    files = files if isinstance(files, dict) else {name: seed for seed, name in enumerate(files)}
    return load_dataset(put(root, files), side=64, **options)


def reasons(dataset):
    return {Path(item.file).name: item.reason for item in dataset.skipped}


@pytest.mark.parametrize(
    ("layout", "splits"),
    [
        ("{label}", ["", ""]),
        ("wrapper/again/{label}/images", ["", ""]),
        ("{label}/ward{n}", ["", ""]),
        ("{split}/{label}", ["val", "test"]),
        ("wrapper/{split}/{label}/deeper", ["val", "test"]),
        ("site{n}/{split}/{label}", ["val", "test"]),
        ("{split}/{split}/{label}", ["val", "test"]),
        ("{label}/{split}", ["val", "test"]),
    ],
)
def test_layouts(tmp_path, layout, splits):
    files = {
        f"{layout.format(label=label, split=split, n=n)}/{label}{n}.png": 2 * seed + n
        for seed, label in enumerate("ab")
        for n, split in enumerate(["Validation", "TEST"])
    }
    folder = put(tmp_path / "data", files)
    for data in (folder, shutil.make_archive(folder, "zip", folder)):
        dataset = load_dataset(data, side=64)
        found = {Path(row.file).stem: (row.label, row.split) for row in dataset.table.itertuples()}
        assert found == {f"{label}{n}": (label, splits[n]) for label in "ab" for n in (0, 1)}
        assert np.array_equal(dataset.pixels.take([3])[0], read_film(dataset.table["file"][3], 64).pixels)


def test_masks_strays_and_broken_files_are_accounted_for(tmp_path):
    files = {"a/images/1.png": 1, "a/masks/m.png": 2, "b/images/2.png": 3, "b/images/bad.png": "", "a.xlsx": "x"}
    dataset = load(tmp_path, files | {"docs/paper.pdf": "x"})
    assert dataset.classes == ["a", "b"]
    assert {(Path(item.file).name, item.label) for item in dataset.skipped} == {
        ("m.png", ""),
        ("bad.png", "b"),
        ("a.xlsx", ""),
        ("paper.pdf", ""),
    }


@pytest.mark.parametrize("split", ["train/", ""])
def test_a_folder_nested_in_itself_counts_once(tmp_path, split):
    files = {f"{split}a/1.png": 1, f"{split}b/2.png": 2}
    dataset = load(tmp_path, {top + name: seed for top in ("x/", "x/x/") for name, seed in files.items()})
    assert dataset.classes == ["a", "b"]
    assert not any("x/x/" in Path(file).as_posix() for file in dataset.table["file"])
    assert (len(dataset), len(dataset.skipped), dataset.duplicates) == (2, 2, [])


def test_classes_are_matched_by_name_in_any_case(tmp_path):
    dataset = load(tmp_path, ["train/Covid/1.png", "train/Covid/2.png", "train/b/3.png", "test/COVID/4.png"])
    assert dataset.table["label"].value_counts().to_dict() == {"Covid": 3, "b": 1}
    assert any("joins" in note for note in dataset.notes)


def test_unchosen_classes_are_not_decoded(tmp_path):
    dataset = load(tmp_path, {"a/1.png": 1, "b/2.png": 2, "c/3.png": "broken"}, classes="b,a")
    assert dataset.classes == ["b", "a"]
    assert reasons(dataset) == {"3.png": "class not chosen"}


def test_copies_conflicts_and_leaks(tmp_path):
    dataset = load(
        tmp_path,
        {
            "train/a/1.png": 1,
            "test/a/1-small.jpg": encoded(picture(1, 60, 50), "JPEG", quality=80),
            "train/a/2.png": 2,
            "train/b/2-again.png": 2,
            "train/b/3.png": 3,
        },
    )
    assert (len(dataset.duplicates), len(dataset.conflicts), len(dataset.leaks)) == (2, 1, 1)
    assert set(reasons(dataset)) == {"2.png", "2-again.png"}
    assert (len(dataset), dataset.table["group"].nunique(), dataset.patients_known) == (3, 2, False)


@pytest.mark.parametrize(
    ("path", "patient"),
    [
        ("person1_bacteria_2.jpeg", "person1_bacteria"),
        ("IM-0115-0001.jpeg", "IM-0115"),
        ("NORMAL2-IM-1427-0001-0002.jpeg", "NORMAL2-IM-1427"),
        ("00000001_003.png", "00000001"),
        ("sub-S09340_ses-E1_run-1.png", "sub-S09340"),
        ("patient00001/study1/view1_frontal.jpg", "patient00001"),
        ("COVID-123.png", ""),
        ("20200101_123456.png", ""),
    ],
)
def test_patients_in_names(path, patient):
    assert patient_in_name(path.split("/")) == patient


def test_patients_from_headers_are_pseudonyms(tmp_path):
    people = [("0001", "North"), ("0001", "North"), ("0001", "South"), ("0002", "South")]
    files = {
        f"{'ab'[n // 2]}/IM{n}": dicom(picture(n), PatientID=id, InstitutionName=site, PatientAge="040Y")
        for n, (id, site) in enumerate(people)
    }
    table = load(tmp_path, files).table
    assert list(table["patient"]) == ["P00001", "P00001", "P00002", "P00003"]
    assert list(table["age"]) == [40] * 4


def placed(dataset):
    return {(row.site, row.split, row.label) for row in dataset.table.itertuples()}


@pytest.mark.parametrize("name", ["holdout", "eval", "Held-Out", "external_test", "test_set"])
def test_other_names_for_the_test_split(tmp_path, name):
    dataset = load(tmp_path, [f"{folder}/{label}/1.png" for folder in ("train", name) for label in "ab"])
    assert placed(dataset) == {("", split, label) for split in ("train", "test") for label in "ab"}


def test_eval_beside_a_test_split_is_for_validation(tmp_path):
    dataset = load(tmp_path, [f"{folder}/{label}/1.png" for folder in ("train", "eval", "test") for label in "ab"])
    assert set(dataset.table["split"][dataset.table["file"].str.contains(r"[/\\]eval[/\\]")]) == {"val"}


@pytest.mark.parametrize(
    ("layout", "split", "labels", "options"),
    [
        ("{site}/{label}", "", ["covid", "normal"], {}),
        ("export/{site}/images/{label}", "", ["0", "1"], {}),
        ("{site}/{label}", "", ["a", "b"], {"classes": "a,b"}),
        ("train/{site}/{label}", "train", ["TB", "healthy"], {}),
        ("{site}/train/{label}", "train", ["covid", "normal"], {}),
        ("{site}/{label}/train", "train", ["covid", "normal"], {}),
    ],
)
def test_hospitals_above_the_classes_are_sites(tmp_path, layout, split, labels, options):
    expected = {(site, split, label) for site in ("Leeds", "York") for label in labels}
    files = [f"{layout.format(site=site, label=label)}/1.png" for site, _, label in sorted(expected)]
    assert placed(load(tmp_path, files, **options)) == expected


def test_hospitals_below_the_classes_are_not_classes(tmp_path):
    files = [f"{label}/{site}/1.png" for site in ("Leeds", "York") for label in ("covid", "normal")]
    assert load(tmp_path, files).classes == ["covid", "normal"]


def test_an_empty_class_folder_is_named(tmp_path):
    folder = put(tmp_path / "set", {"a/1.png": 1, "b/2.png": 2})
    (folder / "viral").mkdir()
    for data in (folder, shutil.make_archive(folder, "zip", folder)):
        assert "There are no images in 'viral'." in load_dataset(data, side=64).notes
        with pytest.raises(HilumError, match="'viral' holds no images"):
            load_dataset(data, classes="a,viral", side=64)


def test_montgomery_and_shenzhen_as_downloaded(tmp_path):
    montgomery = [
        f"MontgomerySet/{folder}/MCUCXR_000{n}_{n}.png"
        for folder in ("CXR_png", "ManualMask/leftMask", "ManualMask/rightMask")
        for n in (0, 1)
    ]
    dataset = load(tmp_path / "m", [*montgomery, "MontgomerySet/ClinicalReadings/MCUCXR_0000_0.txt"])
    assert list(dataset.table["label"]) == ["normal", "tuberculosis"]
    assert [item.kind for item in dataset.skipped] == ["ignored"] * 5
    both = load(tmp_path / "both", ["CHNCXR_0001_0.png", "CHNCXR_0001_0_mask.png", "MCUCXR_0002_1.png"])
    assert placed(both) == {("Shenzhen", "", "normal"), ("Montgomery", "", "tuberculosis")}
    outlines = {"CXR_png/CHNCXR_0001_0.png": 0, "CXR_png/CHNCXR_0002_1.png": 1, "roi.csv": "patientId,x\n1,25\n"}
    assert load(tmp_path / "outlines", outlines).classes == ["normal", "tuberculosis"]
    assert load(tmp_path / "sorted", ["well/CHNCXR_0001_0.png", "TB/CHNCXR_0002_1.png"]).classes == ["TB", "well"]


def test_hilums_own_pictures_are_no_class(tmp_path):
    mark = PngInfo()
    mark.add_text("Software", "Hilum")
    drawn = encoded(picture(1), pnginfo=mark)
    dataset = load(tmp_path, {"set/a/1.png": 1, "set/b/2.png": 2, "set/b/3.png": drawn, "heat/1.png": drawn})
    assert (dataset.classes, len(dataset)) == (["a", "b"], 2)
    assert [(item.label, item.kind) for item in dataset.skipped] == [("", "ignored")] * 2


def test_what_is_left_out_has_a_kind_and_a_split(tmp_path):
    files = {"train/a/1.png": 1, "test/b/2.png": 2, "test/b/cut.png": "", "test/b/x.pdf": "x", "train/c/3.png": ""}
    dataset = load(tmp_path, files, classes="a,b").without([False, True], "lateral", kind="unusable")
    assert {Path(item.file).name: (item.label, item.split, item.kind) for item in dataset.skipped} == {
        "cut.png": ("b", "test", "unusable"),
        "x.pdf": ("", "test", "ignored"),
        "3.png": ("c", "train", "excluded"),
        "1.png": ("a", "train", "unusable"),
    }


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ({"notes.doc": "x"}, {}, "no images"),
        (["1.png", "2.png"], {}, "no class folders"),
        (["train/patient1/1.png", "train/patient2/2.png"], {}, "no class folders"),
        (["train/a/1.png", "train/b/2.png", "more/a/3.png"], {}, "'more' lies beside"),
        (["x/p/1.png", "x/q/2.png", "y/p/3.png", "y/q/4.png"], {}, "could be the classes.*--classes"),
        (["a/1.png"], {}, "Only one class"),
        ({"a/1.png": 1, "b/2.png": ""}, {}, "'b' has none.*empty"),
        ({"a/1.png": "", "b/2.png": ""}, {}, "No image can be used"),
        (["a/1.png", "b/2.png"], {"classes": "a,c"}, "class 'c'.*'a', 'b'"),
        (["a/1.png", "b/2.png"], {"classes": "all=*,x=*"}, "earlier entry"),
        (["a/1.png", "b/2.png"], {"columns": {"colour": "x"}}, "not a role"),
    ],
)
def test_bad_input(tmp_path, files, options, cause):
    with pytest.raises(HilumError, match=cause):
        load(tmp_path, files, **options)


def test_a_chosen_class_may_be_allowed_to_be_absent(tmp_path):
    assert load(tmp_path, ["a/1.png"], classes="a,b", min_classes=1, allow_absent=True).classes == ["a", "b"]


def test_without_and_fingerprint(tmp_path):
    names = ["a/1.png", "a/2.png", "b/3.png"]
    dataset = load(tmp_path / "here", names)
    assert dataset.fingerprint == load(tmp_path / "there", names).fingerprint
    for why in ("lateral", ["lateral"], ["", "lateral", ""]):
        fewer = dataset.without([False, True, False], why)
        assert reasons(fewer) == {"2.png": "lateral"}
    assert np.array_equal(fewer.pixels.take([1]), dataset.pixels.take([2]))
    assert fewer.fingerprint != dataset.fingerprint
    assert len(dataset.without([False] * 3, [])) == 3
