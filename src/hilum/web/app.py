"""The routes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from importlib.resources import files
from typing import Annotated

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from hilum.model import Model, predictions_csv
from hilum.model.prevalence import Prevalence
from hilum.report.wording import NOTICE
from hilum.web.about import About, describe
from hilum.web.answers import Answers, Rows, answer
from hilum.web.guard import Guard
from hilum.web.limits import WORKERS, Limits
from hilum.web.uploads import REQUEST_BODY, read_uploads

# Path → file and type. Types are spelt out because Windows takes its guesses from the registry.
PAGE = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    **{f"/{name}.js": (f"{name}.js", "text/javascript") for name in ("page", "api", "show", "dropped")},
}


class Refusal(BaseModel):
    detail: str


class Csv(Response):
    media_type = "text/csv"


def create_app(model: Model, *, local: bool, token: str | None, prevalence: Prevalence) -> FastAPI:
    app = FastAPI(
        title="Hilum",
        description=NOTICE,
        version=version("hilum"),
        docs_url=None,  # both of FastAPI's documentation pages load scripts from elsewhere
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        exception_handlers={RequestValidationError: _invalid},
    )
    # HTTPBearer only tells OpenAPI of the token; the guard checks it before any body is read.
    bearer = [Depends(HTTPBearer(auto_error=False))] if token else []
    app.include_router(_api(model, prevalence), dependencies=bearer)
    for path, (name, kind) in PAGE.items():
        app.add_api_route(path, _static(name, kind), include_in_schema=False)
    app.add_middleware(Limits)
    app.add_middleware(Guard, local=local, token=token, public=frozenset({*PAGE, "/openapi.json"}))
    return app


def _api(model: Model, prevalence: Prevalence) -> APIRouter:
    api = APIRouter(
        prefix="/api",
        responses={"4XX": {"model": Refusal, "description": "The request is refused"}},
        generate_unique_id_function=lambda route: route.name,
    )
    described, workers = describe(model, prevalence), ThreadPoolExecutor(WORKERS)

    @api.post("/predict", openapi_extra={"requestBody": REQUEST_BODY})
    async def predict(
        request: Request,
        heatmaps: Annotated[bool, Query(description="Add the film, heat map and lung outline.")] = False,
    ) -> Answers:
        """Classify films. A file that cannot be used gets an answer that says why, with status 200."""
        inputs = await read_uploads(request)
        return await asyncio.wrap_future(workers.submit(answer, model, inputs, heatmaps, prevalence))

    @api.post("/csv", response_class=Csv)
    def csv(rows: Rows) -> Csv:
        """Turn answers from `/api/predict` into the table that `hilum predict --csv` writes."""
        table = predictions_csv((row.prediction() for row in rows.predictions), model.classes, model.task.findings)
        return Csv(table.encode(errors="backslashreplace"))

    @api.get("/model")
    async def about() -> About:
        """The model's classes, threshold, prevalence, test figures and audit verdict."""
        return described

    return api


def _static(name: str, kind: str) -> Callable[[], Response]:
    content = (files("hilum.web") / "static" / name).read_bytes()
    return lambda: Response(content, media_type=kind)


async def _invalid(request: Request, error: RequestValidationError) -> Response:
    """One sentence like every other refusal, in place of a list that echoes the input."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))
    return JSONResponse({"detail": f"{where!a} is not valid: {first['msg']}."}, 422)
