"""`predict --dicom`: what the objects say, and what becomes of the folder."""

import csv
import io
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
from images.samples import put
from outputs.orthanc import orthanc
from PIL import Image
from pydicom import uid

import hilum
from hilum.errors import HilumError, Unreadable
from hilum.images import OWN_PICTURE, read_film
from hilum.images.dicom_identity import USUAL_HEADER_BYTES, read_identity
from hilum.images.sources import list_files
from hilum.model import Prediction
from hilum.outputs.dicom.content import report_content
from hilum.outputs.dicom.picture import WARNING_COLOUR, caption_lines
from hilum.outputs.dicom.provenance import Provenance

RELEASED = Path(__file__).parents[1] / "model" / "format-1"
TIDY = {"PatientID": "H17", "PatientName": "Test^Film", "AccessionNumber": "0042", "StudyDate": "20240131"}
UNTIDY = {
    "SpecificCharacterSet": "ISO_IR 144",
    "PatientName": "Тест^Снимок",
    "AccessionNumber": "=1+1",
    "PatientSex": "FEMALE",
    "PatientBirthDate": "00000000",
    "StudyDate": "2024.01.31",
    "StudyTime": "09:30:00",
    "PatientOrientation": "L",
}


def film(pixels, number, photometric="MONOCHROME2", **tags):
    """A DICOM file's bytes. A tag that is None is left out."""
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = uid.ComputedRadiographyImageStorage, "CR"
    dataset.set_pixel_data(np.ascontiguousarray(pixels), photometric, 8)
    uids = {"StudyInstanceUID": f"1.2.{number}", "SeriesInstanceUID": f"1.2.{number}.1"}
    tags = {**uids, "SOPInstanceUID": f"1.2.{number}.1.1", **tags}
    file = io.BytesIO()
    with pydicom.config.disable_value_validation():
        dataset.update({keyword: value for keyword, value in tags.items() if value is not None})
        dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return {Path(row["file"]).name: row for row in csv.DictReader(file)}


def objects(row):
    return pydicom.dcmread(row["dicom_heatmap"]), pydicom.dcmread(row["dicom_report"])


def items(container):
    return {item.ConceptNameCodeSequence[0].CodeMeaning: item for item in container.ContentSequence}


def numbers(report, title):
    return {name: item.MeasuredValueSequence[0].NumericValue for name, item in items(items(report)[title]).items()}


@pytest.fixture(scope="module", autouse=True)
def loaded_once(loaded):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hilum.commands.predict.load", lambda _: loaded[0])
        yield


