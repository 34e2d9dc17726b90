"""Save a tiny run in today's format, for the tests of later releases: python scripts/build_fixture.py"""

import os
import shutil
from pathlib import Path

import hilum
from hilum.model.manifest import FORMAT
from hilum.synthesis.simulate import write_simulated

folder = Path(__file__).resolve().parents[1] / "tests" / "model" / f"format-{FORMAT}"
folder.mkdir()  # a released format's fixture is never rebuilt
os.chdir(folder)
write_simulated(Path("data"), 16, 16)
hilum.train("data", "run", folds=2)
for name in ("model", "recipe.toml", "seen.npz", "run.json"):
    shutil.move(Path("run") / name, name)
write_simulated(Path("films"), 2, 2, seed=1)
for film in Path("data").glob("*/*-0000.png"):
    shutil.copy(film, Path("films") / film.parent.name / "simulated-seen.png")
hilum.predict(".", "films", csv="expected.csv")
Path(".expected.csv.hilum").unlink()
shutil.rmtree("data")
shutil.rmtree("run")
