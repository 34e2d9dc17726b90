"""Several rows of one file to one film: a row for each finding, for each reader, or simply twice."""

from collections import Counter, defaultdict
from collections.abc import Collection

from hilum.data.labels import findings_in, is_no_finding, is_unlabelled, label_key
from hilum.data.listing import Candidate, Listing

NO_FILE = "no file for this row"
NO_LABEL = "its row has no label"
DIFFERENT_LABELS = "listed with different labels"
NO_MAJORITY = "its readers do not agree on a label"


def merge_rows(listing: Listing, named: Collection[str]) -> None:
    """Leave one candidate for each labelled film. Words like `unknown` are labels only if the user `named` them."""
    written = {row.label for row in listing.candidates}
    kept_words = {*named, "-"} if "+" in written else set(named)
    unlabelled = {label for label in written if is_unlabelled(label) and label_key(label) not in kept_words}
    by_file = defaultdict(list)
    for row in listing.candidates:
        if row.label in unlabelled:
            row.label = ""
        by_file[row.entry.name, _which_missing(row)].append(row)

    listing.candidates = []
    for _, rows in sorted(by_file.items()):  # so that the order of a sheet's rows changes nothing
        labelled = [row for row in rows if row.label or row.complete]
        film = min(labelled or rows, key=lambda row: row.facts.get("split") != "test")
        film.other_rows = [row for row in rows if row is not film]
        if not labelled:
            no_label = "its folder's name is no label" if film.place else NO_LABEL
            listing.skip(film, NO_FILE if film.missing else no_label)
            continue
        if len(labelled) > 1:
            _merge(film, labelled, listing)
        listing.candidates.append(film)


def _which_missing(row: Candidate) -> tuple[str, ...]:
    """Rows without a file are one film only if they agree on more than its name."""
    if not row.missing:
        return ()
    return (str(row.source), *(row.facts.get(role, "") for role in ("folder", "patient", "site")))


def _merge(film: Candidate, rows: list[Candidate], listing: Listing) -> None:
    readers = defaultdict(list)
    for number, row in enumerate(rows):
        # A row with a column for each finding is a whole reading, whether or not its reader is named.
        readers[row.facts.get("reader", "") or (number if row.complete else "")].append(row)
    if len(readers) > 1:
        _vote(film, list(readers.values()))
        return

    distinct: dict[frozenset[str], Candidate] = {}
    for row in [film, *(row for row in rows if row is not film)]:
        if distinct.setdefault(frozenset(_findings([row])), row) is not row:
            listing.skip(row, "listed twice", "ignored")
    if len(distinct) > 1:
        if len({all(map(is_no_finding, findings)) for findings in distinct}) > 1:
            film.conflict = DIFFERENT_LABELS  # one row calls it healthy, and another does not
        film.label = "|".join(_findings(rows).values())
        film.from_several_rows = True


def _vote(film: Candidate, readings: list[list[Candidate]]) -> None:
    """A finding is present if most readers who were sure about it found it, and uncertain if they are tied.

    Readers who only list what they marked have not denied the rest. Once most of them call the film abnormal,
    every finding that any of them marked counts.
    """
    found, unsure = Counter[str](), Counter[str]()
    spelling: dict[str, str] = {}
    for rows in readings:
        present = _findings(rows)
        uncertain = {label_key(name): name for row in rows for name in row.uncertain if label_key(name) not in present}
        found.update(present.keys())
        unsure.update(uncertain.keys())
        spelling |= present | uncertain
    abnormal = sum(not all(map(is_no_finding, _findings(rows))) for rows in readings)
    if abnormal > len(readings) / 2 and not any(row.complete for rows in readings for row in rows):
        found = Counter({key: len(readings) for key in found if not is_no_finding(key)})
    margins = {key: found[key] - (len(readings) - unsure[key] - found[key]) for key in spelling}
    film.label = "|".join(spelling[key] for key, margin in margins.items() if margin > 0)
    film.uncertain = tuple(spelling[key] for key, margin in margins.items() if margin == 0 and not is_no_finding(key))
    film.complete = True
    if not film.label and found:
        film.conflict = NO_MAJORITY


def _findings(rows: list[Candidate]) -> dict[str, str]:
    """What these rows name, by key."""
    return {label_key(name): name for row in rows for name in findings_in(row.label)}
