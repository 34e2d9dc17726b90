"""Balancing with the samples of a GAN that has seen one fold's training films, and nothing else."""

from dataclasses import replace

import numpy as np

from hilum.anatomy.lungs import LungFinder
from hilum.balancing.balancer import Balance, Balancer, TrainingPart
from hilum.errors import OnlyCopies
from hilum.evaluation.decision import log_softmax
from hilum.planning.budget import Budget
from hilum.planning.plan import preprocessing_of
from hilum.training.examples import Examples
from hilum.training.feature_cache import FeatureCache
from hilum.training.history import GAN_STAGE


class GanBalancer(Balancer):
    description = "A [GAN](gan.md) is trained on each fold's training films, and its samples are added"
    methods = "Training was augmented with samples from a GAN that was fitted on the training patients only."
    adds_pictures = needs_torch = trains_gan = True

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        from hilum.balancing.gan_report import judged
        from hilum.synthesis.chests import share_of_chests
        from hilum.synthesis.start import start_used
        from hilum.synthesis.synthesizer import stages_of, train_synthesizer
        from hilum.synthesis.topup import top_up

        plan, examples, real = part.plan, part.examples, part.examples.real(part.rows)
        films, labels, classes = part.whole_films.select(real), examples.strata[real], list(examples.task.names)
        budget = budget.for_gan(plan.frozen)
        turns = budget.for_gan_training().in_turn([1] * stages_of(plan.gan, classes))
        deadlines = (turn.until for turn in turns)
        stage, groups = part.stage + GAN_STAGE, examples.groups[real]
        gan = train_synthesizer(stage, films, labels, groups, classes, plan.gan, part.session, deadlines)

        lungs = LungFinder(plan.lung_model)
        samples = top_up(gan, examples, real, preprocessing_of(plan), lungs, plan.seed)
        # The papers' plain GANs feed their classifiers as the papers did: with pictures, and no class weights.
        is_papers = plan.gan.kind == "plain"
        if part.trainer.features and not is_papers:
            augment_in_feature_space(examples, part.trainer.features, samples, real)

        report = None
        if part.judge_gan and part.session.processes.main:
            report = judged(gan, films, labels, budget.seconds_for_judging(alone=False), lungs)

        def samples_for(rows: np.ndarray) -> np.ndarray:
            """A sample that was laid on a real film belongs to that film's patient."""
            patients = examples.groups[samples]
            return samples[(patients < 0) | np.isin(patients, examples.groups[rows])]

        kept = undersample_largest(examples, part.rows, plan.gan.cut, plan.seed)
        return Balance(
            kept,
            weighted=not is_papers,
            extra_rows=samples_for,
            undersampled=len(part.rows) - len(kept),
            samples=len(samples),
            chests=share_of_chests(gan, films, labels),
            gan_start=start_used(plan.gan),
            gan_histories=gan.histories,
            gan_report=report,
            cannot_calibrate=part.rows,
        )


class GanTrial(GanBalancer):
    description = "Class weights; and a GAN's samples too, if they lower the validation loss by over its standard error"
    methods = (
        "Classes were weighted, and samples from a GAN that was fitted on the training patients only were "
        "added where they lowered the validation loss."
    )

    def balance(self, part: TrainingPart, budget: Budget) -> Balance:
        try:
            with_samples = replace(super().balance(part, budget), weighted=True)
        except OnlyCopies:
            return Balance(part.rows, weighted=True)
        without = Balance(
            with_samples.rows, weighted=True, gan_report=with_samples.gan_report, cannot_calibrate=part.val
        )

        logits = []
        for suffix, balance in (("-without", without), ("-with", with_samples)):
            classifier = part.fit(part.rows, balance, budget.for_trial().until, suffix)
            logits.append(classifier.fitted.outputs(part.val).logits)
        if part.session.processes.once(lambda: loss_falls(logits[0], logits[1], part.examples.strata[part.val])):
            return replace(with_samples, cannot_calibrate=np.concatenate([part.rows, part.val]))
        return without


def augment_in_feature_space(examples: Examples, cache: FeatureCache, samples: np.ndarray, real: np.ndarray) -> None:
    """Give each sample a real film's features, moved by how the sample differs from its class's other samples.

    What marks out all of a GAN's films, such as their softness, cancels, and only their variety is left.
    """
    labels = examples.strata
    for label in np.unique(labels[samples]):
        made = samples[labels[samples] == label]
        hosts = np.resize(real[labels[real] == label], len(made))
        examples.groups[made], examples.sites[made] = examples.groups[hosts], examples.sites[hosts]
        drawn = cache.take(made)
        for view in range(cache.views):
            cache.put(made, view, cache.take(hosts, [view]) + drawn - drawn.mean(0))


def undersample_largest(examples: Examples, rows: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Keep this share of the largest class, drawn at random, though no fewer than the next largest has."""
    counts = examples.counts(rows)
    largest = np.random.default_rng(seed).permutation(rows[examples.strata[rows] == counts.argmax()])
    kept = max(round(share * len(largest)), np.sort(counts)[-2])
    return np.setdiff1d(rows, largest[kept:])


def loss_falls(before: np.ndarray, after: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the class-balanced loss of these logits falls by more than its standard error.

    A mere shift of the threshold does not count, since calibration would give that too.
    """
    classes = range(before.shape[1])
    if np.bincount(labels, minlength=len(classes)).min() < 2:
        return False

    def log_likelihoods(logits: np.ndarray) -> np.ndarray:
        logit_bias = np.mean([logits[labels == label].mean(0) for label in classes], axis=0)
        return log_softmax(logits - logit_bias)[np.arange(len(labels)), labels]

    gain = log_likelihoods(after) - log_likelihoods(before)
    gains = [gain[labels == label] for label in classes]
    standard_error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in gains))
    return bool(sum(each.mean() for each in gains) > standard_error)
