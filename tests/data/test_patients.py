import hashlib
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from images.samples import dicom, picture, put

from hilum.data import Fingerprints, load_dataset, plan_splits


def from_folders(root, files, **options):
    files = files if isinstance(files, dict) else {name: seed for seed, name in enumerate(files)}
    return load_dataset(put(root, files), side=64, min_classes=1, **options)


def from_sheet(root, **columns):
    count = len(next(iter(columns.values())))
    frame = pd.DataFrame({"file": [f"{n:02d}.png" for n in range(count)], "label": "a"} | columns)
    images = put(root, {name: seed for seed, name in enumerate(frame["file"])})
    return load_dataset(frame, images=images, side=64, min_classes=1)


def from_headers(root, headers, **options):
    files = {f"{'ab'[2 * n >= len(headers)]}/{n:02d}.dcm": dicom(picture(n), **tags) for n, tags in enumerate(headers)}
    return from_folders(root, files, **options)


def groups(dataset):
    return list(pd.factorize(dataset.table["group"])[0])


def description(dataset):
    return plan_splits(dataset, folds=2, seed=0).description


@pytest.mark.parametrize(
    "layout", ["{label}/MRN-A{patient}/{n}", "{label}/{patient}/study{n}/0", "w/{label}/x/Q{patient}/{n}"]
)
def test_a_folder_for_each_patient(tmp_path, layout):
    files = [f"{layout.format(label='ab'[p // 4], patient=p, n=n)}.png" for p in range(8) for n in range(2)]
    dataset = from_folders(tmp_path, files)
    assert groups(dataset) == [n // 2 for n in range(16)]
    assert "each folder" in dataset.grouping and "by folder" in description(dataset)
    assert len(set(groups(from_folders(tmp_path, files, columns={"patient": "none"})))) == 16


def test_folders_of_views_or_of_days_are_not_patients(tmp_path):
    views = from_folders(tmp_path / "views", [f"a/{view}/{n}.png" for view in ("AP", "PA") for n in range(3)])
    assert len(set(groups(views))) == 6
    days = {f"a/day{n // 2}/{n}.dcm": dicom(picture(n), PatientID=f"X{n}") for n in range(10)}
    assert len(set(groups(from_folders(tmp_path / "days", days)))) == 10


def test_a_patients_folder_holds_where_each_file_got_a_new_id(tmp_path):
    files = {f"{'ab'[n // 4]}/case{n // 2}/{n}.dcm": dicom(picture(n), PatientID=f"X{n}") for n in range(6)}
    assert groups(from_folders(tmp_path, files)) == [0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"patient": ["7", "007", "7.0", "70"]}, [0, 0, 0, 1]),
        ({"patient": ["MRN-0778", "mrn 778", "1-23", "12-3"]}, [0, 0, 1, 2]),
        ({"patient": ["123456789012", "1.23456789012E+11", "123 456 789 012"]}, [0, 0, 0]),
        ({"patient": ["Anonymous", "Anonymous", "#REF!", "#REF!", "?", "?"]}, [0, 1, 2, 3, 4, 5]),
        *(({name: ["A", "A", "B"]}, [0, 0, 1]) for name in ("PatID", "Participant ID", "Hospital Number", "Case")),
        ({"patient": ["MRN5003", "MRN5003"], "site": ["Mercy", "Radiology West"]}, [0, 0]),
        ({"patient": ["7"] * 4, "site": ["St Mary's Hospital", "ST. MARYS", "Saint Mary", "SMH"]}, [0, 0, 0, 0]),
        ({"patient": ["7"] * 4, "site": ["Hospital A", "Hospital B", "site1", "site10"]}, [0, 1, 2, 3]),
        ({"patient": ["A", "", "", "B"], "accession": ["X1", "X1", "", "X2"]}, [0, 0, 1, 2]),
        ({"patient": ["A", "B", "C"], "study_id": ["1", "1", "1"]}, [0, 1, 2]),
        ({"patient": ["1", "", "2"], "file": ["00000001_000.png", "00000001_001.png", "00000002_000.png"]}, [0, 0, 1]),
        ({"patient": ["A17", "", "B2"], "file": ["A17_1.png", "A17_2.png", "B2_1.png"]}, [0, 0, 1]),
        ({"patient": ["1", "2"], "file": ["1_IM-0003-1001.png", "2_IM-0003-1001.png"]}, [0, 1]),
        ({"patient": ["A", "B", "B", "C"], "file": ["0.png", "0.png", "1.png", "2.png"]}, [0, 0, 1]),
        ({"patient": ["2", "3", "1"], "file": ["patient1.png", "patient2.png", "patient3.png"]}, [0, 1, 2]),
    ],
    ids=lambda value: "",
)
def test_who_is_one_patient_in_a_sheet(tmp_path, columns, expected):
    assert groups(from_sheet(tmp_path, **columns)) == expected


