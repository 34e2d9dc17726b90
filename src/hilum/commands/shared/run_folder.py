"""An output folder: private, owned by one command, locked while that works, and resumed after an interruption."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hilum.commands.shared.identity import digest_of
from hilum.commands.shared.result import Result
from hilum.errors import HilumError
from hilum.files import Location, write_json
from hilum.planning.budget import Budget
from hilum.progress import is_main_process, log
from hilum.recipes import Request
from hilum.training.session import Session

STATE = "run.json"
WORK = ".work"  # checkpoints, and results that are not yet whole
CHECKPOINTS = 1  # raised when checkpoints change their form, or the shipped networks that they were made with
WORK_MARK = "hilum"  # a file in WORK, which tells it from a user's folder of that name
CLUTTER = {".DS_Store", "Thumbs.db"}
MODEL = "model"


class RunFolder:
    def __init__(self, path: Path, started: float) -> None:
        self.path, self.work = path, path / WORK
        self.state = _read_state(path)
        self._started = started
        self._earlier_seconds = 0.0  # that interrupted attempts used

    @property
    def finished(self) -> bool:
        return bool(self.state.get("finished"))

    @property
    def resumable(self) -> bool:
        return any(self.work.glob("[!.]*.pt")) or any(self.work.glob("[!.]*.npz"))

    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    def claim(self, *identity: object) -> None:
        """Take the folder for the job that `identity` describes. Only that same job may have used it."""
        key = hashlib.sha256(repr(identity).encode(errors="backslashreplace")).hexdigest()[:32]
        if self.state.get("key") == key:
            # The work that was done again to get back here is not charged twice.
            self._earlier_seconds = max(0.0, self.state["seconds"] - self.seconds())
        elif self.finished or self.resumable:
            raise HilumError(f"{self.path} holds another run; choose another --out, or delete that folder.")
        else:
            self.state = {"format": 1, "key": key, "checkpoints": CHECKPOINTS}
            if is_main_process():
                (self.work / "plan.json").unlink(missing_ok=True)  # another job's, which was killed early
            self._save_state()

    def needs_work(self) -> bool:
        """After `claim`: whether the job is still to be done. Says so if it was begun before."""
        if self.finished or self.resumable:
            log.info("%s is %s.", self.path, "already finished" if self.finished else "being resumed")
        return not self.finished

    def session(self, request: Request) -> Session:
        return Session(request.recipe.seed, self.work, dict(request.steps), self._save_state)

    def budget(self, request: Request) -> Budget:
        return Budget.of(request.recipe, spent=self.seconds())

    def finish(self, write: Callable[[Path], list[str]]) -> None:
        """Have `write` fill a folder with the results and return their summary; then move them into place."""

        def in_main_process() -> dict[str, Any]:
            staged = self.work / "results"
            shutil.rmtree(staged, ignore_errors=True)
            staged.mkdir()
            summary = write(staged)
            self._move_in(staged)
            self._save_state(finished=True, summary=summary)
            return self.state

        self.state = Session().processes.once(in_main_process)

    def result(self, file: str = "metrics.json") -> Result:
        return Result(self.path, self.state["summary"], json.loads((self.path / file).read_bytes()))

    def _move_in(self, staged: Path) -> None:
        """run.json records what Hilum wrote. Only those files, and only unchanged, are replaced or removed."""
        new = {file.relative_to(staged).as_posix(): digest_of(file) for file in staged.rglob("*") if file.is_file()}
        recorded = self.state.get("files", {})
        unchanged = {name for name, digests in recorded.items() if _digest_if_there(self.path / name) in digests}
        for name in new:
            if os.path.lexists(self.path / name) and name not in unchanged:
                raise HilumError(
                    f"{self.path / name} is not as Hilum wrote it, and would be overwritten; "
                    "move it away, or choose another --out."
                )

        # Both versions count as Hilum's until the move is over, in case it is interrupted.
        both = {name: [*recorded.get(name, []), digest] for name, digest in new.items()}
        self._save_state(files=recorded | both)
        for name in unchanged - new.keys():
            (self.path / name).unlink()
        # The model goes last, and its manifest last of all, so that it opens only when the run is whole.
        for name in sorted(new, key=lambda name: (name.startswith(f"{MODEL}/"), name.endswith("manifest.json"))):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(self.path / name)
        self.state["files"] = {name: [digest] for name, digest in new.items()}

    def _save_state(self, **facts: Any) -> None:
        self.state |= {"seconds": round(self.seconds(), 1), **facts}
        if is_main_process():
            write_json(self.path / STATE, self.state)


@contextmanager
def opened(out: Location, started: float | None = None) -> Iterator[RunFolder]:
    """Refuses at once a folder that holds other files, or that another command is using."""
    folder = RunFolder(Path(out).expanduser(), started or time.monotonic())
    if not is_main_process():
        yield folder
        return
    path, existed = folder.path, folder.path.exists()
    if folder.state and folder.resumable and not folder.finished and folder.state.get("checkpoints") != CHECKPOINTS:
        raise HilumError(f"{path} was begun by another release of Hilum; finish it with that, or choose another --out.")
    if not folder.state:
        require_empty(path)
        path.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # some shared drives have no modes
            path.chmod(0o700)  # a run names files beside their diagnoses
    lock = locked(path)
    try:
        with lock:
            folder.state = _read_state(path)  # again, since another command may have ended meanwhile
            yield folder
    finally:
        _tidy_up(folder, existed)


def require_empty(path: Path) -> None:
    if path.exists() and (not path.is_dir() or _contents(path)):
        raise HilumError(f"{path} already holds other files; choose a new or empty folder for --out.")


def locked(path: Path) -> AbstractContextManager[object]:
    """Makes the folder's work folder, and takes its lock at once. Leaving a `with` block gives the lock up."""
    work = path / WORK
    if _is_users(work):
        raise HilumError(f"{work} is not Hilum's, and is in the way; move it, or choose another --out.")
    work.mkdir(parents=True, exist_ok=True)
    (work / WORK_MARK).touch()
    try:
        return FileLock(work / "lock", timeout=0).acquire()
    except Timeout:
        raise HilumError(f"Another command is working in {path}; wait, or choose another --out.") from None


def _tidy_up(folder: RunFolder, existed: bool) -> None:
    if folder.resumable and not folder.finished:
        log.info("The work so far is kept in %s; the same command resumes it.", folder.path)
        return
    shutil.rmtree(folder.work, ignore_errors=True)
    if _contents(folder.path) <= {STATE}:  # the command could not start, so it leaves no trace
        (folder.path / STATE).unlink(missing_ok=True)
        if not existed:
            folder.path.rmdir()


def _contents(path: Path) -> set[str]:
    """The names in a folder, less clutter, Hilum's work folder, and a half-written run.json."""
    names = {item.name for item in path.iterdir() if not item.match(f".*-{STATE}")} - CLUTTER
    return names if _is_users(path / WORK) else names - {WORK}


def _is_users(work: Path) -> bool:
    if not os.path.lexists(work) or (work / WORK_MARK).is_file():
        return False
    return work.is_symlink() or not work.is_dir() or any(work.iterdir())


def _read_state(path: Path) -> dict[str, Any]:
    """The content of run.json; nothing if the folder is not one of Hilum's."""
    try:
        state = json.loads((path / STATE).read_bytes())
        return state if state["format"] and state["key"] else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _digest_if_there(path: Path) -> str | None:
    return digest_of(path) if path.is_file() and not path.is_symlink() else None
