import gzip
import shutil
import uuid
from collections import Counter
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from images.samples import dicom, picture, put

from hilum.data import load_dataset
from hilum.data.classes import choose_classes
from hilum.errors import HilumError

CLEAN = "file,label,patient,age\n0.png,None,007,40\n1.png,NA,007,41\n2.png,NA,7,\n"
EXPECTED = [("0.png", "None", "007"), ("1.png", "NA", "007"), ("2.png", "NA", "7")]
IMAGES = {f"images/{n}.png": n for n in range(3)}


def load(root, sheet, files=IMAGES, name="labels.csv", **options):
    return load_dataset(put(root, files | {name: sheet}) / name, side=64, **options)


def rows(dataset):
    return [(Path(row.file).name, row.label, row.patient_key) for row in dataset.table.itertuples()]


SAVED = {
    "clean": CLEAN,
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "other names": CLEAN.replace("file,label,patient", "Image Index,FINDING,Patient_ID"),
    "title and blanks": "Patient list, March,,\n\n" + CLEAN.replace("\n", "\n,,,\n"),
    "spaces": CLEAN.replace(",", " ,\xa0"),
    "no suffixes": CLEAN.replace(".png", ""),
    "upper-case files": CLEAN.replace(".png", ".PNG"),
    "another machine's paths": CLEAN.replace("\n", "\nD:\\export\\").removesuffix("D:\\export\\"),
    "pasted twice": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", SAVED)
def test_however_it_was_saved(tmp_path, form):
    assert rows(load(tmp_path, SAVED[form])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("name", "pack"), [("labels.csv", bytes), ("labels.csv.gz", gzip.compress)])
def test_encodings_and_gzip(tmp_path, encoding, name, pack):
    sheet = pack("file,label,notes\n0.png,neumonía,39°C\n1.png,sano,\n".encode(encoding))
    assert load(tmp_path, sheet, name=name).classes == ["neumonía", "sano"]
    assert load_dataset(tmp_path, side=64).classes == ["neumonía", "sano"]


@pytest.mark.parametrize("label", ["−1.5", "€", "≥2 ✓", "肺炎"])
def test_utf8_is_never_taken_for_another_encoding(tmp_path, label):
    assert labelled(tmp_path, [label, "1.0"]) == [label, "1.0"]


def test_gaps_in_a_label_column_are_not_negatives(tmp_path):
    sheet = "file,outcome,smoker\n0.png,1,\n1.png,0,\n2.png,,1\n"
    assert [label for _, label, _ in rows(load(tmp_path, sheet, columns={"label": "outcome"}))] == ["1", "0"]


def labelled(root, labels, **options):
    sheet = "file,label\n" + "".join(f"{n}.png,{label}\n" for n, label in enumerate(labels))
    return list(load(root, sheet, {f"{n}.png": n for n in range(len(labels))}, **options).table["label"])


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        (["1", "1.0", "1.0", "0", "#N/A", "?", "-"], None, ["1", "1", "1", "0"]),
        (["1.0", "0.0"], None, ["1.0", "0.0"]),
        (["1.0", "0.0"], "1,0", ["1", "0"]),
        (["Pneumonia; viral", "Pneumonia; TB"], None, ["Pneumonia; viral", "Pneumonia; TB"]),
        (["+", "-"], None, ["+", "-"]),
        (["COVID-19", "todo", "Unknown", "SARS"], "covid=COVID-19*,other=*", ["covid", "other"]),
        (["a", "Unknown"], "a,Unknown", ["a", "Unknown"]),
    ],
)
def test_spellings_of_a_label_and_of_none(tmp_path, labels, classes, expected):
    assert labelled(tmp_path, labels, classes=classes) == expected


@pytest.mark.parametrize(
    "sheet",
    [
        "file,label\nA7/chest.jpg,a\nC1/x.jpg,a\nC2/y.jpg,b\n",
        "file,label\nD:\\old\\A7\\chest.jpg,a\nD:\\old\\C1\\x.jpg,a\nD:\\old\\C2\\y.jpg,b\n",
        "folder,file,label\nA7,chest.jpg,a\nC1,x.jpg,a\nC2,y.jpg,b\n",
        "patient,file,label\nA7,chest.jpg,a\nB9,chest.jpg,\nC1,x.jpg,a\nC2,y.jpg,b\n",
    ],
)
def test_a_row_never_takes_another_patients_film(tmp_path, sheet):
    dataset = load(tmp_path, sheet, {"B9/chest.jpg": 0, "C1/x.jpg": 1, "C2/y.jpg": 2})
    assert [name for name, _, _ in rows(dataset)] == ["x.jpg", "y.jpg"]
    assert [(item.reason, item.label) for item in dataset.skipped if item.kind == "unusable"] == [
        ("no file for this row", "a")
    ]


