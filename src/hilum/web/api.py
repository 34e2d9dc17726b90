"""The routes for programs, which the page uses too."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel

from hilum.model import Model
from hilum.model.prevalence import Prevalence
from hilum.web.about import About
from hilum.web.answers import Answers, Rows, answer, csv_of
from hilum.web.responses import Csv
from hilum.web.uploads import REQUEST_BODY, read_uploads
from hilum.web.workers import Workers


class Refusal(BaseModel):
    detail: str


def public_routes(model: Model, prevalence: Prevalence, described: About, workers: Workers) -> APIRouter:
    routes = APIRouter(
        responses={"4XX": {"model": Refusal, "description": "The request is refused"}},
        generate_unique_id_function=lambda route: route.name,
    )

    @routes.post("/predict", openapi_extra={"requestBody": REQUEST_BODY})
    async def predict(
        request: Request,
        heatmaps: Annotated[bool, Query(description="Add the film, heat map and lung outline.")] = False,
    ) -> Answers:
        """Classify films. A file that cannot be used gets an answer that says why, with status 200."""
        inputs = await read_uploads(request)
        return await workers.run(lambda: answer(model, inputs, heatmaps, prevalence))

    @routes.post("/csv", response_class=Csv)
    def csv(rows: Rows) -> Csv:
        """Turn answers from `/api/predict` into the table that `hilum predict --csv` writes."""
        return csv_of(model, (row.prediction() for row in rows.predictions))

    @routes.get("/model")
    async def about() -> About:
        """The model's classes, threshold, prevalence, test figures and audit verdict."""
        return described

    return routes
