"""Reading what a manuscript is made from: a model, its run, and its evaluations."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from hilum import recipes
from hilum.errors import HilumError
from hilum.files import Location
from hilum.model.folder import find_model
from hilum.model.manifest import Manifest
from hilum.paper import released
from hilum.paper.scored_set import Saved, ScoredSet
from hilum.recipes.schema import Recipe
from hilum.report.anonymous import numbered, numbered_comparisons, numbered_groups
from hilum.report.totals import CURVES, DESCRIPTION, METRICS
from hilum.report.wording import listing
from hilum.words import count

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
ESSENTIAL = {"classes", "images", "patients", "auc", "per_class"}  # in every release's metrics.json


@dataclass(frozen=True, eq=False)
class Sources:
    manifest: Manifest
    recipe: Recipe | None  # an adapted run, a bare model and `chest` have none
    home: ScoredSet  # the scores that came with the model
    evaluations: Sequence[ScoredSet]

    @property
    def sets(self) -> list[ScoredSet]:
        return [self.home, *self.evaluations]

    def having(self, key: str) -> list[ScoredSet]:
        """The sets whose metrics have anything under this key."""
        return [one for one in self.sets if one.metrics.get(key)]

    def labels_after_seeing_model(self) -> list[str]:
        """Such a reference standard is not independent of the model, and a reader must be told early."""
        return [
            f"In the {one.name}, the label of {one.metrics['labelled_after_seeing_model']:,} of the "
            f"{count(one.metrics['images'], 'image')} was given or confirmed by someone who had seen a model's answer, "
            "which flatters the scores."
            for one in self.having("labelled_after_seeing_model")
        ]

    @property
    def goal(self) -> str:
        """What the model does, after "to"."""
        task = self.manifest.task
        if task.findings:
            return f"detect {listing(task.names, 16)}"
        if task.positive is not None and len(task.names) == 2:
            return f"tell {task.names[task.positive]} from {task.names[1 - task.positive]}"
        return f"tell apart {listing(task.names, 16)}"


def read_sources(run: Location, evaluations: Sequence[Location]) -> Sources:
    model = find_model(run)
    manifest, checksums = Manifest.read(model)
    folder = model.parent if model.name == "model" else model
    recipe = recipes.load(folder / "recipe.toml") if (folder / "recipe.toml").is_file() else None

    home = _read_set(folder, manifest) if (folder / METRICS).is_file() else released.from_manifest(manifest)
    if home.metrics["auc"] != manifest.results["metrics"]["auc"]:
        raise HilumError(f"{folder / METRICS} is not about the model beside it; restore the run's own files.")
    name = "development set" if home.cross_validated else "internal test set"
    home = replace(home, name="local set" if home.kind == "adapt" else name)

    others = []
    for number, evaluation in enumerate(evaluations, 1):
        one = _read_evaluation(Path(evaluation).expanduser(), manifest, manifest.identity(checksums))
        place = ORDINALS[number - 1] if number <= len(ORDINALS) else f"no. {number}"
        others.append(replace(one, name=f"{place} separate test set" if evaluations[1:] else "separate test set"))
    return Sources(manifest, recipe, home, others)


def _read_evaluation(folder: Path, manifest: Manifest, model_id: str) -> ScoredSet:
    one = _read_set(folder, manifest) if (folder / METRICS).is_file() else None
    if one is None or one.kind != "evaluate":
        raise HilumError(f"{folder} holds no evaluation; give a folder that hilum evaluate wrote, or its share/.")
    # Hilum 0.2 did not record which model it had evaluated.
    if one.model_id not in ("", model_id):
        raise HilumError(f"{folder} is an evaluation of another model; give the run that was evaluated there.")
    return one


def _read_set(folder: Path, manifest: Manifest) -> ScoredSet:
    metrics = _read_json(folder / METRICS)
    if not metrics.keys() >= ESSENTIAL:
        raise HilumError(f"{folder / METRICS} lacks its scores; restore it, or run the command that wrote it again.")
    if metrics["classes"] != manifest.classes:
        raise HilumError(f"{folder} has the scores of another model, with other classes; give this model's own.")
    if (folder / DESCRIPTION).is_file():
        described = _read_json(folder / DESCRIPTION)
        known = {each.name: described[each.name] for each in fields(ScoredSet) if each.name in described}
        one = ScoredSet(metrics=metrics, curves=_read_json(folder / CURVES), **known)
    else:
        one = released.from_files(folder, metrics, manifest)
    return replace(one, metrics=_without_paths_or_ids(one.metrics))


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise HilumError(
            f"{path} is damaged or missing; restore it, or run the command that wrote it again."
        ) from error


def _without_paths_or_ids(metrics: Saved) -> dict[str, Any]:
    """Readers and other models are numbered. Sites and groups keep their names, unless those look like paths."""

    def has_paths(groups: Saved) -> bool:
        return any("/" in name or "\\" in name for name in groups)

    found = {**metrics, **numbered_comparisons(metrics)}
    if has_paths(found.get("sites", {})):
        found["sites"], found["site_gaps"] = numbered_groups(found["sites"], found.get("site_gaps", {}), "Site")
    if has_paths(found.get("sites_held_out", {})):
        found["sites_held_out"] = numbered(found["sites_held_out"], "Held-out site")
    subgroups, gaps = dict(found.get("subgroups", {})), dict(found.get("subgroup_gaps", {}))
    for column, groups in subgroups.items():
        if has_paths(groups):
            subgroups[column], gaps[column] = numbered_groups(groups, gaps.get(column, {}), "Group")
    return found | {"subgroups": subgroups, "subgroup_gaps": gaps}
