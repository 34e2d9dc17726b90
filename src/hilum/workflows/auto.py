"""What `auto` chooses, by reckoning the seconds that each choice would take."""

from typing import NamedTuple

import numpy as np

from hilum import recipes
from hilum.data import SplitPlan
from hilum.recipes.schema import Recipe
from hilum.synthesis.topup import wanted
from hilum.training.kernel import fitting_seconds
from hilum.workflows.procedure import CROSSED_UNDER, INNER_FOLDS, MOST_CALIBRATED, can_be_cut


class Option(NamedTuple):
    backbone: str
    size: int
    cost: float  # against all of ResNet18 at 224 px


# Frozen backbones, best first; docs/results.md has the comparisons.
LARGE_SETS = [Option("resnet18", 224, 0.9), Option("resnet18", 160, 0.5), Option("resnet18", 128, 0.35)]
ON_GPU = [Option("resnet18+densenet121", 224, 3), *LARGE_SETS]
SMALL_SETS = [Option("densenet121+dinov2", 224, 7), Option("densenet121", 224, 2.4), *LARGE_SETS]
# ResNet18's last stage knows photographs' objects, and does worse on films than the three before it.
EARLY = ("resnet18", "resnet18+densenet121")

# Past this many training films, a larger picture does as well at home as further films, and better elsewhere.
ENOUGH = 1000
ANCHORS, HEAD_SHARE = (5000, 3500, 2500, 1700, 1200, 800, 400, 200), 0.15  # the most that fit in this share of the time
FEATURES = 2500  # a round figure for reckoning; reading stops by the true one
MOST_ON_GPU = 25_000  # training films: the larger plan's features for more would take over 2 GB
SCARCE, SCARCE_RATIO = 100, 3  # a class of fewer training images, and this many times fewer than the largest
GAN_STEPS = 250  # in each fold, for auto's trial
GAN_STEP_COST = 15  # against one film through ResNet18
TUNING_MOVES = {"augment.flip": True, "augment.rotate": 10, "augment.zoom": 0.08, "augment.shift": 0.03}


class Speeds(NamedTuple):
    films: float  # a second, through ResNet18 in torch
    operations: float  # a second, for a kernel head
    int8_gain: float = 1
    cuda: bool = False


class Auto:
    """`left` is in seconds."""

    def __init__(self, recipe: Recipe, splits: SplitPlan, left: float, speeds: Speeds) -> None:
        fold, crossed = splits.folds[0], splits.cross_validated
        self.recipe, self.speeds, self.speed = recipe, speeds, speeds.films
        self.left = left * (0.4 if recipe.balance == "gan" else 1)  # a GAN takes the rest
        self.fits, self.rows = len(splits.folds) + crossed, len(fold.train)
        self.counts = splits.dataset.table["label"].iloc[fold.train].value_counts().to_numpy()
        self.small = self.rows < CROSSED_UNDER
        # One large split is read for as long as there is time, so a plan need only reach enough of it.
        self.needed = min(self.rows, ENOUGH) if can_be_cut(splits) else self.rows
        self.view = len(splits.dataset) if crossed else self.needed  # films in each further view
        held_out = len(fold.val) + min(len(fold.calibration), MOST_CALIBRATED) + 1.6 * len(fold.test)
        self.films = self.view + (0 if crossed else held_out)
        if recipe.balance == "classical":
            copies = (self.counts.max() - self.counts).sum() * (1 + crossed) * self.needed / self.rows
            self.view, self.films = self.view + copies, self.films + copies
        # An augmented view trades a point at home for far fewer false alarms elsewhere.
        self.robust = max(recipe.fit.views, 2) if recipe.region == "lungs" else recipe.fit.views
        counts = [recipe.fit.anchors, *(count for count in ANCHORS if count < recipe.fit.anchors)]
        rows = self.robust * min(self.rows, max(self.needed, int(left * self.speed * speeds.int8_gain / 4)))
        self.anchors = next((count for count in counts if self.heads(rows, count) <= HEAD_SHARE * left), counts[-1])

    def heads(self, rows: int, anchors: int) -> float:
        """Seconds for every head, those of the inner folds and the learning curve included."""
        each = fitting_seconds(rows, anchors, FEATURES, self.speeds.operations)
        return self.fits * (INNER_FOLDS + 1 if self.small else 1.3) * each

    def fits_in(self, option: Option, views: int, more: float = 0) -> bool:
        """Whether a frozen backbone leaves time for `more` seconds of other work."""
        films = self.films + (views - 1) * self.view
        features = option.cost * (3 + films / self.speed / self.speeds.int8_gain)
        return 6 + features + self.heads(views * self.needed, self.anchors) + more <= 0.85 * self.left

    def choose(self, cost: float | None) -> Recipe:
        """`cost` is that of the recipe's own backbone, if it names one."""
        recipe = self.recipe
        options = SMALL_SETS if self.small else ON_GPU if self.speeds.cuda and self.rows <= MOST_ON_GPU else LARGE_SETS
        options = options if cost is None else [Option(recipe.backbone, recipe.image.size, cost)]
        fewest = self.robust if self.needed < self.rows else recipe.fit.views  # rather fewer films than fewer views
        plans = [(each, views) for views in (self.robust, fewest) for each in options[:-1] or options]
        option, views = next((plan for plan in plans if self.fits_in(*plan)), (options[-1], fewest))
        frozen = not recipe.image.fitted if recipe.fit.mode == "auto" else recipe.fit.mode == "frozen"

        changes = {"fit.mode": "frozen" if frozen else "finetune", **self.balance(option, views, frozen)}
        if recipe.head == "auto":
            changes["head"] = "kernel" if frozen and not recipe.net.hidden else "softmax"
        if "auto" in (recipe.fit.mode, recipe.backbone, recipe.head):
            given, wishes = recipes.flat(recipe), self.frozen(option, views) if frozen else self.tuned()
            # What the user has set stands.
            changes |= {key: value for key, value in wishes.items() if given[key] == recipes.KEYS[key]}
        return recipe.changed(changes)

    def balance(self, option: Option, views: int, frozen: bool) -> dict[str, object]:
        gan, counts = self.recipe.gan, self.counts
        if self.recipe.balance == "gan":
            return {"gan.most": int(np.clip(0.3 * self.left * self.speed / option.cost / self.fits, 16, gan.most))}
        if self.recipe.balance != "auto":
            return {}
        scarce = counts.min() < SCARCE and SCARCE_RATIO * counts.min() <= counts.max()
        steps = gan.max_steps or GAN_STEPS
        seconds = self.fits * (option.cost * wanted(counts, gan).sum() + steps * GAN_STEP_COST) / self.speed
        trial = frozen and scarce and self.fits_in(option, views, seconds)
        return {"balance": "trial", "gan.max_steps": steps} if trial else {"balance": "weights"}

    def frozen(self, option: Option, views: int) -> dict[str, object]:
        stages = {"net.depth": 4, "net.stages": 3} if option.backbone in EARLY else {"net.stages": 2}
        head = {"net.bands": 2 if self.small else 4, "fit.anchors": self.anchors, "fit.views": views}
        return {"backbone": option.backbone, "image.size": option.size, **stages, **head}

    def tuned(self) -> dict[str, object]:
        passes = self.left * self.speed / self.fits / self.rows
        size = 128 if passes < 4 else 160 if passes < 30 else 224
        own = {"backbone": "resnet18", "image.size": size} if self.recipe.backbone == "auto" else {}
        return {"net.stages": 2, **TUNING_MOVES, **own}
