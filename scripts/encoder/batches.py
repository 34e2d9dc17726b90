"""Training batches: altered views of films, with what the encoder should say of each cell and each film."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from corpus import FACTS, FINDINGS, Corpus
from network import GRID, SIDE
from processing import Random, reprocessed
from teacher import PATCHES

from hilum.anatomy.region import Preprocessing, lung_box
from hilum.synthesis.lesions import painted

PREPROCESSINGS = [
    Preprocessing(SIDE, 256, region, True, mask, 0)
    for region, mask in (("lungs", "chest"), ("lungs", "none"), ("whole", ""))
]
PREPROCESSING_SHARES = (0.9, 0.05, 0.05)
PAINTED_SHARE = 0.15  # of the healthy films
MIRRORED_SHARE = 0.2
OPACITY, ABNORMAL = FINDINGS.index("Opacity"), FINDINGS.index("Abnormal")


@dataclass(frozen=True)
class Subject:
    """What two views of one film have in common."""

    row: int
    film: np.ndarray
    lesions: np.ndarray | None
    preprocessing: Preprocessing
    mirrored: bool


class Batches:
    def __init__(self, corpus: Corpus, teacher: np.ndarray) -> None:
        self.corpus, self.teacher = corpus, teacher
        table = corpus.table
        self.labels = table[list(FINDINGS)].to_numpy(np.float32)
        self.facts = table[list(FACTS)].to_numpy(np.float32)
        self.usual_logits = self._usual_logits()
        # Sharper films, sick films and films with boxes each have more to teach.
        weights = np.where(table["source"] == "nih-128", 0.65, 1) * np.where(table["Abnormal"] == 1, 1.4, 1)
        weights *= np.where([bool(boxes) for boxes in corpus.boxes], 1.3, 1) * ~table["held_out"].to_numpy()
        self.chances = weights / weights.sum()

    def draw(self, films: int, views: int, random: Random) -> dict[str, torch.Tensor]:
        """`views` of each of `films`, with a film's views side by side."""
        subjects = [self._subject(row, random) for row in random.choice(len(self.chances), films, p=self.chances)]
        drawn = [self._view(subject, random) for subject in subjects for _ in range(views)]
        return {key: torch.from_numpy(np.stack([view[key] for view in drawn])) for key in drawn[0]}

    def _usual_logits(self) -> np.ndarray:
        """Each finding's log-odds among the films of the same source and projection.

        These are added to the encoder's logits in training. It then gains nothing from telling that a film
        is a portable one, or comes from a source with more disease.
        """
        table = self.corpus.table
        strata = table[list(FINDINGS)].groupby([table["source"], table["portable"].fillna(0)])
        shares = strata.transform("mean").fillna(0).to_numpy(np.float32)
        # Where only the healthy films of a source have a finding's label, NIH's share stands in.
        shares = np.where(shares > 0, shares, np.nanmean(self.labels, 0)).clip(0.002, 0.9)
        return np.log(shares / (1 - shares))

    def _subject(self, row: int, random: Random) -> Subject:
        film, lesions = np.array(self.corpus.films[row]), None
        if self.labels[row, ABNORMAL] == 0 and random.random() < PAINTED_SHARE:
            film, lesions = painted(film, np.array(self.corpus.masks[row]), random)
        preprocessing = PREPROCESSINGS[random.choice(len(PREPROCESSINGS), p=PREPROCESSING_SHARES)]
        return Subject(row, film, lesions, preprocessing, random.random() < MIRRORED_SHARE)

    def _view(self, subject: Subject, random: Random) -> dict[str, np.ndarray]:
        row, mask = subject.row, np.array(self.corpus.masks[subject.row])
        turn = _motion(random, degrees=7, zoom=0, shift=0)
        if subject.mirrored:
            turn = np.array([[-1, 0, 1], [0, 1, 0], [0, 0, 1]]) @ turn
        film = _moved(reprocessed(subject.film, random), turn, cv2.BORDER_REPLICATE)
        # The mask moves a little apart from the film, since the lung model errs by as much.
        moved_mask = _moved(mask, _motion(random, degrees=2, zoom=0.07, shift=0.025) @ turn, cv2.BORDER_CONSTANT)
        across, down = _cell_centres(subject.preprocessing.box(moved_mask), turn)

        labels, places = self.labels[row].copy(), np.zeros((len(FINDINGS), GRID, GRID), np.float32)
        for finding, *box in self.corpus.boxes[row]:
            labels[finding] = 1
            places[finding] = np.maximum(places[finding], _inside(box, across, down))
        teacher = self._teacher_at(row, lung_box(mask), across, down)
        if subject.lesions is not None:
            labels[:], teacher[:] = np.nan, np.nan
            labels[[OPACITY, ABNORMAL]] = 1
            places[[OPACITY, ABNORMAL]] = _sampled(cv2.blur(subject.lesions, (13, 13)), across, down)
        return {
            "inputs": subject.preprocessing.apply(film[None], moved_mask[None])[0],
            "labels": labels,
            "usual_logits": self.usual_logits[row],
            "facts": self.facts[row],
            "places": places,
            "teacher": teacher,
        }

    def _teacher_at(self, row: int, box: tuple[float, ...], across: np.ndarray, down: np.ndarray) -> np.ndarray:
        """The teacher's features under each cell, (channels, GRID, GRID); NaN outside the box that it saw."""
        left, top, right, bottom = box
        across, down = (across - left) / (right - left), (down - top) / (bottom - top)
        grid = torch.from_numpy(np.stack([across, down], -1) * 2 - 1).float()[None]
        maps = torch.from_numpy(self.teacher[row]).float().reshape(1, PATCHES, PATCHES, -1).permute(0, 3, 1, 2)
        features = torch.nn.functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)[0].numpy()
        features[:, (grid[0].abs() > 1).any(-1).numpy()] = np.nan
        return features


def _motion(random: Random, degrees: float, zoom: float, shift: float) -> np.ndarray:
    """A random 3 × 3 motion about the centre, in shares of the frame."""
    angle = np.radians(random.triangular(-degrees, 0, degrees))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    motion = np.eye(3)
    motion[:2, :2] = rotation * np.exp(random.uniform(-zoom, zoom, 2))
    motion[:2, 2] = 0.5 - motion[:2, :2] @ (0.5, 0.5) + random.uniform(-shift, shift, 2)
    return motion


def _moved(image: np.ndarray, motion: np.ndarray, border: int) -> np.ndarray:
    in_pixels = motion[:2] * (1, 1, len(image))
    return cv2.warpAffine(image, in_pixels, image.shape, flags=cv2.INTER_CUBIC, borderMode=border)


def _cell_centres(box: tuple[float, ...], motion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the cells of a crop to `box` lay on the film before it was moved."""
    left, top, right, bottom = box
    steps = (np.arange(GRID) + 0.5) / GRID
    across, down = np.meshgrid(left + steps * (right - left), top + steps * (bottom - top))
    before = np.tensordot(np.linalg.inv(motion), np.stack([across, down, np.ones_like(across)]), 1)
    return before[0], before[1]


def _inside(box: list[float], across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """1 for cells well inside the box, falling to 0 just outside it."""
    left, top, right, bottom = box
    depth = np.minimum.reduce([across - left, right - across, down - top, bottom - down])
    return np.clip(0.5 + depth / 0.06, 0, 1)


def _sampled(image: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    columns, rows = ((at * len(image)).astype(np.float32) for at in (across, down))
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR)
