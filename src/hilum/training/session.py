"""What the stages of one command share: its seed, its checkpoints, its step counts and its processes."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from hilum.files import replacing
from hilum.recipes import Steps

if TYPE_CHECKING:
    from hilum.training.machine import Machine

T = TypeVar("T")


class Processes(Protocol):
    """The copies of one command that `torchrun` or `accelerate launch` started."""

    rank: int
    processes: int
    main: bool

    def once(self, work: Callable[[], T]) -> T:
        """Do something in the main process only, and give every process its result."""

    def gather(self, parts: list[T]) -> list[T]:
        """Every process's parts, in one list."""


class OneProcess:
    rank, processes, main = 0, 1, True

    def once(self, work: Callable[[], T]) -> T:
        return work()

    def gather(self, parts: list[T]) -> list[T]:
        return parts


@dataclass
class Session:
    seed: int = 0
    folder: Path | None = None  # for checkpoints
    steps: Steps = field(default_factory=dict)  # filled in as stages end; a stage that is already here is replayed
    on_save: Callable[[], None] = lambda: None
    prefix: str = ""  # of the checkpoints' names, where several experiments share the folder

    @property
    def machine(self) -> "Machine":
        """The PyTorch device. Asking for it imports torch."""
        from hilum.training.machine import this_machine

        return this_machine()

    @property
    def processes(self) -> Processes:
        launched = int(os.environ.get("WORLD_SIZE", 1)) > 1
        return self.machine if launched else OneProcess()

    @contextmanager
    def checkpoint(self, name: str) -> Iterator[IO[bytes] | None]:
        """A file to write, which appears only when it is whole; None where this process writes nothing."""
        if not (self.folder and self.processes.main):
            yield None
            return
        with replacing(self.folder / f"{self.prefix}{name}") as scratch, scratch.open("wb") as file:
            yield file
        self.on_save()

    def restored(self, name: str, read: Callable[[Path], T]) -> T | None:
        """What `read` makes of a checkpoint, in every process; None if there is none."""
        path = self.folder / f"{self.prefix}{name}" if self.folder else None
        return self.processes.once(lambda: read(path) if path and path.exists() else None)

    def save_arrays(self, stage: str, arrays: Mapping[str, Any]) -> None:
        with self.checkpoint(f"{stage}.npz") as file:
            if file:
                np.savez(file, **arrays)

    def load_arrays(self, stage: str) -> dict[str, np.ndarray] | None:
        def read(path: Path) -> dict[str, np.ndarray]:
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)

        return self.restored(f"{stage}.npz", read)
