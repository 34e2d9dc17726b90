import hashlib
import time

import pytest

from hilum import recipes
from hilum.clock import Deadline
from hilum.commands.shared.identity import identity_of
from hilum.pipeline.checks import _what_needs_torch
from hilum.planning.budget import Budget
from hilum.planning.planner import Workload, make_plan, with_read_size
from hilum.recipes.schema import Recipe
from hilum.training.session import Session


@pytest.fixture(autouse=True)
def a_hundred_films_a_second(monkeypatch):
    monkeypatch.setattr("hilum.planning.speed.network_speed", lambda recipe, machine: 100)


def plan(recipe="auto", seconds=500, films=1000, **settings):
    return make_plan(with_read_size(recipes.request(recipe, settings)), Workload(seconds, films), Session())


@pytest.mark.parametrize("films", [20, 1000, 100_000])
def test_auto_takes_the_encoder_for_sets_of_any_size(films):
    made = plan(films=films, seconds=20)
    assert (made.backbone, made.head, made.balance, made.image.size, made.fit.views) == (
        "chest",
        "softmax",
        "weights",
        160,
        1,
    )


@pytest.mark.parametrize(
    "settings", [{"mode": "finetune"}, {"head": "kernel"}, {"size": 224}, {"hidden": "8"}, {"normalize": "mean"}]
)
def test_a_key_that_the_encoder_cannot_obey_brings_a_backbone_that_can(settings):
    made = plan(**settings)
    assert made.backbone == "resnet18"
    asked = recipes.request("auto", settings)
    assert all(made.flat()[key] == asked.recipe.flat()[key] for key in asked.given)


def test_outside_the_lungs_auto_takes_another_backbone_and_no_head_that_keeps_films():
    small, large = (plan(region="whole", films=films) for films in (300, 6000))
    assert (small.backbone, small.head, small.net.hidden) == ("resnet18", "softmax", [])
    assert (large.backbone, large.head, large.net.hidden) == ("resnet18", "softmax", [256])
    assert plan(region="whole", backbone="chest").uses_encoder


def test_a_key_that_is_set_to_its_default_stands():
    assert (plan(backbone="resnet18").fit.views, plan(backbone="resnet18", views=1).fit.views) == (2, 1)
    tuned, pinned = plan(mode="finetune", seconds=10), plan(mode="finetune", seconds=10, size=224, flip=False)
    assert (tuned.image.size, tuned.augment.flip, pinned.image.size, pinned.augment.flip) == (128, True, 224, False)


def test_a_default_runs_recipe_repeats_without_torch(run):
    assert not _what_needs_torch(recipes.request(run / "recipe.toml"))


def test_no_stage_is_frozen_at_random_weights():
    assert [plan(mode="finetune", backbone=name).fit.frozen_stages for name in ("small-cnn", "resnet18")] == [0, 1]


def test_a_backbone_is_given_pictures_of_its_own_size():
    made = plan(backbone="microsoft/rad-dino")
    assert (made.image.size, made.image.read_size) == (518, 518)
    assert plan("unet-inception").image.size == 224


@pytest.mark.parametrize("name", recipes.names())
def test_no_plan_hangs_on_a_name_or_a_paper(name):
    words = {"name": "mine", "paper": "" if recipes.load(name).paper else "A paper"}
    assert plan(name, time="5m", **words).model_dump() == plan(name, time="5m").changed(words).model_dump()


def test_a_paper_is_shortened_only_under_a_time_limit():
    assert plan("cgan-vgg16").model_dump() == recipes.load("cgan-vgg16").model_dump()
    assert (plan("cgan-vgg16", time="5m").fit.batch, plan("cgan-vgg16", time="5m", batch=32).fit.batch) == (16, 32)


def test_a_papers_gan_is_assisted_under_a_time_limit_unless_the_user_says_no():
    assert plan("gan-transfer").gan.as_published and plan("gan-transfer", time="5m").gan.assisted
    assert not plan("gan-transfer", time="5m", balance="none").gan.assisted
    assert plan("gan-transfer", assisted=True).gan.rate == plan("gan-transfer", time="5m").gan.rate
    refused = plan("gan-transfer", time="5m", assisted=False).gan
    assert refused.as_published and refused.rate == recipes.load("gan-transfer").gan.rate


def test_stages_share_what_is_left(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    turns = Budget(Deadline.after(100)).in_turn([1, 1, 2])
    assert next(turns).left == 25
    now[0] = 10  # the first stage ended early
    assert next(turns).left == 30
    assert not Budget.of(Recipe()).for_gan(frozen=True).before_report().limited


@pytest.mark.parametrize(("name", "released"), [("auto", "3b9111aef48d2e3f"), ("cgan-vgg16", "26906a2423852340")])
def test_a_new_key_does_not_orphan_a_released_run(name, released):
    """The hashes are of what release 0.2.0 made of these recipes. `fit.shorten` has been added since."""
    identity = identity_of(recipes.request(name, seed=0))
    assert hashlib.sha256(repr(identity).encode()).hexdigest()[:16] == released
    assert identity_of(recipes.request(name, {"shorten": "on"})) != identity


def test_replacing_the_file_behind_a_key_makes_another_job(tmp_path):
    request = recipes.request("auto", {"backbone": "resnet18", "weights": tmp_path / "w.pth"})
    (tmp_path / "w.pth").write_text("one")
    before = identity_of(request)
    (tmp_path / "w.pth").write_text("two")
    assert identity_of(request) != before
