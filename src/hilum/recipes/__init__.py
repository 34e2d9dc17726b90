"""Recipes: finding one, changing its keys, and writing it out."""

import difflib
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from hilum.clock import seconds
from hilum.errors import HilumError
from hilum.recipes.schema import DEFAULTS, Recipe, flattened

FOLDER = Path(__file__).parent
SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
# A file that sets both of these describes a whole method, as the published recipes do. Any other changes `auto`.
WHOLE_RECIPE = {"backbone", "balance"}

Settings = Mapping[str, object]
Steps = dict[str, list[int]]  # stage → the steps taken in each of its rounds


@dataclass(frozen=True)
class Request:
    """What the user asked for. `planning` turns it into a plan."""

    recipe: Recipe
    given: frozenset[str] = frozenset()  # the keys that the user set, which the plan must leave as they are
    steps: Steps = field(default_factory=dict)  # from an earlier run's recipe.toml, to repeat that run


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def source(name: str | Path) -> str:
    """The text of a built-in recipe or of a file."""
    path = FOLDER / f"{name}.toml" if name in names() else Path(name).expanduser()
    if not path.is_file():
        raise HilumError(f"There is no recipe '{name}'; give a TOML file or one of {', '.join(names())}.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise HilumError(f"{path} is not UTF-8 text; save it as that.") from error


def load(name: str | Path = "auto", settings: Settings | None = None) -> Recipe:
    return request(name, settings).recipe


def request(name: str | Path, settings: Settings | None = None, section: str = "fit", **options: object) -> Request:
    """A recipe with `settings` laid over it. Their values may be text, as on the command line.

    Options such as `seed` are recipe keys too, and those left at None change nothing. A short key such as
    `epochs` means that of `section`, the part that the command trains.
    """
    changes = {full_key(key, section): value for key, value in (settings or {}).items()}
    changes |= {key: value for key, value in options.items() if value is not None}
    written = _parsed(name)
    logged_steps = written.pop("steps", {})
    in_file, in_auto = flattened(written), flattened(_parsed("auto"))
    if unknown := [key for key in in_file if key not in DEFAULTS]:
        raise _unknown(unknown[0])
    if not in_file.keys() >= WHOLE_RECIPE:
        in_file = in_auto | {"name": DEFAULTS["name"], "description": ""} | in_file
    try:
        recipe = Recipe().changed(in_file | {key: _typed(key, value) for key, value in changes.items()})
        steps = TypeAdapter(dict[str, list[NonNegativeInt]]).validate_python(logged_steps)
    except ValidationError as error:
        raise invalid(error) from error
    if recipe.time:
        seconds(recipe.time)  # so that a bad one is refused now

    given = set(changes)
    if name not in names():
        given |= {key for key, value in in_file.items() if key not in in_auto or value != in_auto[key]}
    if any(key.startswith(("fit.", "gan.", "lungs.")) for key in changes):
        steps = {}  # they would overrule the changed schedule
    return Request(recipe, frozenset(given), steps)


def full_key(key: str, section: str = "fit") -> str:
    """`epochs` is short for `fit.epochs`."""
    key = key.strip().replace("-", "_")
    if f"{section}.{key}" in DEFAULTS:
        return f"{section}.{key}"
    for full in DEFAULTS:
        if key in (full, full.partition(".")[2]):
            return full
    raise _unknown(key)


def dumps(recipe: Recipe, steps: Steps | None = None) -> str:
    text = tomli_w.dumps(recipe.model_dump())
    if steps:
        text += "\n# Steps taken in each round of training, or the films that a frozen backbone had time for.\n"
        text += "[steps]\n" + "".join(f'"{stage}" = {counts}\n' for stage, counts in steps.items())
    return text


def repeatable(recipe: Recipe, steps: Steps) -> str:
    """A run's recipe.toml, with the steps taken in place of the time limit."""
    return dumps(recipe.changed({"time": ""}), steps)


def invalid(error: ValidationError) -> HilumError:
    """The first of pydantic's complaints, as one sentence."""
    fault = error.errors()[0]
    parts = [part for part in fault["loc"] if isinstance(part, str)]
    key = parts[0] if parts and parts[0] in DEFAULTS else ".".join(parts)
    wanted = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    given = "like this" if isinstance(fault["input"], dict) else repr(fault["input"])
    return HilumError(f"The recipe's {key or 'keys'} cannot be {given}: {wanted}.")


def _parsed(name: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(source(name))
    except tomllib.TOMLDecodeError as error:
        raise HilumError(f"{name} is not valid TOML ({error}); mend that line.") from error


def _unknown(key: str) -> HilumError:
    close = difflib.get_close_matches(key, DEFAULTS, 1)
    mend = f"did you mean {close[0]}?" if close else "docs/recipes.md lists the keys."
    return HilumError(f"'{key}' is not a recipe key; {mend}")


def _typed(key: str, value: object) -> object:
    default = DEFAULTS[key]
    if key == "mask" and str(value).lower() in SWITCHES:
        return "lungs" if SWITCHES[str(value).lower()] else "none"
    if isinstance(default, str):
        return str(value)
    if not isinstance(value, str):
        return value
    if isinstance(default, list):
        return [item.strip() for item in value.strip("[] ").split(",") if item.strip()]
    # pydantic reads numbers and switches from text, except where the choices are listed.
    if value.isdecimal() and not isinstance(default, bool):
        return int(value)
    return value
