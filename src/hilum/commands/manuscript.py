"""`manuscript`: a Word file to start a paper from."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.files import Location


def manuscript(run: Location, evaluations: Location | Sequence[Location] | None = None, *, out: Location) -> Result:
    """Draft a paper from the files of `run` and of its `evaluations`, with its tables and figures beside it."""
    from hilum.commands.shared.run_folder import opened
    from hilum.paper.compose import CONTENTS, write_manuscript
    from hilum.paper.sources import read_sources

    folders = [evaluations] if isinstance(evaluations, str | os.PathLike) else list(evaluations or ())
    sources = read_sources(run, folders)
    with opened(out) as folder:
        # A manuscript can be drafted again, from other runs too. A file that the author has changed stops that.
        folder.claim("manuscript")
        folder.finish(lambda staged: write_manuscript(staged, sources))
        return folder.result(CONTENTS)


def command_line(
    run: a.Run,
    out: a.Out,
    evaluations: Annotated[
        list[Path] | None, Argument(metavar="[EVALUATION...]", help="Folders that evaluate wrote for this run.")
    ] = None,
) -> None:
    """Draft a paper in Word, with its tables, figures and checklists."""
    say_result(manuscript(run, evaluations, out=out))
