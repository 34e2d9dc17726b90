import json
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import docx
import pytest
from PIL import Image
from support import rows

import hilum
from hilum.paper.compose import compose
from hilum.paper.draft import Paragraph
from hilum.paper.exports import write_table
from hilum.paper.sources import read_sources
from hilum.report.tables import PValue, Score, Table
from hilum.report.wording import stated

FORMAT_1 = Path(__file__).parents[1] / "model" / "format-1"


@pytest.fixture(scope="module")
def written(run, evaluation, tmp_path_factory):
    """By the command line, with no torch."""
    out = tmp_path_factory.mktemp("paper") / "out"
    script = "import sys, hilum.cli; hilum.cli.build_app()(standalone_mode=False); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, "manuscript", run, evaluation.folder, "--out", out], check=True)
    return out


def prose(draft):
    return " ".join(block.text for block in draft.blocks if isinstance(block, Paragraph))


def text_of(folder):
    paragraphs = docx.Document(folder / "manuscript.docx").paragraphs
    return " ".join(paragraph.text for paragraph in paragraphs).replace("\N{NO-BREAK SPACE}", " ")


def table_on(folder, topic):
    return {next(iter(row.values())): row for row in rows(min(folder.glob(f"tables/*-{topic}.csv")))}


def test_the_numbers_are_those_of_the_runs(written, run, evaluation):
    text, home = text_of(written), json.loads((run / "metrics.json").read_text())
    scores, cohorts = table_on(written, "scores"), table_on(written, "cohorts")
    for name, metrics in (("Internal test set", home), ("Separate test set", evaluation.metrics)):
        assert f"{name.lower()}, the AUC was {stated(metrics['auc'], 'decimal')}" in text
        assert float(scores["Specificity"][f"{name}, low"]) == pytest.approx(metrics["specificity"]["low"], abs=1e-5)
        assert int(cohorts["Images"][name]) == metrics["images"]
    assert int(cohorts["Images"]["Training and calibration"]) == 80 - home["images"]
    assert cohorts["Age in years, median (quartiles)"]["Separate test set"] == "49.5 (39.8 to 59.2)"
    assert cohorts["Female"] == dict(zip(cohorts["Female"], ["Female", "", "", "20 (50.0 %)"], strict=True))
    assert "Of 41 images listed for the separate test set, 1 was left out" in text
    assert "learnt from simulated" in text and "some or all images had no patient identifier" in text
    assert "compared with 2 readers" in text and "leaves out 12 images that Model 3" in text


def test_every_exhibit_and_reference_is_cited_and_saved(written):
    text, contents = text_of(written), json.loads((written / "contents.json").read_text())
    for label, exhibit in contents["exhibits"].items():
        assert f"{label}. {exhibit['caption']}" in text
        assert len(re.findall(rf"{label}\b", text)) > 1 or label.startswith("Checklist")
        if label.startswith("Figure"):
            assert Image.open(written / "figures" / f"{exhibit['file']}.tiff").info["dpi"] == (300, 300)
            pdf = (written / "figures" / f"{exhibit['file']}.pdf").read_bytes()
            assert b"/Subtype /Image" not in pdf and b"/Type3" not in pdf
        else:
            assert {file.suffix for file in written.glob(f"tables/{exhibit['file']}.*")} == {".tex", ".csv"}
    assert re.findall(r"\[(\d+)\]", text) == [str(number + 1) for number in range(len(contents["references"]))]
    references = " ".join(contents["references"])
    assert "nominal scales" in references and "adversarial" not in references


def test_each_checklist_item_is_answered_or_left_to_the_author(written):
    claim, tripod = table_on(written, "claim"), table_on(written, "tripod")
    assert list(claim) == [str(number) for number in range(1, 45)]
    assert len(tripod) == 52 and {int(item.rstrip("abcdefg")) for item in tripod} == set(range(1, 28))
    assert claim["44"]["Answer"] == tripod["17"]["Answer"] == "[Author: to supply.]"
    assert "Figure 1" in claim["35"]["Answer"] and "only where they were known" in claim["20"]["Answer"]


def test_it_holds_no_path_or_id(written, run):
    with zipfile.ZipFile(written / "manuscript.docx") as word:
        texts = [word.read(name).decode() for name in word.namelist() if name.endswith((".xml", ".rels"))]
    texts += [file.read_text() for file in written.rglob("*") if file.suffix in (".csv", ".tex", ".json")]
    for private in ("Secret", "P000", str(run.parents[1]), "python-docx"):
        assert not any(private in text for text in texts), private


def test_libreoffice_sets_it(written, tmp_path):
    if not (shutil.which("soffice") and shutil.which("pdftotext")):
        pytest.skip("LibreOffice and poppler are not installed")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "pdf", written / "manuscript.docx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    words = subprocess.check_output(["pdftotext", tmp_path / "manuscript.pdf", "-"], text=True).split()
    assert words.count("Kappa") == 1 and "27c" in words
    assert not {"Ite", "Imag", "Image", "Patient"} & set(words)  # as a column that is too narrow would give


