"""The tables that only a manuscript has. Those that it shares with the report are in report/tables.py."""

from collections.abc import Callable, Mapping, Sequence

from hilum.evaluation.groups import FEWEST_PATIENTS
from hilum.paper.scored_set import Saved, ScoredSet
from hilum.report import tables as shared_tables
from hilum.report.audit import NAMES as PROBE_NAMES
from hilum.report.summary import RESAVINGS
from hilum.report.tables import MEASURES, Cell, Score, Table, kind_of_name
from hilum.report.wording import capitalised, percent

MOST_COLUMNS = 4  # of sets, on a page
MISSING = "–"
SCORES = {
    **{key: (name, unit) for key, (name, unit, _) in MEASURES.items() if key != "brier"},
    "ppv": ("Positive predictive value", "percent"),
    "npv": ("Negative predictive value", "percent"),
    "f1": ("F1 score", "decimal"),
    "pr_auc": ("Average precision", "decimal"),
    "brier": ("Brier score", "decimal"),
    "calibration_slope": ("Calibration slope", "number"),
    "calibration_intercept": ("Calibration intercept", "number"),
}
VALUES = {
    "sex": {"F": "Female", "M": "Male", "other": "Other sex", "unknown": "Sex not recorded"},
    "view": {"PA": "Posteroanterior", "AP": "Anteroposterior", "other": "Other view", "unknown": "View not recorded"},
}

Column = dict[str, Cell]  # by the row's name


def cohorts(sets: Sequence[ScoredSet]) -> list[Table]:
    """Table 1."""
    columns = {}
    for one in sets:
        if "fitted" in one.parts:
            title = "Used for training only" if one.cross_validated else "Training and calibration"
            columns[title] = _characteristics(one.parts["fitted"])
        labels = {name: own["images"] for name, own in one.metrics.get("per_class", {}).items()}
        columns[one.title] = _characteristics(one.parts.get("scored") or {**one.metrics, "labels": labels, "sites": 0})
    # A value that no set has, such as another view, needs no row.
    return _side_by_side("Characteristic", columns, lambda cell: cell != MISSING and not str(cell).startswith("0 ("))


def scores(sets: Sequence[ScoredSet]) -> list[Table]:
    def column(one: ScoredSet) -> Column:
        found = {
            name: Score(one.metrics[key], unit) if one.has(key) else MISSING for key, (name, unit) in SCORES.items()
        }
        return {"Images": one.metrics["images"], **found}

    return _side_by_side("Measure", {one.title: column(one) for one in sets})


def audits(sets: Sequence[ScoredSet]) -> list[Table]:
    def column(probes: Saved) -> Column:
        return {
            name: Score(probes[probe], "decimal") if probe in probes else MISSING for probe, name in PROBE_NAMES.items()
        }

    return _side_by_side(
        "Probe", {capitalised(one.whole.removeprefix("the ")): column(one.metrics["audit"]["probes"]) for one in sets}
    )


def stability(sets: Sequence[ScoredSet]) -> list[Table]:
    def column(metrics: Saved) -> Column:
        changed = {capitalised(RESAVINGS[kind]): percent(share) for kind, share in metrics["stability"].items()}
        return {"Images tried": metrics["stability_images"], **changed}

    return _side_by_side("Processing", {one.title: column(one.metrics) for one in sets})


def each_name(one: ScoredSet) -> Table:
    each = one.metrics["per_class"]
    keys = [key for key in ("auc", "sensitivity", "specificity", "ppv", "npv") if key in next(iter(each.values()))]
    rows = [[name, own["images"], *_scores(own, keys)] for name, own in each.items()]
    return Table([kind_of_name(one.metrics), "Images with it", *(SCORES[key][0] for key in keys)], rows)


def errors(one: ScoredSet) -> Table:
    """For findings, which have a confusion matrix each."""
    rows = [
        [name, found, missed, false_alarms, cleared]
        for name, ((cleared, false_alarms), (missed, found)) in zip(
            one.metrics["classes"], one.metrics["confusion"], strict=True
        )
    ]
    return Table(["Finding", "True positives", "False negatives", "False positives", "True negatives"], rows)


def groups(one: ScoredSet) -> Table:
    by_column = {column: own for column, (own, _) in one.groupings().items()}
    if not one.by_site:  # or they would be the sites' own scores again
        by_column["held out of training"] = one.metrics.get("sites_held_out", {})
    keys = ("auc", "sensitivity", "specificity")
    rows = [
        [f"{capitalised(column)}: {name}", own["images"], own["patients"], *_scores(own, keys)]
        for column, each in by_column.items()
        for name, own in each.items()
        if own["patients"] >= FEWEST_PATIENTS
    ]
    return Table(["Group", "Images", "Patients", *(SCORES[key][0] for key in keys)], rows)


def gaps(one: ScoredSet) -> Table:
    rows = [
        [f"{capitalised(column)}: {row[0]}", *row[1:]]
        for column, (_, own) in one.groupings().items()
        for row in shared_tables.gaps(own).rows
    ]
    return Table(shared_tables.gaps({}).header, rows)


def _scores(own: Saved, keys: Sequence[str]) -> list[Cell]:
    return [Score(own[key], SCORES[key][1]) for key in keys]


def _characteristics(part: Saved) -> Column:
    def share(number: int) -> str:
        return f"{number:,} ({percent(number / part['images'])})"

    column: Column = {"Images": part["images"], "Patients": part["patients"], "Sites": part.get("sites") or MISSING}
    age = part.get("age", {})
    column["Age in years, median (quartiles)"] = MISSING
    if quartiles := age.get("quartiles"):
        low, median, high = (f"{years:.3g}" for years in quartiles)
        column["Age in years, median (quartiles)"] = f"{median} ({low} to {high})"
    column["Age not recorded"] = share(part["images"] - age["images"]) if age.get("images") else MISSING
    for fact, names in VALUES.items():
        recorded = fact in part and part[fact]["unknown"] < part["images"]
        column |= {name: share(part[fact][value]) if recorded else MISSING for value, name in names.items()}
    column |= {f"Label: {name}": share(number) for name, number in part["labels"].items()}
    return column | {f"Label unknown: {name}": share(number) for name, number in part.get("unknown_labels", {}).items()}


def _side_by_side(
    corner: str, columns: Mapping[str, Column], is_telling: Callable[[Cell], bool] = lambda cell: cell != MISSING
) -> list[Table]:
    """As many tables as the columns need. A row with no telling cell is left out."""
    tables, titles = [], list(columns)
    for start in range(0, len(titles), MOST_COLUMNS):
        shown = [columns[title] for title in titles[start : start + MOST_COLUMNS]]
        names = dict.fromkeys(name for column in shown for name in column)
        rows = [[name, *(column.get(name, MISSING) for column in shown)] for name in names]
        if rows := [row for row in rows if any(map(is_telling, row[1:]))]:
            tables.append(Table([corner, *titles[start : start + MOST_COLUMNS]], rows))
    return tables
