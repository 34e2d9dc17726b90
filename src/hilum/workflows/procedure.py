"""What happens inside one fold: balance, fit, calibrate, answer. It never looks at the fold's test rows."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch

from hilum.anatomy.lungs import LungFinder
from hilum.clock import Deadline
from hilum.data import Fold, SplitPlan
from hilum.data.stratified import stratified_group_split
from hilum.evaluation.decision import Decision
from hilum.evaluation.groups import in_turn
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.nets.heads import KernelHead
from hilum.recipes.schema import Recipe
from hilum.report.findings import GanFindings
from hilum.synthesis.synthesizer import OnlyCopies, train_synthesizer
from hilum.synthesis.topup import cut_largest, lean, supported, top_up
from hilum.training.examples import Examples
from hilum.training.learner import Fitted, Learner
from hilum.training.loop import History, Session
from hilum.workflows.answers import Answers, Heater, Scorer, answer
from hilum.workflows.gan_findings import gan_findings
from hilum.workflows.study import Study, framing_of

SKEWED = 3  # past this ratio of classes, the likeliest class would hardly ever be the rare one
INNER_FOLDS, CROSSED_UNDER = 4, 1500
GAN_SHARE = 0.4  # of a fold's time, when the classifier is fine-tuned
MOST_CALIBRATED = 4000
FEATURES = "features"  # the stage


def stage_name(fold: Fold) -> str:
    return "model" if fold.name in ("test", "final") else fold.name


def crosses(recipe: Recipe, fold: Fold) -> bool:
    """Whether films are too few, and fitting cheap enough, to calibrate by cross-fitting."""
    return recipe.fit.mode != "finetune" and recipe.head != "xgboost" and len(fold.train) < CROSSED_UNDER


def can_be_cut(splits: SplitPlan) -> bool:
    """Whether a frozen backbone may leave training films unread: only on one large split."""
    return not splits.cross_validated and len(splits.folds[0].train) >= CROSSED_UNDER


def learner_for(study: Study, recipe: Recipe, session: Session) -> Learner:
    frame = partial(study.framed, framing_of(recipe))
    return Learner(recipe, Examples(frame, study.labels, study.groups, study.synthetic), session)


@dataclass
class Trained:
    fitted: Fitted
    fold: Fold
    # For a frozen backbone: rows, and their logits from heads that were fitted without them.
    crossed: tuple[np.ndarray, np.ndarray] | None = None
    samples: int = 0  # GAN samples trained on
    gan: GanFindings | None = None
    gan_histories: list[History] = field(default_factory=list)
    points: list[dict] = field(default_factory=list)


@dataclass
class Procedure:
    recipe: Recipe
    study: Study
    learner: Learner
    positive: int | None
    prefix: str = ""  # of its stages' names
    arm: bool = False  # of a comparison: no curves, and calibrated as an arm with a GAN has to be

    def __post_init__(self) -> None:
        self.examples, self.session = self.learner.examples, self.learner.session
        self.weighted = self.recipe.balance in ("weights", "trial", "classical") or (
            self.recipe.balance == "gan" and not self.recipe.paper
        )

    def prepare(self, splits: SplitPlan, until: Deadline) -> None:
        """Give a frozen backbone its films. One large split is cut to the time, and keeps its rare classes whole."""
        name, fold, labels = f"{self.prefix}{FEATURES}", splits.folds[0], self.examples.labels
        if not can_be_cut(splits):
            rows = np.unique(np.concatenate([np.r_[fold.train, fold.val] for fold in splits.folds]))
            self.session.steps.pop(name, None)  # a larger set's, in a recipe that is used again
            return self.learner.prepare(name, rows, Deadline())
        random, rows = np.random.default_rng(self.recipe.seed), fold.train
        order = in_turn(labels[rows], random)
        if self.arm or self.recipe.balance == "none":  # the cut must not do the balancing: one of each, then any
            order = np.r_[order[: self.examples.classes], random.permutation(order[self.examples.classes :])]
        if not self.arm and self.recipe.balance in ("gan", "trial", "classical", "oversample"):
            until = until.share(min(0.4, 1 / self.examples.classes))  # the rest is for what balancing adds
        self.learner.prepare(name, rows[order], until)

    def train(self, fold: Fold, until: Deadline, judged: bool = False) -> Trained:
        learner, balance = self.learner, self.recipe.balance
        name = self.prefix + stage_name(fold)
        rows = fold.train[~np.isin(fold.train, learner.unread)]
        samples, gan, histories = rows[:0], None, list[History]()
        if balance in ("gan", "trial"):
            samples, gan, histories = self._generate(
                f"{name}-gan", rows, until.share(0.85 if learner.frozen else GAN_SHARE), judged
            )
            if balance == "trial" and not self._helps(name, rows, fold.val, samples, until):
                samples = samples[:0]
            rows = cut_largest(self.examples, rows, self.recipe.gan.cut, self.recipe.seed)
        if crosses(self.recipe, fold):
            fitted, crossed = self._cross_fit(name, fold, rows, samples)
            points = [] if self.arm else learner.growth(rows, np.r_[fold.val, fold.calibration], self.weighted)
        else:
            fitted, crossed = self._fit(name, rows, samples, fold.val, until), None
            growing = learner.frozen and not self.arm
            points = learner.growth(rows, fold.val, self.weighted, fitted) if growing else fitted.history.points
        return Trained(fitted, fold, crossed, len(samples), gan, histories, points)

    def calibrate(self, trained: Trained, score: Scorer) -> tuple[Decision, OutOfDistributionDetector]:
        """`score` runs the network as it will be used: exported and quantised, if it is to be saved."""
        fold, labels, recipe = trained.fold, self.examples.labels, self.recipe
        random, real = np.random.default_rng(recipe.seed), self.examples.real(fold.train)
        if trained.crossed:
            rows, logits = trained.crossed
            reference, held = (
                self.learner.score(trained.fitted, some)[1]
                for some in (self.examples.sample(real, 1000, random), np.r_[fold.val, fold.calibration])
            )
        else:
            rows = self.examples.sample(fold.calibration, MOST_CALIBRATED, random)
            logits, held = score(rows)
            usual = fold.val if len(fold.val) >= 200 else real
            reference = score(self.examples.sample(usual, 300, random))[1]
        counts = self.examples.counts(np.r_[real, fold.val, fold.calibration])
        decision = Decision.fit(
            logits,
            labels[rows],
            trained_prior=trained.fitted.prior,
            prevalence=counts,
            positive=self.positive,
            sensitivity=recipe.sensitivity or None,
            balanced=recipe.balance != "none" and counts.max() > SKEWED * counts.min(),
            coverage=recipe.coverage or None,
        )
        return decision, OutOfDistributionDetector.fit(reference, held)

    def answer(
        self, fold: Fold, decision: Decision, novelty: OutOfDistributionDetector, score: Scorer, heat: Heater | None
    ) -> Answers:
        return answer(self.study, framing_of(self.recipe), fold.test, fold.name, decision, novelty, score, heat)

    def held_out(self, fold: Fold, until: Deadline) -> Answers:
        """Train on a fold and answer its test rows, as a stage that is saved."""
        stage = f"{self.prefix}{fold.name}-answers"
        if saved := self.session.load(stage):
            self.session.steps.update(saved["steps"])
            return Answers.from_lists(saved["answers"])
        answering = len(fold.test) + len(fold.calibration) + 400
        trained = self.train(fold, until.less(0 if self.learner.frozen else answering / self.learner.speed))

        def score(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return self.learner.score(trained.fitted, rows)

        heat = None if self.arm else (lambda rows: self.learner.heat(trained.fitted, rows))
        answers = self.answer(fold, *self.calibrate(trained, score), score, heat)
        answers.curves, answers.samples = [trained.points], [trained.samples]
        self.session.save(stage, {"answers": answers.to_lists(), "steps": self.session.steps})
        return answers

    def _cross_fit(
        self, name: str, fold: Fold, rows: np.ndarray, samples: np.ndarray
    ) -> tuple[Fitted, tuple[np.ndarray, np.ndarray]]:
        """A head costs little, so every film can train the last one and yet be calibrated on as a stranger."""

        def as_strangers(pool: np.ndarray, parts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            logits = []
            for part in parts:
                fitted = self._fit(name, self._without(pool, part), self._without(samples, part), part, Deadline())
                logits.append(self.learner.score(fitted, part)[0])
            return np.concatenate(parts), np.concatenate(logits)

        everything, trial = np.concatenate([rows, fold.val, fold.calibration]), self.recipe.balance == "trial"
        fitted = self._fit(name, everything, samples, fold.val, Deadline())
        if not (len(samples) or self.arm):
            unused = np.r_[rows, fold.calibration] if trial else everything  # a trial has used the validation films
            return fitted, as_strangers(everything, self._inner_folds(unused))

        # Only the few films that no GAN saw can calibrate. They could not undo a kernel's lean towards the
        # common class, so the training films do that first.
        held, logits = as_strangers(everything, [fold.calibration] if trial else [fold.val, fold.calibration])
        if isinstance(head := fitted.net.head, KernelHead) and self.recipe.balance != "none":
            inner, own = as_strangers(rows, self._inner_folds(rows))
            shift = lean(own, self.examples.labels[inner])
            head.offset -= torch.from_numpy(shift).to(head.offset)
            logits = logits - shift
        return fitted, (held, logits)

    def _fit(self, name: str, rows: np.ndarray, samples: np.ndarray, val: np.ndarray, until: Deadline) -> Fitted:
        extra = samples
        if self.recipe.balance in ("oversample", "classical"):
            extra = self.examples.shortfall(rows, self.recipe.seed)
        if self.recipe.balance == "classical":
            extra = self.examples.altered(extra, self.session.machine, self.recipe.seed)
        return self.learner.fit(name, np.concatenate([rows, extra]), val, self.weighted, until)

    def _generate(
        self, name: str, rows: np.ndarray, until: Deadline, judged: bool
    ) -> tuple[np.ndarray, GanFindings | None, list[History]]:
        spec, real = self.recipe.gan, self.examples.real(rows)
        films, labels = self.study.dataset.pixels.select(real), self.examples.labels[real]
        classes, lungs = self.study.dataset.classes, LungFinder(self.recipe.lung_model)
        gan = train_synthesizer(
            name, films, labels, self.examples.groups[real], classes, spec, self.session, until.share(0.75)
        )
        try:
            samples = top_up(gan, self.examples, real, framing_of(self.recipe), lungs, self.recipe.seed)
        except OnlyCopies:
            if self.recipe.balance != "trial":
                raise
            samples = real[:0]
        if self.learner.frozen and not self.recipe.paper:
            self.learner.transplant(samples, real)
        judged = judged and self.session.machine.main
        return (samples, gan_findings(gan, films, labels, until.left / 2, lungs) if judged else None, gan.histories)

    def _helps(self, name: str, rows: np.ndarray, val: np.ndarray, samples: np.ndarray, until: Deadline) -> bool:
        logits = []
        for stage, extra in ((f"{name}-without", samples[:0]), (f"{name}-with", samples)):
            fitted = self._fit(stage, rows, extra, val, until.share(0.3))
            logits.append(self.learner.score(fitted, val)[0])
        return self.session.machine.once(lambda: supported(logits[0], logits[1], self.examples.labels[val]))

    def _inner_folds(self, rows: np.ndarray) -> list[np.ndarray]:
        real, random = self.examples.real(rows), np.random.default_rng(self.recipe.seed)
        shares = [1 / INNER_FOLDS] * INNER_FOLDS
        parts = stratified_group_split(
            self.examples.groups[real], self.examples.labels[real], np.zeros_like(real), shares, random
        )
        return [real[parts == part] for part in range(INNER_FOLDS)]

    def _without(self, rows: np.ndarray, part: np.ndarray) -> np.ndarray:
        return rows[~np.isin(self.examples.groups[rows], self.examples.groups[part])]
