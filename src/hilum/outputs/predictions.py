"""`predict`: answers for files, with their table and heat maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import Location
from hilum.images import Source, find_films, read_whole
from hilum.model import Model, Prediction, predictions_csv
from hilum.model.saved import Prevalence
from hilum.outputs.pictures import PictureFolder
from hilum.outputs.table import Table
from hilum.progress import progress
from hilum.report.pictures import overlay
from hilum.threads import in_threads


def load(run: Location) -> Model:
    """Open a run's model. This does not import torch."""
    return Model(run)


def predict(
    run: Location,
    inputs: Source | Sequence[Source],
    *,
    csv: Location | None = None,
    heatmaps: Location | None = None,
    prevalence: Prevalence = None,
    view_check: bool | None = None,
) -> list[Prediction]:
    """Answer every input; write the table to `csv`, and a heat map over each film into `heatmaps`."""
    model = Model(run)
    films = find_films(inputs)
    table = Table(csv) if csv else None
    if table:
        films = [item for item in films if not (item.in_folder and table.is_at(item.name))]
        if not films:
            raise HilumError(f"There are no files besides {csv}; give images, or a folder or zip that holds some.")
        table.check([item.name for item in films])
    pictures = PictureFolder(heatmaps, "heat map", films) if heatmaps else None
    if pictures:
        pictures.check()

    def draw(numbered: tuple[int, Prediction]) -> tuple[Prediction, Path | None]:
        index, answer = numbered
        if pictures is None:
            return answer, None
        if answer.heat is None:
            pictures.clear(index)
            return answer, None
        path = pictures.write(index, overlay(read_whole(films[index].source), answer.lungs, answer.heat))
        return replace(answer, heat=None, lungs=None), path  # a large batch's maps would fill the memory

    stream = enumerate(model.stream(films, heatmaps=bool(pictures), prevalence=prevalence, view_check=view_check))
    answers: list[Prediction] = []
    paths: list[Path | None] = []
    with progress("Predicting", len(films)) as report:
        for answer, path in in_threads(draw, stream) if pictures else map(draw, stream):
            answers.append(answer)
            paths.append(path)
            report(len(answers))
    if pictures:
        pictures.clear_repeats()
    if table:
        table.write(predictions_csv(answers, model.classes), paths if pictures else None)
    return answers
