"""Naming and writing one picture for each input, without harming the inputs."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin, UnidentifiedImageError

from hilum.errors import HilumError
from hilum.files import replacing
from hilum.images import Input

MARK = ("Software", "Hilum")


def destinations(inputs: Sequence[Input], folder: Path) -> list[Path]:
    """`<stem>.png`, numbered where stems repeat. Only pictures that Hilum wrote are ever replaced."""
    stems = [Path(item.name).name if Path(item.name).suffix[1:].isdigit() else Path(item.name).stem for item in inputs]
    taken, turns, paths = {stem.casefold() for stem in stems}, Counter[str](), []
    for stem in stems:
        name = stem
        turns[stem.casefold()] += 1
        while turns[stem.casefold()] > 1 and name.casefold() in taken:
            name = f"{stem}-{turns[stem.casefold()]}"
            turns[stem.casefold()] += name.casefold() in taken
        taken.add(name.casefold())
        paths.append(folder / f"{name}.png")
    if in_the_way := next((path for path in paths if path.exists() and not _ours(path)), None):
        raise HilumError(f"{in_the_way} would be overwritten; choose another folder for the pictures.")
    return paths


def write_picture(path: Path, pixels: np.ndarray) -> None:
    info = PngImagePlugin.PngInfo()
    info.add_text(*MARK)
    with replacing(path) as scratch:
        Image.fromarray(pixels).save(scratch, "PNG", pnginfo=info, compress_level=1)


def _ours(path: Path) -> bool:
    try:
        with Image.open(path) as image:
            return image.info.get(MARK[0]) == MARK[1]
    except (OSError, UnidentifiedImageError):
        return False