def test_folders_of_another_machine_may_have_been_flattened(tmp_path):
    assert len(load(tmp_path, "file,label\nD:/a/0.png,a\nD:/b/1.png,b\n", {"pngs/0.png": 0, "pngs/1.png": 1})) == 2


def test_spaces_in_a_covidx_list(tmp_path):
    files = {"train/CASE (1).png": 1, "train/2.png": 2}
    dataset = load(tmp_path, "p1 CASE (1).png positive\nCOVID 5 2.png negative\n", files, name="train.txt")
    assert rows(dataset) == [("2.png", "negative", "covid 5"), ("CASE (1).png", "positive", "p1")]


def test_nihs_split_lists(tmp_path):
    files = IMAGES | {"train_val_list.txt": "0.png\r\n1.png\r\n", "test_list.txt": "2.png"}
    assert list(load(tmp_path, CLEAN, files).table["split"]) == ["train", "train", "test"]
    assert set(load(tmp_path, CLEAN, files, columns={"split": "none"}).table["split"]) == {""}


def test_a_workbook_with_a_cover_formats_and_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read this first"])
    page = book.create_sheet()
    for row in [["Study"], [], ["File", "Label", "Patient"], ["0.png", "None", 7], ["1.png", "NA"], ["2.png", "NA", 7]]:
        page.append(row)
    page["C4"].number_format = "000"
    page.merge_cells("C4:C5")
    book.save(put(tmp_path, IMAGES) / "labels.xlsx")
    assert rows(load_dataset(tmp_path / "labels.xlsx", side=64)) == EXPECTED


def test_a_table_in_python(tmp_path):
    frame = pd.DataFrame({"path": ["0.png", "1.png", "2.png"], "target": [0.0, 1.0, None]}).set_index("path")
    dataset = load_dataset(frame, images=put(tmp_path, IMAGES), side=64)
    assert rows(dataset) == [("0.png", "0", ""), ("1.png", "1", "")]


def test_a_folder_or_zip_that_holds_a_sheet(tmp_path):
    folder = put(tmp_path / "set", IMAGES | {"labels.csv": CLEAN})
    archive = shutil.make_archive(folder, "zip", tmp_path, "set")
    for data in (folder, archive, f"{archive}/set/labels.csv"):
        assert rows(load_dataset(data, side=64)) == EXPECTED
    assert rows(load_dataset(folder / "labels.csv", images=archive, side=64)) == EXPECTED


def test_a_covidx_list(tmp_path):
    dataset = load(tmp_path, "COVID 5 0.png positive sirm\n9 1.png negative\n", name="train.txt")
    assert rows(dataset) == [("0.png", "positive", "sirm/covid 5"), ("1.png", "negative", "9")]


def test_every_row_and_file_is_accounted_for(tmp_path):
    sheet = (
        "filename,finding,modality\n0.png,a,\n0.png,a,\n1.png,b,X-ray\n1.jpg,b,\n"
        "2.png,a,CT\n3.png,,\n4.png,a,\n4.png,b,\n5.png,c,\n"
    )
    dataset = load(tmp_path, sheet, {f"{n}.png": n for n in range(7)}, classes="a,b")
    assert len(dataset) == 2
    assert sorted((Path(item.file).name, item.reason) for item in dataset.skipped) == [
        ("0.png", "listed twice"),
        ("1.jpg", "no file for this row"),
        ("2.png", "CT by its modality column, not a radiograph"),
        ("3.png", "its row has no label"),
        ("4.png", "listed with different labels"),
        ("4.png", "listed with different labels"),
        ("5.png", "class not chosen"),
        ("6.png", "no row in the sheet"),
    ]
    assert Counter(item.kind for item in dataset.skipped) == {"unusable": 1, "excluded": 4, "ignored": 3}


def test_any_column_can_be_the_label(tmp_path):
    dataset = load(tmp_path, "file,finding,view\n0.png,x,PA\n1.png,x,L\n", columns={"label": "View"})
    assert list(dataset.table["label"]) == list(dataset.table["view"]) == ["PA", "L"]


def test_a_row_for_each_box_and_files_named_by_patient(tmp_path):
    ids = [str(uuid.UUID(int=n)) for n in range(2)]
    files = {f"stage_2_train_images/{id}.dcm": dicom(picture(n)) for n, id in enumerate(ids)}
    dataset = load(tmp_path, f"patientId,x,Target\n{ids[0]},,0\n{ids[1]},5,1\n{ids[1]},9,1\n", files)
    assert list(dataset.table["label"]) == ["0", "1"]