def test_a_file_that_the_author_has_changed_is_kept(tmp_path):
    out = hilum.manuscript(FORMAT_1, out=tmp_path / "out").folder
    assert "AUC was 0.695 (0.484 to 0.858)" in text_of(hilum.manuscript(FORMAT_1, out=out).folder)
    (out / "manuscript.docx").write_text("my own")
    with pytest.raises(hilum.HilumError, match="not as Hilum wrote it"):
        hilum.manuscript(FORMAT_1, out=out)
    assert (out / "manuscript.docx").read_text() == "my own"


def test_a_released_run_gets_its_curves_from_its_predictions(run, tmp_path):
    older = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("description.json", "curves.json"))
    metrics = json.loads((older / "metrics.json").read_text())
    newer = ("brier", "findings", "stability", "site_gaps", "subgroup_gaps", "seen_by_shipped_networks")
    released = {key: value for key, value in metrics.items() if key not in newer}
    (older / "metrics.json").write_text(json.dumps(released | {"sites_held_out": {"stand-in": metrics}}))
    manifest = json.loads((older / "model" / "manifest.json").read_text())
    del manifest["results"]["patients_known"]
    (older / "model" / "manifest.json").write_text(json.dumps(manifest))
    sources = read_sources(older, [])
    assert sources.home.metrics["brier"]["value"] == pytest.approx(metrics["brier"]["value"], abs=1e-5)
    draft = compose(sources)
    assert draft.labels("roc") and draft.labels("flow") and not draft.labels("stability", "subgroups")
    assert "do not say whether the images of the internal test set had patient identifiers" in prose(draft)


def test_an_adapted_run_a_share_folder_and_the_ready_made_model(run, adapted, evaluation):
    assert "adapted to a local set of 12 images" in prose(compose(read_sources(adapted, [])))
    shared = prose(compose(read_sources(run / "model", [evaluation.folder / "share", evaluation.folder])))
    assert "first separate test set held 40 images" in shared and "second separate test set held 40 images" in shared
    auc = hilum.load("chest").manifest.results["metrics"]["auc"]
    assert f"the mean AUC was {stated(auc, 'decimal')}" in prose(compose(read_sources("chest", [])))


def test_limitations_follow_the_checks(run, tmp_path):
    worse = shutil.copytree(run, tmp_path / "run")
    metrics = json.loads((worse / "metrics.json").read_text())
    metrics["audit"]["verdict"] = "shortcut"
    metrics |= {"stability": {"jpeg": 0.5}, "stability_images": 20, "seen_by_shipped_networks": {"encoder": 9}}
    (worse / "metrics.json").write_text(json.dumps(metrics))
    before, after = (prose(compose(read_sources(folder, []))) for folder in (run, worse))
    for limitation in ("need not mean that the model sees disease", "were unstable", "the chest encoder on 9"):
        assert limitation in after and limitation not in before


def test_unblinded_labels_and_one_miscalibrated_class_are_disclosed(run, evaluation):
    sources = read_sources(run, [evaluation.folder])
    metrics = sources.evaluations[0].metrics
    ideal, too_steep = {"value": 1, "low": 0, "high": 2}, {"value": 3, "low": 2, "high": 4}
    metrics |= {"labelled_after_seeing_model": 3, "calibration_slope": ideal, "calibration_intercept": ideal}
    metrics["per_class"]["opacity"]["calibration_slope"] = too_steep
    metrics["readers"]["reads_after_seeing_label"] = 7
    text = prose(compose(sources))
    assert text.count("the label of 3 of the 40 images") == 3  # the abstract, the methods and the limitations
    assert "the probabilities of opacity were measurably miscalibrated" in text
    assert "For 7 reads, the reader had been shown the label" in text


def test_a_wrong_folder_is_named(run, adapted, evaluation, tmp_path):
    damaged = shutil.copytree(evaluation.folder / "share", tmp_path / "damaged")
    (damaged / "curves.json").write_text("{")
    for model, other, cause in (
        (adapted, evaluation.folder, "an evaluation of another model"),
        ("chest", evaluation.folder, "other classes"),
        (run, run, "holds no evaluation"),
        (run, damaged, "curves.json is damaged"),
    ):
        with pytest.raises(hilum.HilumError, match=cause):
            hilum.manuscript(model, other, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_users_text_stays_text_in_latex_and_csv(tmp_path):
    score = Score({"value": -0.5, "low": -0.6, "high": 0.1}, "change")
    table = Table(["Class", "Gap", "P"], [["=1+1", score, PValue(1e-9)], [r"[\input{x}_&%$#^~" + "\x07", "–", "–"]])
    write_table(tmp_path, "table", "100 % <ill>", table)
    latex = (tmp_path / "table.tex").read_text()
    assert r"{[}\textbackslash{}input\{x\}\_\&\%\$\#\textasciicircum{}\textasciitilde{}  &" in latex
    assert r"100~\% \textless{}ill\textgreater{}" in latex and latex.isascii()
    first = rows(tmp_path / "table.csv")[0]
    assert first == {"Class": "'=1+1", "Gap": "-0.5", "Gap, low": "-0.6", "Gap, high": "0.1", "Gap, P": "1e-09"}
