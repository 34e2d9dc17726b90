"""The server's parts, put together."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version
from importlib.resources import files
from pathlib import PurePath
from typing import TYPE_CHECKING

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from hilum.errors import HilumError
from hilum.files import printable
from hilum.model import Model
from hilum.model.prevalence import Prevalence
from hilum.report.wording import NOTICE
from hilum.web.about import describe
from hilum.web.api import public_routes
from hilum.web.guard import Guard
from hilum.web.limits import Limits
from hilum.web.page_api import Opening, page_routes, same_server, server_tag
from hilum.web.workers import Workers

if TYPE_CHECKING:
    from hilum.web.review.worklist import Worklist

# Types are spelt out because Windows takes its guesses from the registry.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def create_app(
    model: Model, *, local: bool, token: str | None, prevalence: Prevalence, worklist: "Worklist | None" = None
) -> FastAPI:
    """Set `app.state.stopping` when the server begins to stop."""
    described, workers = describe(model, prevalence), Workers()
    tag = server_tag(model, described, worklist.identity if worklist else None)
    app = FastAPI(
        title="Hilum",
        description=NOTICE,
        version=version("hilum"),
        docs_url=None,  # both of FastAPI's documentation pages load scripts from elsewhere
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        exception_handlers={RequestValidationError: _invalid, HilumError: _refused},
    )
    checks = [Depends(same_server(tag))]
    if token:  # HTTPBearer only tells OpenAPI of the token; the guard checks it before any body is read
        checks.append(Depends(HTTPBearer(auto_error=False)))
    app.include_router(public_routes(model, prevalence, described, workers), prefix="/api", dependencies=checks)

    # The page's own routes change with the page, so the API's description leaves them out.
    own = [page_routes(Opening(server=tag, model=described, has_films=worklist is not None), workers)]
    if worklist:
        from hilum.web.review.routes import review_routes

        own.append(review_routes(model, prevalence, worklist, workers))
    for routes in own:
        app.include_router(routes, prefix="/api/page", dependencies=checks, include_in_schema=False)

    static = _static_files()
    for path, send in static.items():
        app.add_api_route(path, send, include_in_schema=False)
    app.state.stopping = asyncio.Event()
    app.add_middleware(Limits, stopping=app.state.stopping)
    app.add_middleware(Guard, local=local, token=token, public=frozenset({*static, "/openapi.json"}))
    return app


def _static_files() -> dict[str, Callable[[], Response]]:
    """A route for each file of the page. They are read now, so that no request names a file on disk."""

    def sender(content: bytes, kind: str) -> Callable[[], Response]:
        return lambda: Response(content, media_type=kind)

    routes = {}
    for file in (files("hilum.web") / "static").iterdir():
        if kind := TYPES.get(PurePath(file.name).suffix):
            routes["/" if file.name == "index.html" else f"/{file.name}"] = sender(file.read_bytes(), kind)
    return routes


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    """One sentence like every other refusal, in place of a list that echoes the input."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return JSONResponse({"detail": f"{where!a} is not valid: {first['msg']}."}, 422)


async def _refused(request: Request, error: HilumError) -> Response:
    return JSONResponse({"detail": printable(str(error))}, 409)
