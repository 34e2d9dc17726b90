"""One training run: check view → find lungs → split → audit → plan → fit → calibrate → evaluate → save."""

from dataclasses import replace
from typing import Any

import numpy as np

from hilum import recipes
from hilum.clock import spoken
from hilum.data import Dataset, Fingerprints
from hilum.errors import HilumError
from hilum.evaluation.groups import sites_held_out
from hilum.files import csv_text, write_text
from hilum.model.manifest import Manifest
from hilum.progress import log
from hilum.recipes.schema import Recipe
from hilum.report.findings import Findings
from hilum.report.wording import summary
from hilum.training.loop import Session
from hilum.workflows import methods, plan, results, saving
from hilum.workflows.answers import Answers, exported
from hilum.workflows.folder import SEEN, Folder
from hilum.workflows.options import limit_of
from hilum.workflows.own_anatomy import train_anatomy
from hilum.workflows.procedure import Procedure, Trained, learner_for
from hilum.workflows.study import framing_of, is_demo, positive_class, study_for

MOST_FOR_SITES = 1500
MIXED_IN = (
    "The data holds synthetic images, which trained but were not scored. If their GAN saw the patients that were "
    "scored, the scores are too high; balance=gan keeps the two apart."
)


class Run:
    def __init__(self, folder: Folder, asked: Recipe, dataset: Dataset, positive: str | None) -> None:
        if asked.sensitivity and len(dataset.classes) != 2:
            raise HilumError("A sensitivity can be asked for with two classes only; merge them with --classes.")
        self.folder, self.asked = folder, asked
        self.positive = positive_class(dataset, positive)
        self.until = folder.deadline(limit_of(asked))
        self.session = Session(asked.seed, folder.work, dict(asked.steps), folder.note)
        self.machine = self.session.machine

        if asked.steps:
            log.info("Repeating the step counts in the recipe's [steps].")

        dataset, recipe = train_anatomy(dataset, asked, self.session, self.until)
        study = study_for(dataset, recipe)
        self.splits = plan.split(study.dataset, recipe)
        self.study = study.narrowed(self.splits.dataset)
        if "plan" not in folder.state:
            folder.note(plan=plan.resolve(recipe, self.splits, self.machine, self.until).model_dump())
        self.recipe = Recipe.model_validate(self.machine.once(lambda: folder.state["plan"]))
        log.info("%s", methods.plan_words(self.recipe, self.splits))

    def carry_out(self) -> None:
        study, splits = self.study, self.splits
        learner = learner_for(study, self.recipe, self.session)
        procedure = Procedure(self.recipe, study, learner, self.positive)
        if not (self.until.limited or self.recipe.steps):
            expected = spoken(plan.estimate(self.recipe, splits, learner))
            log.info("Estimate for the full schedule: up to %s. Give --time to shorten it.", expected)
        last = splits.final or splits.folds[0]
        quantize = saving.will_quantize(self.recipe, last, splits.cross_validated)
        if quantize:
            learner.hasten(last.train)
        # Training takes the time that is left by what has been done, and by what is reckoned to follow it.
        checks = {"audit": study.audit(self.recipe.seed)}
        until = self.until.less(self.machine.once(lambda: saving.seconds_needed(learner, last, quantize)))
        procedure.prepare(splits, until.less(self._has_sites * (3 + MOST_FOR_SITES / learner.speed)))
        checks |= self._sites_held_out(procedure)

        folds = splits.folds if splits.cross_validated else []
        parts = [procedure.held_out(fold, until.share(1 / (len(folds) + 1 - i))) for i, fold in enumerate(folds)]
        trained = procedure.train(last, until, judged=True)
        self.folder.state = self.machine.once(lambda: self._finish(procedure, trained, parts, checks, quantize))

    def _finish(
        self, procedure: Procedure, trained: Trained, parts: list[Answers], checks: dict[str, Any], quantize: bool
    ) -> dict[str, Any]:
        study, recipe, framing, path = self.study, self.recipe, framing_of(self.recipe), self.folder.path
        made = saving.export(trained, procedure.learner, quantize)
        score, heat = exported(made.network(), study, framing)
        decision, novelty = procedure.calibrate(trained, score)
        if not parts:
            parts = [replace(procedure.answer(trained.fold, decision, novelty, score, heat), curves=[trained.points])]
        answers = Answers.joined(parts)

        table = study.dataset.table
        notes = [*methods.gan_note(recipe, answers.samples, trained), *[MIXED_IN] * bool(study.synthetic.any())]
        notes += [*methods.unread_note(procedure.learner, self.splits), *self._overrun()]
        supplied = not recipe.folds and bool((table["split"] == "test").any())
        refused = results.refusals(study, answers.rows, supplied)
        metrics = results.measure(study, answers, self.positive, refused, recipe.seed) | checks
        findings = results.findings_of(
            study,
            answers,
            framing,
            methods.explains(recipe),
            kind="train",
            positive=self.positive,
            metrics=metrics,
            decision=decision,
            cross_validated=self.splits.cross_validated,
            flow=[*study.flow(), *self._uses(trained, answers, procedure.learner.unread)],
            methods=methods.paragraph(recipe, self.splits, trained, len(procedure.learner.unread), made.note),
            notes=[*study.dataset.notes, *results.outline_note(study, framing), *notes],
            departures=methods.departures(recipe, trained),
            simulated=is_demo(study.dataset),
            curves=results.curves_of(answers, procedure.learner.frozen),
            gan=trained.gan,
            recipe=self._repeatable(),
            seconds=self.folder.seconds,
            hardware=str(self.machine),
        )
        names = ["train" if name == "calibration" and trained.crossed else name for name in self.splits.names]
        columns = ["file", "label", "patient", "split"]
        write_text(path / "split.csv", csv_text(columns, table.assign(split=names)[columns].to_numpy()))
        write_text(path / "recipe.toml", findings.recipe)
        Fingerprints.of(study.dataset, np.setdiff1d(np.arange(len(table)), trained.fold.test)).save(path / SEEN)
        results.write_results(path, study, answers, findings)
        saving.write_model(path, self.folder.work / "model", made, novelty, self._manifest(findings, made), recipe)
        self.folder.finish(summary=[*summary(findings), *notes], plan=None)
        return self.folder.state

    @property
    def _has_sites(self) -> bool:
        return len(set(self.study.dataset.table["site"]) - {""}) > 1

    def _sites_held_out(self, procedure: Procedure) -> dict[str, Any]:
        study, learner = self.study, procedure.learner
        if not self._has_sites:
            return {}
        sites, real = study.dataset.table["site"].to_numpy(str), np.flatnonzero(~study.synthetic)
        most = (
            MOST_FOR_SITES if learner.frozen else int(min(MOST_FOR_SITES, 0.1 * self.until.left * learner.speed + 50))
        )
        rows = procedure.examples.sample(real, self.machine.once(lambda: most), np.random.default_rng(0))
        held = (learner.untrained_channels(rows), study.labels[rows], sites[rows], study.groups[rows])
        return {
            "sites_held_out": sites_held_out(
                *held, study.dataset.classes, positive=self.positive, seed=self.recipe.seed
            )
        }

    def _uses(self, trained: Trained, answers: Answers, unread: np.ndarray) -> list[tuple[str, int]]:
        if self.splits.cross_validated:
            return [(f"Scored once each, in {len(self.splits.folds)} folds", len(answers.rows))]
        fold = trained.fold
        parts = {"training": np.setdiff1d(fold.train, unread), "validation": fold.val, "calibration": fold.calibration}
        lost = [("Left out: no time to learn from them", -len(unread))] * bool(len(unread))
        return [*lost, *((f"Used for {use}", -len(rows)) for use, rows in parts.items()), ("Scored", len(fold.test))]

    def _overrun(self) -> list[str]:
        if not self.until.limited or self.until.left:
            return []
        return [f"What cannot be shortened, such as reading and scoring, overran {spoken(limit_of(self.asked) or 0)}."]

    def _repeatable(self) -> str:
        """With no path into the work folder."""
        own = {key: getattr(self.asked, key) for key in ("lung_model", "view_model", "folds")}
        return recipes.repeatable(self.recipe.changed(own), self.session.steps)

    def _manifest(self, findings: Findings, made: saving.Export) -> Manifest:
        shown = ("auc", "sensitivity", "specificity", "accuracy", "balanced_accuracy", "images", "patients")
        return Manifest(
            classes=list(findings.classes),
            framing=framing_of(self.recipe),
            decision=findings.decision,
            view_check=self.recipe.view_check,
            backbone=self.recipe.backbone,
            int8=made.int8,
            explains=methods.explains(self.recipe),
            simulated=findings.simulated,
            results={
                "metrics": {key: findings.metrics[key] for key in shown},
                "audit": findings.metrics["audit"]["verdict"],
                "cross_validated": findings.cross_validated,
            },
        )
