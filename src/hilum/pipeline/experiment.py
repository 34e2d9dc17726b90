"""Training and testing every fold of a split. `train`, `compare` and leave-one-site-out all come through here."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hilum.balancing import BALANCERS, TrainingPart
from hilum.data import Fold, SplitPlan
from hilum.evaluation.audit import has_shortcut
from hilum.evaluation.groups import in_turn
from hilum.evaluation.resaving import RESAVINGS
from hilum.pipeline.cohort import Cohort
from hilum.pipeline.fold import MOST_CALIBRATED, MOST_ON_CURVE, MOST_UNCACHED_REFERENCES, FoldModel, train_fold
from hilum.pipeline.fold_result import Extras, FoldResult, predict_test_films
from hilum.planning.budget import Budget
from hilum.planning.plan import Plan, preprocessing_of
from hilum.planning.planner import LARGE_SET
from hilum.training.feature_cache import STAGE as FEATURES
from hilum.training.session import Session
from hilum.training.trainer import MOST_FILMS_WITH_SHORTCUT, Trainer, trainer_for

FEWEST_CHECKED, MOST_CHECKED = 48, 160  # test films that get heat maps and are re-saved, in all folds together
CHECKED_WITH_TORCH = 16  # a PyTorch backbone is many times slower than the encoder
CHECKED_SHARE = 1 / 80  # of the cohort, between those limits
MOST_AUDITED = 400  # of a fold's training films, to see whether they hold a shortcut


@dataclass(frozen=True, eq=False)
class Experiment:
    result: FoldResult  # of every test film
    sites: dict[str, FoldResult]  # site → its films' predictions, from a model trained on the other sites
    model: FoldModel | None  # the one to save
    unread: np.ndarray  # training rows that there was no time to learn from
    hardware: str


def run_experiment(
    cohort: Cohort,
    splits: SplitPlan,
    plan: Plan,
    session: Session,
    budget: Budget,
    *,
    site_folds: Sequence[Fold] = (),
    trainer: Trainer | None = None,
    scores_only: bool = False,
) -> Experiment:
    """Balance → fit → calibrate → predict, for each fold.

    After a single split, the model that was scored is the one to save. After cross-validation, that is one more
    fit, on all the films. A comparison wants `scores_only`, and may hand over a `trainer` whose features its
    arms share.
    """
    trainer = trainer or trainer_for(plan, cohort.examples(preprocessing_of(plan)), session)
    extras = Extras() if scores_only else _extras_for_each_fold(cohort, splits, plan)
    if not (scores_only and splits.cross_validated):  # then no model is saved, and each fold allows for its own scoring
        budget = _before_final_scoring(budget, splits, plan, trainer, extras)
    unread = read_features(trainer, splits, plan, session, budget)
    runner = _FoldRunner(cohort, plan, trainer, session, unread, curves=not scores_only)

    if splits.final is None:
        budgets = budget.in_turn([1] * (len(site_folds) + 1))
        sites = {fold.site: runner.train_and_test(fold, next(budgets), Extras()) for fold in site_folds}
        # Only here is the saved model the one that is scored, so only here may it be quantised.
        model = runner.train(splits.folds[0], next(budgets), export=True, allow_int8=plan.int8)
        return Experiment(runner.test(splits.folds[0], model, extras), sites, model, unread, trainer.hardware)

    refits = 0 if scores_only else 1
    budgets = budget.in_turn([1] * (len(site_folds) + len(splits.folds) + refits))
    sites = {fold.site: runner.train_and_test(fold, next(budgets), Extras()) for fold in site_folds}
    results = [runner.train_and_test(fold, next(budgets), extras) for fold in splits.folds]
    sites |= {fold.site: result for fold, result in zip(splits.folds, results, strict=True) if fold.site}
    refit = runner.train(splits.final, next(budgets), export=True) if refits else None
    return Experiment(FoldResult.joined(results), sites, refit, unread, trainer.hardware)


def read_features(trainer: Trainer, splits: SplitPlan, plan: Plan, session: Session, budget: Budget) -> np.ndarray:
    """Run a frozen backbone over the training films, once, and return the rows that there was no time for.

    Only a single split of a large set is ever undersampled for lack of time.
    """
    cache, rows = trainer.features, splits.folds[0].train
    if cache is None:
        return rows[:0]
    if cache.unread is not None:  # an earlier arm of a comparison has read them
        return cache.unread
    if splits.cross_validated or len(rows) < LARGE_SET:
        session.steps.pop(FEATURES, None)  # it would be a larger set's, from a recipe that is being used again
        return cache.read(np.unique(np.concatenate([np.r_[f.train, f.val] for f in splits.folds])), Budget().until)

    # Taking the classes in turn keeps the rare ones whole.
    # With no balancing, one film of each class goes first, and then the rest in random order.
    balancer, labels, random = BALANCERS[plan.balance], trainer.examples.strata[rows], np.random.default_rng(plan.seed)
    order, classes = in_turn(labels, random), len(np.unique(labels))
    if not balancer.evens_out:
        order = np.concatenate([order[:classes], random.permutation(order[classes:])])
    return cache.read(rows[order], budget.for_features(classes, balancer.adds_pictures).until)


@dataclass(frozen=True, eq=False)
class _FoldRunner:
    cohort: Cohort
    plan: Plan
    trainer: Trainer
    session: Session
    unread: np.ndarray
    curves: bool  # whether the report will show learning curves, and judge the saved model's GAN

    def train(self, fold: Fold, budget: Budget, export: bool = False, allow_int8: bool = False) -> FoldModel:
        rows = self._without_skipped(fold.train)
        part = TrainingPart(
            stage="model" if export else fold.name,
            rows=rows,
            val=self._without_skipped(fold.val),
            shortcut=self._has_shortcut(rows),
            whole_films=self.cohort.dataset.pixels,
            plan=self.plan,
            trainer=self.trainer,
            session=self.session,
            small=len(fold.train) < LARGE_SET,
            judge_gan=export and self.curves,
        )
        if self.plan.head == "xgboost":
            budget = budget.before_trees(min(len(rows), MOST_CALIBRATED), self.trainer.films_a_second)
        calibration_rows = self._without_skipped(fold.calibration)
        every_film = np.concatenate([fold.train, fold.val, fold.calibration])
        return train_fold(
            part, calibration_rows, every_film, budget, export=export, allow_int8=allow_int8, curve=self.curves
        )

    def test(self, fold: Fold, model: FoldModel, extras: Extras) -> FoldResult:
        rows, preprocessing = self._without_skipped(fold.test), preprocessing_of(self.plan)
        result = predict_test_films(
            self.cohort, rows, fold.name, preprocessing, model.scorer, model.calibration, extras
        )
        balance = model.balance
        result = replace(result, samples=[balance.samples], chests=[balance.chests], gan_starts=[balance.gan_start])
        return replace(result, curves=[model.curve])

    def train_and_test(self, fold: Fold, budget: Budget, extras: Extras) -> FoldResult:
        """The result is saved, so that a resumed run skips this fold."""
        stage = f"{fold.name}-result"
        if saved := self.session.load_arrays(stage):
            self.session.steps.update(json.loads(str(saved.pop("steps"))))
            return FoldResult.from_arrays(saved)
        if not self.plan.frozen:
            budget = budget.before_scoring(_films_to_score(fold, extras, frozen=False), self.trainer.films_a_second)
        result = self.test(fold, self.train(fold, budget), extras)
        self.session.save_arrays(stage, result.to_arrays() | {"steps": json.dumps(self.session.steps)})
        return result

    def _without_skipped(self, rows: np.ndarray) -> np.ndarray:
        return rows[~np.isin(rows, self.unread)]

    def _has_shortcut(self, rows: np.ndarray) -> bool:
        """It is asked of the fold's own training films, like any choice, and only where the head would act on it."""
        if not self.plan.uses_encoder or len(rows) <= MOST_FILMS_WITH_SHORTCUT:
            return False
        return has_shortcut(self.cohort.for_audit(rows), most_images=MOST_AUDITED, seed=self.plan.seed)


