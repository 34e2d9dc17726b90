"""`serve`: opening the port, and running until interrupted."""

import errno
import re
import secrets
import socket
from contextlib import ExitStack, suppress
from typing import cast

import uvicorn
from fastapi import FastAPI

from hilum.errors import HilumError
from hilum.files import Location
from hilum.model import Model
from hilum.model.prevalence import Prevalence, shares_for
from hilum.options import Columns, Names
from hilum.report.wording import NOTICE
from hilum.web.app import create_app
from hilum.web.guard import is_loopback
from hilum.web.limits import MAX_CONNECTIONS


class _Server(uvicorn.Server):
    """Tells the app when it begins to stop, which uvicorn does only after waiting for every request."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        cast(FastAPI, self.config.app).state.stopping.set()
        await super().shutdown(sockets)


def serve(
    run: Location,
    films: Location | None,
    *,
    reviews: Location | None,
    images: Location | None,
    columns: Columns,
    classes: Names,
    findings: Names,
    port: int,
    host: str,
    token: str | None,
    prevalence: Prevalence,
) -> None:
    """Print the address, then answer until interrupted. Port 0 picks a free one."""
    local = is_loopback(host)
    if not local and not token:
        raise HilumError(f"Other machines could reach '{host}'; set a secret in HILUM_TOKEN or --token.")
    if token and not re.fullmatch(r"[!-~]+", token):
        raise HilumError("The token must fit in a header; use ASCII letters, digits and punctuation only.")
    if films is None and (reviews or images or columns or classes or findings):
        raise HilumError("--reviews and the options for a sheet need FILMS; give a folder, a zip or a sheet after RUN.")
    in_link = ""
    if films is not None and token is None:  # every user of this machine can reach loopback
        token = secrets.token_urlsafe(16)
        in_link = f"/#token={token}"
    model = Model(run)
    shares_for(model.manifest, prevalence)  # a wrong one is refused before the reviews file is made
    with _listen(host, port) as listener, ExitStack() as opened, suppress(KeyboardInterrupt):
        worklist = None
        if films is not None:
            from hilum.web.review.worklist import open_worklist  # it loads pandas, which doubles the time to start

            worklist = opened.enter_context(open_worklist(model, films, reviews, images, columns, classes, findings))
        app = create_app(model, local=local, token=token, prevalence=prevalence, worklist=worklist)
        print(f"Serving on {_address(listener)}{in_link} (Ctrl-C stops it)\n{NOTICE}", flush=True)
        _Server(_config(app)).run([listener])


def _config(app: FastAPI) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise HilumError(f"Port {port} is in use; choose another with --port.") from error
        raise HilumError(f"This user cannot listen on '{host}', port {port}; check --host and --port.") from error
    # asyncio leaves this off for a socket made here, and each answer would then wait some 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):  # every interface, which a browser cannot be pointed at
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
