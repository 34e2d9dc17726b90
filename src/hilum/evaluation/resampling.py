"""Scores with 95 % intervals, from a Bayesian bootstrap over patients.

Each draw gives every patient a random weight, so no draw loses a rare class. A bootstrap alone has no
width when every answer is right, so the lower end also counts one imaginary patient who is answered
wrongly, and the upper end one who is answered rightly. For a share of one-image patients that is the
Clopper-Pearson interval.
"""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

Interval = dict[str, float | None]  # value, low, high; all None when the score is undefined

CELLS = 2_000_000  # draws × images worked on at once
FEWEST_DRAWS, MOST_DRAWS = 400, 4000


@dataclass(frozen=True)
class Draws:
    """A score under each weighting of the patients. Entry 0 weighs all alike, and so is the score itself."""

    scores: np.ndarray
    down: np.ndarray  # how far the imaginary wrong patient would lower each
    up: np.ndarray  # and the imaginary right one raise it


def interval(draws: Draws | None, floor: float = 0.0) -> Interval:
    if draws is None:
        return {"value": None, "low": None, "high": None}
    value = np.clip(draws.scores[0], floor, 1)
    low = np.clip(_quantile((draws.scores - draws.down)[1:], 0.025), floor, value)
    high = np.clip(_quantile((draws.scores + draws.up)[1:], 0.975), value, 1)
    return {"value": float(value), "low": float(low), "high": float(high)}


def _quantile(values: np.ndarray, share: float) -> float:
    """As `np.quantile`, whose overhead would be a third of the scoring time with many findings."""
    return float(np.interp(share * (len(values) - 1), np.arange(len(values)), np.sort(values)))


def mean(parts: Iterable[Draws | None]) -> Draws | None:
    """The mean of the scores that are defined. The imaginary patient joins the one it moves most."""
    known = [part for part in parts if part is not None]
    if not known:
        return None
    return Draws(
        np.mean([part.scores for part in known], axis=0),
        np.max([part.down for part in known], axis=0) / len(known),
        np.max([part.up for part in known], axis=0) / len(known),
    )


def difference(first: Draws | None, second: Draws | None) -> Draws | None:
    """First minus second, which must come from one `Resampler`."""
    if first is None or second is None:
        return None
    return Draws(first.scores - second.scores, first.down + first.up, second.down + second.up)


