"""Giving, changing and undoing reviews."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from hilum.data.findings import label_of
from hilum.data.reading import row_saw_model
from hilum.errors import HilumError
from hilum.evaluation.task import Task
from hilum.files import Location, check_writable, fitted_name
from hilum.web.review.all_labels import all_labels
from hilum.web.review.films import ListedFilm
from hilum.web.review.given import names_in
from hilum.web.review.seen import Seen
from hilum.web.review.sheet import Cells, ReviewSheet, carried_cells

LONGEST_NOTE = 2000


class Review(BaseModel):
    label: str = Field(description="A class, findings joined by `|`, or `No Finding`. Empty for a skipped film.")
    note: str = ""


class Change(BaseModel):
    review: Review | None = Field(description="None takes the film's review out of the file.")
    replaces: Review | None = Field(description="The review that the page shows, so that no newer one is lost.")
    saw_model: bool = Field(False, description="The page gave the model's opinion away by other means than its answer.")


class Saved(BaseModel):
    film: int
    review: Review | None
    version: int


class AllReviews(BaseModel):
    reviews: dict[int, Review]
    version: int


class Reviews:
    """The reviews of the listed films, each known by its number. One object can serve several threads."""

    def __init__(self, sheet: ReviewSheet, seen: Seen, films: list[ListedFilm], task: Task) -> None:
        self.path = sheet.path
        self._sheet, self._seen, self._films, self._task = sheet, seen, films, task
        self._lock = threading.RLock()
        self._earlier: list[tuple[int, Cells | None]] = []  # for undoing, the latest last
        # Each change adds one. It starts from the clock, so that a restart never repeats a version.
        self._version = time.time_ns() // 1000

    def version(self) -> int:
        with self._lock:
            self._catch_up()
            return self._version

    def all(self) -> AllReviews:
        with self._lock:
            self._catch_up()
            reviews = {number: review for number in range(len(self._films)) if (review := self._review(number))}
            return AllReviews(reviews=reviews, version=self._version)

    def mark_seen(self, numbers: Iterable[int]) -> None:
        """Call this before giving out the model's answers for these films."""
        with self._lock:
            self._seen.add(self._sheet.cell_for(self._films[number].path) for number in numbers)

    def change(self, number: int, change: Change) -> Saved:
        with self._lock:
            self._catch_up()
            if self._review(number) != change.replaces:
                raise HilumError("This film's review was changed elsewhere, so yours was not saved; look at it again.")
            if change.saw_model:
                self.mark_seen([number])
            earlier = self._cells(number)
            saved = self._put(number, self._new_cells(number, change.review) if change.review else None)
            self._earlier.append((number, earlier))
            return saved

    def undo(self) -> Saved:
        with self._lock:
            self._catch_up()
            if not self._earlier:
                raise HilumError("There is nothing to undo. To take back an older review, go to its film and clear it.")
            saved = self._put(*self._earlier[-1])
            self._earlier.pop()
            return saved

    def with_given_labels(self) -> str:
        """A sheet of all the films, for retraining: the review's label where there is one, else the given one."""
        with self._lock:
            self._catch_up()
            reviewed = [self._cells(number) for number in range(len(self._films))]
        return all_labels(self._films, reviewed, self._task)

    def _catch_up(self) -> None:
        if self._sheet.reread():
            self._earlier.clear()  # undoing now could overwrite what was changed by hand
            self._version += 1

    def _cells(self, number: int) -> Cells | None:
        return self._sheet.rows.get(self._films[number].path)

    def _review(self, number: int) -> Review | None:
        cells = self._cells(number)
        return Review(label=cells["label"], note=cells["note"]) if cells else None

    def _put(self, number: int, cells: Cells | None) -> Saved:
        rows, path = dict(self._sheet.rows), self._films[number].path
        if cells:
            rows[path] = cells
        else:
            rows.pop(path, None)
        self._sheet.write(rows)
        self._version += 1
        return Saved(film=number, review=self._review(number), version=self._version)

    def _new_cells(self, number: int, review: Review) -> Cells:
        film, earlier = self._films[number], self._cells(number) or {}
        note = " ".join(review.note.split())
        if len(note) > LONGEST_NOTE:
            raise HilumError(f"The note is longer than {LONGEST_NOTE:,} characters; shorten it.")
        if earlier.get("label") == review.label:
            return earlier | {"note": note}  # a label that was given blind stays so, whatever was seen since
        file = self._sheet.cell_for(film.path)
        saw_model = file in self._seen or any(map(row_saw_model, (earlier, film.facts)))
        return earlier | {
            "file": file,
            "label": self._checked(review.label),
            "reader": self.path.name,  # with its ending, so that covid.csv cannot be taken for a label
            "saw_model": "yes" if saw_model else "no",
            "note": note,
            "given_label": film.label,
            "reviewed_at": datetime.now(UTC).isoformat(timespec="seconds"),
            **carried_cells(film.facts),
        }

    def _checked(self, label: str) -> str:
        names = names_in(label, self._task)
        if label and (names is None or label != label_of(names)):
            raise HilumError(f"That is not a label of this model, which knows {', '.join(self._task.names)}.")
        return label


@contextmanager
def open_reviews(location: Location, films: list[ListedFilm], task: Task) -> Iterator[Reviews]:
    """Start a reviews file, or go on with one. No other server can have it meanwhile."""
    path = Path(os.path.realpath(Path(location).expanduser()))
    if path.suffix.lower() != ".csv":
        raise HilumError(f"The reviews are a CSV sheet; end the name {path.name} in .csv.")
    try:
        check_writable(path)
    except OSError as error:
        raise HilumError(f"{path} cannot be written ({error.strerror}); choose another file for --reviews.") from error
    sheet = ReviewSheet(path)
    sheet.reread()  # this refuses the user's own sheet before anything is put beside it
    path.parent.mkdir(parents=True, exist_ok=True)
    lock_path, seen_path = (path.with_name(fitted_name(f".{path.name}", end)) for end in (".lock", ".seen"))
    try:
        lock = FileLock(lock_path, timeout=0).acquire()
    except Timeout:
        raise HilumError(f"Another hilum serve is writing {path}; stop it, or choose another file.") from None
    with lock:
        if not path.exists():
            seen_path.unlink(missing_ok=True)  # it belonged to an earlier file of this name
            sheet.write({})
        yield Reviews(sheet, Seen(seen_path), films, task)
