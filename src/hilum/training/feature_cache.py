"""A frozen backbone's features. They depend on no label, so all folds and all arms of a comparison share them."""

import math
import time
from collections.abc import Callable, Iterable

import numpy as np

from hilum.clock import Deadline
from hilum.progress import progress
from hilum.stack import Stack
from hilum.threads import batched
from hilum.training.session import Session

STAGE = "features"
BLOCK = 512  # films a process: the most that are worked out, and saved, together. The first block is always read.
SMALLEST_BLOCK, BLOCKS_WANTED = 16, 16  # a small set is read in smaller blocks, so that its progress shows too

Extractor = Callable[[np.ndarray, int], np.ndarray]  # rows and a view → (rows, width)


class FeatureCache:
    """By row and view, in a scratch file. View 0 is the film as it is, and the others are augmented."""

    def __init__(self, extract: Extractor, width: int, views: int, session: Session) -> None:
        self.views = views
        self.unread: np.ndarray | None = None  # the training rows that `read` had no time for, once it has run
        self._extract, self._session = extract, session
        self._stack = Stack((width,), np.float32)
        self._places: dict[tuple[int, int], int] = {}

    def take(self, rows: np.ndarray, views: Iterable[int] = (0,)) -> np.ndarray:
        """All the rows in the first view, then all in the next. Whatever is missing is worked out first."""
        places = []
        for view in views:
            missing = sorted({row for row in rows.tolist() if (row, view) not in self._places})
            for block in batched(missing, BLOCK * self._session.processes.processes):
                self.put(np.array(block), view, self._extract(np.array(block), view))
            places += [self._places[row, view] for row in rows.tolist()]
        return self._stack.take(places)

    def take_every_view(self, rows: np.ndarray) -> np.ndarray:
        return self.take(rows, range(self.views))

    def put(self, rows: np.ndarray, view: int, features: np.ndarray) -> None:
        self._places |= {(row, view): place for place, row in enumerate(rows.tolist(), len(self._stack))}
        self._stack.extend(features)

    def read(self, rows: np.ndarray, until: Deadline) -> np.ndarray:
        """Work through these rows in order, saving each block, and return those that there was no time for."""
        session, processes = self._session, self._session.processes
        wanted = rows[: self._earlier_count() or len(rows)]
        block_size = SMALLEST_BLOCK * math.ceil(len(rows) / (SMALLEST_BLOCK * BLOCKS_WANTED))
        block_size = min(BLOCK, block_size) * processes.processes

        done, block_seconds = 0, 0.0
        with progress("Reading features", len(wanted)) as report:
            for block in (wanted[start : start + block_size] for start in range(0, len(wanted), block_size)):
                stage = f"{STAGE}-{done}-to-{done + len(block)}"
                if saved := session.load_arrays(stage):
                    for view, features in enumerate(np.split(saved["features"], self.views)):
                        self.put(block, view, features)
                elif done >= BLOCK and processes.once(lambda: until.left <= block_seconds):  # noqa: B023
                    break
                else:
                    start = time.monotonic()
                    session.save_arrays(stage, {"features": self.take_every_view(block)})
                    block_seconds = time.monotonic() - start
                done += len(block)
                report(done)

        self.unread = rows[done:]
        if len(self.unread):
            session.steps[STAGE] = [done]
            session.save_arrays(f"{STAGE}-count", {"count": done})
        return self.unread

    def _earlier_count(self) -> int:
        """On resume, keep the earlier film count, because later checkpoints depend on it. A replay has one too."""
        if saved := self._session.load_arrays(f"{STAGE}-count"):
            return int(saved["count"])
        return sum(self._session.steps.get(STAGE, []))
