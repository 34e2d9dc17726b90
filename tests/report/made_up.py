"""Reports' contents made of random numbers and drawn chests."""

from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
from scipy.special import softmax
from support import held_out

from hilum.evaluation.comparison import Arm, compare_arms
from hilum.evaluation.curves import score_curves
from hilum.evaluation.decision import Decision
from hilum.evaluation.groups import within_groups
from hilum.evaluation.metrics import score
from hilum.report.content import (
    CurvePoint,
    GanQuality,
    GanReport,
    Heat,
    LearningCurves,
    LeftOut,
    Memorisation,
    Mistake,
    NearestPair,
    RunReport,
)


def lungs(side=128):
    mask = np.zeros((128, 128), np.uint8)
    for x in (38, 90):
        cv2.ellipse(mask, (x, 62), (21, 46), 0, 0, 360, 255, -1)
    return cv2.resize(mask, (side, side))


def chests(n, side=96):
    noise = np.random.default_rng(n).normal(0, 8, (n, side, side))
    return (190 - 0.5 * cv2.blur(lungs(side), (9, 9)) + noise).clip(0, 255).astype(np.uint8)


def logits(counts, seed, skill=3.2):
    truth = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(truth), len(counts)))
    return 2 * (skill * np.eye(len(counts))[truth] + 1.3 * noise), truth


def audit(classes, verdict="shortcut"):
    def probe(value):
        about = classes[0] if len(classes) > 2 else None
        return {"value": value, "low": value - 0.04, "high": value + 0.03, "class": about}

    top = {"shortcut": 0.93, "inconclusive": 0.69, "clear": 0.55}[verdict]
    sites = {
        f"Hospital {i}": {"images": dict.fromkeys(classes, 40 - i), "patients": 50 - i, "one_class": False}
        for i in range(15)
    }
    return {
        "verdict": verdict,
        "limit": 0.7,
        "images": 2000,
        "patients": 1830,
        "probes": {
            "file_facts": probe(0.52),
            "metadata": probe(top - 0.21),
            "border": probe(top - 0.03),
            "outside_lungs": probe(top),
        },
        "too_few": [],
        "sites": sites,
        "one_class_sites": [],
    }


def gan(classes):
    return GanReport(
        classes=classes,
        quality=GanQuality("InceptionV3", 300, 300, (0.158, 0.012), (0.002, 0.003), 141.2, (1.9, 0.1), 0.82),
        losses=[(16 * i, 1 + np.sin(i) / 9, 0.6 + 20 / (i + 20)) for i in range(900)],
        snapshots=[(seen, chests(6)) for seen in (0, 4000, 14400)],
        samples={name: chests(8) for name in classes},
        memorisation=Memorisation(300, 4, 0.21, [NearestPair(*chests(2), d) for d in (0.18, 0.22, 0.25, 0.3)]),
        notes=["The GAN was kept, since it raised validation AUC."],
        seconds=180,
    )


def run_report(classes=("COVID", "Normal"), counts=(290, 600), positive=0, **changes):
    k = len(classes)
    shares = np.array(counts) + 1
    decision = Decision.fit(*logits(counts, 0), trained_prior=np.ones(k), prevalence=shares, positive=positive)
    z, truth = logits(counts, 1)
    predictions = (decision.probabilities(z), decision.labels(z), np.arange(len(z)) // 2)
    held = held_out(truth, *predictions, classes, positive, decision.uncertain(z))
    n, random = len(truth), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "group": np.arange(n) // 2,
            "site": random.choice(["St Mary’s", classes[0]], n),
            "sex": random.choice(["F", "M"], n),
            "view": "PA",
            "age": np.nan,
        }
    )
    metrics = score(held, left_out={classes[0]: 6}) | within_groups(table, held)
    metrics |= {"audit": audit(classes), "sites_held_out": metrics["sites"]}
    metrics |= {"stability": {"jpeg": 0.0, "blur": 0.25}, "stability_images": 48}
    heat = np.zeros((7, 7))
    heat[3:5, 1:3] = [[0.6, 1], [0.4, 0.7]]
    fold = [CurvePoint(1500 * i, 0.7 / i, 0.1 + 0.6 / i, 1 - 0.1 / i) for i in range(1, 9)]
    fields = {
        "kind": "train",
        "about": {"Data": classes[0], "Model": "resnet18"},
        "left_out": LeftOut(6, {classes[0]: 6}),
        "metrics": metrics,
        "held_out": held,
        "score_curves": score_curves(held),
        "decisions": [decision],
        "region": "lungs",
        "flow": [("Files read", 9056), ("Not a frontal chest", -150), ("Usable", 8906), ("Scored", n)],
        "skipped": [
            SimpleNamespace(file=f"{classes[0]}/{i}.png", reason="a lateral view", label=classes[0]) for i in range(150)
        ],
        "methods": "A ResNet18 was fine-tuned on the lung region of each film.",
        "notes": ["Class weights were used."],
        "curves": LearningCurves([fold]),
        "mistakes": [
            Mistake(film, lungs(), heat, *classes[:2], 0.97, False, "P-3f2a", "ward/7.png") for film in chests(4, 200)
        ],
        "heat": Heat(0.71, 0.44, "Grad-CAM shows what raised the predicted class’s score.", 64),
        "recipe": 'region = "lungs"\n',
        "seconds": 412,
        "hardware": "2 cores",
    }
    return RunReport(**fields | changes)


def comparison(names=("none", "weights", "classical", "gan")):
    arms = {}
    for i, name in enumerate(names):
        z, truth = logits((40, 360), 0, skill=(1.8, 3.2, 3.0, 3.1)[i])
        arms[name] = Arm(
            held_out(truth, softmax(z, axis=1), z.argmax(1), np.arange(400), ["COVID", "Normal"], 0),
            name == "gan",
            seconds=40,
        )
    return compare_arms(arms)


def inspection(classes=("COVID", "Normal")):
    return {
        "classes": dict.fromkeys(classes, 2876),
        "images": 5752,
        "patients": 5500,
        "duplicates": 54,
        "conflicts": [["a/1.png", "b/7.png"]],
        "leaks": [],
        "views": {"PA": 4000, "AP": 1700, "": 52},
        "sizes": {"smallest": (224, 224), "largest": (4020, 4892)},
        "skipped": [{"file": f"{i}.png", "reason": f"a copy of {i // 3}.jpg"} for i in range(90)],
        "notes": ["No patient ids were found."],
        "audit": audit(classes, "inconclusive"),
    }
