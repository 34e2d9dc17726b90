"""`serve`: a saved model behind a local web page."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hilum.commands.shared import arguments as a
from hilum.files import Location
from hilum.options import Columns, Names

if TYPE_CHECKING:
    from hilum.model.prevalence import Prevalence


def serve(
    run: Location,
    films: Location | None = None,
    *,
    reviews: Location | None = None,
    classes: Names = None,
    findings: Names = None,
    images: Location | None = None,
    columns: Columns = None,
    port: int = 8000,
    host: str = "127.0.0.1",
    token: str | None = None,
    prevalence: "Prevalence" = None,
) -> None:
    """Print the address, then answer until interrupted. Port 0 picks a free one.

    `films` is a folder, zip or sheet to list on the page. Their reviews go into `reviews`, a CSV label sheet.
    `classes` or `findings` puts the labels that the films came with in the model's names.
    """
    from hilum.web import server

    server.serve(
        run,
        films,
        reviews=reviews,
        classes=classes,
        findings=findings,
        images=images,
        columns=columns,
        port=port,
        host=host,
        token=token,
        prevalence=prevalence,
    )


def command_line(
    run: a.Run,
    films: Annotated[Path | None, Argument(metavar="FILMS", help="A folder, zip or sheet of films to open.")] = None,
    reviews: Annotated[Path | None, Option(metavar="FILE", help="Save your labels in this CSV sheet.")] = None,
    classes: a.Classes = None,
    findings: a.Findings = None,
    images: a.Images = None,
    columns: a.Column = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[str | None, Option(envvar="HILUM_TOKEN", help="A secret that requests must carry.")] = None,
    prevalence: a.Prevalence = None,
) -> None:
    """View, review and label films on a local web page."""
    serve(
        run,
        films,
        reviews=reviews,
        classes=classes,
        findings=findings,
        images=images,
        columns=a.pairs(columns, "--column"),
        port=port,
        host=host,
        token=token,
        prevalence=prevalence,
    )
