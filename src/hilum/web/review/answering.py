"""The model's answers for the listed films, worked out in the background."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from hilum.files import printable
from hilum.model import Model, Prediction
from hilum.model.prevalence import Prevalence
from hilum.progress import log
from hilum.web.review.films import ListedFilm
from hilum.web.workers import Workers

AT_ONCE = 8  # few, because a reader who asks for a film shares the processor with these until they are done
PAUSE_SECONDS = 0.1


class Answering:
    """`known` holds the answers so far, without their maps, by the film's number."""

    def __init__(self, model: Model, prevalence: Prevalence, films: list[ListedFilm]) -> None:
        self._model, self._prevalence, self._films = model, prevalence, films
        self.known: dict[int, Prediction] = {}
        self.wanted: Sequence[int] = ()  # these go first, since they are on the screen
        self.failed = False

    def answer(self, numbers: Sequence[int], heatmaps: bool = False) -> list[Prediction]:
        inputs = [self._films[number].input for number in numbers]
        found = self._model.stream(inputs, heatmaps=heatmaps, prevalence=self._prevalence)
        predictions = [replace(prediction, file=printable(prediction.file)) for prediction in found]
        for number, prediction in zip(numbers, predictions, strict=True):
            self.known[number] = replace(prediction, heat=None, lungs=None, heats={})
        return predictions

    def probabilities(self) -> np.ndarray:
        """(films, names), with NaN where there is no answer."""
        table = np.full((len(self._films), len(self._model.classes)), np.nan)
        for number, prediction in self.known.copy().items():
            if prediction.probabilities:
                table[number] = list(prediction.probabilities.values())
        return table

    @contextmanager
    def in_background(self, workers: Workers) -> Iterator[None]:
        """Answer every film, in the moments when no reader is waiting for the `workers`."""
        stop = threading.Event()
        thread = threading.Thread(target=self._answer_all, args=(workers, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _answer_all(self, workers: Workers, stop: threading.Event) -> None:
        rest = iter(range(len(self._films)))
        try:
            while len(self.known) < len(self._films) and not stop.wait(0 if workers.idle else PAUSE_SECONDS):
                if workers.idle:
                    waiting = (number for number in chain(self.wanted, rest) if number not in self.known)
                    self.answer(list(islice(waiting, AT_ONCE)))
        except Exception as error:  # films can still be viewed and reviewed, so the server goes on
            self.failed = True
            log.error("The model stopped answering the list (%s); start hilum serve again.", type(error).__name__)
