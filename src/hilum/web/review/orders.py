"""The orders in which the page can list the films. Each holds every film's number once."""

import csv
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hilum.evaluation.review_order import SUSPECTS_FILE, most_informative_first
from hilum.evaluation.task import Task
from hilum.files import cell_text
from hilum.model import Model
from hilum.web.review.films import ListedFilm


def by_probability(probabilities: np.ndarray) -> list[int]:
    """The likeliest first. Films without an answer have NaN, which sorts last."""
    return np.argsort(-probabilities, kind="stable").tolist()


def by_learning(task: Task, probabilities: np.ndarray, films: Sequence[ListedFilm]) -> list[int]:
    """What the model would learn most from. Films that came with a label follow those that did not."""
    order = most_informative_first(task, probabilities).tolist()
    return sorted(order, key=lambda number: bool(films[number].label))


def by_suspicion(suspects: list[int], total: int) -> list[int]:
    return list(dict.fromkeys([*suspects, *range(total)]))


def suspects_among(films: Sequence[ListedFilm], model: Model) -> list[int]:
    """The films that the run's list of doubtful labels names, in its order. Empty if it has no such list."""
    try:
        with (model.folder.parent / SUSPECTS_FILE).open(encoding="utf-8-sig", errors="replace", newline="") as file:
            paths = [cell_text(row["file"]) for row in csv.DictReader(file)]
    except (OSError, KeyError, csv.Error):
        return []
    by_ending = defaultdict(list)
    for number, film in enumerate(films):
        for ending in {*_endings(film.path), *_endings(film.input.name)}:
            by_ending[ending].append(number)

    # The run may have named its films from another folder, or the data may have moved since.
    # So a row means the one film that shares the longest ending of its path, which must include the folder.
    suspects = []
    for path in paths:
        numbers = next((by_ending[ending] for ending in _endings(path) if ending in by_ending), [])
        if len(numbers) == 1:
            suspects += numbers
    return suspects


def _endings(path: str) -> list[str]:
    """The whole path, and then ever shorter endings of it."""
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(max(1, len(parts) - 1))]
