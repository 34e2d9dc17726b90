"""Predictions as the endpoint gives them, with the pictures that the page lays over one another."""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, FiniteFloat

from hilum.images import Input, read_whole
from hilum.model import Model, Prediction, predictions_csv
from hilum.model.prevalence import Prevalence
from hilum.report.pictures import heat_layer, outline_layer
from hilum.report.wording import NOTICE
from hilum.web.responses import Csv

HEAT_SIDE, OUTLINE_SIDE = 256, 800  # heat is smooth enough to stretch, and a line is not
FINDING_HEAT_SIDE = 128  # smaller, since there is one for every finding


class Row(BaseModel):
    """One film's answer, as far as the CSV holds it."""

    file: str
    status: Literal["ok", "uncertain", "rejected", "unreadable"]
    label: str = Field(description="The class, or the findings joined by `|`. Empty without an answer or a finding.")
    reason: str = Field(description="Why the status is not `ok`.")
    probabilities: dict[str, FiniteFloat] = Field(description="By class or finding; empty without an answer.")
    uncertain: list[str] = Field(default=[], description="The findings that are uncertain.")

    @classmethod
    def of(cls, prediction: Prediction, **more: Any) -> Self:
        return cls(**{name: getattr(prediction, name) for name in Row.model_fields}, **more)

    def prediction(self) -> Prediction:
        return Prediction(self.file, self.status, self.label, self.reason, self.probabilities, uncertain=self.uncertain)


class Layers(BaseModel):
    """Data URLs of transparent pictures, which stretch over the whole film."""

    heat: str | None = Field(description="A PNG layer for the label; null for a rejected film.")
    heats: dict[str, str] = Field(description="With findings: a PNG layer for each.")
    heat_for: str | None = Field(description="With findings: the one that `heat` and `heat_in_lungs` are for.")
    outline: str | None = Field(description="A PNG layer; null when no plausible lungs were found.")


class Pictures(Layers):
    """Data URLs. The layers are transparent, and stretch over the whole film."""

    film: str = Field(description="A grey JPEG, at most 1024 pixels long.")


class Answer(Row):
    heat_in_lungs: float | None = Field(description="With `heatmaps`: the share of the heat inside the lungs.")
    pictures: Pictures | None = Field(description="With `heatmaps`, unless the file is unreadable.")


class Rows(BaseModel):
    predictions: list[Row]


class Answers(BaseModel):
    predictions: list[Answer] = Field(description="One for each file, in the order sent.")
    notice: str


def answer(model: Model, inputs: Sequence[Input], heatmaps: bool, prevalence: Prevalence) -> Answers:
    found = model.stream(inputs, heatmaps=heatmaps, prevalence=prevalence)
    answers = [
        Answer.of(
            prediction,
            heat_in_lungs=prediction.heat_in_lungs,
            pictures=_pictures(item, prediction) if heatmaps and prediction.status != "unreadable" else None,
        )
        for item, prediction in zip(inputs, found, strict=True)
    ]
    return Answers(predictions=answers, notice=NOTICE)


def _pictures(item: Input, prediction: Prediction) -> Pictures:
    film = read_whole(item.source)
    return Pictures(film=_data_url(film, "jpeg"), **dict(layers_of(prediction, film.shape)))


def layers_of(prediction: Prediction, shape: tuple[int, ...] = (1, 1)) -> Layers:
    """The outline is drawn in the proportions of `shape`."""
    heat, lungs = prediction.heat, prediction.lungs
    height, width = (max(1, side * OUTLINE_SIDE // max(shape)) for side in shape)
    return Layers(
        heat=None if heat is None else _data_url(heat_layer(heat, HEAT_SIDE), "png"),
        heats={name: _data_url(heat_layer(own, FINDING_HEAT_SIDE), "png") for name, own in prediction.heats.items()},
        heat_for=next((name for name, own in prediction.heats.items() if own is heat), None),
        outline=None if lungs is None else _data_url(outline_layer(lungs, (width, height)), "png"),
    )


def csv_of(model: Model, predictions: Iterable[Prediction]) -> Csv:
    """The table that `hilum predict --csv` writes."""
    return Csv(predictions_csv(predictions, model.classes, model.task.findings))


def _data_url(pixels: np.ndarray, form: str) -> str:
    data = io.BytesIO()
    Image.fromarray(pixels).save(data, form, quality=90, compress_level=1)  # each format takes its own option
    return f"data:image/{form};base64,{base64.b64encode(data.getvalue()).decode()}"
