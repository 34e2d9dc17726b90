"""`evaluate` with --against, --readers and --by."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from images.samples import deep, dicom, picture
from sklearn.metrics import recall_score
from support import rows

import hilum
from hilum.evaluation.task import UNKNOWN, Task
from hilum.options import DataOptions
from hilum.pipeline.cohort import Cohort, read
from hilum.pipeline.other_models import OtherModel
from hilum.pipeline.reader_study import ReaderStudy
from hilum.web.review.sheet import COLUMNS, sheet_text

CLASSES = Task(("clear", "opacity"), positive=1)
FINDINGS = Task(("Effusion", "Mass", "Edema"), findings=True)


def test_another_model_is_compared_on_the_films_that_are_new_to_both(evaluation, run, adapted):
    metrics = evaluation.metrics
    itself, other = metrics["against"][str(run)], metrics["against"][str(adapted)]
    assert (itself["auc"]["value"], itself["auc"]["p"], itself["images"]) == (0, 1, metrics["images"])
    assert (other["images"], other["left_out"]) == (metrics["images"] - 12, 12)
    shared = rows(evaluation.folder / "predictions.csv")
    shared = [row for row in shared if int(row["file"].rpartition("-")[2].removesuffix(".png")) % 20 >= 6]
    truth, called = ([row[key] == "opacity" for row in shared] for key in ("label", "predicted"))
    assert other["this"]["sensitivity"]["value"] == pytest.approx(recall_score(truth, called))
    for key in ("auc", "sensitivity", "specificity", "brier"):
        assert other[key]["value"] == pytest.approx(other["this"][key]["value"] - other["other"][key]["value"])
    assert any("leaves out 12 images" in line for line in evaluation.summary)


def test_readers_and_columns_reach_the_summary_and_the_page(evaluation):
    metrics, page = evaluation.metrics, evaluation.report.read_text()
    readers = metrics["readers"]["each"]
    assert [own["sensitivity"]["value"] for own in readers.values()] == [1, 0.75]
    assert {own["images"] for own in metrics["subgroups"]["Ward"].values()} == {20}
    assert metrics["specificity_at_sensitivity"]["sensitivity"] == 0.8
    for expected in ("2 readers had on average", "By Ward, ", "no scores by patient"):
        assert expected in page and any(expected in line for line in evaluation.summary)
    assert page.index("Shortcut audit</h2>") < page.index("2 readers had")  # the first screen stays short


def test_share_numbers_the_models_the_readers_and_the_groups(evaluation, run):
    share = evaluation.folder / "share"
    for file in filter(lambda file: file.is_file(), share.rglob("*")):
        assert not [private for private in ("Secret", str(run.parent), "P000") if private in file.read_text()]
    metrics = json.loads((share / "metrics.json").read_text())
    assert list(metrics["against"]) == ["Model 2", "Model 3"]
    assert list(metrics["readers"]["each"]) == ["Reader 1", "Reader 2"]
    assert {metrics["subgroup_gaps"]["Ward"]["auc"][end] for end in ("higher", "lower")} == {"Group 1", "Group 2"}


def test_a_class_is_compared_with_the_ready_made_models_finding(run, elsewhere, tmp_path):
    finding = hilum.load("chest").classes[0]
    renamed = shutil.copytree(run / "model", tmp_path / "model")
    manifest = renamed / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"opacity"', json.dumps(finding)))
    data = elsewhere[::2].replace({"label": {"opacity": finding}})
    result = hilum.evaluate("chest", data, tmp_path / "out", against=renamed, readers=data.assign(reader="A"))
    paired, own = result.metrics["against"][str(renamed)], result.metrics["per_class"][finding]
    assert list(paired["per_class"]) == [finding] and paired["this"]["auc"]["value"] == own["auc"]["value"]
    assert any("could not be checked whether" in line for line in result.summary)
    assert result.metrics["readers"]["mean"]["sensitivity"]["value"] == 1


@pytest.mark.parametrize(
    ("ours", "theirs", "findings", "pairs"),
    [
        (("Normal", "TB"), ("tuberculosis", "No Finding"), False, [(0, 1), (1, 0)]),
        (("Effusion", "Pleural effusion", "Oedema"), ("Edema", "effusion"), True, [(0, 1), (2, 0)]),
        (("Oedema", "Pulmonary edema", "Mass"), ("Edema", "Mass"), True, [(2, 1)]),
        (("Edema", "Mass"), ("Oedema", "Pulmonary edema", "Mass"), True, [(1, 2)]),
    ],
)
def test_two_models_names_are_paired_one_to_one_by_meaning(monkeypatch, ours, theirs, findings, pairs):
    model = SimpleNamespace(classes=list(theirs), task=Task(theirs, findings=findings))
    monkeypatch.setattr("hilum.pipeline.other_models.Model", lambda run: model)
    other = OtherModel.beside(Task(ours, findings=findings), "other")
    assert list(zip(other.ours, other.theirs, strict=True)) == pairs


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "scanner model"}, "no column 'scanner model'; give --by one of 'file'"),
        ({"against": "chest"}, "a finding in common"),
        ({"sensitivity": 90}, "write 90 % as 0.9"),
        ({"readers": "absent.csv"}, "absent.csv cannot be read"),
    ],
)
def test_a_bad_option_is_named_before_any_work(run, elsewhere, tmp_path, options, cause):
    with pytest.raises(hilum.HilumError, match=cause):
        hilum.evaluate(run, elsewhere, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def four(elsewhere, tmp_path_factory):
    """Four films, of which two have the same name."""
    folder = tmp_path_factory.mktemp("four")
    for name, film in zip(("A7/chest.png", "B9/chest.png", "c.png", "d.png"), elsewhere["file"], strict=False):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(film, folder / name)
    return pd.DataFrame({"file": map(str, sorted(folder.rglob("*.png")))})


def reads_of(four, tmp_path, task, text, **options):
    labels = ["Effusion|Mass|Edema", "No Finding"] if task.findings else task.names[:2]
    dataset = read(DataOptions(four.assign(label=labels * 2), findings=task.names if task.findings else None))
    (tmp_path / "reads.csv").write_text(text.replace("; ", "\n"))
    study = ReaderStudy(tmp_path / "reads.csv", task, DataOptions(four, **options))
    return study.reads(Cohort(dataset, task, None, None, None, None))


U = UNKNOWN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("file,reader,label; c.png,A,opacity; c.png,B,Clear; d,B,OPACITY", {"A": [U, U, 1, U], "B": [U, U, 0, 1]}),
        ("file,label,smoker; B9/chest.png,opacity,0; c.png,clear,1; Z1/chest.png,clear,1", {"Reader": [U, 1, 0, U]}),
        ("image,Ames,Bell; c.png,opacity,; d.png,clear,opacity", {"Ames": [U, U, 1, 0], "Bell": [U, U, U, 1]}),
        ("file,label,rad1,rad2; c.png,clear,1,0; d.png,clear,0,0", {"rad1": [U, U, 1, 0], "rad2": [U, U, 0, 0]}),
        ("file,radiologist; c.png,yes; d.png,no", {"radiologist": [U, U, 1, 0]}),
        ("file,reader,label; c.png,0,opacity; c.png,1,Normal", {"0": [U, U, 1, U], "1": [U, U, 0, U]}),
        ("Image ID,Reader ID,Opacity,Mass; c.png,7,YES,YES; d.png,7,NO,YES", {"7": [U, U, 1, 0]}),
        ("file,label,reader,saw_model,note,given_label; c.png,clear,,no,opacity,opacity", {"Reader": [U, U, 0, U]}),
    ],
)
def test_each_form_of_a_readers_sheet(four, tmp_path, text, expected):
    found = reads_of(four, tmp_path, CLASSES, text)
    assert {reader: labels[:, 0].tolist() for reader, labels in found.labels.items()} == expected
    assert not found.remarks and not found.after_seeing_model


@pytest.mark.parametrize(
    ("text", "findings"),
    [
        ("file,reader,label; c.png,A,Effusion|Mass; d.png,A,No Finding", None),
        ("file,reader,finding; c.png,A,Effusion; c.png,A,Mass; d.png,A,Hernia", None),
        ("file,reader,note,Effusion,Mass; c.png,A,large,1,1; d.png,A,,0,0", None),
        ("file,A; c.png,Fluid|Mass; d.png,No Finding", "Effusion=Fluid,Mass,Edema"),
    ],
)
def test_findings_that_the_readers_never_mention_are_unknown(four, tmp_path, text, findings):
    found = reads_of(four, tmp_path, FINDINGS, text, findings=findings)
    assert np.array_equal(found.labels["A"][2:], [[1, 1, U], [0, 0, U]])
    assert "never mentions 'Edema'" in found.remarks[0]


@pytest.mark.parametrize(
    ("text", "classes", "expected"),
    [
        ("file,reader,label; c.png,A,TB; d.png,A,No Finding", None, [1, 0]),
        ("file,A; c.png,TB; d.png,healthy", None, [1, 0]),
        ("file,reader,label; c.png,A,cavity; d.png,A,healthy", "TB=cavity,normal", [1, 0]),
        ("file,reader,label; c.png,A,TB; d.png,A,healthy", "other=TB,normal", [2, 0]),
        # A reader who only denies one disease has not called the film normal.
        ("file,reader,TB; c.png,A,1; d.png,A,0", None, [1, U]),
        ("file,reader,TB,other; c.png,A,0,0; d.png,A,-1,0", None, [0, U]),
    ],
)
def test_readers_may_use_another_usual_name_for_a_class(four, tmp_path, text, classes, expected):
    found = reads_of(four, tmp_path, Task(("normal", "tuberculosis", "other")), text, classes=classes)
    assert found.labels["A"][2:, 0].tolist() == expected


@pytest.mark.parametrize(
    ("text", "findings", "expected"),
    [
        ("file,A; c.png,Pleural effusion|Oedema; d.png,Effusion", None, [[1, U, 1], [1, U, 0]]),
        ("file,reader,Oedema; c.png,A,0; d.png,A,0", None, [[U, U, 0], [U, U, 0]]),
        ("file,A; c.png,Fluid; d.png,Oedema", "Pleural effusion=Fluid", [[1, U, 0], [0, U, 1]]),
        ("file,A; c.png,Oedema; d.png,Effusion", "Mass=Oedema", [[0, 1, U], [1, 0, U]]),
    ],
)
def test_readers_may_use_another_usual_name_for_a_finding(four, tmp_path, text, findings, expected):
    assert reads_of(four, tmp_path, FINDINGS, text, findings=findings).labels["A"][2:].tolist() == expected


def test_a_readers_word_counts_for_only_one_of_the_models_findings(four, tmp_path):
    (tmp_path / "reads.csv").write_text("file,reader,label\nc.png,A,Effusion\nd.png,A,Pleural effusion\n")
    task = Task(("Effusion", "Pleural effusion"), findings=True)
    dataset = read(DataOptions(four.assign(label=task.names * 2), findings=task.names))
    study = ReaderStudy(tmp_path / "reads.csv", task, DataOptions(four))
    assert study.reads(Cohort(dataset, task, None, None, None, None)).labels["A"][2:].tolist() == [[1, 0], [0, 1]]


def test_the_file_that_the_review_page_writes_is_a_readers_sheet(four, tmp_path):
    cells = {"reader": "A", "saw_model": "no", "given_label": "clear", "note": "clear"}
    text = sheet_text(COLUMNS, [cells | {"file": file, "label": "opacity"} for file in four["file"][:2]])
    found = reads_of(four, tmp_path, CLASSES, text)
    assert found.labels["A"][:, 0].tolist() == [1, 1, U, U]
    assert found.after_seeing_label == 2 and not found.after_seeing_model


def test_dicom_files_are_matched_by_accession_number_and_grouped_by_their_headers(tmp_path):
    for number, label in enumerate(CLASSES.names):
        (tmp_path / label).mkdir()
        tags = {"AccessionNumber": f"ACC{number}", "Manufacturer": f"Maker {number}"}
        (tmp_path / label / "IM0001").write_bytes(dicom(deep(picture(number)), **tags))
    options = DataOptions(tmp_path, by=["Scanner"])
    dataset = read(options)
    assert dataset.column("Scanner").tolist() == ["Maker 0", "Maker 1"]
    study = ReaderStudy(pd.DataFrame({"accession": ["ACC1"], "label": ["clear"]}), CLASSES, options)
    assert study.reads(Cohort(dataset, CLASSES, None, None, None, None)).labels["Reader"][:, 0].tolist() == [U, 0]


def test_reads_that_are_unclear_or_aided_are_counted(four, tmp_path):
    text = "file,label,reader,saw_model; c.png,hazy,A,yes; d.png,blurred,A,no"
    found = reads_of(four, tmp_path, CLASSES, text, classes="opacity=hazy,clear")
    assert found.labels["A"][2:, 0].tolist() == [1, U] and found.after_seeing_model == 1
    assert "1 read ('blurred')" in found.remarks[0]
    with pytest.raises(hilum.HilumError, match=r"reads.csv has 'hazy', 'blurred'.*--classes"):
        reads_of(four, tmp_path, CLASSES, text)
    with pytest.raises(hilum.HilumError, match="matches a film of the data"):
        reads_of(four, tmp_path, CLASSES, "file,label; elsewhere.png,clear")
