"""The five published methods, then the default on the four-class set: python benchmarks/methods.py DATA OUT [TIME]

TIME is each method's limit, 5m by default; `full` runs the papers' schedules.
"""

import json
import sys
import tomllib
from pathlib import Path

from common import HILUM, shown, timed

from hilum import recipes

data, out, limit = Path(sys.argv[1]), Path(sys.argv[2]), (sys.argv[3:] or ["5m"])[0]
folder, sheet = data / "four-class-306", data / "four-class-306.csv"
shortened = () if limit == "full" else ("--time", limit)
runs = {
    name: (folder, "--recipe", name, "--classes", "covid,normal", *shortened)
    for name in recipes.names()
    if name != "auto"
}
runs |= {
    "auto-five-folds": (sheet, "--folds", 5),
    "auto-4-classes": (sheet,),
    "auto-3-classes": (sheet, "--classes", "covid,normal,pneumonia_bac"),
    "auto-2-classes": (sheet, "--classes", "covid,normal"),
}
for name, options in runs.items():
    timed(HILUM, "train", *options, "--out", out / name)
    metrics, state = (json.loads((out / name / file).read_text()) for file in ("metrics.json", "run.json"))
    steps = {
        stage: sum(rounds)
        for stage, rounds in tomllib.loads((out / name / "recipe.toml").read_text()).get("steps", {}).items()
    }
    print(
        f"{name}: {shown(metrics['accuracy'])} of {metrics['images']}, {state['seconds']:.0f} s, steps {steps}",
        flush=True,
    )
