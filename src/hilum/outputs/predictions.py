"""Predicting for files, and writing the table, the heat maps and the DICOM results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hilum.errors import HilumError
from hilum.files import Location, folder_names
from hilum.images import Input, Source, find_films, read_whole
from hilum.model import Model, Prediction, predictions_csv
from hilum.model.prevalence import Prevalence
from hilum.outputs.pictures import PictureFolder
from hilum.outputs.table import HEATMAP, Table
from hilum.progress import progress
from hilum.report.pictures import overlay
from hilum.threads import in_threads

if TYPE_CHECKING:
    from hilum.outputs.dicom.export import DicomExport, Result

DRAWN_AHEAD = 8  # films for each thread; a DICOM result that waits to be written takes about 3 MB


@dataclass(frozen=True)
class _Drawn:
    """A prediction whose maps have been turned into pictures."""

    prediction: Prediction
    heatmap: str = ""  # its path
    dicom: "Result | None" = None


def predict_to_files(
    model: Model,
    inputs: Source | Sequence[Source],
    csv: Location | None,
    heatmaps: Location | None,
    dicom: Location | None,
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
    export = _dicom_export(dicom, model, prevalence, films) if dicom else None

    def draw(numbered: tuple[int, Prediction]) -> _Drawn:
        index, prediction = numbered
        if prediction.heat is None:
            if pictures:
                pictures.clear(index)
            return _Drawn(prediction)
        film = read_whole(films[index].source)
        return _Drawn(
            replace(prediction, heat=None, lungs=None, heats={}),  # a large batch's maps would fill the memory
            heatmap=str(pictures.write(index, prediction, film)) if pictures else "",
            dicom=export.prepare(index, prediction, film) if export else None,
        )

    needs_heat = bool(pictures or export)
    stream = model.stream(films, heatmaps=needs_heat, prevalence=prevalence, view_check=view_check)
    predictions: list[Prediction] = []
    heatmap_paths: list[str] = []
    with progress("Predicting", len(films)) as report:
        for drawn in in_threads(draw, enumerate(stream), DRAWN_AHEAD) if needs_heat else map(_Drawn, stream):
            predictions.append(drawn.prediction)
            heatmap_paths.append(drawn.heatmap)
            if export:
                export.add(drawn.prediction, drawn.dicom)
            report(len(predictions))

    last_columns: dict[str, Sequence[str]] = {}
    if pictures:
        pictures.clear_repeats()
        last_columns[HEATMAP] = heatmap_paths
    if export:
        export.finish()
        last_columns |= export.columns()
    if table:
        table.write(predictions_csv(predictions, model.classes, model.task.findings), last_columns)
    return predictions


def _dicom_export(folder: Location, model: Model, prevalence: Prevalence, films: list[Input]) -> "DicomExport":
    """The imports are here because highdicom takes longer to load than a film takes to answer."""
    from hilum.outputs.dicom.export import DicomExport
    from hilum.outputs.dicom.provenance import Provenance

    return DicomExport(folder, Provenance.of(model, prevalence), films)


class _HeatMaps:
    """One picture for each film. A film with findings also has one in the subfolder of each of them."""

    def __init__(self, folder: Location, model: Model, films: list[Input]) -> None:
        self.main = PictureFolder(folder, "heat map", films)
        findings = model.classes if model.task.findings else []
        self.by_finding = {
            finding: PictureFolder(self.main.folder / name, "heat map", films)
            for finding, name in zip(findings, folder_names(findings), strict=True)
        }
        self.folders = [self.main, *self.by_finding.values()]
        for each in self.folders:
            each.check()

    def write(self, index: int, prediction: Prediction, film: np.ndarray) -> Path:
        for finding, folder in self.by_finding.items():
            if finding in prediction.label.split("|"):
                folder.write(index, overlay(film, prediction.lungs, prediction.heats[finding]))
            else:
                folder.clear(index)
        return self.main.write(index, overlay(film, prediction.lungs, prediction.heat))

    def clear(self, index: int) -> None:
        for each in self.folders:
            each.clear(index)

    def clear_repeats(self) -> None:
        for each in self.folders:
            each.clear_repeats()
