"""Whatever the order of commands and edits, no file that the user wrote or changed is changed or removed."""

import random
from contextlib import suppress
from pathlib import Path

import pytest
from images.samples import encoded, put
from PIL import Image, PngImagePlugin

import hilum

FOLDERS = ["out", "out/overlays", "more", "films"]
TABLES = ["out/a.csv", "more/a.csv", "films/a.csv"]
NAMES = ["a.png", "a-2.png", "b.png", "a.csv", "a-2.csv", ".a.csv.hilum"]


def files():
    return {path: path.read_bytes() for path in sorted(Path().rglob("*")) if path.is_file()}


def edit(path, chance):
    """Change a file as a careful editor would, keeping what else it holds."""
    if path.suffix == ".png" and chance.random() < 0.7:
        with suppress(OSError), Image.open(path) as image:
            info = PngImagePlugin.PngInfo()
            for key, value in image.text.items():
                info.add_text(key, value)
            image.rotate(3).save(path, pnginfo=info, compress_level=1)
            return
    path.write_bytes(path.read_bytes() + b"checked\r\n")


@pytest.mark.parametrize("seed", range(8))
def test_no_command_changes_or_removes_a_users_file(released, chests, seed):
    chance = random.Random(seed)
    put(Path("films"), {"a.png": encoded(chests[0]), "sub/a.png": encoded(chests[1]), "b.png": "no film"})
    put(Path("others"), {"a.png": encoded(255 - chests[0]), "b.png": encoded(chests[2])})
    theirs = files()
    for _ in range(12):
        inputs = chance.choice(["films", "others"])
        with suppress(hilum.HilumError):
            if chance.random() < 0.6:
                hilum.predict(released, inputs, csv=chance.choice(TABLES), heatmaps=chance.choice([None, *FOLDERS]))
            else:
                hilum.segment(inputs, chance.choice(FOLDERS), overlays=chance.random() < 0.5)
        now = files()
        assert {path: now.get(path) for path in theirs} == theirs

        written = [path for path in now if path not in theirs]
        if written and chance.random() < 0.6:
            path = chance.choice(written)
            edit(path, chance)
        else:
            path = Path(chance.choice(FOLDERS[:3]), chance.choice(NAMES))
            put(Path(), {path: "my own notes"})
        theirs[path] = path.read_bytes()
