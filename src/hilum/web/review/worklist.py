"""All that `hilum serve RUN FILMS` opens before it starts to listen."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from hilum.files import Location
from hilum.model import Model
from hilum.web.review.films import ListedFilm, list_films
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
) -> Iterator[Worklist]:
    listed, notes = list_films(films, model.task, images, columns)
    suspects = suspects_among(listed, model)
    with nullcontext() if reviews is None else open_reviews(reviews, listed, model.task) as opened:
        yield Worklist(listed, notes, suspects, opened)
