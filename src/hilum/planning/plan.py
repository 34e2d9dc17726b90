"""A recipe with nothing left to decide."""

from typing import Self

from pydantic import Field, model_validator

from hilum.anatomy.region import Preprocessing
from hilum.nets.registry import ENCODER
from hilum.recipes.schema import Recipe

OPEN_KEYS = ("backbone", "balance", "head", "fit.mode")  # those that a recipe may leave as `auto`


class Plan(Recipe):
    given: frozenset[str] = Field(frozenset(), exclude=True)  # the keys that the user set

    @model_validator(mode="after")
    def nothing_is_open(self) -> Self:
        if open_keys(self):
            raise ValueError(f"a plan cannot leave {open_keys(self)[0]} as auto")
        return self

    @property
    def frozen(self) -> bool:
        return self.fit.mode == "frozen"

    @property
    def uses_encoder(self) -> bool:
        return self.backbone == ENCODER


def open_keys(recipe: Recipe) -> list[str]:
    values = recipe.flat()
    return [key for key in OPEN_KEYS if values[key] == "auto"]


def preprocessing_of(recipe: Recipe) -> Preprocessing:
    image = recipe.image
    return Preprocessing(image.size, image.read_size, recipe.region, recipe.crop, recipe.mask, image.median)
