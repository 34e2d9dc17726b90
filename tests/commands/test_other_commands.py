import cv2
import numpy as np
import pytest
from PIL import Image
from support import as_real

import hilum
from hilum.commands.shared.run_folder import opened


def test_inspect_accounts_for_every_file_and_finds_a_marker(films, tmp_path):
    def marked(pixels):
        return cv2.putText(pixels, "L", (4, 14), 0, 0.5, 255, 2)

    paths = sorted(films.glob("*/*"))
    for i, film in enumerate(paths):
        as_real(film, tmp_path / "data" / "ab"[i % 2] / f"{i}.png", marked if i % 2 else np.copy)
    as_real(paths[0], tmp_path / "data" / "a" / "copy.jpg")
    as_real(paths[0], tmp_path / "data" / "a" / "negative.png", np.invert)
    (tmp_path / "data" / "b" / "empty.png").touch()
    found = hilum.inspect(tmp_path / "data", out=tmp_path / "out")
    assert found["classes"] == {"a": 41, "b": 40} and len(found["duplicates"]) == 1
    assert sorted(item["file"].split("/")[-1] for item in found["skipped"]) == ["empty.png", "negative.png"]
    assert found["audit"]["verdict"] == "shortcut"
    assert len(list((tmp_path / "out" / "contact-sheets").iterdir())) == 2


def test_segment_and_train_lungs(films, tmp_path):
    wide = as_real(next(films.glob("*/*")), tmp_path / "in" / "a" / "x.png", lambda p: cv2.resize(p, (300, 200)))
    as_real(wide, tmp_path / "in" / "b" / "x.jpg")
    (tmp_path / "in" / "broken.png").write_text("no")
    done = hilum.segment(tmp_path / "in", tmp_path / "out", overlays=True)
    assert [(each.status, each.mask and each.mask.name) for each in done] == [
        ("ok", "x.png"),
        ("ok", "x-2.png"),
        ("unreadable", None),
    ]
    mask = np.array(Image.open(done[0].mask))
    assert mask.shape == (200, 300) and set(np.unique(mask)) == {0, 255}

    hilum.segment(films, tmp_path / "masks")
    small = {"widths": "8,16,16", "size": 32, "max_steps": 120, "hardships": 0, "rate": 0.02}
    result = hilum.train_lungs(films, tmp_path / "masks", tmp_path / "unet", settings=small)
    assert result.metrics["dice"]["value"] > max(0.8, result.metrics["iou"]["value"])
    assert hilum.segment(wide, tmp_path / "own", lung_model=result.folder)[0].mask.exists()


def test_two_commands_cannot_share_a_folder(films, tmp_path):
    with opened(tmp_path / "run"), pytest.raises(hilum.HilumError, match="Another command"):
        hilum.train(films, tmp_path / "run")
