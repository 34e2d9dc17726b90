"""Settling what a recipe leaves open. A key that the user gave is never changed."""

from dataclasses import dataclass, replace

import numpy as np

from hilum import recipes
from hilum.errors import HilumError
from hilum.nets.registry import BACKBONES, ENCODER, find_backbone, is_pretrained
from hilum.planning.plan import Plan, open_keys
from hilum.recipes import Request
from hilum.recipes.schema import DEFAULTS, GAN_BALANCES, Recipe
from hilum.training.session import Session

Changes = dict[str, object]

STAND_IN = "resnet18"  # auto's backbone where the recipe asks for what the encoder cannot do
NO_LIMIT = 1e7  # seconds
TUNING_AUGMENTATION: Changes = {"augment.flip": True, "augment.rotate": 10, "augment.zoom": 0.08, "augment.shift": 0.03}
# On many whole films, these two beat ResNet18's last stages under a linear head, and take less time.
EARLY_STAGES: Changes = {"net.depth": 4, "net.stages": 3}
HIDDEN_LAYER: Changes = {"net.hidden": [256], "net.dropout": 0.3}
LARGE_SET = 1500  # training films
ENCODER_FILMS_A_SECOND = 60  # on a modest processor, with the search for the lungs
SAMPLES_SHARE = 0.12  # of a fold's time, for running a GAN's samples through the backbone
HEAD_FIRST_SHARE, SHORTENED_SAMPLES_SHARE = 0.3, 0.15  # of a shortened fold's time
MOST_HEAD_FIRST, MOST_BEFORE_TREES = 3000, 500  # films; a head that XGBoost will replace needs only a rough fit
# Over more steps than these, the usual rate would wash out some of the variety that the shipped generator has.
FEW_GAN_STEPS, GENTLE_GAN_RATE = 500, 7e-4
FROZEN_GAN_STEPS = 300  # a frozen backbone uses only the samples' variety, and the shipped generator starts with that
# A plain GAN needs hours to draw a chest, and its own discriminator soon spoils a pretrained generator.
ASSISTED_GAN: Changes = {
    "gan.assisted": True,
    "gan.rate": 4e-3,
    "gan.layout": 30,
    "gan.momentum": 0,
    "gan.decay": "cosine",
    "gan.batch": 8,
}
GPU_GAN_SIZE, GPU_GAN_BATCH = 256, 32


@dataclass(frozen=True)
class Workload:
    """What the plan must fit into."""

    seconds: float  # for each classifier that is fitted
    films: int  # that each learns from


def make_plan(request: Request, workload: Workload, session: Session) -> Plan:
    recipe = request.recipe
    if open_keys(recipe):
        recipe = recipe.changed(_open_choices(request))
        recipe = _with_defaults(recipe, request, _network_defaults(recipe, request, workload, session))
        if not (is_pretrained(recipe.backbone, recipe.weights) or "fit.frozen_stages" in request.given):
            recipe = recipe.changed({"fit.frozen_stages": 0})  # no stage should stay at its random start
    if recipe.backbone == ENCODER:
        recipe = recipe.changed({"image.size": BACKBONES[ENCODER].size})
    recipe = _with_defaults(recipe, request, _gan_defaults(recipe, request, workload, session))

    if recipe.fit.shorten and recipe.time and not (request.steps or recipe.fit.head_first):
        shortened = _shortened(recipe, workload, session)
        recipe = _unless_given(recipe, request, shortened)
    if recipe.balance in GAN_BALANCES:
        recipe = _unless_given(recipe, request, _assisted(recipe, request))
    return Plan(**recipe.model_dump(), given=request.given)


