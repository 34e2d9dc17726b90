import io
import os
import stat
from pathlib import Path

import pytest
from images.samples import encoded, put
from support import rows

import hilum
from hilum.model import Model

TABLE = Path("answers.csv")
RECORD = Path(".answers.csv.hilum")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@pytest.fixture
def films(released, chests):
    return put(Path("films"), {"a.png": encoded(chests[0]), "b.png": encoded(chests[1])})


EDITS = {
    "a column": lambda lines: [line.replace(b"\r\n", b",note\r\n") for line in lines],
    "a cell": lambda lines: [lines[0], lines[1].replace(b",0.", b",0.1", 1), lines[2]],
    "sorted rows": lambda lines: [lines[0], lines[2], lines[1]],
    "a row less": lambda lines: lines[:2],
}


@pytest.mark.parametrize("recorded", [True, False], ids=["recorded", "from 0.2"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_kept(released, films, edit, recorded):
    hilum.predict(released, films, csv=TABLE)
    if not recorded:
        RECORD.unlink()
    written = TABLE.read_bytes()
    edited = b"".join(EDITS[edit](written.splitlines(keepends=True)))
    TABLE.write_bytes(edited)
    with pytest.raises(hilum.HilumError, match="change"):
        hilum.predict(released, films, csv=TABLE)
    assert TABLE.read_bytes() == edited
    # Only this edit cannot be seen before the work, whose answers are then saved beside the table.
    spares = [path.read_bytes() for path in Path().glob("answers-*.csv")]
    assert spares == ([written] if edit == "a cell" and not recorded else [])


def test_an_unchanged_table_is_replaced(released, films):
    TABLE.touch()
    hilum.predict(released, films, csv=TABLE)
    RECORD.unlink()  # as Hilum 0.2 left it
    hilum.predict(released, films, csv=TABLE)
    hilum.predict(released, films / "b.png", csv=TABLE, prevalence=0.1)
    assert [Path(row["file"]).name for row in rows(TABLE)] == ["b.png"]


def test_outputs_among_the_films_are_not_taken_for_films(released, films):
    first = hilum.predict(released, films, csv=films / TABLE, heatmaps=films / "heat")
    hilum.segment(films, films / "lungs", overlays=True)
    assert hilum.predict(released, films, csv=films / TABLE, heatmaps=films / "heat") == first


@posix_only
def test_the_mode_and_a_link_are_kept(released, films):
    real = put(Path("elsewhere"), {"real.csv": ""}) / "real.csv"
    real.chmod(0o640)
    TABLE.symlink_to(real)
    for _ in range(2):
        hilum.predict(released, films, csv=TABLE)
    assert TABLE.is_symlink() and len(rows(real)) == 2
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize("name", ["films", "films/a.png/answers.csv", "locked.csv"])
def test_a_table_that_cannot_be_written_stops_before_the_work(released, films, monkeypatch, name):
    Path("locked.csv").touch(mode=0o444)
    monkeypatch.delattr(Model, "stream")
    with pytest.raises(OSError, match=Path(name).name):
        hilum.predict(released, films, csv=name)


def test_open_files_and_the_home_folder(released, films, monkeypatch, tmp_path):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    (expected,) = hilum.predict(released, films / "a.png")
    with (films / "a.png").open("rb") as file:
        (answer,) = hilum.predict(released, file, csv="~/answers.csv", heatmaps="~/heat")
        (segmented,) = hilum.segment(io.BytesIO(file.read()), "~/masks")
    assert (answer.file, answer.probabilities) == (expected.file, expected.probabilities)
    assert rows(tmp_path / "home" / TABLE)[0]["heatmap"] == str(tmp_path / "home/heat/a.png")
    assert segmented.mask == tmp_path / "home/masks/image 0.png"
    assert not Path("~").exists()
