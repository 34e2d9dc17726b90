"""The threads that read films and run the model, while the server goes on answering."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.exceptions import HTTPException
from starlette.requests import Request

from hilum.web.limits import WORKERS

Result = TypeVar("Result")

QUIET_SECONDS = 0.3  # after a request, in which the next one is likely to come


class Workers:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(WORKERS)
        self._places = asyncio.Semaphore(WORKERS)
        self._busy = 0
        self._last_ended = 0.0

    @property
    def idle(self) -> bool:
        """Whether other work could run now without keeping a reader waiting."""
        return not self._busy and time.monotonic() - self._last_ended > QUIET_SECONDS

    async def run(self, work: Callable[[], Result], unless_left: Request | None = None) -> Result:
        """With `unless_left`, the work is dropped if that request's reader has moved on before its turn."""
        async with self._places:
            if unless_left and await unless_left.is_disconnected():
                raise HTTPException(400, "The request was given up.")
            self._busy += 1
            try:
                return await asyncio.wrap_future(self._threads.submit(work))
            finally:
                self._last_ended = time.monotonic()
                self._busy -= 1