def uses_encoder(request: Request) -> bool:
    """Whether the plan will have Hilum's chest encoder. If the user named it, a key that it cannot obey is an error."""
    recipe = request.recipe
    if ENCODER in recipe.backbone.split("+")[1:] or recipe.backbone.startswith(f"{ENCODER}+"):
        raise HilumError(f"The {ENCODER} encoder cannot be joined to another backbone; name one or the other.")
    if recipe.backbone not in ("auto", ENCODER):
        return False
    if recipe.backbone == "auto" and recipe.region != "lungs":  # it was taught to ignore all but the lungs
        return False
    key = _key_encoder_cannot_obey(request)
    if key and recipe.backbone == ENCODER:
        raise HilumError(
            f"The {ENCODER} encoder is a fixed network under a linear head, and cannot take {key} = "
            f"{recipe.flat()[key]}; leave that key as auto has it, or name another backbone."
        )
    return not key


def encoder_views(request: Request) -> int:
    """The encoder was taught to ignore changes of processing, so it gets an augmented view only on request."""
    if _is_set(request, "fit.views"):
        return request.recipe.fit.views
    return 2 if any(key.startswith("augment.") for key in request.given) else 1


def with_read_size(request: Request) -> Request:
    """Files are read before the plan is made, and must be read large enough for the backbone that was named."""
    entry = find_backbone(request.recipe.backbone)
    if entry is None or not open_keys(request.recipe) or _is_set(request, "image.size"):
        return request
    defaults: Changes = {"image.read_size": max(entry.size, request.recipe.image.read_size)}
    return replace(request, recipe=_with_defaults(request.recipe, request, defaults))


def gan_on_this_machine(request: Request, session: Session) -> Recipe:
    """For `gan train`, which has no classifier to plan."""
    recipe = _with_defaults(request.recipe, request, _own_gan(request.recipe, request, session))
    return _unless_given(recipe, request, _assisted(recipe, request))


def _key_encoder_cannot_obey(request: Request) -> str:
    """The first key that asks for a PyTorch backbone, or nothing."""
    recipe, size = request.recipe, BACKBONES[ENCODER].size
    allowed = {
        "fit.mode": recipe.fit.mode != "finetune",
        "head": recipe.head in ("auto", "softmax", "sigmoid"),
        "weights": not recipe.weights,
        "image.size": recipe.image.size == size or not _is_set(request, "image.size"),
        "image.normalize": recipe.image.normalize == recipes.load("auto").image.normalize,
        **{f"net.{key}": value == DEFAULTS[f"net.{key}"] for key, value in recipe.net},
    }
    return next((key for key, fine in allowed.items() if not fine), "")


def _open_choices(request: Request) -> Changes:
    recipe = request.recipe
    choices = {
        "backbone": ENCODER if uses_encoder(request) else STAND_IN,
        "balance": "weights",
        "head": "softmax",
        "fit.mode": "finetune" if recipe.image.is_learnt else "frozen",
    }
    return {key: choices[key] for key in open_keys(recipe)}


def _network_defaults(recipe: Recipe, request: Request, workload: Workload, session: Session) -> Changes:
    if open_keys(request.recipe) == ["balance"]:  # the recipe has described its network itself
        return {}
    defaults = _own_preprocessing(recipe)
    if recipe.backbone == ENCODER:
        return defaults | {"fit.views": encoder_views(request)}

    defaults["net.stages"] = 2
    if recipe.fit.mode == "frozen":
        defaults["net.bands"] = 4 if workload.films >= LARGE_SET else 2
        # An augmented view costs about a point of accuracy at home, and gives fewer false alarms at other hospitals.
        defaults["fit.views"] = 2 if recipe.region == "lungs" else 1
        if request.recipe.backbone == "auto" and recipe.region != "lungs" and workload.films >= LARGE_SET:
            defaults |= EARLY_STAGES
            if request.recipe.head == "auto":
                defaults |= HIDDEN_LAYER
        return defaults

    if request.recipe.backbone == "auto" and not _is_set(request, "image.size"):
        # With time for few passes over the films, smaller pictures learn more.
        passes = _films_in_time(Recipe(backbone=STAND_IN), workload, session) / workload.films
        defaults["image.size"] = 128 if passes < 4 else 160 if passes < 30 else 224
    return defaults | TUNING_AUGMENTATION