class Resampler:
    """One set of random patient weights, shared by all the scores of the same images."""

    def __init__(self, groups: np.ndarray, seed: int, draws: int | None = None) -> None:
        """By default, a large set gets fewer draws, which keeps the time linear."""
        names, self._patient = np.unique(groups, return_inverse=True)
        self.patients = len(names)
        draws = self.draw_count = draws or int(np.clip(2 * CELLS // max(len(groups), 1), FEWEST_DRAWS, MOST_DRAWS))
        random = np.random.default_rng(seed)
        self._weights = random.standard_exponential((draws + 1, self.patients), dtype=np.float32)
        self._weights[0] = 1
        self._imaginary = random.standard_exponential(draws + 1)

    def within(self, rows: np.ndarray) -> "Resampler":
        """For some of the images. Each patient keeps their weights, so that two such parts can be compared."""
        part = copy.copy(self)
        kept, part._patient = np.unique(self._patient[rows], return_inverse=True)
        part.patients, part._weights = len(kept), self._weights.take(kept, axis=1)
        return part

    def patients_among(self, chosen: np.ndarray) -> int:
        return int(np.count_nonzero(np.bincount(self._patient[chosen])))

    def total(self, amounts: np.ndarray) -> np.ndarray:
        """The weighted sum of one amount per image, in each draw."""
        by_patient = np.bincount(self._patient, amounts, self.patients)
        totals = (self._weights @ by_patient.astype(np.float32)).astype(float)
        totals[0] = by_patient.sum()
        return totals

    def share(self, hits: np.ndarray, among: np.ndarray) -> Draws | None:
        """Hits over cases, both counted per image."""
        if not among.any():
            return None
        return self.draws(self.total(hits) / self.total(among), among > 0)

    def average(self, amounts: np.ndarray) -> Draws:
        """Of a score that each image has, and that varies enough to need no imaginary patient."""
        everyone = np.ones(len(amounts), bool)
        return self.draws(self.total(amounts) / self.total(everyone), everyone, pull=0)

    def auc(
        self, wanted: np.ndarray, scores: np.ndarray, pull: float = 0.5, others: np.ndarray | None = None
    ) -> Draws | None:
        """The chance that a wanted image outscores one of the `others`, by default all the rest; ties count half.

        The imaginary patient has half the usual `pull`: one whom a model misreads is seldom ranked last.
        """
        others = ~wanted if others is None else others
        if not (wanted.any() and others.any()):
            return None
        positives, negatives = _ranked(wanted, scores), _ranked(others, scores)
        above = np.searchsorted(-scores[negatives], -scores[positives], "left")
        above_or_level = np.searchsorted(-scores[negatives], -scores[positives], "right")
        areas = []
        for weights, passed in self._blocks(positives, negatives):
            beaten = (weights * (passed[:, above] + passed[:, above_or_level])).sum(1) / 2
            areas.append(1 - beaten / (weights.sum(1) * passed[:, -1]))
        rarer = min(wanted, others, key=self.patients_among)
        return self.draws(np.concatenate(areas), rarer, pull)

    def average_precision(
        self, wanted: np.ndarray, scores: np.ndarray, others: np.ndarray | None = None
    ) -> Draws | None:
        others = ~wanted if others is None else others
        if not (wanted.any() and others.any()):
            return None
        positives, negatives = _ranked(wanted, scores), _ranked(others, scores)
        right = np.searchsorted(-scores[positives], -scores[positives], "right") - 1
        wrong = np.searchsorted(-scores[negatives], -scores[positives], "right")
        areas = []
        for weights, passed in self._blocks(positives, negatives):
            hits = np.maximum(weights.cumsum(1)[:, right], 1e-30)
            precision = hits / (hits + passed[:, wrong])
            areas.append((weights * precision).sum(1) / weights.sum(1))
        return self.draws(np.concatenate(areas), wanted)

    def specificity_at(
        self, sensitivity: float | np.ndarray, wanted: np.ndarray, scores: np.ndarray, others: np.ndarray
    ) -> Draws | None:
        """At the highest threshold that finds this share of the wanted images, which each draw sets anew.

        Each draw may have a sensitivity of its own, such as a reader's.
        """
        if not (wanted.any() and others.any()):
            return None
        positives, negatives = _ranked(wanted, scores), _ranked(others, scores)
        false_alarms = np.searchsorted(-scores[negatives], -scores[positives], "right")
        # The threshold is uncertain too. So an imaginary patient, who counts half, is missed for the lower end and
        # found for the upper. With too few patients to vouch for the sensitivity, the lower end is then 0.
        imaginary = self.draws(np.ones(self.draw_count + 1), wanted, pull=0.5).down
        as_is = np.broadcast_to(np.minimum(sensitivity, 1), imaginary.shape)
        # The margins allow for rounding. The draws' shares come from sums in single precision.
        margins = np.r_[1e-9, np.full(self.draw_count, 1e-5)]
        to_reach = np.stack([as_is, as_is / (1 - imaginary), (as_is - imaginary) / (1 - imaginary)]) - margins

        specificities, start = [], 0
        for weights, passed in self._blocks(positives, negatives):
            found = weights.cumsum(1) / weights.sum(1, keepdims=True)
            last_needed = (found >= to_reach[:, start : start + len(found), None]).argmax(2)
            start += len(found)
            specificities.append(1 - passed[np.arange(len(passed)), false_alarms[last_needed]] / passed[:, -1])
        # To find no image takes no false alarm, and to find the imaginary one takes them all.
        plain, lower, upper = np.select([to_reach <= 0, to_reach > 1], [1, 0], np.concatenate(specificities, axis=1))
        down, up = self.draws(lower, others).down, self.draws(upper, others).up
        return Draws(plain, plain - lower + down, upper - plain + up)

    def sensitivities_at(
        self, false_alarms: np.ndarray, wanted: np.ndarray, scores: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        """(draws, false_alarms): the height of each draw's ROC curve at these shares of false alarms."""
        positives, negatives = _ranked(wanted, scores), _ranked(others, scores)
        # If the first k of the others may be called, so may the wanted images that outscore the next.
        found_before = np.r_[np.searchsorted(-scores[positives], -scores[negatives], "left"), len(positives)]
        heights = []
        for weights, passed in self._blocks(positives, negatives):
            found = np.pad(weights.cumsum(1), ((0, 0), (1, 0)))
            allowed = np.array([row[1:].searchsorted(false_alarms * row[-1] + 1e-9, "right") for row in passed])
            heights.append(np.take_along_axis(found, found_before[allowed], 1) / found[:, -1:])
        return np.concatenate(heights)

    def draws(self, scores: np.ndarray, among: np.ndarray, pull: float = 1.0, size: float = 0) -> Draws:
        """Add to scores between 0 and 1 an imaginary patient of this `size`, or else of the average one in `among`."""
        extra = self._imaginary * (size or among.sum() / self.patients_among(among))
        part = pull * extra / (self.total(among) + extra)
        return Draws(scores, part * scores, part * (1 - scores))

    def _blocks(self, found: np.ndarray, others: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few draws at a time: the weights of `found`, and the running weight of `others` from 0."""
        step = max(1, CELLS // 8 // len(self._patient))
        for start in range(0, len(self._weights), step):
            block = self._weights[start : start + step]
            passed = np.zeros((len(block), len(others) + 1))
            np.cumsum(block.take(self._patient[others], axis=1), axis=1, dtype=float, out=passed[:, 1:])
            yield block.take(self._patient[found], axis=1).astype(float), passed


def _ranked(chosen: np.ndarray, scores: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(-scores[rows])]
