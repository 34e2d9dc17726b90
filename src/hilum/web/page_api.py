"""The routes that the page needs whether its films are dropped on it or lie on this machine."""

import hashlib
from collections.abc import Awaitable, Callable
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request, Response
from pydantic import BaseModel

from hilum.images.sources import CLUTTER, CLUTTER_STARTS
from hilum.model import Model
from hilum.web.about import About
from hilum.web.limits import MAX_BYTES
from hilum.web.responses import pixels_of
from hilum.web.uploads import read_uploads
from hilum.web.workers import Workers


class Opening(BaseModel):
    """What the page is told first."""

    server: str
    model: About
    has_films: bool
    most_bytes: int = MAX_BYTES
    clutter: list[str] = sorted(CLUTTER)
    clutter_starts: list[str] = list(CLUTTER_STARTS)


def server_tag(model: Model, described: About, films: object) -> str:
    """An entity tag that changes with anything that would make an open page's answers or films out of date."""
    facts = [model.manifest, model.checksums, described, films]
    return f'"{hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]}"'


def same_server(tag: str) -> Callable[..., Awaitable[None]]:
    """The page sends back the tag that it opened with, so that it never mixes two servers' answers."""

    async def check(if_match: Annotated[str | None, Header(include_in_schema=False)] = None) -> None:
        if if_match not in (None, "*", tag):
            raise HTTPException(412, "The server was restarted with another model, prevalence or set of films.")

    return check


def page_routes(opening: Opening, workers: Workers) -> APIRouter:
    routes = APIRouter()

    @routes.get("/opening")
    async def open_page() -> Opening:
        return opening

    @routes.get("/pulse")
    async def pulse() -> None:
        """The page asks this every few seconds, to notice a server that has hung, stopped or changed."""

    @routes.post("/pixels")
    async def pixels(request: Request) -> Response:
        film, *_ = await read_uploads(request)
        return await workers.run(lambda: pixels_of(film.source), unless_left=request)

    return routes
