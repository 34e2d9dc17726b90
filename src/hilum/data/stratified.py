"""The stratified group split: groups stay whole, and each part gets its share of every class and site."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

Cell = tuple[int, int]  # a class and a site; the site is ANY_SITE in the count of the whole class
ANY_SITE = -1


def stratified_group_split(
    groups: np.ndarray, labels: np.ndarray, sites: np.ndarray, shares: Sequence[float], random: np.random.Generator
) -> np.ndarray:
    """Each row's part. Where a class has too few groups for every part, the earlier parts come first."""
    members = np.unique(groups, return_inverse=True)[1]
    contents: list[Counter[Cell]] = [Counter() for _ in range(members.max(initial=-1) + 1)]
    for group, label, site in zip(members.tolist(), labels.tolist(), sites.tolist(), strict=True):
        contents[group][label, ANY_SITE] += 1
        contents[group][label, site] += 1
    class_sizes = np.bincount(labels).tolist()
    parts = [part for part, share in enumerate(shares) if share > 0]

    # Large groups first, each to the part that is furthest behind; the small ones then even things out.
    shuffled = random.permutation(len(contents))
    order = shuffled[np.argsort(-np.bincount(members)[shuffled], kind="stable")].tolist()
    # For each cell, how many images each part lacks of its share of the groups placed so far.
    shortfall_of: dict[Cell, list[float]] = defaultdict(lambda: [0.0] * len(shares))
    part_of = np.zeros(len(contents), np.int64)
    for group in order:
        needs = [0.0] * len(shares)
        for cell, count in contents[group].items():
            shortfalls = shortfall_of[cell]
            for part in parts:
                shortfalls[part] += count * shares[part]
                needs[part] += shortfalls[part] * count / class_sizes[cell[0]]
        part_of[group] = chosen = max(parts, key=needs.__getitem__)
        for cell, count in contents[group].items():
            shortfall_of[cell][chosen] -= count
    _fill_gaps(part_of, members, labels, parts)
    return part_of[members]


def _fill_gaps(part_of: np.ndarray, members: np.ndarray, labels: np.ndarray, parts: list[int]) -> None:
    """Give a part that lacks a class the smallest group that another part can spare."""
    sizes = np.bincount(members)
    groups, classes = np.unique(np.stack([members, labels]), axis=1)  # each class in each group, once
    held = np.zeros((max(parts) + 1, labels.max(initial=0) + 1), np.int64)  # groups, by part and class
    np.add.at(held, (part_of[groups], classes), 1)
    for part in parts:
        for label in np.unique(classes):
            if held[part, label]:
                continue
            # A group that is its part's last of some class may only move to an earlier part.
            is_last = np.bincount(groups, held[part_of[groups], classes] == 1, len(sizes)) > 0
            movable = groups[classes == label]
            movable = movable[~is_last[movable] | (part_of[movable] > part)]
            if len(movable):
                moved = movable[np.lexsort((sizes[movable], is_last[movable]))[0]]
                held[part_of[moved], classes[groups == moved]] -= 1
                held[part, classes[groups == moved]] += 1
                part_of[moved] = part
