"""The page's routes for films on this machine."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Annotated, Literal

from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from pydantic import BaseModel, Field

from hilum.errors import HilumError
from hilum.files import printable
from hilum.model import Model
from hilum.model.prevalence import Prevalence
from hilum.web.answers import Layers, Row, csv_of, layers_of
from hilum.web.responses import Csv, pixels_of
from hilum.web.review import orders
from hilum.web.review.answering import Answering
from hilum.web.review.given import names_in
from hilum.web.review.reviews import AllReviews, Change, Reviews, Saved
from hilum.web.review.worklist import Worklist
from hilum.web.workers import Workers


class Listed(BaseModel):
    names: list[str]
    labels: list[str] = Field(description="Those that the films came with.")
    unknown: list[str] = Field(description="For each film, the findings on which that label is silent.")
    meanings: dict[str, list[str] | None] = Field(description="Each such label, in the model's names.")
    notes: list[str]
    suspects: int = Field(description="How many of the films are on the run's list of doubtful labels.")
    reviews_file: str | None


class News(BaseModel):
    answers: dict[int, Row] = Field(description="Of the films that were asked about, as far as they are known.")
    answered: int
    failed: bool
    reviews_version: int | None


class Order(BaseModel):
    films: list[int]
    answered: int = Field(description="How many answers the order rests on.")


class FullAnswer(Row):
    heat_in_lungs: float | None
    pictures: Layers


def review_routes(model: Model, prevalence: Prevalence, worklist: Worklist, workers: Workers) -> APIRouter:
    films, reviews = worklist.films, worklist.reviews
    answering = Answering(model, prevalence, films)
    listed = Listed(
        names=[film.name for film in films],
        labels=[printable(film.label) for film in films],
        unknown=[printable(", ".join(film.uncertain)) for film in films],
        meanings={printable(label): names_in(label, model.task) for label in {film.label for film in films}},
        notes=worklist.notes,
        suspects=len(worklist.suspects),
        reviews_file=printable(reviews.path.name) if reviews else None,
    )

    @asynccontextmanager
    async def while_serving(app: FastAPI) -> AsyncIterator[None]:
        with answering.in_background(workers):
            yield

    def check(*numbers: int) -> None:
        if not all(0 <= number < len(films) for number in numbers):
            raise HTTPException(404, "The server was not started with such a film.")

    def give_away(numbers: list[int]) -> None:
        if reviews:
            reviews.mark_seen(numbers)

    routes = APIRouter(lifespan=while_serving)

    @routes.get("/films")
    def all_films() -> Listed:
        return listed

    @routes.get("/films/{number}/pixels")
    async def pixels(number: int, request: Request) -> Response:
        check(number)
        return await workers.run(lambda: pixels_of(films[number].input.source), unless_left=request)

    @routes.get("/films/{number}/answer")
    async def full_answer(number: int, request: Request) -> FullAnswer:
        def work() -> FullAnswer:
            [prediction] = answering.answer([number], heatmaps=True)
            give_away([number])
            return FullAnswer.of(prediction, heat_in_lungs=prediction.heat_in_lungs, pictures=layers_of(prediction))

        check(number)
        return await workers.run(work, unless_left=request)

    @routes.get("/news")
    def news(film: Annotated[tuple[int, ...], Query()] = ()) -> News:
        """The page names the films whose answers it is about to show."""
        check(*film)
        answering.wanted = film
        answers = {number: Row.of(answering.known[number]) for number in film if number in answering.known}
        give_away(list(answers))
        version = reviews.version() if reviews else None
        return News(answers=answers, answered=len(answering.known), failed=answering.failed, reviews_version=version)

    @routes.get("/order")
    def order(by: Literal["learning", "suspicion", "probability"], of: str = "") -> Order:
        if by == "suspicion":
            return Order(films=orders.by_suspicion(worklist.suspects, len(films)), answered=len(films))
        answered, probabilities = len(answering.known), answering.probabilities()
        if by == "learning":
            return Order(films=orders.by_learning(model.task, probabilities, films), answered=answered)
        if of not in model.classes:
            raise HTTPException(422, "The model has no such class or finding.")
        return Order(films=orders.by_probability(probabilities[:, model.classes.index(of)]), answered=answered)

    @routes.get("/predictions")
    def predictions() -> Csv:
        if len(answering.known) < len(films):
            raise HilumError("The model has not answered every film yet; wait for it.")
        give_away(list(range(len(films))))
        return csv_of(model, (answering.known[number] for number in range(len(films))))

    if reviews:
        routes.include_router(_writing_routes(reviews, check))
    return routes


def _writing_routes(reviews: Reviews, check: Callable[[int], None]) -> APIRouter:
    """Without --reviews these do not exist, so nothing can be written."""
    routes = APIRouter()

    @routes.get("/reviews")
    def all_reviews() -> AllReviews:
        return reviews.all()

    @routes.post("/films/{number}/review")
    def review(number: int, change: Change) -> Saved:
        check(number)
        return reviews.change(number, change)

    @routes.post("/undo")
    def undo() -> Saved:
        return reviews.undo()

    @routes.get("/labels")
    def labels() -> Csv:
        return Csv(reviews.with_given_labels())

    return routes
