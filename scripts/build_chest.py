"""Rebuild `chest`, the ready-made model, from the shipped encoder: python scripts/build_chest.py DATA

Its head passes on the encoder's own logits. Half of the NIH patients that the encoder never saw choose which
findings to offer, and calibrate them. The other half, and Indiana's films, give its figures.
"""

import json
import sys
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "benchmarks"))

import numpy as np
import sources
from build_fingerprints import record
from safetensors.numpy import save

import hilum
from hilum import recipes
from hilum.anatomy.encoder import ChestEncoder
from hilum.anatomy.graph import WEIGHTS
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.evaluation.resampling import Resampler, interval
from hilum.evaluation.task import Task
from hilum.model.folder import DETECTOR, LUNGS, VIEW
from hilum.model.linear import LinearHead
from hilum.model.manifest import Manifest, checksum
from hilum.model.network import ENCODER, HEAD
from hilum.options import DataOptions
from hilum.pipeline.cohort import examine_for_training, read, task_of
from hilum.pipeline.fold import fit_decisions
from hilum.pipeline.scoring import HEADLINE
from hilum.planning.plan import preprocessing_of
from hilum.report.methods import what_heat_shows

FEWEST_PATIENTS = 15
LEAST_AUC, LEAST_LOWER_END = 0.7, 0.6  # for a finding to be offered
FILES = (DETECTOR, ENCODER, HEAD, LUNGS, VIEW)

data, encoder = Path(sys.argv[1]), ChestEncoder()
recipe = recipes.load("auto", {"backbone": "chest", "image.size": encoder.graph.side})
choosing, final = (sources.half(sources.nih(data), is_final) for is_final in (False, True))
dataset = read(DataOptions(choosing, findings="all"))
cohort = examine_for_training(dataset, task_of(dataset), recipe)
features = encoder.features(cohort.inputs(preprocessing_of(recipe), np.arange(len(cohort))))

# Users' programs read a column for each finding, so one that was released stays.
released = json.loads((WEIGHTS / "manifest.json").read_bytes())["classes"]
offered, sampler = [], Resampler(cohort.groups, seed=0)
for name, truth in zip(cohort.task.names, cohort.targets.T, strict=True):
    auc = interval(sampler.auc(truth == 1, features[:, encoder.findings.index(name)]))
    if name in released or (
        sampler.patients_among(truth == 1) >= FEWEST_PATIENTS
        and auc["value"] >= LEAST_AUC
        and auc["low"] >= LEAST_LOWER_END
    ):
        offered.append(name)
    print(f"{name}: AUC {auc['value']:.3f} from {auc['low']:.3f}, on {truth.sum()} films; offered: {name in offered}")

weights = np.eye(encoder.width, dtype=np.float32)[:, [encoder.findings.index(name) for name in offered]]
targets = cohort.targets[:, [cohort.task.names.index(name) for name in offered]]
with_and_without = [
    (column[truth == 1].mean(), column[truth == 0].mean())
    for column, truth in zip((features @ weights).T, targets.T, strict=True)
]
head = LinearHead(weights, -np.mean(with_and_without, axis=1))  # so that 0 lies midway between the two
decisions = fit_decisions(
    Task(tuple(offered), findings=True),
    head.logits(features),
    targets,
    cohort.groups,
    trained_priors=[np.ones(2)] * len(offered),
    all_targets=targets,
    sensitivity=None,
    coverage=None,
    evens_out=True,
)
(WEIGHTS / HEAD).write_bytes(head.to_bytes())
(WEIGHTS / DETECTOR).write_bytes(save(OutOfDistributionDetector.fit(features, features[:0]).arrays()))
record(WEIGHTS / HEAD, choosing["file"].tolist())

pretraining = {"trained": checksum(encoder.path), "calibrated": checksum(WEIGHTS / HEAD)}
manifest = Manifest(
    classes=offered,
    findings=True,
    preprocessing=preprocessing_of(recipe),
    decisions=decisions,
    view_check=True,
    backbone=recipe.backbone,
    int8=False,
    explains=what_heat_shows(recipe),
    made=date.today().isoformat(),
    results={"pretraining": pretraining},
)
manifest.write(WEIGHTS, FILES)


def figures(films):
    with tempfile.TemporaryDirectory() as scratch:
        metrics = hilum.evaluate(WEIGHTS, films, scratch).metrics
    each = {name: {key: own[key] for key in HEADLINE if key in own} for name, own in metrics["per_class"].items()}
    for name, own in each.items():
        print(name, own["images"], own["auc"])
    return {key: metrics[key] for key in HEADLINE} | {"per_class": each}


results = {
    "pretraining": pretraining,
    "metrics": figures(final),
    "hospital": "the NIH Clinical Center",
    "elsewhere": {"Indiana": figures(sources.indiana(data))},
}
replace(manifest, results=results).write(WEIGHTS, FILES)
