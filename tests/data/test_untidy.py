"""Data as hospitals really save it: other names for one thing, and patients written down in odd ways."""

import pandas as pd
import pytest
from images.samples import dicom, picture, put

from hilum.data import load_dataset, positive_class, site_folds
from hilum.errors import HilumError

LABELS = ["normal", "normal", "tb", "tb"] * 3
PAIRS = [n // 2 for n in range(12)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return put(tmp_path_factory.mktemp("films"), {f"f{n}.png": n for n in range(12)})


@pytest.fixture
def table(folder):
    return lambda **columns: pd.DataFrame({"file": [folder / f"f{n}.png" for n in range(12)], **columns})


def load(data, **options):
    return load_dataset(data, side=64, **options)


@pytest.mark.parametrize("name", ["Subject ID (anon)", "patient_hash", "Hospital ID", "De-identified patient ID"])
def test_longer_names_for_the_patients_column(table, name):
    assert load(table(label=LABELS, **{name: [f"K{5000 + n}" for n in PAIRS]})).table["group"].nunique() == 6


def test_an_id_rounded_without_a_plus_sign(table):
    with pytest.raises(HilumError, match="scientific notation"):
        load(table(label=LABELS, patient="1.23E11"))


@pytest.mark.parametrize("path", ["{label}/A{id}_{n}.png", "{label}/case_{id} ({n}).png", "X{id}/{either}/0.png"])
def test_patients_in_the_starts_of_names_or_above_the_classes(tmp_path, path):
    paths = [path.format(label=LABELS[n], id=170 + n // 2, n=n % 2, either=LABELS[1 + n % 2]) for n in range(12)]
    dataset = load(put(tmp_path, dict(zip(paths, range(12), strict=True))))
    assert (dataset.table["group"].nunique(), set(dataset.table["site"])) == (6, {""})
    assert not dataset.patients_known
    assert load(tmp_path, columns={"patient": "none"}).table["group"].nunique() == 12


def test_names_that_only_count_the_films_link_nothing(tmp_path):
    files = {f"{LABELS[2 * n % 4]}/{n // 2}.png": n for n in range(12)}
    assert load(put(tmp_path, files)).table["group"].nunique() == 12


def test_a_few_dicom_files_are_not_another_hospital(tmp_path, table):
    files = {f"{n}.img": dicom(picture(50 + n), InstitutionName="Queen Mary") if n % 2 else 50 + n for n in range(12)}
    sheet = pd.DataFrame({"file": list(files), "label": LABELS, "patient": PAIRS}).to_csv(index=False)
    mixed = put(tmp_path, files | {"labels.csv": sheet}) / "labels.csv"
    both = load([mixed, table(label=LABELS)]).table
    assert both.groupby("site")["group"].nunique().to_dict() == {"Queen Mary": 6, "table2": 12}


def test_one_named_site_is_not_held_out_from_films_that_name_none(tmp_path):
    put(tmp_path, {f"{n}.png": n for n in range(16)})
    rows = [{"file": f"{n}.png", "label": n % 2, "site": "Leeds" if n < 6 else ""} for n in range(16)]
    assert not site_folds(load(pd.DataFrame(rows), images=tmp_path), seed=0)


@pytest.mark.parametrize("classes", [None, "Normal,TB"])
def test_two_hospitals_usual_names_are_one_class(table, classes):
    first, second = table(label=["Normal", "TB"] * 6)[:8], table(label=["No Finding", "tuberculosis"] * 6)[8:]
    assert load([first, second], classes=classes).table["label"].value_counts().to_dict() == {"Normal": 6, "TB": 6}


def test_ways_to_write_yes_and_no_are_one_class(table):
    assert load(table(label=["1", "0", "1", "0", "yes", "N"] * 2)).classes == ["0", "1"]


def test_hospitals_without_a_class_in_common_are_asked_about(table):
    data = [table(label=LABELS)[:6], table(label=[0, 1] * 6)[6:]]
    with pytest.raises(HilumError, match="say which are the same"):
        load(data)
    assert len(load(data, classes="normal,tb,0,1").classes) == 4


def test_a_one_under_normal_is_not_the_disease(table):
    dataset = load(table(Normal=[1] * 4 + [0] * 8), columns={"label": "Normal"})
    sick = dataset.classes[positive_class(dataset.classes, None, needed=True)]
    assert list(dataset.table["label"]).count(sick) == 8


@pytest.mark.parametrize("classes", [("Disease-free", "TB"), ("TB-", "TB+"), ("Normal", "Free air")])
def test_the_second_is_the_disease(classes):
    assert positive_class(classes, None, needed=True) == 1


def test_a_models_answers_are_not_taken_for_the_truth(table):
    annotated = table(status="ok", label=LABELS[::-1], reason="", p_tb=0.5, mine=LABELS)
    with pytest.raises(HilumError, match="a model's answers"):
        load(annotated)
    assert load(annotated, columns={"label": "mine"}).table["saw_model"].all()
    assert not load(annotated.assign(predicted="tb")).table["saw_model"].any()
