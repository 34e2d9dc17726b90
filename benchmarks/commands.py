"""Each command and its Python twin on a small and a large input: python benchmarks/commands.py RUN DATA [NAME...]

Each is a whole process with a cold cache. Training that would fill its time limit is held to a number of steps.
"""

import sys
import tempfile
from pathlib import Path

from common import HILUM, timed

run, data, only = sys.argv[1], Path(sys.argv[2]), sys.argv[3:]
FEW, MANY, LARGE = data / "four-class-306", data / "radiography", data / "full-size"
STEPS, PAIR = {"settings": {"max_steps": 100}}, {"classes": "COVID,Viral Pneumonia"}
ARMS = {"vary": {"balance": "none,weights"}}


def jobs(gan):
    """A command, and for each input its name, its arguments and its options."""
    masked = [(data / name / "images", data / name / "masks") for name in ("lungs-covid", "lungs")]
    return {
        "demo": [("180 simulated films", [], {})],
        "inspect": [("306 films", [FEW], {}), ("10,595", [MANY], {})],
        "train": [("306 films", [FEW], {}), ("3,735", [MANY], PAIR)],
        "compare": [("306 films", [FEW], ARMS), ("3,735", [MANY], ARMS | PAIR)],
        "evaluate": [("148 films", [run, FEW], {}), ("1,335 new among 10,595", [run, MANY], {})],
        "adapt": [("148 films", [run, FEW], {})],
        "predict": [("12 full-size films", [run, LARGE], {}), ("553", [run, masked[1][0]], {})],
        "segment": [("12 full-size films", [LARGE], {}), ("2,876", [MANY / "COVID"], {})],
        "train-lungs": [("69 films", masked[0], STEPS), ("553", masked[1], STEPS)],
        "gan train": [("270 films", [FEW], STEPS), ("3,735", [MANY], STEPS | PAIR)],
        "gan sample": [("20 films", [gan], {"per_class": 10}), ("2,000", [gan], {"per_class": 1000})],
    }


def as_command(name, arguments, options):
    words = [HILUM, *name.split(), *arguments]
    for key, value in options.items():
        flag = "--set" if key == "settings" else f"--{key.replace('_', '-')}"
        for each in [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else [value]:
            words += [flag, each]
    return words


def as_call(name, arguments, options):
    keywords = options | ({"vary": {k: v.split(",") for k, v in options["vary"].items()}} if "vary" in options else {})
    verb = name.replace(" ", "_").replace("-", "_")
    return [sys.executable, "-c", f"import hilum; hilum.{verb}(*{list(map(str, arguments))!r}, **{keywords!r})"]


with tempfile.TemporaryDirectory() as kept:
    gan = Path(kept) / "gan"
    if not only or "gan sample" in only:
        timed(*as_command("gan train", [FEW], STEPS | {"classes": "covid,normal", "out": gan}))
    for name, inputs in jobs(gan).items():
        for size, arguments, options in inputs if not only or name in only else []:
            found = []
            for form in (as_command, as_call):
                with tempfile.TemporaryDirectory() as scratch:
                    out = {"heatmaps" if name == "predict" else "out": f"{scratch}/out"}
                    found.append(timed(*form(name, arguments, options | out), cache=f"{scratch}/cache"))
            (command, memory), (call, _) = found
            print(f"{name}, {size}: {command:.1f} s, {memory:.1f} GB; from Python {call:.1f} s", flush=True)
