"""`gan sample`."""

import re
import shutil
from pathlib import Path

import numpy as np

from hilum.errors import HilumError
from hilum.files import Location
from hilum.images import write_synthetic
from hilum.progress import progress
from hilum.threads import in_threads
from hilum.workflows.folder import CLUTTER, WORK, locked


def gan_sample(gan: Location, out: Location, *, per_class: int, seed: int = 0) -> list[Path]:
    """Write `<class>/*.png`: exactly `per_class` whole films each, marked as synthetic."""
    if per_class < 1 or seed < 0:
        raise HilumError("--per-class must be at least 1, and --seed at least 0.")
    out = Path(out).expanduser()
    if out.exists() and (not out.is_dir() or {item.name for item in out.iterdir()} - CLUTTER):
        raise HilumError(f"{out} already holds other files; choose a new or empty folder for --out.")
    from hilum.synthesis.synthesizer import Synthesizer

    synthesizer, drawn, names = Synthesizer.load(Path(gan).expanduser()), out / WORK / "samples", []
    # A class such as Pneumonia/Viral must stay one folder, inside `out`.
    safe = [re.sub(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$', "_", name) for name in synthesizer.classes]
    folders = [name + f"-{label + 1}" * (safe.count(name) > 1) for label, name in enumerate(safe)]
    films = (
        (Path(folder, f"synthetic-{seed}-{label + 1}-{number:05}.png"), film)
        for label, folder in enumerate(folders)
        for number, film in enumerate((f for batch in synthesizer.sample(label, per_class, seed) for f in batch), 1)
    )

    def write(job: tuple[Path, np.ndarray]) -> Path:
        write_synthetic(drawn / job[0], job[1])
        return job[0]

    # Drawn aside, so that an interrupted command leaves no short class, and can be given again.
    with locked(out), progress("Drawing", per_class * len(folders)) as report:
        shutil.rmtree(drawn, ignore_errors=True)
        for name in in_threads(write, films):
            names.append(name)
            report(len(names))
        for folder in list(drawn.iterdir()):
            folder.rename(out / folder.name)
    shutil.rmtree(out / WORK, ignore_errors=True)
    return [out / name for name in names]
