"""Recipes: finding one, changing its keys, and writing it out."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path

import tomli_w
from pydantic import ValidationError

from hilum.clock import seconds
from hilum.errors import HilumError
from hilum.recipes.schema import Recipe

FOLDER = Path(__file__).parent
SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


def flat(recipe: Recipe) -> dict[str, object]:
    """Every key, as `section.key`, and its value; the classifier's before the GAN's and the U-Net's."""
    values: dict[str, object] = {}
    for name, value in recipe.model_dump(exclude={"steps"}).items():
        values |= {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
    return values


KEYS = flat(Recipe())


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def source(name: str | Path) -> str:
    """The text of a built-in recipe or of a file."""
    path = FOLDER / f"{name}.toml" if name in names() else Path(name)
    if not path.is_file():
        raise HilumError(f"There is no recipe '{name}'; give a TOML file or one of {', '.join(names())}.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise HilumError(f"{path} is not UTF-8 text; save it as that.") from error


def load(name: str | Path = "auto", settings: Mapping[str, object] | None = None) -> Recipe:
    """A recipe with `settings` laid over it. Their values may be text, as on the command line."""
    try:
        recipe = Recipe.model_validate(tomllib.loads(source(name)))
        changes = {full_key(key): value for key, value in (settings or {}).items()}
        recipe = recipe.changed({key: _typed(key, value) for key, value in changes.items()})
    except tomllib.TOMLDecodeError as error:
        raise HilumError(f"{name} is not valid TOML ({error}); mend that line.") from error
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        if fault["type"] == "extra_forbidden":
            raise _unknown(key) from error
        wanted = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        given = "" if isinstance(fault["input"], dict) else f" {fault['input']!r}"
        raise HilumError(f"The recipe's {key or 'keys'} cannot be{given or ' like this'}: {wanted}.") from error
    if recipe.time:
        seconds(recipe.time)
    return recipe


def full_key(key: str, section: str = "fit") -> str:
    """`epochs` is short for `fit.epochs`."""
    key = key.strip().replace("-", "_")
    if f"{section}.{key}" in KEYS:
        return f"{section}.{key}"
    if found := [full for full in KEYS if key in (full, full.partition(".")[2])]:
        return found[0]
    raise _unknown(key)


def dumps(recipe: Recipe) -> str:
    values = recipe.model_dump()
    steps = "".join(f'"{stage}" = {counts}\n' for stage, counts in values.pop("steps").items())
    title = "# Steps taken in each round of training, or the films that a frozen backbone had time for."
    return tomli_w.dumps(values) + (f"\n{title}\n[steps]\n{steps}" if steps else "")


def repeatable(recipe: Recipe, steps: Mapping[str, list[int]]) -> str:
    """A run's recipe.toml, with the steps taken in place of the time limit."""
    return dumps(recipe.changed({"time": "", "steps": steps}))


def _unknown(key: str) -> HilumError:
    close = difflib.get_close_matches(key, KEYS, 1)
    mend = f"did you mean {close[0]}?" if close else "docs/recipes.md lists the keys."
    return HilumError(f"'{key}' is not a recipe key; {mend}")


def _typed(key: str, value: object) -> object:
    default = KEYS[key]
    if isinstance(default, str):
        if key == "mask" and str(value).lower() in SWITCHES:
            return "lungs" if SWITCHES[str(value).lower()] else "none"
        return str(value)
    if not isinstance(value, str):
        return value
    if isinstance(default, list):
        return [item.strip() for item in value.strip("[] ").split(",") if item.strip()]
    # pydantic reads numbers and switches from text, except where the choices are listed.
    return int(value) if value.isdecimal() and not isinstance(default, bool) else value
