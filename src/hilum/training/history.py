"""The record of one stage of training."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class History:
    steps: list[int] = field(default_factory=list)  # taken in each round
    points: list[dict[str, Any]] = field(default_factory=list)  # at each check: images seen, mean losses, scores
    planned: int = 0  # steps in the full schedule
    stopped_early: bool = False

    @property
    def cut_short(self) -> bool:
        """Whether the time limit ended it."""
        return sum(self.steps) < self.planned and not self.stopped_early
