"""`predict`: answers for files, with their table and heat maps."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hilum.errors import HilumError
from hilum.files import Location, write_text
from hilum.images import Source, find_inputs, read_film
from hilum.model import Model, Prediction, predictions_csv
from hilum.model.saved import Prevalence, listed
from hilum.outputs.pictures import destinations, write_picture
from hilum.progress import progress
from hilum.report.pictures import overlay
from hilum.threads import in_threads

HEADER = b"file,status,label,reason,"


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
    model, found = Model(run), find_inputs(listed(inputs))
    if csv and Path(csv).is_file() and not HEADER.startswith(Path(csv).read_bytes()[: len(HEADER)]):
        raise HilumError(f"{csv} holds something other than predictions; choose another name for --csv.")
    paths = destinations(found, Path(heatmaps)) if heatmaps else []

    def draw(numbered: tuple[int, Prediction]) -> Prediction:
        i, answer = numbered
        if answer.heat is not None:
            write_picture(paths[i], overlay(read_film(found[i].source, None).pixels, answer.lungs, answer.heat))
        return replace(answer, heat=None, lungs=None)

    stream = model.stream(found, heatmaps=bool(paths), prevalence=prevalence, view_check=view_check)
    answers: list[Prediction] = []
    with progress("Predicting", len(found)) as report:
        for answer in in_threads(draw, enumerate(stream)) if paths else stream:
            answers.append(answer)
            report(len(answers))
    if csv:
        write_text(Path(csv), predictions_csv(answers, model.classes))
    return answers
