"""Which films stay, and under which class or findings."""

from collections import Counter

from hilum.data.classes import NOT_CHOSEN, SEVERAL_CLASSES, Choice
from hilum.data.facts import OTHER_MODALITIES
from hilum.data.findings import Findings
from hilum.data.labels import findings_in, label_key
from hilum.data.listing import Candidate, Listing, some
from hilum.data.merging import DIFFERENT_LABELS, NO_FILE, NO_LABEL, NO_MAJORITY
from hilum.errors import HilumError

UNCERTAIN = "its label is uncertain"
SEVERAL_FINDINGS = "has several findings"
# Fewer films with several findings than this are slips in a sheet of classes, and are left out.
MANY_COMBINATIONS, MANY_COMBINATIONS_SHARE = 3, 0.05


def leave_out_combinations(listing: Listing, must_train: bool) -> None:
    """Without --classes, `Effusion|Mass` beside `Effusion` is no class of its own."""
    labels = {frozenset(map(label_key, findings_in(film.label))) for film in listing.candidates if not film.conflict}
    uses = Counter(key for label in labels for key in label)
    combined = set()
    for film in listing.candidates:
        keys = [label_key(name) for name in findings_in(film.label)]
        if len(keys) > 1 and not film.conflict and (film.from_several_rows or any(uses[key] > 1 for key in keys)):
            combined.add(film)
    total = len(listing.candidates)
    if must_train and len(combined) >= max(MANY_COMBINATIONS, MANY_COMBINATIONS_SHARE * total):
        example = next(film.label for film in listing.candidates if film in combined)
        raise HilumError(
            f"{len(combined):,} of {total:,} images have several findings, such as {some([example])}; "
            "give --findings all or --findings A,B to learn each finding, or pick classes with --classes."
        )
    for film in combined:
        film.conflict = DIFFERENT_LABELS if film.from_several_rows else SEVERAL_FINDINGS


def keep_classes(listing: Listing, choice: Choice) -> None:
    """Turn labels into classes."""
    listing.notes += choice.notes
    films, listing.candidates = listing.candidates, []
    for film in films:
        name, reason = _class_of(film, choice)
        film.label = name or film.label
        _keep_or_skip(listing, film, reason)


def keep_findings(listing: Listing, findings: Findings) -> None:
    """Turn labels into the chosen findings. Readers who agree on no finding leave a film with none."""
    films, listing.candidates = listing.candidates, []
    for film in films:
        findings.restate(film)
        _keep_or_skip(listing, film, "" if film.conflict == NO_MAJORITY else film.conflict)


def _class_of(film: Candidate, choice: Choice) -> tuple[str, str]:
    """The film's class, or the reason why it has none."""
    if film.conflict:
        # Rows that differ do no harm if --classes puts them all in one class.
        names = {choice.pick(finding)[0] for finding in findings_in(film.label)}
        if choice.rules and len(names) == 1 and "" not in names:
            return names.pop(), ""
        return "", film.conflict
    name, reason = choice.pick(film.label)
    if film.uncertain:
        # It stays only if its class would be the same, were the uncertain findings present.
        at_worst = "|".join([*findings_in(film.label), *film.uncertain])
        if not choice.rules or choice.pick(at_worst)[0] != name:
            return "", UNCERTAIN
    if reason == SEVERAL_CLASSES and film.from_several_rows:
        return "", DIFFERENT_LABELS
    if reason == NOT_CHOSEN and not choice.rules:
        return "", NO_LABEL
    return name, reason


def _keep_or_skip(listing: Listing, film: Candidate, reason: str) -> None:
    modality = film.facts.get("modality", "").upper()
    if film.missing:
        listing.skip(film, NO_FILE, "excluded" if reason or modality in OTHER_MODALITIES else "unusable")
    elif reason == DIFFERENT_LABELS:
        film.label = ""
        listing.skip(film, reason)
        for row in film.other_rows:  # the film counts once, and each of its rows is accounted for
            listing.skip(row, reason, "ignored")
    elif reason:
        listing.skip(film, reason)
    elif modality in OTHER_MODALITIES:
        listing.skip(film, f"{modality} by its modality column, not a radiograph")
    else:
        listing.candidates.append(film)
