"""`segment`: a lung mask for each film."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilum.anatomy.graph import resized
from hilum.anatomy.lungs import LungFinder, enlarged, plausible
from hilum.errors import Unreadable
from hilum.files import Location
from hilum.images import Input, Source, find_inputs, read_film
from hilum.model.saved import listed
from hilum.outputs.pictures import destinations, write_picture
from hilum.progress import progress
from hilum.report.pictures import overlay
from hilum.threads import in_threads


@dataclass(frozen=True)
class Segmented:
    file: str
    status: str  # ok, uncertain or unreadable
    reason: str = ""
    mask: Path | None = None


def segment(
    inputs: Source | Sequence[Source], out: Location, *, overlays: bool = False, lung_model: str | Path = ""
) -> list[Segmented]:
    """Write `<stem>.png`, 0 or 255 at each film's size, and on request the outlines into `overlays/`."""
    finder, found = LungFinder(lung_model), find_inputs(listed(inputs))
    paths = destinations(found, Path(out))
    shown = destinations(found, Path(out) / "overlays") if overlays else [None] * len(found)

    def one(job: tuple[Input, Path, Path | None]) -> Segmented:
        item, path, outline = job
        try:
            film = read_film(item.source)
        except Unreadable as error:
            return Segmented(item.name, "unreadable", str(error))
        mask = finder.masks(film.pixels[None], finder.graph.side)[0]
        write_picture(path, enlarged(mask, film.height, film.width))
        if outline:
            write_picture(outline, overlay(read_film(item.source, None).pixels, mask))
        if plausible(resized(mask, 128)):
            return Segmented(item.name, "ok", "", path)
        return Segmented(item.name, "uncertain", "the mask does not look like two lungs", path)

    done: list[Segmented] = []
    with progress("Finding lungs", len(found)) as report:
        for result in in_threads(one, zip(found, paths, shown, strict=True)):
            done.append(result)
            report(len(done))
    return done
