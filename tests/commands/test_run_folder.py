"""No command changes or removes a file that Hilum did not write, or that the user has changed since."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hilum
from hilum.commands.shared.run_folder import opened

NAMES = ["report.html", "metrics.json", "figures/roc.svg", "model/manifest.json", "notes.txt", ".work/mine.txt"]
STEPS = st.one_of(
    st.tuples(st.just("user"), st.sampled_from(NAMES)),
    st.tuples(st.sampled_from(["job a", "job b", "interrupted a"]), st.sets(st.sampled_from(NAMES[:4]), min_size=1)),
)


def run_job(out, job, names, turn):
    def write(staged):
        for name in names:
            (staged / name).parent.mkdir(exist_ok=True)
            (staged / name).write_text(f"Hilum's {turn}")
        if job.startswith("interrupted"):
            raise KeyboardInterrupt
        return []

    with suppress(hilum.HilumError, KeyboardInterrupt), opened(out) as folder:
        folder.claim(job.split()[1])
        folder.finish(write)


@settings(max_examples=150)
@given(st.lists(STEPS, max_size=6))
def test_whatever_commands_and_edits_follow_each_other_the_users_files_stay(steps):
    with tempfile.TemporaryDirectory() as scratch:
        out, users = Path(scratch) / "out", {}
        for turn, (who, what) in enumerate(steps):
            if who == "user":
                (out / what).parent.mkdir(parents=True, exist_ok=True)
                (out / what).write_text(users.setdefault(what, f"mine {turn}"))
            else:
                run_job(out, who, what, turn)
            assert {name: (out / name).read_text() for name in users} == users


def test_evaluate_runs_again_but_not_over_an_annotated_table(run, films, tmp_path):
    first = hilum.evaluate(run, films, tmp_path / "out")
    assert hilum.evaluate(run, films, tmp_path / "out").metrics == first.metrics
    table = tmp_path / "out" / "predictions.csv"
    table.write_text(annotated := table.read_text() + "my note\n")
    with pytest.raises(hilum.HilumError, match=r"predictions\.csv is not as Hilum wrote it"):
        hilum.evaluate(run, films, tmp_path / "out")
    assert table.read_text() == annotated


def test_inspect_replaces_its_own_contact_sheets_and_no_others(films, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    hilum.inspect(films, out="~/out")
    mine = shutil.copy(next(films.glob("*/*")), tmp_path / "out" / "contact-sheets" / "mine.png")
    hilum.inspect(films, out="~/out", classes="opacity")
    assert sorted(path.name for path in mine.parent.iterdir()) == ["1-opacity.png", "mine.png"]
