"""A sheet of all the films, for retraining: the review's label where there is one, else the given one."""

from collections.abc import Sequence

from hilum.data.labels import findings_in, is_no_finding, label_key, own_names
from hilum.evaluation.task import Task
from hilum.web.review.films import ListedFilm
from hilum.web.review.sheet import COLUMNS, Cells, carried_cells, sheet_text

# A -1 would be written with a quote before it, as any cell is that looks like a formula.
PRESENT, ABSENT, UNKNOWN = "1", "0", "uncertain"


def all_labels(films: Sequence[ListedFilm], reviews: Sequence[Cells | None], task: Task) -> str:
    """`reviews` has each film's row of the reviews file. One without a label is a skip or a note."""
    labelled = [_in_own_names(row, task) if row and row["label"] else None for row in reviews]
    pairs = list(zip(films, labelled, strict=True))
    if not task.findings:
        return sheet_text(COLUMNS, (_row(film, review) for film, review in pairs))

    # A list of findings cannot say that one is unknown, so each finding gets a column.
    given = (name for film in films for name in (*findings_in(film.label), *film.uncertain) if not is_no_finding(name))
    names: dict[str, str] = {}
    for name in (*task.names, *given):
        names.setdefault(label_key(name), name)
    asked = set(map(label_key, task.names))
    rows = []
    for film, review in pairs:
        if review or film.label:
            marks = {name: _mark(key, film, review if key in asked else None) for key, name in names.items()}
            saw_model = _row(film, review)["saw_model"]
            rows.append({"file": film.path, **marks, "saw_model": saw_model, **carried_cells(film.facts)})
    return sheet_text(["file", *names.values()], rows)


def _in_own_names(review: Cells, task: Task) -> Cells:
    """The reviews file may have been begun with another model, which had other names for the same things."""
    names = findings_in(review["label"]) if task.findings else [review["label"]]
    own_name = own_names(names, task.names)
    return review | {"label": "|".join(own_name.get(name, name) for name in names)}


def _row(film: ListedFilm, review: Cells | None) -> Cells:
    given = {"label": film.label, "given_label": film.label, "saw_model": film.facts.get("saw_model", "")}
    return (review or given | carried_cells(film.facts)) | {"file": film.path}


def _mark(key: str, film: ListedFilm, review: Cells | None) -> str:
    if not review and (not film.label or key in map(label_key, film.uncertain)):
        return UNKNOWN
    label = review["label"] if review else film.label
    return PRESENT if key in map(label_key, findings_in(label)) else ABSENT
