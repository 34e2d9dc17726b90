"""The record of one stage of training."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

GAN_STAGE = "-gan"  # follows its fold's name; where each class has a GAN, the class's number comes last


@dataclass
class History:
    steps: list[int] = field(default_factory=list)  # taken in each round
    points: list[dict[str, Any]] = field(default_factory=list)  # at each check: images seen, mean losses, scores
    planned: int = 0  # steps in the full schedule
    stopped_early: bool = False
    kept_best: bool = False  # whether it ended on the weights with the lowest validation loss
    sizes: list[int] = field(default_factory=list)  # of a classifier's pictures, in the order that they were shown

    @property
    def cut_short(self) -> bool:
        """Whether the time limit ended it."""
        return sum(self.steps) < self.planned and not self.stopped_early


def steps_by_network(steps: Mapping[str, Sequence[int]]) -> tuple[list[int], int]:
    """From the steps of each stage of a run: those of each GAN, and those of all else together."""
    of_gans = [sum(rounds) for stage, rounds in steps.items() if re.search(rf"{GAN_STAGE}\d*$", stage)]
    return of_gans, sum(map(sum, steps.values())) - sum(of_gans)
