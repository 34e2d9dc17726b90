"""The labels that the films came with, put in the model's names so that they can stand beside a reviewer's."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hilum.data.choosing import keep_classes
from hilum.data.classes import choose_classes
from hilum.data.findings import ALL, Findings, choose_findings
from hilum.data.labels import findings_in, is_no_finding, label_key, own_names, paired_names
from hilum.data.listing import Candidate, Listing, some
from hilum.errors import HilumError
from hilum.evaluation.task import Task
from hilum.options import Names


def names_in(label: str, task: Task) -> list[str] | None:
    """The model's names that a label stands for, or None if it says nothing in the model's terms.

    Synonyms do not count here, since `restate` has already put the model's names in their place.
    """
    if not task.findings:
        return [name for name in task.names if label_key(name) == label_key(label)][:1] or None
    written = {label_key(name) for name in findings_in(label)}
    names = [name for name in task.names if label_key(name) in written]
    return names if names or any(map(is_no_finding, written)) else None


def restate(listing: Listing, task: Task, spec: Names) -> None:
    """Change the labels of the listed films, as `train` would with this --classes or --findings.

    Another usual name for one of the model's classes or findings becomes the model's own, as in `evaluate`.
    """
    if task.findings:
        _restate_findings(listing, task, spec)
    else:
        _restate_classes(listing.candidates, task, spec)


def _restate_classes(films: list[Candidate], task: Task, spec: Names) -> None:
    choice = choose_classes([[film.label for film in films]], spec, allow_absent=True)
    _check_known(choice.names, own_names(choice.names, task.names), task, "--classes")
    kept = Listing(candidates=list(films))
    keep_classes(kept, choice)
    for film in set(films) - set(kept.candidates):
        if film.conflict or film.uncertain:
            film.label = ""  # a sheet of all the labels must not settle what the data left open
    own_name = own_names({film.label for film in films}, task.names)
    for film in films:
        film.label = own_name.get(film.label, film.label)


def _restate_findings(listing: Listing, task: Task, spec: Names) -> None:
    findings = choose_findings(listing, spec or ALL, allow_absent=True)
    own_name = paired_names(findings.names, task.names)
    if not findings.is_all:
        _check_known(findings.names, own_name, task, "--findings")
    findings = _renamed(findings, own_name)
    # Data that names some findings may not have looked for the others.
    unrecorded = tuple(name for name in task.names if findings.names and name not in findings.names)
    for film in listing.candidates:
        findings.restate(film)
        film.uncertain += unrecorded
        if film.conflict:
            film.label, film.uncertain = "", ()


def _renamed(findings: Findings, new_name: dict[str, str]) -> Findings:
    def renamed(names: Sequence[str]) -> list[str]:
        return [new_name.get(name, name) for name in names]

    unrecorded = {source: tuple(renamed(names)) for source, names in findings.unrecorded.items()}
    return replace(findings, names=renamed(findings.names), unrecorded=unrecorded)


def _check_known(names: Sequence[str], known: Collection[str], task: Task, option: str) -> None:
    if unknown := [name for name in names if name not in known]:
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
