import io
import json
import shutil
import zipfile
from pathlib import Path

import pytest
from images.samples import encoded, picture, put

from hilum.errors import HilumError, Unreadable
from hilum.images import find_films, find_inputs, limits, read_film, read_many
from hilum.images.sources import list_files

FILES = {"b/2.png": 2, "a.png": 1, "notes.doc": "text"}
CLUTTER = dict.fromkeys([".hidden/x.png", "b/._2.png", "__MACOSX/a.png", "Thumbs.db", "README.md"], 3)


def test_a_folder_and_its_zip_list_alike(tmp_path):
    folder = put(tmp_path / "films", FILES | CLUTTER)
    archive = shutil.make_archive(tmp_path / "films", "zip", folder)
    for root in (folder, archive):
        found = find_inputs([root])
        assert [Path(item.name).relative_to(root).as_posix() for item in found] == sorted(FILES)
        assert read_film(found[1].source).width == read_film(found[1].name).width == 64


def test_pictures_in_memory_are_numbered(tmp_path):
    file = put(tmp_path, FILES) / "a.png"
    assert [item.name for item in find_inputs([picture(), file, b"x"])] == ["image 0", str(file), "image 2"]


def test_links_are_followed_but_not_in_circles(tmp_path):
    put(tmp_path, {"elsewhere/x.png": 1, "films/y.png": 2})
    (tmp_path / "films/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "films/again").symlink_to(tmp_path / "films")
    assert [Path(item.name).name for item in find_inputs([tmp_path / "films"])] == ["x.png", "y.png"]


@pytest.mark.parametrize(("name", "cause"), [("absent", "does not exist"), ("empty", "no files"), ("x.zip", "damaged")])
def test_nothing_to_read(tmp_path, name, cause):
    put(tmp_path, {"empty/.keep": "", "x.zip": "not one"})
    with pytest.raises(HilumError, match=cause):
        find_inputs([tmp_path / name])


def test_a_zip_is_never_unpacked_and_has_limits(tmp_path, monkeypatch):
    path = tmp_path / "x.zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("../out.png", encoded(picture()))
        archive.writestr("zeros.png", bytes(5_000_000))
    first, second = find_inputs([path])
    assert read_film(first.source).width == 64
    assert list(tmp_path.iterdir()) == [path]
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    with pytest.raises(Unreadable, match="limit"):
        read_film(second.source)
    with pytest.raises(HilumError, match="would unpack"):
        find_inputs([path])


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_names_without_the_utf8_flag(tmp_path, encoding):
    name = "neumonía/a.png".encode(encoding)
    stand_in = b"x" * len(name)  # Python would set the flag for a name that is not ASCII
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(stand_in.decode(), encoded(picture()))
    (tmp_path / "x.zip").write_bytes(packed.getvalue().replace(stand_in, name))
    (entry,) = list_files(tmp_path / "x.zip")
    assert entry.parts == ("neumonía", "a.png")
    assert read_film(entry.name).width == 64


def test_run_folders_are_known_by_their_mark_and_only_below_the_top(tmp_path):
    mark = json.dumps({"format": 1, "key": "ab" * 16})
    files = {"runs/film.png": 1, "other/run.json": "{}", "first/run.json": mark, "first/images/a.png": 2}
    folder = put(tmp_path / "data", files)
    for root in (folder, Path(shutil.make_archive(folder, "zip", folder))):
        assert [entry.parts for entry in list_files(root)] == [("other", "run.json"), ("runs", "film.png")]
        assert len(list_files(root / "first")) == 2
        assert len(list_files(root / "first" / "images")) == 1


def test_an_open_file_is_one_input_and_is_read_whole(tmp_path):
    path = put(tmp_path, FILES) / "a.png"
    just_written = io.BytesIO()
    just_written.write(path.read_bytes())
    with path.open("rb") as file:
        found = [*find_films(file), *find_films(just_written), *find_films(bytearray(path.read_bytes()))]
        assert file.tell() == 0
    assert [item.name for item in found] == [str(path), "image 0", "image 0"]
    assert all(item.source == path.read_bytes() for item in found)

    with path.open() as text:
        as_text, closed = read_many(item.source for item in find_films([text, file]))
    assert "open as text" in str(as_text)
    assert "closed" in str(closed)
