"""A saved model: from files, bytes or arrays to answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from hilum.anatomy.lungs import LungFinder, standard_mask, usable
from hilum.anatomy.view import REFUSALS, ViewCheck
from hilum.errors import HilumError, Unreadable
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.files import Location
from hilum.images import Film, Input, Source, find_inputs, read_many
from hilum.model import manifest as files
from hilum.model.network import Network
from hilum.model.predictions import Prediction
from hilum.model.verdicts import share_inside, verdicts
from hilum.threads import batched, in_workers

CHUNK = 32
Prevalence = float | Mapping[str, float] | None


class Model:
    """Open a run's folder, or the `model` folder in it. One model can serve several threads."""

    def __init__(self, run: Location) -> None:
        path = Path(run).expanduser()
        self.folder = path / "model" if (path / "model").is_dir() else path
        if not any((self.folder / name).exists() for name in (files.NAME, files.CLASSIFIER)):
            mend = "run its train command again to finish it" if (path / ".work").is_dir() else "give a run's folder"
            raise HilumError(f"{path} holds no finished model; {mend}.")
        self.manifest, names = files.Manifest.read(self.folder)
        self.classes = self.manifest.classes
        trees = (self.folder / files.TREES).read_bytes() if files.TREES in names else None
        self.network = Network(self.folder / files.CLASSIFIER, trees)
        self.novelty = OutOfDistributionDetector.from_arrays(load_file(self.folder / files.NOVELTY))
        self.lungs = LungFinder(self.folder / files.LUNGS)
        self.view = ViewCheck(self.folder / files.VIEW)

    def predict(
        self,
        inputs: Source | Sequence[Source],
        *,
        heatmaps: bool = False,
        prevalence: Prevalence = None,
        view_check: bool | None = None,
    ) -> list[Prediction]:
        """An answer for every file, folder member, array or Pillow image, in order.

        `prevalence` restates the probabilities: the positive class's share, or class → share.
        `view_check` overrules the model's own setting.
        """
        found = find_inputs(listed(inputs))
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
        shares = self.shares(prevalence)
        checking = self.manifest.view_check if view_check is None else view_check
        reading = zip(inputs, read_many((i.source for i in inputs), self.manifest.framing.read_size), strict=True)
        for answers in in_workers(
            lambda chunk: list(self._chunk(chunk, checking, heatmaps, shares)), batched(reading, CHUNK)
        ):
            yield from answers

    def shares(self, prevalence: Prevalence) -> np.ndarray | None:
        """A share for each class. Classes that are not named split the rest as they did in training."""
        if prevalence is None:
            return None
        positive = self.manifest.decision.positive
        if not isinstance(prevalence, Mapping):
            if positive is None:
                raise HilumError("This model has no positive class; give the prevalence as CLASS=SHARE.")
            prevalence = {self.classes[positive]: prevalence}
        if unknown := [name for name in prevalence if name not in self.classes]:
            raise HilumError(f"The model has no class '{unknown[0]}'; it knows {', '.join(self.classes)}.")
        named = np.array([prevalence.get(name, 0.0) for name in self.classes])
        others = np.where(named > 0, 0, self.manifest.decision.prevalence)
        rest = 1 - named.sum()
        if not all(0 < share < 1 for share in prevalence.values()) or (rest <= 0 if others.any() else abs(rest) > 0.01):
            raise HilumError("Prevalences must lie between 0 and 1 and add up to at most 1; write 5 % as 0.05.")
        return named + rest * others / (others.sum() or 1)

    def _chunk(
        self, chunk: list[tuple[Input, Film | Unreadable]], checking: bool, heatmaps: bool, shares: np.ndarray | None
    ) -> Iterator[Prediction]:
        films = [film.pixels for _, film in chunk if isinstance(film, Film)]
        views = self.view.views(np.stack(films)) if checking and films else ["frontal"] * len(films)
        frontal = [film for film, view in zip(films, views, strict=True) if view == "frontal"]
        answers, refusals = self._answers(frontal, heatmaps, shares), (REFUSALS[view] for view in views)
        for item, film in chunk:
            if not isinstance(film, Film):
                yield Prediction(item.name, "unreadable", reason=str(film))
            elif refusal := next(refusals):
                yield Prediction(item.name, "rejected", reason=refusal)
            else:
                yield replace(next(answers), file=item.name)

    def _answers(self, films: list[np.ndarray], heatmaps: bool, shares: np.ndarray | None) -> Iterator[Prediction]:
        framing, pixels = self.manifest.framing, np.stack(films)
        if framing.needs_lungs or heatmaps:
            masks, outlined = usable(self.lungs.masks(pixels))
        else:
            masks, outlined = np.stack([standard_mask()] * len(films)), np.zeros(len(films), bool)
        logits, features, heats = self.network.run(framing.frame(pixels, masks))
        sound = outlined | (not framing.needs_lungs)
        found = verdicts(self.manifest.decision, self.novelty, logits, features, sound, shares)
        for i, (label, reason) in enumerate(zip(found.labels, found.reasons, strict=True)):
            probabilities = dict(zip(self.classes, found.probabilities[i].tolist(), strict=True))
            answer = Prediction("", "uncertain" if reason else "ok", self.classes[label], reason, probabilities)
            if heatmaps:
                heat = framing.unframe(heats[i, label], masks[i])
                answer = replace(answer, heat=heat)
                if outlined[i]:
                    answer = replace(answer, lungs=masks[i], heat_in_lungs=share_inside(heat, masks[i]))
            yield answer


def listed(inputs: Source | Sequence[Source]) -> list[Source]:
    """One input or several, as a list."""
    one = isinstance(inputs, str | bytes | np.ndarray) or not hasattr(inputs, "__iter__")
    return [inputs] if one else list(inputs)  # type: ignore[list-item, arg-type]
