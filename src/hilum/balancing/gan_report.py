"""Gathering what the reports show of a GAN."""

import math

import numpy as np

from hilum.anatomy.lungs import LungFinder, usable
from hilum.anatomy.region import portrait
from hilum.errors import HilumError
from hilum.report.content import GanReport, Memorisation, NearestPair
from hilum.stack import Stack
from hilum.synthesis.judge import Judge, seconds_to_judge
from hilum.synthesis.synthesizer import Synthesizer

FEWEST_JUDGED, FEWEST_DRAWN = 8, 64
SHOWN, PAIRS, SNAPSHOTS, SIDE = 8, 4, 5, 128  # in the report: samples of each class, nearest pairs, moments, pixels


def judged(gan: Synthesizer, films: Stack, labels: np.ndarray, seconds: float, lungs: LungFinder) -> GanReport:
    """Judge a GAN that was trained on `films`, within about `seconds`."""
    random = np.random.default_rng(0)
    count = wanted = min(gan.spec.judged, len(films))
    if wanted and seconds < seconds_to_judge(wanted):
        count = int(wanted * seconds / seconds_to_judge(wanted))
    real = random.permutation(len(films))[: max(count, FEWEST_DRAWN)]
    by_class = []
    for label in range(len(gan.classes)):
        as_many_as_real = int((labels[real] == label).sum())
        by_class.append(gan.draw(label, gan.latents(max(SHOWN, as_many_as_real), random)))
    samples = random.permutation(np.concatenate(by_class))

    def lung_regions(some: np.ndarray) -> np.ndarray:
        """Only these are shown, since a generator can learn a burnt-in name too."""
        masks = usable(lungs.masks(some))[0]
        return np.stack([portrait(film, mask, SIDE) for film, mask in zip(some, masks, strict=True)])

    distances, nearest = gan.memory.nearest(samples)
    pairs = [
        NearestPair(lung_regions(samples[[i]])[0], lung_regions(films.take([nearest[i]]))[0], float(distances[i]))
        for i in np.argsort(distances)[:PAIRS]
    ]
    too_close = gan.dropped + int((distances < gan.memory.limit).sum())

    notes, quality, not_judged = [], None, ""
    if len(gan.histories) > 1:
        notes.append(f"Losses and samples over time are those of the GAN for {gan.classes[0]}.")
    if count >= FEWEST_JUDGED:
        try:
            quality = Judge().quality(films.take(real[:count]), samples[:count], gan.spec.size)
        except HilumError:  # a trained GAN is worth keeping even without its scores
            not_judged = "The samples were not judged, since InceptionV3's weights could not be downloaded."
    elif wanted >= FEWEST_JUDGED:
        not_judged = "The time limit left no time to work out the samples' KID."

    points = gan.histories[0].points
    every = math.ceil(len(points) / SNAPSHOTS)
    moments = points[(len(points) - 1) % every :: every]  # ending on the last
    return GanReport(
        classes=gan.classes,
        quality=quality,
        not_judged=not_judged,
        losses=[(point["images"], point["generator"], point["discriminator"]) for point in points],
        snapshots=[(point["images"], lung_regions(point["samples"].numpy())) for point in moments],
        samples={name: lung_regions(own[:SHOWN]) for name, own in zip(gan.classes, by_class, strict=True)},
        memorisation=Memorisation(gan.drawn + len(samples), too_close, gan.memory.limit, pairs),
        notes=notes,
    )
