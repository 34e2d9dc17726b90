"""An output folder: owned by one command, locked while it works, and resumed after an interruption."""

import hashlib
import json
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hilum.clock import Deadline
from hilum.errors import HilumError
from hilum.files import write_json
from hilum.progress import is_main_process, log

STATE, SEEN, WORK = "run.json", "seen.npz", ".work"
CLUTTER = {WORK, ".DS_Store", "Thumbs.db"}


class Folder:
    def __init__(self, path: Path, started: float) -> None:
        self.path, self.work, self.started = path, path / WORK, started
        self.state: dict[str, Any] = {}
        self.earlier = 0.0  # seconds that interrupted attempts used

    @property
    def finished(self) -> bool:
        return bool(self.state.get("finished"))

    @property
    def seconds(self) -> float:
        return self.earlier + time.monotonic() - self.started

    @property
    def resumable(self) -> bool:
        return any(self.work.glob("[!.]*.pt"))

    def contents(self) -> set[str]:
        return {item.name for item in self.path.iterdir() if not item.match(f".*-{STATE}")} - CLUTTER

    def read(self) -> bool:
        """Whether the folder is one of Hilum's."""
        try:
            stored = json.loads((self.path / STATE).read_bytes())
            self.state = stored if stored["format"] and stored["key"] else {}
        except (OSError, ValueError, KeyError, TypeError):
            self.state = {}
        return bool(self.state)

    def claim(self, *identity: object) -> None:
        """Take the folder for the job that `identity` describes. Only that same job may have used it."""
        key = hashlib.sha256(repr(identity).encode(errors="backslashreplace")).hexdigest()[:32]
        if self.state.get("key") == key:
            # What was redone to get back here is not charged twice.
            self.earlier = max(0.0, self.state["seconds"] - self.seconds)
            log.info("%s is %s.", self.path, "already finished" if self.finished else "being resumed")
        elif self.finished or self.resumable:
            raise HilumError(f"{self.path} holds another run; choose another --out, or delete that folder.")
        else:
            self.state = {"format": 1, "key": key}
            self.note()

    def deadline(self, limit: float | None) -> Deadline:
        return Deadline() if limit is None else Deadline(self.started + limit - self.earlier)

    def note(self, **facts: Any) -> None:
        self.state |= {"seconds": round(self.seconds, 1), **facts}
        if is_main_process():
            write_json(self.path / STATE, self.state)

    def finish(self, **facts: Any) -> None:
        self.note(finished=True, **facts)


@contextmanager
def opened(out: str | Path, started: float | None = None) -> Iterator[Folder]:
    """Refuses at once a folder that holds other files, or that another command is using."""
    folder = Folder(Path(out).expanduser(), started or time.monotonic())
    path, existed = folder.path, folder.path.exists()
    if not is_main_process():
        folder.read()
        yield folder
        return
    if existed and not folder.read() and (not path.is_dir() or folder.contents()):
        raise HilumError(f"{path} already holds other files; choose a new or empty folder for --out.")
    lock = locked(path)
    try:
        with lock:
            folder.read()
            yield folder
    finally:
        if folder.finished or not folder.resumable:
            shutil.rmtree(folder.work, ignore_errors=True)
        else:
            log.info("The work so far is kept in %s; the same command resumes it.", path)
        if not folder.work.exists() and folder.contents() <= {STATE}:  # it could not start: leave no trace
            (path / STATE).unlink(missing_ok=True)
            if not existed:
                path.rmdir()


def locked(path: Path) -> AbstractContextManager[object]:
    """Takes the folder's lock at once; leaving the block gives it up."""
    (path / WORK).mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path / WORK / "lock", timeout=0).acquire()
    except Timeout:
        raise HilumError(f"Another command is working in {path}; wait, or choose another --out.") from None