@pytest.fixture(scope="module")
def rows(chests, tmp_path_factory, loaded_once):
    """The table of one command on a hospital's zip, by the name of each file."""
    folder, chest = tmp_path_factory.mktemp("export"), chests[0]
    png = io.BytesIO()
    Image.fromarray(chest).save(png, "PNG")
    files = {
        "1-tidy": film(chest, 1, **TIDY),
        "2-copy": film(chest, 1, **TIDY),
        "3-same-uids": film(chests[1], 1, **TIDY),
        "untidy": film(chest, 2, **UNTIDY),
        "inverted": film(255 - chest, 3, "MONOCHROME1"),
        "turned": film(chest.T, 4, PatientOrientation=["F", "L"]),
        "no-study": film(chest, 5, StudyInstanceUID=None),
        "damaged": film(chest, 6, **TIDY)[:-2000],
        "plain.png": png.getvalue(),
    }
    with zipfile.ZipFile(folder / "films.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    outputs = {"csv": folder / "answers.csv", "heatmaps": folder / "heat", "dicom": folder / "pacs"}
    hilum.predict(RELEASED, folder / "films.zip", view_check=False, **outputs)
    return table(folder / "answers.csv")


@pytest.fixture
def predict(chests, tmp_path, monkeypatch):
    """A command on a folder with one film, which writes its results inside that folder."""
    monkeypatch.chdir(tmp_path)
    put(Path("films"), {"a": film(chests[0], 1, **TIDY)})
    defaults = {"csv": "answers.csv", "dicom": "films/pacs", "view_check": False}
    return lambda **options: hilum.predict(RELEASED, "films", **defaults | options)


def test_both_objects_join_the_study_point_at_the_film_and_name_the_model(rows):
    capture, report = objects(rows["1-tidy"])
    for each in (capture, report):
        assert {keyword: str(each.get(keyword)) for keyword in TIDY} == TIDY
        assert each.StudyInstanceUID == "1.2.1"
        assert each.SeriesDescription.startswith("RESEARCH ONLY")
        assert each.ManufacturerModelName.startswith("format-1 (")
        assert str(RELEASED.parent).encode() not in Path(each.filename).read_bytes()
    assert len({capture.SeriesInstanceUID, report.SeriesInstanceUID, "1.2.1.1"}) == 3
    assert capture.SourceImageSequence[0].ReferencedSOPInstanceUID == "1.2.1.1.1"
    (series,) = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    assert series.SeriesInstanceUID == "1.2.1.1"
    assert series.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == "1.2.1.1.1"


def test_the_report_says_what_the_table_says(rows):
    row = rows["1-tidy"]
    said = items(objects(row)[1])
    assert (said["Answer"].TextValue, said["Status"].TextValue) == (row["label"], row["status"])
    probabilities, thresholds = numbers(objects(row)[1], "Probabilities"), numbers(objects(row)[1], "Thresholds")
    assert probabilities == pytest.approx({name: float(row[f"p_{name}"]) for name in ("clear", "opacity")}, abs=2e-6)
    assert (probabilities["opacity"] >= thresholds["opacity"]) == (row["label"] == "opacity")


def test_the_table_links_each_row_to_its_film_or_says_why_not(rows):
    assert list(rows["1-tidy"].values())[-7:-3] == ["1.2.1", "1.2.1.1", "1.2.1.1.1", "0042"]
    assert rows["2-copy"]["dicom_report"] == rows["1-tidy"]["dicom_report"]
    assert rows["damaged"]["sop_instance_uid"] == "1.2.6.1.1"
    assert {name: row["dicom_note"] for name, row in rows.items() if not row["dicom_report"]} == {
        "3-same-uids": "an earlier, different film has the same UIDs",
        "damaged": "unreadable",
        "no-study": "the header has no StudyInstanceUID",
        "plain.png": "not DICOM, so there is no study to join",
    }
    assert len(contents(Path(rows["1-tidy"]["dicom_report"]).parent)) == 8


def test_an_untidy_header_is_mended_and_its_text_stays_text(rows):
    assert rows["untidy"]["accession_number"] == "'=1+1"
    for each in objects(rows["untidy"]):
        assert (each.PatientName, each.AccessionNumber, each.PatientSex) == ("Тест^Снимок", "=1+1", "F")
        assert (each.PatientBirthDate, each.StudyDate, each.StudyTime) == ("", "20240131", "093000")


def test_the_picture_is_the_heat_map_as_the_film_is_stored_above_a_warning(rows, chests):
    height, width = chests[0].shape

    def film_part(name):
        pixels = objects(rows[name])[0].pixel_array
        assert (pixels[height:] == WARNING_COLOUR).all(axis=2).any()
        left = (pixels.shape[1] - width) // 2
        return pixels[:height, left : left + width].astype(int)

    upright = film_part("1-tidy")
    assert np.array_equal(upright, np.array(Image.open(rows["1-tidy"]["heatmap"])))
    assert np.abs(film_part("inverted") - upright).mean() < 1
    assert np.abs(film_part("turned").swapaxes(0, 1) - upright).mean() < 1
    assert objects(rows["turned"])[0].PatientOrientation == ["F", "L"]
    assert not objects(rows["1-tidy"])[0].PatientOrientation


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="dicom3tools is not installed")
def test_dciodvfy_finds_no_error(rows):
    for path in Path(rows["1-tidy"]["dicom_report"]).parent.iterdir():
        checked = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace")
        lines = checked.stderr.splitlines()
        assert {"SCImage", "ComprehensiveSR"} & set(lines)
        assert [line for line in lines if "Error" in line] == []


def test_findings_are_named_in_the_caption_and_the_report(chests):
    long_name = "Épanchement\\" + "é" * 60
    heats = {"Mass": np.zeros(1), long_name: np.zeros(1)}
    chances = {"Mass": 0.25, long_name: 0.5}
    nothing = Prediction("a", "uncertain", "", "unclear", chances, heat=heats["Mass"], heats=heats)
    provenance = Provenance(
        "chest", "abc", simulated=False, prevalence="Mass 0.05", thresholds=dict.fromkeys(chances, 0.6)
    )
    assert caption_lines(nothing, provenance) == [
        "RESEARCH ONLY. Not for diagnosis.",
        "Answer: no finding",
        "Uncertain: unclear",
        "Heat map for Mass (not found)",
        "Mass: probability 0.250, threshold 0.600",
        "Assumed prevalence: Mass 0.05",
        "Hilum model: chest (abc)",
    ]
    both = Prediction("a", "ok", "Mass|Edema", "", chances)
    said = items(report_content(read_identity(film(chests[0], 1)), both, provenance))
    assert said["Answer"].TextValue == "Mass, Edema"
    assert list(items(said["Probabilities"])) == ["Mass", "Épanchement/" + "é" * 25]


