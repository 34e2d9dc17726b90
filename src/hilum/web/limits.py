"""How much may be asked at once. Together these bound the server's memory."""

import asyncio

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BYTES = 100_000_000  # of one request
MAX_FILES = 100  # in one request
MAX_CONNECTIONS = 128
UPLOADS = 4  # requests whose bodies are in memory; the others wait unread
WORKERS = 2  # requests being predicted, so that one decodes while the other runs the network
UPLOAD_SECONDS = 120  # or a few stalled clients would hold every place for ever


class Limits:
    """Lets a few bodies in at a time, each of bounded size and duration."""

    def __init__(self, app: ASGIApp, stopping: asyncio.Event) -> None:
        self.app, self.stopping, self.places = app, stopping, asyncio.Semaphore(UPLOADS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "POST":
            return await self.app(scope, receive, send)
        async with self.places:
            declared = int(Headers(scope=scope).get("content-length", 0))
            await self.app(scope, _bounded(_until_stopped(receive, self.stopping), declared), send)


def _until_stopped(receive: Receive, stopping: asyncio.Event) -> Receive:
    """A slow upload is told that the server is stopping, and does not hold up the stop."""

    async def until_stopped() -> Message:
        message, stop = asyncio.ensure_future(receive()), asyncio.ensure_future(stopping.wait())
        try:
            await asyncio.wait([message, stop], return_when=asyncio.FIRST_COMPLETED)
            if stopping.is_set():
                raise HTTPException(503, "The server was stopped during the upload; start it again.")
            return message.result()
        finally:
            message.cancel()
            stop.cancel()

    return until_stopped


def _bounded(receive: Receive, declared: int) -> Receive:
    deadline, received = asyncio.get_running_loop().time() + UPLOAD_SECONDS, 0

    async def bounded() -> Message:
        nonlocal received
        if declared <= MAX_BYTES:
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, f"The upload took over {UPLOAD_SECONDS} s; send less at once.") from None
            received += len(message.get("body", b""))  # a chunked body declares no length
            if received <= MAX_BYTES:
                return message
        raise HTTPException(413, f"The upload is larger than the limit of {MAX_BYTES // 10**6} MB a request.")

    return bounded
