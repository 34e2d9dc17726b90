"""What a hospital's export and sheet hold besides films and labels."""

from pathlib import Path

import pandas as pd
from images.samples import dicom, picture, put

from hilum.data import load_dataset

RAW = {"PresentationIntentType": "FOR PROCESSING", "PixelIntensityRelationship": "LIN"}


def test_only_a_study_without_a_usable_film_counts_as_missed(tmp_path):
    def of_study(number, seed, **tags):
        return dicom(picture(seed), AccessionNumber=f"A{number}", StudyInstanceUID=f"1.2.{number}", **tags)

    files = {
        "1-raw": of_study(1, 0, **RAW),
        "1-shown": of_study(1, 1, ViewPosition="PA"),
        "1-lateral": of_study(1, 2, ViewPosition="LL"),
        "1-dose": of_study(1, 3, Modality="SR"),
        "2-lateral": of_study(2, 4, ViewPosition="LL"),
        "2-state": of_study(2, 5, Modality="PR"),
        "3-raw": of_study(3, 6, **RAW),
        "4-dose": of_study(4, 7, Modality="SR"),
    }
    sheet = pd.DataFrame({"accession": ["A1", "A2", "A3", "A4"], "label": ["TB", "Normal", "TB", "TB"]})
    dataset = load_dataset(sheet, images=put(tmp_path, files), side=64)
    # A lateral that is its row's only film is left for the view check to refuse, and then counts as missed.
    assert list(dataset.table["file"]) == [str(tmp_path / name) for name in ("1-shown", "2-lateral")]
    assert sorted((Path(item.file).name, item.kind) for item in dataset.skipped) == [
        ("1-dose", "ignored"),
        ("1-lateral", "ignored"),
        ("1-raw", "ignored"),
        ("2-state", "ignored"),
        ("3-raw", "unusable"),
        ("4-dose", "ignored"),
        ("line 4", "unusable"),
    ]


def test_a_dose_report_in_a_class_folder_is_no_missed_film(tmp_path):
    files = {"TB/1.png": 1, "TB/IM2": dicom(picture(2), Modality="SR"), "Normal/3.png": 3}
    assert [item.kind for item in load_dataset(put(tmp_path, files), side=64).skipped] == ["ignored"]


def test_saw_model_is_a_fact_about_a_label_and_never_a_finding(tmp_path):
    sheet = pd.DataFrame({"file": ["a.png", "b.png"], "Mass": [1, 0], "Edema": [0, 1], "saw_model": ["Yes", "no"]})
    dataset = load_dataset(sheet, images=put(tmp_path, {"a.png": 1, "b.png": 2}), findings="all", side=64)
    assert dataset.classes == ["Edema", "Mass"]
    assert list(dataset.table["saw_model"]) == [True, False]


def test_jpegs_among_dicom_files_are_joined_by_name_but_not_from_another_patient(tmp_path):
    files = {
        "PAT1/ST0/IM0": dicom(picture(1), AccessionNumber="250001", PatientID="PAT1"),
        "PAT2/ST0/250002.jpg": 2,
        "PAT1/ST0/250003.jpg": 3,
        "250004.dcm": dicom(picture(4), AccessionNumber="999"),
        "PAT5/ST0/another-visit.jpg": 5,
    }
    numbers = range(1, 6)
    sheet = pd.DataFrame({"accession": [f"25000{n}" for n in numbers], "patient": [f"PAT{n}" for n in numbers]})
    dataset = load_dataset(sheet.assign(label=list("ababa")), images=put(tmp_path, files), side=64)
    assert {Path(file).name for file in dataset.table["file"]} == {"IM0", "250002.jpg"}
    assert [item.file for item in dataset.skipped if item.kind == "unusable"] == ["line 3", "line 4", "line 5"]