def films_to_check(films: int, uses_encoder: bool) -> int:
    """How many test films get heat maps and are re-saved, in a cohort of this size."""
    if not uses_encoder:
        return CHECKED_WITH_TORCH
    return int(np.clip(CHECKED_SHARE * films, FEWEST_CHECKED, MOST_CHECKED))


def _extras_for_each_fold(cohort: Cohort, splits: SplitPlan, plan: Plan) -> Extras:
    each = math.ceil(films_to_check(len(cohort), plan.uses_encoder) / len(splits.folds))
    return Extras(heat_maps=each, resaved=each)


def _before_final_scoring(budget: Budget, splits: SplitPlan, plan: Plan, trainer: Trainer, extras: Extras) -> Budget:
    """Training must leave time to export, calibrate and test the last model."""
    if not plan.uses_encoder:
        budget = budget.before_export()
    films = _films_to_score(splits.final or splits.folds[0], extras, plan.frozen)
    return budget.before_scoring(films, trainer.films_a_second)


def _films_to_score(fold: Fold, extras: Extras, frozen: bool) -> int:
    """About how many passes through the network follow a fold's training."""
    calibrating = min(len(fold.calibration), MOST_CALIBRATED) + 2 * min(len(fold.train), MOST_UNCACHED_REFERENCES)
    checking = extras.heat_maps + 2 * len(RESAVINGS) * extras.resaved  # finding the lungs again costs as much
    on_curve = min(len(fold.val), MOST_ON_CURVE) if frozen else 0  # the fine-tuning loop allows for its own checks
    return calibrating + on_curve + len(fold.test) + checking
