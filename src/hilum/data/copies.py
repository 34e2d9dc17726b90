"""Near-copies: one film saved again, at another size, depth or JPEG quality."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

GRID = 32
LENGTH = GRID * GRID
# The cosine from which two signatures are one film. Re-saved copies lie above 0.85, and among 10,000 real
# films no two different ones passed 0.7.
ALIKE = 0.8

SKETCH_BITS = 1024
ORDERS = 64
NEIGHBOURS = 8
CHUNK = 8192


def signature(pixels: np.ndarray) -> np.ndarray:
    """The fine pattern of ribs and vessels in the middle of a film, as LENGTH signed bytes.

    All chests share their broad shape, so that is taken away. What is left is squashed, so that a frame,
    a label or a pacemaker counts for no more than the area that it covers.
    """
    margin = len(pixels) // 8
    middle = pixels[margin : len(pixels) - margin, margin : len(pixels) - margin]
    small = cv2.resize(middle.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (3, 3), 0)
    return np.rint(127 * np.tanh(detail.ravel() / 2)).astype(np.int8)


def copy_sets(signatures: np.ndarray) -> np.ndarray:
    """A number for each image, equal for near-copies. Time grows as n log n.

    Each signature is sketched as the signs of random projections. Sorted by a few bytes of the sketch, copies
    tend to lie side by side, so only neighbours are compared, in many such orders.
    """
    count = len(signatures)
    sets = np.arange(count)
    if count < 2:
        return sets
    random = np.random.default_rng(0)
    sketches = _sketches(signatures, random)
    # Differing bits measure the angle. The margin is for chance, and for the centring, which widens angles.
    most_bits = 1.5 * SKETCH_BITS * np.arccos(ALIKE) / np.pi
    for _ in range(ORDERS):
        keys = np.ascontiguousarray(sketches[:, random.choice(sketches.shape[1], 4, replace=False)])
        order = np.argsort(keys.view("<u4").ravel(), kind="stable")
        words = sketches[order].view(np.uint64)
        found = []
        for gap in range(1, min(NEIGHBOURS + 1, count)):
            near = np.flatnonzero(np.bitwise_count(words[gap:] ^ words[:-gap]).sum(1) < most_bits)
            found.append(np.stack([order[near], order[near + gap]], 1))
        pairs = np.concatenate(found)
        pairs = pairs[sets[pairs[:, 0]] != sets[pairs[:, 1]]]
        pairs = pairs[likeness(signatures, pairs) >= ALIKE]
        if len(pairs):
            sets = _components(count, sets[pairs[:, 0]], sets[pairs[:, 1]])[sets]
    return sets


def likeness(signatures: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The cosine for each pair of rows."""
    cosines = np.empty(len(pairs))
    for start in range(0, len(pairs), CHUNK):
        a, b = (signatures[rows].astype(np.float32) for rows in pairs[start : start + CHUNK].T)
        lengths = np.linalg.norm(a, axis=1) * np.linalg.norm(b, axis=1)
        cosines[start : start + CHUNK] = np.einsum("ij,ij->i", a, b) / np.maximum(lengths, 1)
    return cosines


def linked(*codes: np.ndarray) -> np.ndarray:
    """A number for each row, equal for rows that share any of these codes, directly or through others."""
    rows = np.arange(len(codes[0]))
    firsts = []
    for code in codes:
        _, first, inverse = np.unique(code, return_index=True, return_inverse=True)
        firsts.append(first[inverse])
    return _components(len(rows), np.tile(rows, len(codes)), np.concatenate(firsts))


def joined(count: int, sets: list[list[int]]) -> np.ndarray:
    """A number for each of `count` rows, equal for rows that share one of these sets, directly or through others."""
    firsts = np.array([rows[0] for rows in sets for _ in rows], np.int64)
    members = np.array([row for rows in sets for row in rows], np.int64)
    return _components(count, firsts, members)


def _components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    graph = coo_array((np.ones(len(left), bool), (left, right)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def _sketches(signatures: np.ndarray, random: np.random.Generator) -> np.ndarray:
    planes = random.standard_normal((LENGTH, SKETCH_BITS), np.float32)
    # Centred, so that what the films share does not crowd them together; a few would be their own centre.
    centre = (signatures.sum(0) / (len(signatures) + 100)).astype(np.float32)
    chunks = (signatures[start : start + CHUNK] - centre for start in range(0, len(signatures), CHUNK))
    return np.concatenate([np.packbits(chunk @ planes > 0, axis=1) for chunk in chunks])
