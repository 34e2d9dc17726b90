"""Predicting for files, and writing the table and the heat maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import Location, folder_names
from hilum.images import Input, Source, find_films, read_whole
from hilum.model import Model, Prediction, predictions_csv
from hilum.model.prevalence import Prevalence
from hilum.outputs.pictures import PictureFolder
from hilum.outputs.table import Table
from hilum.progress import progress
from hilum.report.pictures import overlay
from hilum.threads import in_threads


def predict_to_files(
    model: Model,
    inputs: Source | Sequence[Source],
    csv: Location | None,
    heatmaps: Location | None,
    prevalence: Prevalence,
    view_check: bool | None,
) -> list[Prediction]:
    films = find_films(inputs)
    table = Table(csv) if csv else None
    if table:
        films = [item for item in films if not (item.in_folder and table.is_at(item.name))]
        if not films:
            raise HilumError(f"There are no files besides {csv}; give images, or a folder or zip that holds some.")
        table.check([item.name for item in films])
    pictures = _HeatMaps(heatmaps, model, films) if heatmaps else None

    stream = model.stream(films, heatmaps=bool(pictures), prevalence=prevalence, view_check=view_check)
    drawn = in_threads(pictures.draw, enumerate(stream)) if pictures else ((each, None) for each in stream)
    predictions: list[Prediction] = []
    paths: list[Path | None] = []
    with progress("Predicting", len(films)) as report:
        for prediction, path in drawn:
            predictions.append(prediction)
            paths.append(path)
            report(len(predictions))
    if pictures:
        pictures.clear_repeats()
    if table:
        table.write(predictions_csv(predictions, model.classes, model.task.findings), paths if pictures else None)
    return predictions


class _HeatMaps:
    """One picture for each film. A film with findings also has one in the subfolder of each of them."""

    def __init__(self, folder: Location, model: Model, films: list[Input]) -> None:
        self.films = films
        self.main = PictureFolder(folder, "heat map", films)
        findings = model.classes if model.task.findings else []
        self.by_finding = {
            finding: PictureFolder(self.main.folder / name, "heat map", films)
            for finding, name in zip(findings, folder_names(findings), strict=True)
        }
        self.folders = [self.main, *self.by_finding.values()]
        for each in self.folders:
            each.check()

    def draw(self, numbered: tuple[int, Prediction]) -> tuple[Prediction, Path | None]:
        index, prediction = numbered
        if prediction.heat is None:
            for each in self.folders:
                each.clear(index)
            return prediction, None
        film = read_whole(self.films[index].source)
        for finding, folder in self.by_finding.items():
            if finding in prediction.label.split("|"):
                folder.write(index, overlay(film, prediction.lungs, prediction.heats[finding]))
            else:
                folder.clear(index)
        path = self.main.write(index, overlay(film, prediction.lungs, prediction.heat))
        return replace(prediction, heat=None, lungs=None, heats={}), path  # a large batch's maps would fill the memory

    def clear_repeats(self) -> None:
        for each in self.folders:
            each.clear_repeats()