def _own_preprocessing(recipe: Recipe) -> Changes:
    """Some backbones were made for pictures of another size or scaling than the usual ones."""
    entry = find_backbone(recipe.backbone)
    if entry is None:
        return {}
    if entry.normalize:
        return {"image.size": entry.size, "image.normalize": entry.normalize}
    return {"image.size": entry.size}


def _gan_defaults(recipe: Recipe, request: Request, workload: Workload, session: Session) -> Changes:
    if recipe.balance not in GAN_BALANCES:
        return {}
    defaults: Changes = {}
    is_usual_gan = recipe.gan.kind == "projected" and recipe.gan.start == "shipped"
    if recipe.fit.mode == "frozen" and is_usual_gan and not (request.steps or _is_set(request, "gan.epochs")):
        defaults["gan.max_steps"] = FROZEN_GAN_STEPS
    if recipe.time and open_keys(request.recipe):
        samples = SAMPLES_SHARE * _films_in_time(recipe, workload, session)
        defaults["gan.most"] = int(np.clip(samples, 16, recipe.gan.most))
    return defaults | _own_gan(_with_defaults(recipe, request, defaults), request, session)


def _own_gan(recipe: Recipe, request: Request, session: Session) -> Changes:
    if recipe.gan.kind != "projected" or request.steps:
        return {}
    is_long = not 0 < recipe.gan.max_steps <= FEW_GAN_STEPS
    defaults: Changes = {"gan.rate": GENTLE_GAN_RATE} if recipe.gan.start == "shipped" and is_long else {}
    if session.machine.device.type == "cuda":  # a graphics card has time for larger samples
        defaults |= {"gan.size": GPU_GAN_SIZE, "gan.batch": GPU_GAN_BATCH * session.machine.processes}
    return defaults


def _shortened(recipe: Recipe, workload: Workload, session: Session) -> Changes:
    films = _films_in_time(recipe, workload, session)
    most = MOST_BEFORE_TREES if recipe.head == "xgboost" else MOST_HEAD_FIRST
    return {
        # A few steps at the paper's rate would leave a new head at chance.
        "fit.head_first": int(np.clip(HEAD_FIRST_SHARE * films, 32, most)),
        "fit.fixed_norm": is_pretrained(recipe.backbone, recipe.weights),
        # One batch of 128 could take much of a processor's time, and of its memory.
        "fit.batch": recipe.fit.batch if session.machine.gpu else min(recipe.fit.batch, 16),
        "gan.most": min(recipe.gan.most, max(32, int(SHORTENED_SAMPLES_SHARE * films))),
    }


def _assisted(recipe: Recipe, request: Request) -> Changes:
    """The schedule for a plain GAN that is assisted, on request or because its run is shortened."""
    is_shortened = recipe.fit.shorten and bool(recipe.time)
    wanted = recipe.gan.assisted if "gan.assisted" in request.given else is_shortened
    return ASSISTED_GAN if wanted and recipe.gan.kind == "plain" and not request.steps else {}


def _films_in_time(recipe: Recipe, workload: Workload, session: Session) -> float:
    """How many films could go through the recipe's network in the time of one fit."""
    if recipe.backbone == ENCODER:
        return min(workload.seconds, NO_LIMIT) * ENCODER_FILMS_A_SECOND
    from hilum.planning.speed import network_speed

    return min(workload.seconds, NO_LIMIT) * network_speed(recipe, session.machine)


def _with_defaults(recipe: Recipe, request: Request, defaults: Changes) -> Recipe:
    return recipe.changed({key: value for key, value in defaults.items() if not _is_set(request, key)})


def _unless_given(recipe: Recipe, request: Request, changes: Changes) -> Recipe:
    """For keys that a paper's file sets itself, so that only the user's own word stands."""
    return recipe.changed({key: value for key, value in changes.items() if key not in request.given})


def _is_set(request: Request, key: str) -> bool:
    """Whether the user or the recipe's file has a say in this key."""
    return key in request.given or request.recipe.flat()[key] != DEFAULTS[key]
