"""Writing a lung mask for each film."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hilum.anatomy.graph import resized
from hilum.anatomy.lungs import MASK_SIDE, LungFinder, enlarged, plausible
from hilum.errors import Unreadable
from hilum.files import Location
from hilum.images import Source, find_films, read_film, read_whole
from hilum.outputs.pictures import PictureFolder
from hilum.progress import progress
from hilum.report.pictures import overlay
from hilum.threads import in_threads


@dataclass(frozen=True)
class Segmented:
    file: str
    status: str  # ok, uncertain or unreadable
    reason: str = ""
    mask: Path | None = None


def write_masks(
    inputs: Source | Sequence[Source], out: Location, overlays: bool, lung_model: str | Path
) -> list[Segmented]:
    finder = LungFinder(lung_model)
    films = find_films(inputs)
    masks = PictureFolder(out, "mask", films)
    outlines = PictureFolder(masks.folder / "overlays", "overlay", films)
    masks.check()
    if overlays:
        outlines.check()

    def one(index: int) -> Segmented:
        item = films[index]
        try:
            film = read_film(item.source)
        except Unreadable as error:
            masks.clear(index)
            outlines.clear(index)
            return Segmented(item.name, "unreadable", str(error))
        chances = finder.masks(film.pixels[None], finder.graph.side)[0]
        mask = enlarged(film.over_file(chances, (film.height, film.width)), film.height, film.width)
        if overlays:
            whole = read_whole(item.source)
            outlines.write(index, overlay(whole, film.over_file(chances, whole.shape)))
        elif outlines.exists(index) and not masks.holds(index, mask):
            outlines.clear(index)  # it shows the film that had this name before
        path = masks.write(index, mask)
        if plausible(resized(chances, MASK_SIDE)):
            return Segmented(item.name, "ok", "", path)
        return Segmented(item.name, "uncertain", "the mask does not look like two lungs", path)

    done: list[Segmented] = []
    with progress("Finding lungs", len(films)) as report:
        for result in in_threads(one, range(len(films))):
            done.append(result)
            report(len(done))
    masks.clear_repeats()
    outlines.clear_repeats()
    return done
