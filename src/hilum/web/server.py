"""`serve`: opening the port, and running until interrupted."""

import errno
import re
import socket
from contextlib import suppress

import uvicorn

from hilum.errors import HilumError
from hilum.files import Location
from hilum.model import Model
from hilum.model.prevalence import Prevalence
from hilum.report.wording import NOTICE
from hilum.web.app import create_app
from hilum.web.guard import is_loopback
from hilum.web.limits import MAX_CONNECTIONS


def serve(
    run: Location, *, port: int = 8000, host: str = "127.0.0.1", token: str | None = None, prevalence: Prevalence = None
) -> None:
    """Print the address, then answer until interrupted. Port 0 picks a free one."""
    local = is_loopback(host)
    if not local and not token:
        raise HilumError(f"Other machines could reach '{host}'; set a secret in HILUM_TOKEN or --token.")
    if token and not re.fullmatch(r"[!-~]+", token):
        raise HilumError("The token must fit in a header; use ASCII letters, digits and punctuation only.")
    config = uvicorn.Config(
        create_app(Model(run), local=local, token=token, prevalence=prevalence),
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=5,
    )
    with _listen(host, port) as listener, suppress(KeyboardInterrupt):
        print(f"Serving on {_address(listener)} (Ctrl-C stops it)\n{NOTICE}", flush=True)
        uvicorn.Server(config).run([listener])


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
