"""Write the tables of docs/recipes.md that come from the code: python scripts/build_docs.py"""

import json
import re
from pathlib import Path

from pydantic import BaseModel

from hilum import recipes
from hilum.balancing import BALANCERS
from hilum.recipes.schema import Recipe, Schedule

MANUAL = Path(__file__).parents[1] / "docs" / "recipes.md"


def key_rows(section, prefix=""):
    auto = recipes.load("auto").flat()
    for name, field in type(section).model_fields.items():
        key, default = prefix + name, getattr(section, name)
        if isinstance(default, BaseModel):
            yield from key_rows(default, f"{key}.")
            continue
        meaning = " ".join((field.description or Schedule.model_fields[name].description).split())
        in_auto = f"`{json.dumps(auto[key])}`" if auto[key] != default and key != "description" else ""
        choices = [
            f"`{choice}`" for choice in getattr(field.annotation, "__args__", ()) if isinstance(choice, str | int)
        ]
        if choices and not all(choice in meaning for choice in choices):
            meaning += f" One of {', '.join(choices)}."
        yield f"| `{key}` | `{json.dumps(default)}` | {in_auto} | {meaning} |"


def balancer_rows():
    for name, balancer in BALANCERS.items():
        yield f"| `{name}` | {balancer.description} | {'yes' if balancer.works_with_findings else 'no'} |"


def with_tables(manual):
    tables = {
        "keys": ["| Key | Default | In `auto` | Meaning |", "|---|---|---|---|", *key_rows(Recipe())],
        "balancers": ["| `balance` | What it does | With findings |", "|---|---|---|", *balancer_rows()],
    }
    for name, lines in tables.items():
        start, end = f"<!-- {name}: written by scripts/build_docs.py -->", "<!-- end -->"
        block = "\n".join([start, *lines, end])
        manual = re.sub(f"{start}.*?{end}", lambda _, block=block: block, manual, flags=re.DOTALL)
    return manual


if __name__ == "__main__":
    MANUAL.write_text(with_tables(MANUAL.read_text(encoding="utf-8")), encoding="utf-8")
