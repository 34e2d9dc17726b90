"""What each shortcut probe is shown: a few numbers per film, none of them from the lungs."""

from pathlib import PurePath

import cv2
import numpy as np
import pandas as pd

from hilum.stack import Stack

GRID = 16  # cells a side: small enough for a burned-in letter to stand out in its cell
BORDER = 2  # cells, so the outer eighth
COMMONEST = 30  # values of a text column that get a feature


def file_facts(table: pd.DataFrame) -> np.ndarray:
    width, height, size = (table[column].to_numpy(float) for column in ("width", "height", "bytes"))
    numbers = [width, height, size, width / np.maximum(height, 1), size / np.maximum(width * height, 1)]
    formats = table["file"].map(lambda file: PurePath(str(file)).suffix.lower())
    return np.column_stack([*map(_ranks, numbers), _indicators(formats)])


def metadata(table: pd.DataFrame) -> np.ndarray:
    texts = [_indicators(table[column]) for column in ("site", "scanner", "view", "modality", "sex")]
    return np.column_stack([*texts, _ranks(table["age"].to_numpy(float))])


def surroundings(pixels: Stack, masks: Stack) -> tuple[np.ndarray, np.ndarray]:
    """Features of the border, and of everything but the lungs."""
    # Also blank where lungs usually are: a mask misses whited-out lung, and its outline can betray disease.
    usual = sum((batch > 127).sum(0) for batch in masks.batches(256)) > len(masks) / 4
    grids = [
        _cells(film, (mask > 127) | usual)
        for films, lungs in zip(pixels.batches(64), masks.batches(64), strict=True)
        for film, mask in zip(films, lungs, strict=True)
    ]
    cells = np.array(grids, np.float32)  # (n, 3, GRID, GRID)
    border = cells.copy()
    border[..., BORDER:-BORDER, BORDER:-BORDER] = 0
    return _with_regions(border), _with_regions(cells)


def _cells(film: np.ndarray, lungs: np.ndarray) -> list[np.ndarray]:
    """Each cell's mean, brightest pixel and amount of fine detail, with the lungs blanked."""
    if len(film) % GRID:
        side = GRID * round(len(film) / GRID)
        film = cv2.resize(film, (side, side))
    grown = cv2.dilate(lungs.astype(np.uint8), np.ones((5, 5), np.uint8))
    outside = 1 - cv2.resize(grown, film.shape[::-1], interpolation=cv2.INTER_NEAREST)
    detail = cv2.convertScaleAbs(cv2.Laplacian(film, cv2.CV_16S)) * outside
    film = film * outside
    rows = (GRID, len(film) // GRID, -1)
    return [
        film.reshape(rows).sum(1, np.uint16).reshape(GRID, GRID, -1).mean(2),
        film.reshape(rows).max(1).reshape(GRID, GRID, -1).max(2),
        detail.reshape(rows).sum(1, np.uint16).reshape(GRID, GRID, -1).mean(2),
    ]


def _with_regions(cells: np.ndarray) -> np.ndarray:
    """Add the peaks of larger regions, which catch a marker whose place varies."""
    n, kinds = cells.shape[:2]
    regions = cells.reshape(n, kinds, 4, GRID // 4, 4, GRID // 4).max(3).max(4)
    parts = [cells, regions, regions.max((2, 3)), cells.mean((2, 3))]
    return np.concatenate([part.reshape(n, -1) for part in parts], axis=1)


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """Ranks from 0 to 1, so that one huge file does not squash the rest; -1 where unknown."""
    return pd.Series(numbers).rank(pct=True).fillna(-1).to_numpy()


def _indicators(texts: pd.Series) -> np.ndarray:
    values = texts.fillna("")
    return np.column_stack([(values == text).to_numpy() for text in values.value_counts().index[:COMMONEST]])