def test_dicom_ids_hold_within_their_issuer(tmp_path):
    people = [("7", "A", "North"), ("7", "A", "South"), ("MRN5003", "A", "North"), ("MRN5003", "B", "North")]
    headers = [{"PatientID": id, "IssuerOfPatientID": issuer, "InstitutionName": site} for id, issuer, site in people]
    assert groups(from_headers(tmp_path, headers)) == [0, 0, 1, 2]


def test_small_ids_at_two_sites_train_and_stay_together_in_case(tmp_path):
    ids, sites = [str(n // 2) for n in range(24)], ["Mercy", "Infirmary"] * 12
    plan = plan_splits(from_sheet(tmp_path, patient=ids, site=sites), folds=3, seed=0)
    assert plan.dataset.table["patient"].nunique() == 24
    assert plan.names[::2] == plan.names[1::2]


@pytest.mark.parametrize("id", ["Anonymous", "12345"])
def test_with_one_id_for_everyone_films_are_grouped_by_study(tmp_path, id):
    headers = [{"PatientID": id, "StudyInstanceUID": f"1.2.{n // 2}", "AccessionNumber": "0"} for n in range(16)]
    for columns in ({}, {"patient": "none"}):
        dataset = from_headers(tmp_path, headers, columns=columns)
        assert groups(dataset) == [n // 2 for n in range(16)]
        assert not dataset.patients_known and "by study" in dataset.grouping
        assert "by study" in description(dataset) and "patient" not in description(dataset)


def test_one_patient_with_most_of_the_films_trains(tmp_path):
    dataset = from_sheet(tmp_path, patient=["big"] * 24 + [f"X{n}" for n in range(12)], label=list("ab" * 18))
    assert (dataset.patients_known, dataset.grouping) == (True, "")
    assert len(set(plan_splits(dataset, folds=None, seed=0).names[:24])) == 1
    assert "split by patient," in description(dataset)


def test_ids_of_images_are_not_patients(tmp_path):
    ids = [f"0004cfab-14fd-4e49-80ba-63a80b6bdd{n:02d}" for n in range(8)]
    files = {f"{id}.dcm": dicom(picture(n), PatientID=id, StudyInstanceUID=f"1.{n}") for n, id in enumerate(ids)}
    frame = pd.DataFrame({"patientId": ids, "Target": [0, 1] * 4})
    dataset = load_dataset(frame, images=put(tmp_path, files), side=64)
    assert not dataset.patients_known and dataset.grouping.startswith("Patients are unknown,")
    assert "by image" in description(dataset) and "patient" not in description(dataset)


def test_kermanys_two_series_are_numbered_apart(tmp_path):
    names = ["test/a/person1_virus_6.png", "train/a/person1_bacteria_2.png", "train/a/person1_bacteria_3.png"]
    dataset = from_folders(tmp_path, names)
    assert (groups(dataset), dataset.leaks) == ([0, 1, 1], [])
    assert Fingerprints.of(dataset, [1]).overlap(dataset)[1].tolist() == [False, True, True]


def test_a_released_record_still_knows_its_patients(tmp_path):
    def hashed(text):
        return int.from_bytes(hashlib.pbkdf2_hmac("sha256", text.encode(), b"salt", 200, 8)) if text else 0

    written = [("007", "st. mary's"), ("mrn-0778", ""), ("person1", "")]
    patients = np.array([[hashed(id), hashed(site)] for id, site in written], np.uint64)
    record = Fingerprints(np.empty((0, 1024), np.int8), patients, b"salt")
    later = from_sheet(
        tmp_path,
        file=["0.png", "1.png", "2_person1_virus_6.png", "3.png"],
        patient=["007", "MRN-0778", "", "8"],
        site=["St. Mary's", "", "", "St. Mary's"],
    )
    assert record.overlap(later)[1].tolist() == [True, True, True, False]


def test_a_new_record_knows_other_spellings(tmp_path):
    trained = from_sheet(tmp_path / "a", patient=["007", "MRN5003"], site=["St. Mary's", "Mercy"])
    record = Fingerprints.of(trained, [0, 1])
    record = Fingerprints(record.signatures[:0], record.patients, record.salt)
    later = from_sheet(tmp_path / "b", patient=["7", "mrn 5003", "8"], site=["ST MARYS HOSPITAL", "MGH", "Mercy"])
    assert record.overlap(later)[1].tolist() == [True, True, False]


PATIENTS = 10
WAYS = ["sheet", "header", "name", "folder", "study", "accession"]
SPELLINGS = ["{}", "00{}", "{}.0"]


@settings(max_examples=12)
@given(data=st.data(), with_sheet=st.booleans(), seed=st.integers(0, 99))
def test_however_patients_are_written_down_none_crosses_a_split(tmp_path_factory, data, with_sheet, seed):
    """Each of a patient's three films shares some clue with the next, and has no others."""
    ways = WAYS if with_sheet else WAYS[1:]
    files, rows, truth = {}, [], {}
    for patient in range(PATIENTS):
        links = data.draw(st.lists(st.sampled_from(ways), min_size=2, max_size=2))
        number, label = 5000 + patient, "ab"[patient % 2]
        for n, clues in enumerate([links[:1], links, links[1:]]):
            film = 3 * patient + n
            written = SPELLINGS[(n + seed) % 3].format(number)
            tags = {"InstitutionName": ["St Mary's", "ST. MARYS HOSPITAL", ""][(film + seed) % 3]}
            if "header" in clues:
                tags["PatientID"] = written
            if "study" in clues:
                tags["StudyInstanceUID"] = f"1.2.{number}"
            if "accession" in clues:
                tags["AccessionNumber"] = f"ACC{number}"
            folder = f"{label}/case-{number}" if "folder" in clues else label
            name = f"patient{number}_{film}.dcm" if "name" in clues else f"film{film}.dcm"
            files[f"{folder}/{name}"] = dicom(picture(film), **tags)
            rows.append({"file": f"{folder}/{name}", "label": label, "MRN": written if "sheet" in clues else ""})
            truth[name] = patient
    root = put(tmp_path_factory.mktemp("patients"), files)
    dataset = load_dataset(pd.DataFrame(rows), images=root, side=64) if with_sheet else load_dataset(root, side=64)
    people = np.array([truth[Path(file).name] for file in dataset.table["file"]])
    assert len(people) == 3 * PATIENTS
    assert dataset.table["group"].nunique() == PATIENTS
    for fold in plan_splits(dataset, folds=3, seed=seed).folds:
        for one, other in itertools.combinations([fold.train, fold.val, fold.calibration, fold.test], 2):
            assert set(people[one]).isdisjoint(people[other])


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"patient": ["A", '"', "〃", "B", "ditto"]}, [0, 0, 0, 1, 1]),
        ({"patient": ["A", "", "", "B", "", "C"]}, [0, 0, 0, 1, 1, 2]),
        ({"Case": ["A", "", "B", "", "unknown", ""]}, [0, 0, 1, 1, 2, 3]),
        ({"patient": ["A", "A", "", "B", "B", ""]}, [0, 0, 1, 2, 2, 3]),
        ({"patient": ["A", "", "B", "", "C"], "accession": ["X1", "X2", "X2", "X3", "X3"]}, [0, 1, 1, 2, 2]),
        ({"patient": ["A", "", "B", "", "C", *[""] * 21]}, [0, 0, 1, 1, *range(2, 24)]),
    ],
    ids=["dittos", "blanks", "vague title", "gaps among repeats", "placed elsewhere", "long gap"],
)
def test_an_id_that_is_written_once(tmp_path, columns, expected):
    assert groups(from_sheet(tmp_path, **columns)) == expected


