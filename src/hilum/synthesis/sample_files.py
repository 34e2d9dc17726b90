"""Writing a GAN's samples into a folder for each class."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hilum.files import folder_names
from hilum.images import write_synthetic
from hilum.progress import progress
from hilum.synthesis.synthesizer import Synthesizer
from hilum.threads import in_threads


def write_samples(synthesizer: Synthesizer, out: Path, per_class: int, seed: int) -> list[Path]:
    """Returns the files' paths below `out`."""

    def named_films() -> Iterator[tuple[Path, np.ndarray]]:
        for label, folder in enumerate(folder_names(synthesizer.classes)):
            films = (film for batch in synthesizer.sample(label, per_class, seed) for film in batch)
            for number, film in enumerate(films, 1):
                yield Path(folder, f"synthetic-{seed}-{label + 1}-{number:05}.png"), film

    def write(named: tuple[Path, np.ndarray]) -> Path:
        name, film = named
        write_synthetic(out / name, film)
        return name

    names: list[Path] = []
    with progress("Drawing", per_class * len(synthesizer.classes)) as report:
        for name in in_threads(write, named_films()):
            names.append(name)
            report(len(names))
    return names
