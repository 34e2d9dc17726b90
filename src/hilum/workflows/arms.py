"""Running the arms of a comparison."""

import time
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from hilum import recipes
from hilum.clock import Deadline
from hilum.data import Dataset
from hilum.errors import HilumError
from hilum.evaluation.comparison import Arm, compare_arms
from hilum.files import write_json
from hilum.progress import log
from hilum.recipes.schema import Recipe
from hilum.report.comparison import write_comparison
from hilum.training.learner import Learner
from hilum.training.loop import Session
from hilum.workflows import methods, plan, results
from hilum.workflows.answers import Answers
from hilum.workflows.folder import Folder
from hilum.workflows.options import limit_of
from hilum.workflows.procedure import FEATURES, GAN_SHARE, Procedure, learner_for, stage_name
from hilum.workflows.study import Study, is_demo, positive_class, study_for

REPORTING = 10  # seconds
READING = 0.5  # of the time of all the arms that share a frozen backbone's features


def run_arms(
    folder: Folder, base: Recipe, arms: dict[str, Recipe], varied: str, dataset: Dataset, detect: str | None
) -> None:
    positive, until = positive_class(dataset, detect), folder.deadline(limit_of(base)).less(REPORTING)
    session = Session(base.seed, folder.work, on_save=folder.note)
    order = sorted(arms, key=lambda name: arms[name].balance == "gan")  # last, to take the time that others leave
    shares = [1 / (1 - GAN_SHARE) if arms[name].balance == "gan" else 1 for name in order]
    first_share = until.share(shares[0] / sum(shares)).left
    outcomes: dict[str, tuple[Study, Answers, float]] = {}
    notes: list[str] = []
    learners: dict[str, Learner] = {}  # by the prefix of the first arm with that network
    checks: dict[str, Any] = {}
    for index, name in enumerate(order):
        start, prefix, rest = time.monotonic(), f"arm{index + 1}-", sum(shares[index:])
        study = study_for(dataset, arms[name], quiet=index > 0)
        splits = plan.split(study.dataset, arms[name], use_supplied_test=False)
        study = study.narrowed(splits.dataset)
        checks = checks or study.audit(base.seed)
        # Every arm gets the first one's plan in whatever is not varied, and so the same effort.
        if prefix not in folder.state:
            asked = arms[name].changed(_inherited(arms[order[0]], folder.state["arm1-"], arms[name]) if index else {})
            planned = plan.resolve(asked, splits, session.machine, Deadline.after(first_share), exported=False)
            folder.note(**{prefix: planned.model_dump()})
        recipe = Recipe.model_validate(session.machine.once(lambda: folder.state[prefix]))  # noqa: B023
        notes.append(f"{name}. {methods.plan_words(recipe, splits)}")
        log.info("%s", notes[-1])

        session.seed = recipe.seed
        twin = next((key for key, each in learners.items() if _same_network(each.recipe, recipe)), prefix)
        learner = learners.get(twin) or learner_for(study, recipe, session)
        procedure = Procedure(recipe, study, learner, positive, prefix, arm=True)
        if twin == prefix:
            learners[prefix] = learner
            if f"arm1-{FEATURES}" in session.steps:
                session.steps[prefix + FEATURES] = session.steps[f"arm1-{FEATURES}"]
            alike = sum(shares[i] for i in range(index, len(order)) if _same_network(arms[order[i]], arms[name]))
            procedure.prepare(splits, until.share(READING * alike / rest))
        notes += [f"{name}. {note}" for note in methods.unread_note(learner, splits)]
        for stage in map(stage_name, splits.folds):
            if twin + stage in session.steps and not recipe.fit.patience:  # else each arm stops by itself
                session.steps.setdefault(prefix + stage, session.steps[twin + stage])
        own = until.share(shares[index] / rest)
        parts = [
            procedure.held_out(fold, own.share(1 / (len(splits.folds) - i))) for i, fold in enumerate(splits.folds)
        ]
        outcomes[name] = (study, Answers.joined(parts), time.monotonic() - start)

    def finish() -> dict[str, Any]:
        comparison = _paired({name: outcomes[name] for name in arms}, varied, positive, base.seed) | {"audit": checks}
        write_json(folder.path / "compare.json", comparison)
        write_comparison(folder.path, comparison, notes=[*notes, *dataset.notes], simulated=is_demo(dataset))
        folder.finish(summary=[comparison["verdict"]])
        return folder.state

    folder.state = session.machine.once(finish)


def _inherited(first: Recipe, planned: dict[str, Any], other: Recipe) -> dict[str, object]:
    """What the first arm's plan settled, in the keys that this arm shares with it."""
    if any(getattr(first, key) != getattr(other, key) for key in ("name", "fit", "backbone", "head")):
        return {}
    asked, own, settled = map(recipes.flat, (first, other, Recipe.model_validate(planned)))
    return {key: value for key, value in settled.items() if asked[key] == own[key] != value}


def _same_network(one: Recipe, other: Recipe) -> bool:
    apart = {"balance", "gan", "sensitivity", "coverage"}
    return one.model_dump(exclude=apart) == other.model_dump(exclude=apart)


def _paired(
    outcomes: dict[str, tuple[Study, Answers, float]], varied: str, positive: int | None, seed: int
) -> dict[str, Any]:
    files = {
        name: pd.Index(study.dataset.table["file"].iloc[answers.rows]) for name, (study, answers, _) in outcomes.items()
    }
    common = reduce(pd.Index.intersection, files.values())
    if not len(common):
        raise HilumError("The arms share no held-out image; give --folds 5, so that each scores them all.")
    scored = {}
    for name, (_, answers, seconds) in outcomes.items():
        at = files[name].get_indexer(common)
        scored[name] = Arm(
            answers.probabilities[at],
            answers.predicted[at],
            any(answers.samples),
            answers.reasons[at] != "",
            round(seconds, 1),
        )
    study, answers, _ = outcomes[name]
    rows, dataset = answers.rows[at], study.dataset
    refused = results.refusals(study, rows, False)
    return compare_arms(
        scored,
        study.labels[rows],
        np.asarray(study.groups[rows]),
        dataset.classes,
        positive=positive,
        refused=refused,
        varied=varied,
        seed=seed,
    )