def test_a_blank_that_joins_the_id_above_is_still_called_unknown(tmp_path):
    dataset = from_sheet(tmp_path, patient=[id for n in range(8) for id in (f"X{n}", "")], label=list("aabb" * 4))
    assert not dataset.patients_known and "for 8 of 16 images, so each stays with the id above" in dataset.grouping
    assert "by patient where known, else by the id above" in description(dataset)


@pytest.mark.parametrize(
    ("patients", "others"),
    [
        (["X700", "X701"], ["a/X700.png", "b/x700_2.png", "a/batch1/X700/9.png", "a/batch1/X700.png"]),
        (["X700", "X701", "X702", "X703", "X704"], ["a/old/X700/9.png"]),
        (["parth"], ["a/parth.png"]),
        (["1", "2", "3"], []),
    ],
)
def test_a_patients_films_outside_their_folder(tmp_path, patients, others):
    files = [f"a/{patient}/{visit}/{visit}.png" for patient in patients for visit in (1, 2)]
    table = from_folders(tmp_path, [*files, *others, "a/batch1/X999/0.png", "b/X998.png"]).table
    group_of = {Path(file).relative_to(tmp_path).as_posix(): group for file, group in table[["file", "group"]].values}
    assert len({group_of[name] for name in (*files[:2], *others)}) == 1
    assert table["group"].nunique() == len(patients) + 2


def test_a_record_knows_patients_by_the_starts_of_names(tmp_path):
    def known(trained_on, later):
        trained = from_folders(tmp_path / trained_on[0], [f"a/{name}.png" for name in trained_on])
        others = from_folders(tmp_path / later[0], {f"a/{name}.png": 50 + n for n, name in enumerate(later)})
        same_patient = Fingerprints.of(trained, range(len(trained))).overlap(others)[1]
        return {Path(file).stem for file in others.table["file"][same_patient]}

    trained_on = [f"{start}_{n}" for start in ("A17", "A18", "A19", "case_12", "7") for n in (1, 2)]
    same = ["A17_3", "A18", "case_12_day3", "7_3"]
    assert known(trained_on, [*same, "A1_7", "case_13_day3", "7"]) == set(same)
    assert known(["img1", "2"], ["2", "img1"]) == set()
