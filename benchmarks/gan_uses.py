"""Can what the shipped generator knows help a scarce class? python benchmarks/gan_uses.py DATA [--final]

The generator is not trained here. It is told how the scarce class's scores for findings differ from the other class's,
and draws chests with and without that difference. Each use adds rows to the training set of `auto`'s head.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.numpy import load_file
from scarce_tasks import POSITIVES, scarce_tasks, show_gains
from sklearn.metrics import roc_auc_score

from hilum import recipes
from hilum.anatomy.graph import resized
from hilum.anatomy.lungs import usable
from hilum.clock import Deadline
from hilum.nets.gan import THUMBNAIL_SIDE, Generator, latent_length
from hilum.planning.plan import preprocessing_of
from hilum.planning.planner import Workload, make_plan
from hilum.synthesis.layouts import layouts_of
from hilum.synthesis.start import SHIPPED, start_generator
from hilum.synthesis.synthesizer import generate
from hilum.training.session import Session
from hilum.training.trainer import TrainingSet, trainer_for

DRAWS, CHESTS = 3, 32
FINDINGS, FACTS = 16, 5  # of the traits, in that order
STRENGTH = 2  # the generator draws a finding more faintly than it is asked to
WORTH = 4  # all the rows that are added to a class count as this many of its real films

plan = make_plan(recipes.request("auto"), Workload(np.inf, 200), Session())
preprocessing, generator, stored = preprocessing_of(plan), Generator(plan.gan, 1), load_file(SHIPPED)
start_generator(generator)


def drawn(latents, traits):
    codes = torch.tensor((traits - stored["traits.mean"]) @ stored["traits.matrix"])
    latents[:, THUMBNAIL_SIDE**2 :][:, : FINDINGS + FACTS] = codes
    with Session().machine.autocast():
        return np.stack([resized(film, plan.image.read_size) for film in generate(generator, latents, 0)])


def additions(task, trainer, train, random):
    """Use → the features and the truth of the rows that it adds."""
    cohort, cache, is_positive = task.cohort, trainer.features, task.truth[train]
    hosts = np.resize(random.permutation(train[~is_positive]), CHESTS)
    host_films, host_masks = cohort.dataset.pixels.take(hosts), cohort.masks.take(hosts)
    scores = cache.take(train)[:, :FINDINGS]
    disease = STRENGTH * np.pad(scores[is_positive].mean(0) - scores[~is_positive].mean(0), (0, FACTS))

    # Each chest has a real negative film's layout and findings.
    latents = torch.randn(CHESTS, latent_length(plan.gan))
    layouts = layouts_of(cohort.dataset.pixels.select(train), scores, plan.gan.latent)
    latents[:, : THUMBNAIL_SIDE**2] = layouts.latents(np.searchsorted(train, hosts))
    traits = np.pad(cache.take(hosts)[:, :FINDINGS], ((0, 0), (0, FACTS)))
    other_style = np.pad(random.normal(size=(CHESTS, FACTS)), ((0, 0), (FINDINGS, 0)))
    films = [drawn(latents, traits + change) for change in (0, disease, other_style)]

    def features_of(films, masks=None):
        masks = usable(cohort.lungs.masks(films))[0] if masks is None else masks
        return trainer.encoder.features(preprocessing.apply(films, masks))

    without, with_it, restyled = map(features_of, films)
    painted = (host_films + (films[1].astype(int) - films[0])).clip(0, 255).astype(np.uint8)
    positives = np.resize(train[is_positive], CHESTS)
    yes, both = np.ones(CHESTS, bool), np.repeat([False, True], CHESTS)
    return {
        "weights": (without[:0], yes[:0]),
        "pairs": (np.concatenate([without, with_it]), both),
        "lesions on features": (cache.take(hosts) + with_it - without, yes),
        "lesions on pixels": (features_of(painted, host_masks), yes),
        "styles": (cache.take(np.r_[hosts, positives]) + np.tile(restyled - without, (2, 1)), both),
    }


def fitted_with(task, trainer, train, features, truth):
    examples = trainer.examples
    labels = np.where(truth, *(task.cohort.task.names.index(name) for name in ("yes", "no")))
    added = examples.add(np.zeros((len(labels), 3, plan.image.size, plan.image.size), np.uint8), labels)
    trainer.features.put(added, 0, features.astype(np.float32))
    rows = np.concatenate([train, added])
    weights = np.where(examples.synthetic[rows], WORTH / CHESTS, 1)
    # The classes are evened out again.
    totals = np.bincount(examples.strata[rows], weights)
    weights = weights * len(rows) / (2 * totals[examples.strata[rows]])
    return trainer.fit("", TrainingSet(rows, weights[:, None], rows[:0], shortcut=False), Deadline())


def aucs(task):
    trainer = trainer_for(plan, task.cohort.examples(preprocessing), Session())
    yes = task.cohort.task.names.index("yes")
    for positives in POSITIVES:
        for draw in range(DRAWS):
            torch.manual_seed(draw)
            train, home = task.draw(positives, draw)
            for use, added in additions(task, trainer, train, np.random.default_rng(draw)).items():
                fitted = fitted_with(task, trainer, train, *added)
                for test, rows in (("home", home), ("elsewhere", task.elsewhere)):
                    logits = fitted.outputs(rows).logits
                    auc = roc_auc_score(task.truth[rows], logits[:, yes] - logits[:, 1 - yes])
                    yield use, task.name, positives, draw, test, auc


logging.getLogger("hilum").disabled = True
found = [row for task in scarce_tasks(Path(sys.argv[1]), "--final" in sys.argv) for row in aucs(task)]
show_gains(pd.DataFrame(found, columns=["arm", "task", "positives", "draw", "test", "auc"]), "weights")
