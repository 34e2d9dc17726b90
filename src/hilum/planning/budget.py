"""The one owner of time: how a command's limit is shared among its stages.

Every share is of the time that is left when it is asked for, so a stage that ends early leaves more to the rest.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hilum.clock import Deadline, seconds
from hilum.recipes.schema import Lungs, Recipe

VIEW_FILTER_SHARE = 0.2
UNET_SHARE = 0.4
FEATURES_SHARE_BEFORE_BALANCING = 0.4  # the rest is for the pictures that balancing adds
FEATURES_SHARE_IN_COMPARISON = 0.5
GAN_SHARE = 0.4  # of a fold, when the classifier is fine-tuned afterwards
GAN_SHARE_WHEN_FROZEN = 0.85
GAN_TRAINING_SHARE = 0.75  # of the GAN's time; the rest draws and judges its samples
JUDGING_SHARE_IN_FOLD = 0.5  # of what drawing leaves
JUDGING_SHARE_ALONE = 0.12  # of `gan train`
TRIAL_SHARE = 0.3  # for each of the two classifiers that show whether a GAN helps

REPORT_SECONDS, REPORT_SECONDS_A_FILM = 4, 0.001
EXPORT_SECONDS, TREES_SECONDS = 8, 8
MASK_SECONDS, UNET_WEIGHTS_A_SECOND = 0.03, 2e6  # to read a film and its mask at full size, and to outline it
SAFETY = 1.3  # scoring is allowed this many times what the network alone would take


@dataclass(frozen=True)
class Budget:
    until: Deadline = Deadline()  # noqa: RUF009 (it is immutable)

    @classmethod
    def of(cls, recipe: Recipe, spent: float = 0) -> "Budget":
        """What is left of the recipe's limit after `spent` seconds."""
        return cls(Deadline.after(seconds(recipe.time) - spent if recipe.time else None))

    @property
    def limited(self) -> bool:
        return self.until.limited

    @property
    def left(self) -> float:
        return self.until.left

    def in_turn(self, weights: Sequence[float]) -> Iterator["Budget"]:
        """One budget for each of several stages. Take each when its stage begins."""
        for index, weight in enumerate(weights):
            yield self._share(weight / sum(weights[index:]))

    def for_view_filter(self) -> "Budget":
        return self._share(VIEW_FILTER_SHARE)

    def for_unet(self) -> "Budget":
        return self._share(UNET_SHARE)

    def for_features(self, classes: int, adds_pictures: bool) -> "Budget":
        """Balancing can add nearly as many pictures for each class as were read of all."""
        return self._share(min(FEATURES_SHARE_BEFORE_BALANCING, 1 / classes)) if adds_pictures else self

    def for_shared_features(self, share_of_arms: float) -> "Budget":
        return self._share(FEATURES_SHARE_IN_COMPARISON * share_of_arms)

    def for_gan(self, frozen: bool) -> "Budget":
        return self._share(GAN_SHARE_WHEN_FROZEN if frozen else GAN_SHARE)

    def for_gan_training(self) -> "Budget":
        return self._share(GAN_TRAINING_SHARE)

    def for_trial(self) -> "Budget":
        return self._share(TRIAL_SHARE)

    def seconds_for_judging(self, alone: bool) -> float:
        return self.left * (JUDGING_SHARE_ALONE if alone else JUDGING_SHARE_IN_FOLD)

    def before(self, duration: float) -> "Budget":
        return Budget(self.until.less(duration))

    def before_scoring(self, films: int, films_a_second: float) -> "Budget":
        return self.before(SAFETY * films / films_a_second)

    def before_trees(self, films: int, films_a_second: float) -> "Budget":
        return self.before(TREES_SECONDS).before_scoring(films, films_a_second)

    def before_scoring_masks(self, films: int, unet: Lungs) -> "Budget":
        unet_seconds = sum(width**2 for width in unet.widths) / UNET_WEIGHTS_A_SECOND
        return self.before_report().before(films * (MASK_SECONDS + unet_seconds))

    def before_export(self) -> "Budget":
        return self.before(EXPORT_SECONDS)

    def before_report(self, films: int = 0) -> "Budget":
        return self.before(REPORT_SECONDS + REPORT_SECONDS_A_FILM * films)

    def _share(self, share: float) -> "Budget":
        return Budget(self.until.share(share))


def weight_of_arm(trains_gan: bool) -> float:
    """An arm with a GAN gets so much more time that its classifier has as long as the other arms'."""
    return 1 / (1 - GAN_SHARE) if trains_gan else 1
