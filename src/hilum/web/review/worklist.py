"""All that `hilum serve RUN FILMS` opens before it starts to listen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from hilum.errors import HilumError
from hilum.files import Location
from hilum.model import Model
from hilum.options import Names
from hilum.web.review.films import ListedFilm, list_films
from hilum.web.review.given import check_classes_match
from hilum.web.review.orders import suspects_among
from hilum.web.review.reviews import Reviews, open_reviews


@dataclass(frozen=True, eq=False)
class Worklist:
    """The page knows a film by its place in `films`, and so cannot ask for any other file."""

    films: list[ListedFilm]
    notes: list[str]
    suspects: list[int]  # the run's own films among them, the likeliest wrong label first
    reviews: Reviews | None

    @property
    def identity(self) -> list[object]:
        """Equal for two servers that an open page need not tell apart."""
        return [[(film.path, film.label) for film in self.films], self.reviews.path if self.reviews else None]


@contextmanager
def open_worklist(
    model: Model,
    films: Location,
    reviews: Location | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
    classes: Names = None,
    findings: Names = None,
) -> Iterator[Worklist]:
    task = model.task
    if findings and not task.findings:
        raise HilumError("This model gives each film one class; match the data's labels to its own with --classes.")
    listed, notes = list_films(films, task, images, columns, findings or classes)
    if reviews is not None and not (task.findings or classes):
        check_classes_match([film.label for film in listed], task)
    suspects = suspects_among(listed, model)
    with nullcontext() if reviews is None else open_reviews(reviews, listed, task) as opened:
        yield Worklist(listed, notes, suspects, opened)
