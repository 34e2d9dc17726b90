"""The balancers that need no GAN."""

from collections import Counter

import numpy as np

from hilum.balancing.balancer import Balance, Balancer, TrainingPart
from hilum.planning.budget import Budget
from hilum.recipes.schema import Augment
from hilum.threads import batched
from hilum.training.examples import Examples

CLASSICAL = Augment(rotate=12, zoom=0.1, shift=0.05, brightness=0.1, contrast=0.2, tone=0.3, noise=0.02)
BATCH = 64


class NoBalancing(Balancer):
    description = "Nothing is done, so the model favours the common classes"
    methods = "Classes were not balanced."
    evens_out = False
    works_with_findings = True

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        return Balance(part.rows, weighted=False)


class ClassWeights(Balancer):
    description = "The loss counts every class the same, overall and within each site. This is `auto`'s choice"
    methods = "Classes were balanced by weighting the loss."
    works_with_findings = True

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        return Balance(part.rows, weighted=True)


class Oversampling(Balancer):
    description = "Films of the rarer classes are repeated until every class is as large as the largest"
    methods = "Classes were balanced by repeating images of the rarer ones."

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        return Balance(
            part.rows, weighted=False, extra_rows=lambda rows: shortfall(part.examples, rows, part.plan.seed)
        )


class ClassicalCopies(Balancer):
    description = "As `oversample`, but each repeat is rotated, zoomed and re-exposed; and the loss is weighted"
    methods = "Rarer classes were topped up with rotated, zoomed and re-exposed copies, and the loss was weighted."
    adds_pictures = needs_torch = True

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        def copies_for(rows: np.ndarray) -> np.ndarray:
            return _copies(part, shortfall(part.examples, rows, part.plan.seed))

        return Balance(part.rows, weighted=True, extra_rows=copies_for)


def shortfall(examples: Examples, rows: np.ndarray, seed: int) -> np.ndarray:
    """Rows to repeat so that every class is as large as the largest."""
    random, counts = np.random.default_rng(seed), examples.counts(rows)
    classes = [random.permutation(rows[examples.strata[rows] == label]) for label in np.flatnonzero(counts)]
    return np.concatenate([np.resize(members, counts.max() - len(members)) for members in classes])


def _copies(part: TrainingPart, rows: np.ndarray) -> np.ndarray:
    """An augmented copy of each row, and a different one each time that a row recurs."""
    from hilum.training.augment import augment
    from hilum.training.machine import as_bytes

    examples, machine = part.examples, part.session.machine
    turns: Counter[int] = Counter()
    wanted = []
    for row in rows.tolist():
        turns[row] += 1
        wanted.append((row, turns[row]))

    # Copies that an earlier fold made are used again, so that their features need not be worked out twice.
    for batch in batched([key for key in wanted if key not in examples.copies], BATCH):
        originals = np.array([row for row, _ in batch])
        machine.seed(part.plan.seed, "classical", batch[0])
        pictures = as_bytes(augment(machine.tensor(examples.inputs(originals)), CLASSICAL))
        added = examples.add(pictures, examples.strata[originals], made_from=originals)
        examples.copies.update(zip(batch, added.tolist(), strict=True))
    return np.array([examples.copies[key] for key in wanted], int)
