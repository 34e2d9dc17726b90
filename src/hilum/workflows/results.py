"""From held-out answers to metrics.json, predictions.csv and the report."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hilum.anatomy.region import Preprocessing, crop, lung_box, portrait
from hilum.evaluation.groups import within_groups
from hilum.evaluation.metrics import score
from hilum.files import csv_text, write_json, write_text
from hilum.model.verdicts import share_inside
from hilum.report.findings import CurvePoint, Findings, Heat, HeldOut, LearningCurves, Mistake
from hilum.report.run import write_report
from hilum.workflows.answers import Answers, worst_mistakes
from hilum.workflows.folder import Folder
from hilum.workflows.study import Study

PICTURE = 256


@dataclass(frozen=True)
class Result:
    """What a command made. `metrics` is the content of its JSON file."""

    folder: Path
    summary: list[str]
    metrics: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, folder: Folder, file: str = "metrics.json") -> "Result":
        return cls(folder.path, folder.state["summary"], json.loads((folder.path / file).read_bytes()))

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __fspath__(self) -> str:  # so that hilum.load(hilum.train(...)) works
        return str(self.folder)


def refusals(study: Study, tested: np.ndarray, supplied: bool) -> dict[str, int]:
    """By class, the refused films that would have been scored: those of a supplied split, or the test's share."""
    if supplied:
        return dict(Counter(study.refused["label"][study.refused["split"] == "test"]))
    share = len(tested) / max(1, int((~study.synthetic).sum()))
    return {name: int(np.ceil(share * count)) for name, count in Counter(study.refused["label"]).items()}


def measure(
    study: Study, answers: Answers, positive: int | None, refused: Mapping[str, int], seed: int
) -> dict[str, Any]:
    table, classes = study.dataset.table.iloc[answers.rows], study.dataset.classes
    held = (study.labels[answers.rows], answers.probabilities, answers.predicted)
    uncertain, groups = answers.reasons != "", study.groups[answers.rows]
    skipped = Counter(item.label for item in study.dataset.skipped)
    return {
        **score(*held, groups, classes, positive=positive, uncertain=uncertain, refused=refused, seed=seed),
        **within_groups(table, *held, classes, positive=positive, seed=seed),
        "skipped": {name: skipped[name] for name in classes},
    }


def findings_of(study: Study, answers: Answers, framing: Preprocessing, explains: str, **rest: Any) -> Findings:
    truth = study.labels[answers.rows]
    masks = dict(zip(answers.heated.tolist(), study.masks.take(answers.heated), strict=True))
    heats = {
        row: framing.unframe(heat.astype(np.float32), masks[row])
        for row, heat in zip(answers.heated.tolist(), answers.heat, strict=True)
    }
    mistakes = []
    for i in worst_mistakes(truth, answers.probabilities, answers.predicted):
        row, label = answers.rows[i], int(answers.predicted[i])
        mask, box = masks[row], lung_box(masks[row])
        mistakes.append(
            Mistake(
                picture=portrait(study.dataset.pixels.take([row])[0], mask, PICTURE),
                mask=crop(mask, box, PICTURE) if study.outlined[row] else None,
                heat=crop(heats[row], box, PICTURE),
                truth=int(truth[i]),
                predicted=label,
                probability=float(answers.probabilities[i, label]),
                patient=study.dataset.table["patient"][row],
            )
        )
    shares = [
        (share_inside(heats[row], masks[row]), (crop(masks[row], framing.box(masks[row]), 64) > 127).mean())
        for row in answers.heated[answers.sampled]
        if heats[row].any() and study.outlined[row]
    ]
    inside, area = np.array(shares).mean(0).tolist() if shares else (0, 0)
    return Findings(
        classes=study.dataset.classes,
        held_out=HeldOut(truth, answers.probabilities, answers.predicted, answers.reasons != ""),
        region=framing.region,
        skipped=study.dataset.skipped,
        mistakes=mistakes,
        heat=Heat(inside, area, explains, len(shares)) if shares else None,
        **rest,
    )


def curves_of(answers: Answers, frozen: bool) -> LearningCurves | None:
    folds = [
        [CurvePoint(p["images"], p.get("loss"), p.get("val_loss"), p.get("val_auc")) for p in points]
        for points in answers.curves
        if points
    ]
    return LearningCurves(folds, "Training images used" if frozen else "Images seen") if folds else None


def outline_note(study: Study, framing: Preprocessing) -> list[str]:
    failed = Counter(study.dataset.table["label"][~study.outlined])
    if not (failed and framing.needs_lungs):
        return []
    each = ", ".join(f"{count} {name}" for name, count in failed.items())
    return [f"Where the lungs could not be outlined ({each}), a standard crop was used and the answer is uncertain."]


def write_results(folder: Path, study: Study, answers: Answers, findings: Findings) -> None:
    classes, table = study.dataset.classes, study.dataset.table.iloc[answers.rows]
    header = ["file", "label", "patient", "site", "fold", "predicted", "status", "reason"]
    known = table[header[:4]].itertuples(index=False)
    rows = (
        [*facts, str(fold), classes[label], "uncertain" if reason else "ok", str(reason), *chances]
        for facts, fold, label, reason, chances in zip(
            known, answers.folds, answers.predicted, answers.reasons, answers.probabilities.tolist(), strict=True
        )
    )
    write_text(folder / "predictions.csv", csv_text([*header, *(f"p_{name}" for name in classes)], rows))
    write_json(folder / "metrics.json", findings.metrics)
    write_report(folder, findings)
