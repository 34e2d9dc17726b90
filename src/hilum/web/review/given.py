"""The labels that the films came with, put in the model's names so that they can stand beside a reviewer's."""

from collections.abc import Sequence

from hilum.data.choosing import keep_classes
from hilum.data.classes import choose_classes
from hilum.data.findings import ALL, choose_findings
from hilum.data.labels import findings_in, is_no_finding, label_key
from hilum.data.listing import Candidate, Listing, some
from hilum.errors import HilumError
from hilum.evaluation.task import Task
from hilum.options import Names


def names_in(label: str, task: Task) -> list[str] | None:
    """The model's names that a label stands for, or None if it says nothing in the model's terms."""
    if not task.findings:
        return [name for name in task.names if label_key(name) == label_key(label)][:1] or None
    written = {label_key(name) for name in findings_in(label)}
    names = [name for name in task.names if label_key(name) in written]
    return names if names or any(map(is_no_finding, written)) else None


def restate(listing: Listing, task: Task, spec: Names) -> None:
    """Change the labels of the listed films, as `train` would with this --classes or --findings."""
    if task.findings:
        _restate_findings(listing, task, spec)
    else:
        _restate_classes(listing.candidates, task, spec)


def _restate_classes(films: list[Candidate], task: Task, spec: Names) -> None:
    choice = choose_classes([[film.label for film in films]], spec, allow_absent=True)
    _check_known(choice.names, task, "--classes")
    kept = Listing(candidates=list(films))
    keep_classes(kept, choice)
    for film in set(films) - set(kept.candidates):
        if film.conflict or film.uncertain:
            film.label = ""  # a sheet of all the labels must not settle what the data left open


def _restate_findings(listing: Listing, task: Task, spec: Names) -> None:
    findings = choose_findings(listing, spec or ALL, allow_absent=True)
    if not findings.is_all:
        _check_known(findings.names, task, "--findings")
    # Data that names some findings may not have looked for the others.
    recorded = set(map(label_key, findings.names))
    unrecorded = tuple(name for name in task.names if recorded and label_key(name) not in recorded)
    for film in listing.candidates:
        findings.restate(film)
        film.uncertain += unrecorded
        if film.conflict:
            film.label, film.uncertain = "", ()


def _check_known(names: Sequence[str], task: Task, option: str) -> None:
    if unknown := [name for name in names if not names_in(name, task)]:
        raise HilumError(f"The model knows {some(task.names)}, and not {some(unknown)}; give {option} its own names.")


def check_classes_match(labels: Sequence[str], task: Task) -> None:
    """Where a class has two names, training on the reviewed labels would split it, or leave the reviews out."""
    unknown = sorted({label for label in labels if label and not names_in(label, task)})
    written = set(map(label_key, labels))
    absent = [name for name in task.names if label_key(name) not in written]
    if unknown and absent:
        example = ",".join(f"{name}=LABEL" if name in absent else name for name in task.names)
        raise HilumError(
            f"The model knows {some(task.names)}, and the data has {some(unknown)}; "
            f"give the --classes that it was trained with, in the form '{example}'."
        )
