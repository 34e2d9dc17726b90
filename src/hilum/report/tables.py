"""Tables that the report and the manuscript share. Their cells hold numbers, which each medium sets in its own way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hilum.evaluation.readers import MATCHED
from hilum.report.wording import estimate, p_value

Scores = Mapping[str, Any]

# Key → its name, and the unit of the score and of a difference, as in `estimate`.
MEASURES = {
    "auc": ("AUC", "decimal", "change"),
    "sensitivity": ("Sensitivity", "percent", "points"),
    "specificity": ("Specificity", "percent", "points"),
    "balanced_accuracy": ("Balanced accuracy", "percent", "points"),
    "accuracy": ("Accuracy", "percent", "points"),
    "brier": ("Brier score", "decimal", "change"),
}
MEAN_READER = "Mean of the readers"
LETTERS_ACROSS, LONGEST_WORD, PADDING = 125, 20, 3  # all in letters of a printed table
NARROW = 0.85  # the width of an interval's characters, against that of letters


@dataclass(frozen=True)
class Score:
    """A value with its interval."""

    score: Scores
    unit: str = "percent"


@dataclass(frozen=True)
class PValue:
    p: float | None


Cell = str | int | Score | PValue


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]  # each begins with its name

    def widths(self) -> list[float]:
        """Each column's share of a page. All get room for their longest word, and the rest goes to those with more."""
        least: list[float] = []
        wanted: list[float] = []
        for title, *cells in zip(self.header, *self.rows, strict=True):
            lines = [lines_of(cell) for cell in cells]
            words = [word for text in (str(title), *(text for text, _ in lines)) for word in text.split()]
            # A number is not broken, and nor is an interval in its brackets.
            numbers = [
                NARROW * (len(span) + 2) if span else len(text)
                for cell, (text, span) in zip(cells, lines, strict=True)
                if not isinstance(cell, str)
            ]
            least.append(PADDING + max([1, *numbers, *(min(len(word) + 1, LONGEST_WORD) for word in words)]))
            wanted.append(1 + max([0, *(len(text) + len(span) + PADDING - least[-1] for text, span in lines)]))
        spare = max(LETTERS_ACROSS - sum(least), 0)
        widths = [own + spare * more / sum(wanted) for own, more in zip(least, wanted, strict=True)]
        return [width / sum(widths) for width in widths]


def lines_of(cell: Cell) -> tuple[str, str]:
    """A cell's text, and the interval that goes under it, if it has one."""
    if isinstance(cell, Score):
        return estimate(cell.score, cell.unit)
    if isinstance(cell, PValue):
        return p_value(cell.p), ""
    return cell if isinstance(cell, str) else f"{cell:,}", ""


def calibration(metrics: Scores, names: Sequence[str]) -> Table:
    keys = {"brier": "decimal", "calibration_slope": "number", "calibration_intercept": "number"}
    rows: list[list[Cell]] = [
        [name, *(Score(metrics["per_class"][name][key], unit) for key, unit in keys.items())] for name in names
    ]
    return Table([kind_of_name(metrics), "Brier score", "Calibration slope", "Calibration intercept"], rows)


def against(paired: Scores, other: str = "The other") -> Table:
    """One entry of `against`. With several classes or findings, each one's AUC follows the means."""

    def row(name: str, scores: Scores, key: str) -> list[Cell]:
        _, unit, change = MEASURES[key]
        both = [Score(scores[side][key], unit) for side in ("this", "other")]
        return [name, *both, *_tested(scores[key], change)]

    rows = [row(name, paired, key) for key, (name, _, _) in MEASURES.items()]
    each = {name: own for name, own in paired["per_class"].items() if own["auc"]["value"] is not None}
    if paired["curves"] > 1:
        rows += [row(f"AUC for {name}", own, "auc") for name, own in each.items()]
    return Table(["Measure", "This model", other, "Difference", "P"], rows)


def arm_differences(comparison: Scores) -> Table:
    reference, keys = comparison["reference"], ("balanced_accuracy", "auc")
    rows = [
        [name, *(cell for key in keys for cell in _tested(arm["difference"][key], MEASURES[key][2]))]
        for name, arm in comparison["arms"].items()
        if name != reference
    ]
    return Table([f"Each arm minus {reference}", "Balanced accuracy, points", "P", "AUC", "P"], rows)


def readers(study: Scores) -> Table:
    header = ["Reader", "Images", "Reader’s sensitivity", "Reader’s specificity", "Model’s sensitivity"]
    rows = [
        [
            name,
            own["images"],
            *(Score(scores[key]) for scores in (own, own["model"]) for key in ("sensitivity", "specificity")),
            Score(own["kappa_with_model"], "number"),
        ]
        for name, own in _with_mean(study)
    ]
    return Table([*header, "Model’s specificity", "Kappa with the model"], rows)


def reader_differences(study: Scores) -> Table:
    keys = ("sensitivity", "specificity", MATCHED)
    rows = [
        [name, *(cell for key in keys for cell in _tested(own["difference"][key], "points"))]
        for name, own in _with_mean(study)
    ]
    return Table(
        ["Model minus reader", "Sensitivity", "P", "Specificity", "P", "Specificity at equal sensitivity", "P"], rows
    )


def readers_by_name(metrics: Scores) -> Table:
    """For each class or finding, the mean reader, and the model at that reader's sensitivity."""
    rows = [
        [
            name,
            Score(own["sensitivity"]),
            Score(own["specificity"]),
            Score(own["model"][MATCHED]),
            *_tested(own["difference"][MATCHED], "points"),
        ]
        for name, own in metrics["readers"]["mean"]["per_class"].items()
        if own["model"][MATCHED]["value"] is not None
    ]
    header = ["Readers’ sensitivity", "Readers’ specificity", "Model’s specificity at equal sensitivity"]
    return Table([kind_of_name(metrics), *header, "Difference", "P"], rows)


def gaps(by_measure: Scores) -> Table:
    """The tests of one column's groups."""
    rows: list[list[Cell]] = [
        [MEASURES[key][0], gap["higher"], gap["lower"], *_tested(gap, MEASURES[key][2])]
        for key, gap in by_measure.items()
    ]
    return Table(["Clearest gap", "Higher in", "Lower in", "Difference", "P"], rows)


def kind_of_name(metrics: Scores) -> str:
    return "Finding" if metrics["findings"] else "Class"


def _tested(gap: Scores, unit: str) -> tuple[Cell, Cell]:
    return Score(gap, unit), PValue(gap["p"])


def _with_mean(study: Scores) -> list[tuple[str, Scores]]:
    each = list(study["each"].items())
    return [*each, (MEAN_READER, study["mean"])] if len(each) > 1 else each
