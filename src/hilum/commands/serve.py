"""`serve`: a saved model behind a local web page."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from hilum.commands.shared import arguments as a
from hilum.files import Location

if TYPE_CHECKING:
    from hilum.model.prevalence import Prevalence


def serve(
    run: Location,
    *,
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    prevalence: "Prevalence" = None,
) -> None:
    """Print the address, then answer until interrupted. Port 0 picks a free one."""
    from hilum.web import server

    server.serve(run, port=port, host=host, token=token, prevalence=prevalence)


def command_line(
    run: a.Run,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="HILUM_TOKEN", help="A secret that requests must carry.")] = None,
    prevalence: a.Prevalence = None,
) -> None:
    """Review predictions on a local web page."""
    serve(run, port=port, host=host, token=token, prevalence=prevalence)