HOSPITALS = {
    f"{site}/IM000001": dicom(picture(n), PatientID="0001", InstitutionName=site, AccessionNumber=f"ACC{n}")
    for n, site in enumerate(["North", "South"])
}


@pytest.mark.parametrize(
    "sheet",
    [
        "Accession No,diagnosis\nACC1,b\nACC0,a\nACC9,a\n",
        "patient,hospital,diagnosis\n1,north,a\n1.0,south,b\n",
        "patient,hospital,diagnosis\n0001,north,a\n0001,south,b\n",
        "file,patient,site,diagnosis\nIM000001,0001,North,a\nIM000001,0001,South,b\n",
    ],
)
def test_joins_across_two_sites(tmp_path, sheet):
    dataset = load(tmp_path, sheet, HOSPITALS)
    assert [(Path(row.file).parent.name, row.label) for row in dataset.table.itertuples()] == [
        ("North", "a"),
        ("South", "b"),
    ]
    assert dataset.table["patient"].nunique() == 2
    assert "ACC" not in str(dataset.skipped)


@pytest.mark.parametrize(
    ("sheet", "files", "cause"),
    [
        ("patient,label\n0001,a\n", HOSPITALS, "ambiguous"),
        ("file,label\nIM000001,a\n", HOSPITALS, "ambiguous"),
        ("patient,label\n0001,a\n0001,b\n", {"x": HOSPITALS["North/IM000001"]}, "ambiguous"),
        ("file,label\np/0.png,a\nq/0.png,a\n", IMAGES, "ambiguous"),
        ("patient,label\n5,a\n6,b\n", HOSPITALS, "same patient id"),
        ("file,label,diagnosis\n0.png,a,b\n", IMAGES, "'label', 'diagnosis'.*--column label="),
        ("file,outcome\n0.png,a\n", IMAGES, "no label column.*'outcome'"),
        ("0.png,a\n1.png,b\n", IMAGES, "no header"),
        ("file,label\n0.png,COVID-19, ARDS\n", IMAGES, "Line 2.*more cells"),
        ('file,label\n0.png,"a\n1.png,b\n', IMAGES, "Line 2.*quote"),
        ("file,label,split\n0.png,a,train\n1.png,b,tset\n", IMAGES, "Line 3.*'tset'"),
        ("file,label\n9.png,a\n", IMAGES, "--images"),
        (gzip.compress(CLEAN.encode())[:-9], IMAGES, "cut short"),
        ("file,label,patient\n0.png,a,1.23E+11\n", IMAGES, "Line 2.*Excel"),
        ("file,label,PatID,NHS No\n0.png,a,1,2\n", IMAGES, "'PatID', 'NHS No'.*--column patient="),
        ("file,outcome,smoker\n0.png,a,1\n1.png,b,0\n", IMAGES, "no label column"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_ambiguous_or_broken(tmp_path, sheet, files, cause):
    with pytest.raises(HilumError, match=cause):
        load(tmp_path, sheet, files)


LABELS = ["COVID-19", "COVID-19, ARDS", "Pneumonia/Viral/COVID-19", "Mass", "Effusion|Mass", "Effusion|Edema"]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("c=COVID-19*,o=*", ["c", "c", "c", "o", "o", "o"]),
        ("o=*,c=covid-19", ["c", "c", "c", "o", "o", "o"]),
        ("COVID-19,Mass", ["COVID-19", None, None, "Mass", "Mass", None]),
        ("COVID-19, ARDS,x=Edema|Mass", [None, "COVID-19, ARDS", None, "x", "x", "x"]),
        (["Effusion", "Mass"], [None, None, None, "Mass", None, "Effusion"]),
    ],
)
def test_picking_and_merging(spec, expected):
    assert [choose_classes([LABELS], spec, False).class_of.get(label) for label in LABELS] == expected


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("COVID,Normal", ["COVID", "COVID", "Normal", "Normal"]),
        ("COVID,other=*", ["COVID", "COVID", "other", "other"]),
        ("sick=COVID,Normal", ["sick", "sick", "Normal", "Normal"]),
        ("COVID,COVID-19", ["COVID", "COVID-19", None, None]),
    ],
)
def test_a_chosen_class_takes_its_other_usual_names_unless_they_are_listed_apart(spec, expected):
    labels = ["COVID", "COVID-19", "Normal", "healthy"]
    assert [choose_classes([labels], spec, False).class_of.get(label) for label in labels] == expected


def test_cohen(real):
    dataset = load_dataset(real / "cohen" / "metadata.csv", classes="covid=COVID-19*,other=*", side=64)
    assert len(dataset) == 448
    assert sorted(Counter(item.reason for item in dataset.skipped).values()) == [23, 49]
    assert dataset.patients_known
