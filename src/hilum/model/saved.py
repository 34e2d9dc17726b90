"""A saved model: from files, bytes or arrays to predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from safetensors.numpy import load_file

from hilum.anatomy.lungs import LungFinder, standard_mask, usable
from hilum.anatomy.view import REFUSALS, ViewCheck
from hilum.errors import Unreadable
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.files import Location
from hilum.images import Film, Input, Source, find_films, read_many
from hilum.model.decide import Calibration, share_inside
from hilum.model.folder import DETECTOR, LUNGS, VIEW, find_model
from hilum.model.manifest import Manifest
from hilum.model.network import open_network
from hilum.model.predictions import Prediction
from hilum.model.prevalence import Prevalence, shares_for
from hilum.threads import batched, in_workers

CHUNK = 32


@dataclass(frozen=True)
class _Options:
    view_check: bool
    heatmaps: bool
    shares: list[np.ndarray | None]


class Model:
    """Open a run's folder, the `model` folder in it, or `chest`. One model can serve several threads."""

    def __init__(self, run: Location) -> None:
        self.folder = find_model(run)
        self.manifest, self.checksums = Manifest.read(self.folder)
        self.classes, self.task = self.manifest.classes, self.manifest.task
        self.network = open_network(self.folder, list(self.checksums))
        detector = OutOfDistributionDetector.from_arrays(load_file(self.folder / DETECTOR))
        self.calibration = Calibration(self.task, self.manifest.decisions, detector)
        self.lungs = LungFinder(self.folder / LUNGS)
        self.view = ViewCheck(self.folder / VIEW)

    def predict(
        self,
        inputs: Source | Sequence[Source],
        *,
        heatmaps: bool = False,
        prevalence: Prevalence = None,
        view_check: bool | None = None,
    ) -> list[Prediction]:
        """A prediction for every file, folder member, array or Pillow image, in order.

        `prevalence` restates the probabilities: the positive class's share, or name → share.
        `view_check` overrules the model's own setting.
        """
        found = find_films(inputs)
        return list(self.stream(found, heatmaps=heatmaps, prevalence=prevalence, view_check=view_check))

    def stream(
        self,
        inputs: Sequence[Input],
        *,
        heatmaps: bool = False,
        prevalence: Prevalence = None,
        view_check: bool | None = None,
    ) -> Iterator[Prediction]:
        """As `predict`, for named inputs, a few at a time."""
        if view_check is None:
            view_check = self.manifest.view_check
        options = _Options(view_check, heatmaps, shares_for(self.manifest, prevalence))
        films = read_many((item.source for item in inputs), self.manifest.preprocessing.read_size)
        chunks = batched(zip(inputs, films, strict=True), CHUNK)
        for predictions in in_workers(lambda chunk: self._predict_chunk(chunk, options), chunks):
            yield from predictions

    def _predict_chunk(self, chunk: list[tuple[Input, Film | Unreadable]], options: _Options) -> list[Prediction]:
        films = [film for _, film in chunk if isinstance(film, Film)]
        views = ["frontal"] * len(films)
        if options.view_check and films:
            views = self.view.views(np.stack([film.pixels for film in films]))
        frontal = [film for film, view in zip(films, views, strict=True) if view == "frontal"]
        classified, remaining_views = self._classify(frontal, options), iter(views)

        predictions = []
        for item, film in chunk:
            if not isinstance(film, Film):
                predictions.append(Prediction(item.name, "unreadable", reason=str(film)))
            elif refusal := REFUSALS[next(remaining_views)]:
                predictions.append(Prediction(item.name, "rejected", reason=refusal))
            else:
                predictions.append(replace(next(classified), file=item.name))
        return predictions

    def _classify(self, films: list[Film], options: _Options) -> Iterator[Prediction]:
        preprocessing, pixels = self.manifest.preprocessing, np.stack([film.pixels for film in films])
        if preprocessing.needs_lungs or options.heatmaps:
            masks, outlined = usable(self.lungs.masks(pixels))
        else:
            masks, outlined = np.stack([standard_mask()] * len(films)), np.zeros(len(films), bool)
        outputs = self.network.run(preprocessing.apply(pixels, masks), heat=options.heatmaps)
        found = self.calibration.predict(outputs, outlined | (not preprocessing.needs_lungs), options.shares)

        for i, film in enumerate(films):
            prediction = Prediction(
                file="",
                status="uncertain" if found.reasons[i] else "ok",
                label=self.task.label(found.labels[i]),
                reason=str(found.reasons[i]),
                probabilities=dict(zip(self.classes, found.probabilities[i].tolist(), strict=True)),
                uncertain=np.array(self.classes)[found.uncertain[i]].tolist() if self.task.findings else [],
            )
            if outputs.heat is not None:
                maps = dict(zip(self.classes, outputs.heat[i], strict=True))
                leading = self.classes[found.leading[i]]
                prediction = self._with_maps(prediction, film, maps, leading, masks[i], outlined[i])
            yield prediction

    def _with_maps(
        self,
        prediction: Prediction,
        film: Film,
        maps: dict[str, np.ndarray],
        leading: str,
        mask: np.ndarray,
        outlined: bool,
    ) -> Prediction:
        wanted = self.classes if self.task.findings else [leading]
        heats = {name: self.manifest.preprocessing.heat_on_film(maps[name], mask) for name in wanted}
        if outlined:
            inside = share_inside(heats[leading], mask)
            prediction = replace(prediction, lungs=film.over_file(mask), heat_in_lungs=inside)
        heats = {name: film.over_file(heat) for name, heat in heats.items()}  # the file may have margins
        return replace(prediction, heat=heats[leading], heats=heats if self.task.findings else {})
