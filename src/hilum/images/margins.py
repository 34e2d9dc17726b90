"""Finding the film on a page: inside white, light or coloured margins, or a plot's axes.

Black bars stay. Many ordinary films have them, and the networks were trained with them.
"""

import math
from functools import lru_cache

import cv2
import numpy as np

from hilum.images.colour import VISIBLE_CHROMA
from hilum.images.geometry import WHOLE, Box
from hilum.images.limits import MIN_SIDE

TOLERANCE = 8  # levels by which a margin's pixels may differ, as they do after JPEG
LIGHT = 112  # a grey margin below this level counts as a black bar
THINNEST = 0.04  # all four margins together, in shares of the sides; the bright edge of a real film is thinner
MOST_LAYERS = 3  # such as a white figure on a grey slide
PROBE_POINTS = 32
PROBE_DEPTH = 0.01  # of the picture's side: past a thin outline around the page
LARGE_PIECE = 0.25  # of the largest piece's area; lettering and a colour bar are smaller
TICK_REACH = 0.05  # of the film's side
THICKEST_FRAME = 0.005  # of the film's side
BLURRED_LINES = 3  # a resized edge is spread over this many
BLENDED = 0.2  # of the way from the film's brightness to the margin's, for a line that belongs to both
STEP = 32  # levels from the margin's colour, which a film that fades in does not reach in one line
# Shares of a row or column.
FLANKS = 0.1
SPARSE = 0.25  # tick marks, and JPEG's ringing
SOLID = 0.6  # the film
UNBROKEN = 0.95  # a ruled line


def find_film(pixels: np.ndarray) -> Box:
    """The part of a picture inside its margins. `pixels` is uint8, grey or RGB."""
    height, width = pixels.shape[:2]
    left, top, right, bottom = 0, 0, width, height
    for _ in range(MOST_LAYERS):
        margins = _margins(pixels[top:bottom, left:right])
        if margins is None:
            break
        left, top, right, bottom = left + margins[0], top + margins[1], right - margins[2], bottom - margins[3]
    if (right - left, bottom - top) == (width, height):
        return WHOLE
    return Box(left / width, top / height, right / width, bottom / height)


def _margins(pixels: np.ndarray) -> list[int] | None:
    """The pixels to trim at the left, top, right and bottom, or None if there is no margin."""
    background = _background(pixels)
    if background is None:
        return None
    ink = cv2.inRange(pixels, background - TOLERANCE, background + TOLERANCE) == 0
    piece = _main_piece(ink)
    if piece is None:
        return None
    rows, columns = piece
    height, width = ink.shape
    outside = [columns.start, rows.start, width - columns.stop, height - rows.stop]
    sides = _from_each_side(pixels[rows, columns])
    edges = [_straight_edge(lines, background) for lines in sides]

    # An overexposed abdomen is flat and white too, but it fades into the film with no straight edge.
    shares = np.divide(outside, [width, height, width, height])
    if sum(share for share, edge in zip(shares, edges, strict=True) if edge is not None) < THINNEST:
        return None
    has_ticks = any(edges)
    margins = []
    for margin, edge, lines in zip(outside, edges, sides, strict=True):
        if margin and edge is not None:
            frame = _frame_lines(lines[edge:]) if has_ticks else 0
            margin += edge + (frame or _blended_lines(lines[edge:], background))
        margins.append(margin)
    return margins


def _background(pixels: np.ndarray) -> np.ndarray | None:
    """The colour of a side that is flat and is no black bar. Most films stop here, at the cost of 256 pixels."""
    lines = pixels[_probes(*pixels.shape[:2])].reshape(-1, PROBE_POINTS, 3 if pixels.ndim == 3 else 1)
    flat = np.ptp(lines, axis=1).max(axis=1) <= TOLERANCE
    for line in lines[flat]:
        channels = line[0].tolist()
        if max(channels) >= LIGHT or max(channels) - min(channels) >= VISIBLE_CHROMA:
            return np.median(line, axis=0)
    return None


@lru_cache(maxsize=64)
def _probes(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of points along each side: on the outermost line, and on one a little further in."""
    depths = [0, 1, PROBE_DEPTH, 1 - PROBE_DEPTH]
    across = np.repeat(depths, PROBE_POINTS)
    along = np.tile((np.arange(PROBE_POINTS) + 0.5) / PROBE_POINTS, len(depths))
    rows = np.concatenate([across, along]) * (height - 1)
    columns = np.concatenate([along, across]) * (width - 1)
    return rows.round().astype(np.intp), columns.round().astype(np.intp)


def _main_piece(ink: np.ndarray) -> tuple[slice, slice] | None:
    """The rows and columns around the large connected pieces of ink, if those could be a film."""
    pieces = cv2.connectedComponentsWithStats(ink.view(np.uint8))[2][1:]  # the first is the background
    if not len(pieces):
        return None
    areas = pieces[:, cv2.CC_STAT_AREA]
    x, y, widths, heights, areas = pieces[areas >= LARGE_PIECE * areas.max()].T
    rows = slice(int(y.min()), int((y + heights).max()))
    columns = slice(int(x.min()), int((x + widths).max()))
    inside = ink[rows, columns]
    if min(inside.shape) < MIN_SIDE or inside.mean() < SOLID:
        return None
    return rows, columns


def _from_each_side(picture: np.ndarray) -> list[np.ndarray]:
    """The picture's lines from the outside in, as seen from the left, top, right and bottom."""
    columns = picture.swapaxes(0, 1)
    return [columns, picture, columns[::-1], picture[::-1]]


def _distances(lines: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Each pixel's distance from the margin's colour, in the channel where it is largest."""
    return np.abs(np.atleast_3d(lines) - background).max(axis=2)


def _straight_edge(lines: np.ndarray, background: np.ndarray) -> int | None:
    """The number of lines, such as those of tick marks, before the film starts all at once. None if it fades in."""
    distances = _distances(lines[: round(TICK_REACH * len(lines)) + BLURRED_LINES], background)
    shares = (distances > TOLERANCE).mean(axis=1)
    if (shares >= SOLID).any():
        edge = int(np.argmax(shares >= SOLID))
        if (shares[: max(0, edge - BLURRED_LINES)] <= SPARSE).all():
            return edge
    # Where a bright abdomen meets a white margin, only the darker flanks show the edge.
    return 0 if (distances[0] >= STEP).mean() >= FLANKS else None


def _frame_lines(lines: np.ndarray) -> int:
    """The number of lines that the frame of a plot's axes takes: up to the last one that is dark from end to end."""
    outermost = lines[: math.ceil(THICKEST_FRAME * len(lines))]
    brightness = np.atleast_3d(outermost).max(axis=2)
    dark = np.flatnonzero((brightness < LIGHT).mean(axis=1) >= UNBROKEN)
    return int(dark[-1]) + 1 if len(dark) else 0


def _blended_lines(lines: np.ndarray, background: np.ndarray) -> int:
    """1 if resizing has mixed the film's outermost line with the margin, which would pass for its brightest part."""
    outer, inner = _distances(lines[:2], background)
    return int(np.mean(outer < (1 - BLENDED) * inner) >= SOLID)
