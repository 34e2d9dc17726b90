"""`segment`: a lung mask for each film."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared import printing
from hilum.files import Location

if TYPE_CHECKING:
    from hilum.images import Source
    from hilum.outputs.masks import Segmented


def segment(
    inputs: "Source | Sequence[Source]", out: Location, *, overlays: bool = False, lung_model: str | Path = ""
) -> "list[Segmented]":
    """Write `<stem>.png`, 0 or 255 at each file's size, and on request the outlines into `overlays/`."""
    from hilum.outputs.masks import write_masks

    return write_masks(inputs, out, overlays, lung_model)


def command_line(
    inputs: a.Inputs,
    out: Annotated[Path, Option(metavar="DIR", help="For the masks.")],
    overlays: Annotated[bool, Option("--overlays", help="Also draw each outline over its film.")] = False,
    lung_model: Annotated[str, Option(metavar="DIR", help="A model from train-lungs.")] = "",
) -> None:
    """Write a lung mask for each film."""
    done = segment(inputs, out, overlays=overlays, lung_model=lung_model)
    statuses = [each.status for each in done]
    doubts = [f"{each.file}: {each.status}: {each.reason}" for each in done if each.reason]
    printing.say(*doubts, f"{printing.tally(statuses)}. Masks are in {out}")
    if "unreadable" in statuses:
        raise Exit(1)
