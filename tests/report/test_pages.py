import re
from collections import Counter
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from report import made_up

from hilum.report.audit_wording import audit_sentences
from hilum.report.calibration_wording import decision_sentences
from hilum.report.comparison import write_comparison
from hilum.report.gan import write_gan_report
from hilum.report.inspection import write_inspection
from hilum.report.run import write_report
from hilum.report.summary import summary
from hilum.report.wording import NOTICE, SIMULATED

pytestmark = pytest.mark.filterwarnings("error")

AWKWARD = ("<script>x</script>", r"_$\bad{$ 肺 url(#a)")


class Page(HTMLParser):
    """A report's text. Reading it checks what must hold for every report."""

    def __init__(self, path):
        super().__init__()
        self.pieces, self.ids, self.links = [], Counter(), set()
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.pieces).split())
        assert NOTICE in self.text
        assert set(self.ids.values()) <= {1}
        assert self.links <= set(self.ids)
        assert not re.search(r"\b(None|nan)\b", self.text)
        self.figures = {
            figure.stem: "".join(ElementTree.parse(figure).getroot().itertext())
            for figure in path.parent.glob("figures/*.svg")
        }

    def handle_starttag(self, tag, attributes):
        assert tag not in ("script", "link", "iframe")
        for name, value in attributes:
            assert "://" not in value
            if name == "id":
                self.ids[value] += 1
            elif name.endswith(("href", "src", "clip-path")) and not value.startswith("data:image/"):
                self.links.add(re.fullmatch(r"(?:url\()?#([^)]+)\)?", value)[1])

    def handle_data(self, data):
        self.pieces.append(data)


def test_a_full_report_leads_with_the_audit_and_keeps_users_text_as_text(tmp_path):
    report = made_up.run_report(AWKWARD, (60, 90), 1, simulated=True, gan=made_up.gan(AWKWARD))
    page = Page(write_report(tmp_path, report))
    places = [page.text.index(sentence) for sentence in summary(report)]
    assert places == sorted(places)
    assert summary(report)[0] == SIMULATED and "shortcut" in summary(report)[1]
    assert set(page.figures) == {
        *("audit", "confusion", "roc", "precision-recall", "reliability", "error-against-answered"),
        *("learning-loss", "learning-auc", "gan-losses", "decision-curve"),
    }
    assert AWKWARD[1] in page.figures["roc"] and f"{AWKWARD[0]}/0.png" in page.text
    for expected in (
        "and 50 more",
        "Each site held out",
        "By sex",
        "71 % of the heat",
        "unstable: slight blur changed 25 %",
        f"Data: {AWKWARD[0]}",
        date.today().isoformat(),
        "Memorisation",
    ):
        assert expected in page.text
    assert "estimate for the procedure" not in page.text


@pytest.mark.parametrize(
    ("counts", "positive", "expected"),
    [((5, 0, 4), None, "lowest for"), ((0, 12), 0, "there is no AUC"), ((0, 0), 0, "No image could be scored")],
)
def test_a_bare_report_with_classes_missing(tmp_path, counts, positive, expected):
    bare = {"flow": (), "skipped": (), "curves": None, "mistakes": (), "heat": None, "seconds": None}
    report = made_up.run_report("abc"[: len(counts)], counts, positive, kind="evaluate", **bare)
    del report.metrics["audit"]
    text = Page(write_report(tmp_path, report)).text
    assert expected in text


def test_sentences_on_cross_validation_and_the_threshold():
    report = made_up.run_report(counts=(9, 30), cross_validated=True)
    assert any("estimate for the procedure" in sentence for sentence in summary(report))
    decision = replace(report.decisions[0], threshold=0.125, sensitivity=0.99)
    _, rule, shortfall, flagging = decision_sentences(report.held_out.task, [decision])
    assert "COVID when that probability reaches 0.125, which aims at a sensitivity of 90.0 %" in rule
    assert "takes 99 calibration patients of COVID. There were 9" in shortfall
    assert shortfall in summary(replace(report, decisions=[decision]))
    assert "at most 10.0 % of the calibration patients" in flagging


@pytest.mark.parametrize(
    ("verdict", "changes", "expected"),
    [
        ("shortcut", {}, "outside the lungs, with an AUC of 0.93"),
        ("shortcut", {"probes": {}, "one_class_sites": ["Leeds"]}, "from Leeds are of one class"),
        ("clear", {}, "no shortcut"),
        ("inconclusive", {}, "too near the limit"),
        ("inconclusive", {"probes": {}, "too_few": ["a"]}, "too few patients of a"),
    ],
)
def test_the_audit_in_plain_words(verdict, changes, expected):
    finding, _advice = audit_sentences(made_up.audit("ab", verdict) | changes)
    assert expected in finding


def test_inspection_writes_a_safely_named_sheet_for_each_class(tmp_path):
    classes = ("../a", "..\\A", AWKWARD[0])
    sheets = dict.fromkeys(classes, made_up.chests(3)) | {"empty": []}
    page = Page(write_inspection(tmp_path / "out", made_up.inspection(classes), sheets, {}))
    written = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.png"))
    assert written == [f"out/contact-sheets/{name}.png" for name in ("1-a", "2-A", "3-script-x-script")]
    assert "a/1.png, b/7.png" in page.text and "other reasons" in page.text


def test_comparison(tmp_path):
    comparison = made_up.comparison((*AWKWARD, "classical", "gan"))
    page = Page(write_comparison(tmp_path, comparison, about={}))
    assert comparison["verdict"] in page.text
    assert all(name in page.figures["difference-balanced-accuracy"] for name in comparison["arms"])


def test_gan_report_says_that_it_is_private_with_or_without_figures(tmp_path):
    text = Page(write_gan_report(tmp_path, made_up.gan(AWKWARD), {})).text
    assert all(part in text for part in ("private", "158.0", "InceptionV3", "biased", "4 of 300"))
    assert "private" in Page(write_gan_report(tmp_path, made_up.GanReport(["a"]), {})).text