def test_a_long_header_is_read_to_its_end(chests):
    data = film(chests[0], 1, PatientID="H17", RecordKey=bytes(2 * USUAL_HEADER_BYTES))
    assert read_identity(data).study == "1.2.1"


def test_the_same_command_again_changes_nothing_and_gives_the_same_uids_anywhere(predict):
    predict()
    first, uids = contents("films/pacs"), [each.SOPInstanceUID for each in objects(table("answers.csv")["a"])]
    assert len(predict()) == 1
    assert contents("films/pacs") == first
    predict(dicom="elsewhere")
    assert [each.SOPInstanceUID for each in objects(table("answers.csv")["a"])] == uids


def test_another_answer_replaces_the_result_under_new_uids_and_no_answer_removes_it(predict, chests):
    predict()
    before = objects(table("answers.csv")["a"])
    predict(prevalence=0.05)
    after = objects(table("answers.csv")["a"])
    assert len({each.SOPInstanceUID for each in before + after}) == 4
    assert items(after[1])["Assumed prevalence"].TextValue == "clear 0.95, opacity 0.05"
    threshold, restated = (numbers(each[1], "Thresholds")["opacity"] for each in (before, after))
    assert restated < threshold
    assert len(contents("films/pacs")) == 2

    put(
        Path("films"),
        {"a": film(np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8), 1), "pacs/.mine": b"x"},
    )
    assert predict(view_check=True)[0].status == "rejected"
    assert contents("films/pacs") == {".mine": b"x"}


def test_an_edited_result_stops_the_command_and_is_kept(predict):
    predict()
    report = objects(table("answers.csv")["a"])[1]
    report.VerificationFlag = "VERIFIED"
    report.save_as(report.filename)
    edited = contents("films/pacs")
    with pytest.raises(HilumError, match="is not as Hilum wrote it"):
        predict(prevalence=0.05)
    assert contents("films/pacs") == edited


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_the_results_are_private(rows):
    report = Path(rows["1-tidy"]["dicom_report"])
    assert (stat.S_IMODE(report.parent.stat().st_mode), stat.S_IMODE(report.stat().st_mode)) == (0o700, 0o600)


def test_results_are_not_films_even_after_a_trip_through_a_pacs(rows, chests, tmp_path):
    put(tmp_path, {"film": film(chests[0], 1)})
    for name, each in zip(("IM1", "IM2"), objects(rows["1-tidy"]), strict=True):
        each.preamble = bytes(128)
        each.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        each.save_as(tmp_path / name)
    assert [entry.parts for entry in list_files(tmp_path)] == [("film",)]  # what `train` and `inspect` start from
    with pytest.raises(Unreadable, match=OWN_PICTURE):
        read_film(tmp_path / "IM1")


def test_orthanc_files_the_results_once_under_their_study_and_its_export_holds_one_film(predict, tmp_path):
    with orthanc(tmp_path) as pacs:

        def send(path):
            return pacs.post("/instances", content=Path(path).read_bytes()).raise_for_status().json()

        study = send("films/a")["ParentStudy"]
        for folder, status in (("first", "Success"), ("second", "AlreadyStored")):
            predict(dicom=folder)
            stored = [send(path) for path in Path(folder).iterdir()]
            assert [(each["ParentStudy"], each["Status"]) for each in stored] == [(study, status)] * 2
        Path("study.zip").write_bytes(pacs.get(f"/studies/{study}/archive").content)
    assert len(zipfile.ZipFile("study.zip").namelist()) == 3
    assert len(hilum.predict(RELEASED, "study.zip", view_check=False)) == 1


def test_highdicom_is_loaded_only_for_dicom_results(chests, tmp_path):
    put(tmp_path, {"a": film(chests[0], 1)})
    code = "import sys, hilum; hilum.predict(*sys.argv[1:], heatmaps='heat'); assert 'highdicom' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, RELEASED, "a"], cwd=tmp_path, check=True)
