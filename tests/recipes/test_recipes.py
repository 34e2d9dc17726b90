import runpy
from pathlib import Path

import pytest

from hilum import HilumError, recipes
from hilum.clock import seconds
from hilum.recipes.schema import DEFAULTS


@pytest.mark.parametrize("name", recipes.names())
def test_a_recipe_survives_being_written_out(name, tmp_path):
    recipe, steps = recipes.load(name), {"fold1-gan": [3, 0, 2]}
    (tmp_path / "r.toml").write_text("\ufeff" + recipes.dumps(recipe, steps), encoding="utf-8")
    again = recipes.request(tmp_path / "r.toml")
    assert (again.recipe, again.steps) == (recipe, steps)
    assert recipe.name == name


def test_settings_are_read_from_text():
    text = {"view_check": "off", "epochs": "3", "gan.size": "64", "sizes": "[64, 96]", "mask": "true"}
    recipe = recipes.load("auto", text)
    assert (recipe.view_check, recipe.fit.epochs, recipe.gan.size) == (False, 3, 64)
    assert (recipe.fit.sizes, recipe.mask) == ([64, 96], "lungs")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"regoin": "whole"}, "did you mean region"),
        ({"region": "heart"}, "'whole', 'lungs' or 'no-lungs'"),
        ({"sensitivity": "95"}, "less than 1"),
        ({"time": "soon"}, "like 90s"),
        ({"lungs.size": "100"}, "multiple of 32"),
    ],
)
def test_a_bad_setting_is_named(settings, words):
    with pytest.raises(HilumError, match=words):
        recipes.load("auto", settings)


def test_a_bad_file_is_named(tmp_path):
    (tmp_path / "r.toml").write_text("[fit]\nepoch = 3\n")
    with pytest.raises(HilumError, match=r"did you mean fit\.epochs"):
        recipes.load(tmp_path / "r.toml")


def test_times():
    assert [seconds(text) for text in ("160s", "10m", "1h30m", "1.5 min", 45)] == [160, 600, 5400, 90, 45]


def test_a_file_with_one_key_changes_auto_and_a_copy_changes_nothing(tmp_path):
    (tmp_path / "r.toml").write_text("sensitivity = 0.9\n")
    mine = recipes.request(tmp_path / "r.toml")
    assert mine.recipe == recipes.load("auto", {"sensitivity": 0.9, "name": "custom", "description": ""})
    for name in recipes.names():
        (tmp_path / "copy.toml").write_text(recipes.source(name))
        assert recipes.load(tmp_path / "copy.toml") == recipes.load(name)


def test_the_manuals_tables_are_those_of_the_code():
    root = Path(__file__).parents[2]
    tables = runpy.run_path(str(root / "scripts" / "build_docs.py"))
    manual = (root / "docs" / "recipes.md").read_text(encoding="utf-8")
    assert tables["with_tables"](manual) == manual, "run scripts/build_docs.py"
    assert [key for key in DEFAULTS if f"| `{key}` |" not in manual] == []
