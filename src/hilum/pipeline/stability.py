"""The stability check: do a model's labels stay when the same films are saved or processed another way?"""

import numpy as np

from hilum.anatomy.lungs import usable
from hilum.anatomy.region import Preprocessing
from hilum.evaluation.resaving import RESAVINGS
from hilum.images import read_film
from hilum.model.decide import Calibration
from hilum.pipeline.cohort import Cohort
from hilum.threads import in_workers
from hilum.training.trainer import Scorer


def labels_changed(
    cohort: Cohort,
    rows: np.ndarray,
    labels: np.ndarray,
    preprocessing: Preprocessing,
    scorer: Scorer,
    calibration: Calibration,
) -> np.ndarray:
    """(films, kinds of re-saving): the share of each film's `labels` that changes.

    A re-saved film goes through the reader and the lung model again, as a new file would.
    """
    films = cohort.dataset.pixels.take(rows)

    def inputs_after(kind: str) -> np.ndarray:
        random = np.random.default_rng(int(rows[0]))
        resaved = np.stack([read_film(RESAVINGS[kind](film, random), preprocessing.read_size).pixels for film in films])
        masks = usable(cohort.lungs.masks(resaved))[0] if preprocessing.needs_lungs else resaved
        return preprocessing.apply(resaved, masks)

    changed = []
    for inputs in in_workers(inputs_after, RESAVINGS):
        changed.append((calibration.labels(scorer.run(inputs).logits) != labels).mean(1))
    return np.stack(changed, 1)
