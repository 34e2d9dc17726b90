"""The first stages of every command: read, check the view, find the lungs."""

import hashlib
import re
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hilum.anatomy.lungs import MASK_SIDE, LungFinder, usable
from hilum.anatomy.region import Preprocessing
from hilum.anatomy.view import REFUSALS, ViewCheck
from hilum.data import Dataset, Skipped, load_dataset
from hilum.data.cache import Cache
from hilum.errors import HilumError
from hilum.evaluation.audit import audit
from hilum.files import Location
from hilum.images.reader import VERSION
from hilum.progress import log, progress
from hilum.recipes.schema import Recipe
from hilum.stack import Stack
from hilum.threads import batched, in_workers

CHUNK = 64
HEALTHY = re.compile(
    r"(?<![a-z])(normals?|healthy|neg|negatives?|no|non|not|none|others?|controls?|clear|false)(?![a-z])|^non?covid|^0$"
)


@dataclass(frozen=True)
class Request:
    """Where the data is, and how to read it."""

    data: Location | pd.DataFrame
    classes: str | Sequence[str] | None = None
    images: Location | None = None
    columns: Mapping[str, str] | None = None

    def load(self, side: int = 256, min_classes: int = 2, allow_absent: bool = False) -> Dataset:
        dataset = load_dataset(**vars(self), side=side, min_classes=min_classes, allow_absent=allow_absent)
        # The demo's films are all simulated, and stand in for real ones.
        return replace(dataset, table=dataset.table.assign(synthetic=False)) if is_demo(dataset) else dataset


def is_demo(dataset: Dataset) -> bool:
    return bool(dataset.table["file"].str.contains(r"(?:^|[/\\])simulated-[^/\\]+\.png$").all())


@dataclass(frozen=True, eq=False)
class Study:
    """The usable films with their lung masks, row by row."""

    dataset: Dataset
    masks: Stack  # the standard mask where the found one is implausible
    outlined: np.ndarray  # whether the found one is plausible
    refused: pd.DataFrame  # the table's rows that the view check turned away

    @property
    def labels(self) -> np.ndarray:
        return pd.Index(self.dataset.classes).get_indexer(self.dataset.table["label"]).astype(np.int64)

    @property
    def groups(self) -> np.ndarray:
        return self.dataset.table["group"].to_numpy()

    @property
    def synthetic(self) -> np.ndarray:
        return self.dataset.table["synthetic"].to_numpy(bool)

    def narrowed(self, dataset: Dataset) -> "Study":
        """The same for a data set that has lost some rows."""
        kept = np.flatnonzero(self.dataset.table["file"].isin(dataset.table["file"]))
        return replace(self, dataset=dataset, masks=self.masks.select(kept), outlined=self.outlined[kept])

    def framed(self, framing: Preprocessing, rows: np.ndarray) -> np.ndarray:
        return framing.frame(self.dataset.pixels.take(rows), self.masks.take(rows))

    def audit(self, seed: int = 0) -> dict[str, Any]:
        return audit(self.dataset.table, self.dataset.pixels, self.masks, self.dataset.classes, seed=seed)

    def flow(self) -> list[tuple[str, int]]:
        """From files and rows found to usable films. What was left out is negative."""
        skipped: list[Skipped] = self.dataset.skipped
        reasons = Counter(item.reason for item in skipped).most_common()
        lost = reasons[:6] + [("other reasons", sum(n for _, n in reasons[6:]))] * (len(reasons) > 6)
        found = ("Files and sheet rows found", len(self.dataset) + len(skipped))
        return [found, *((f"Left out: {why}", -count) for why, count in lost), ("Usable images", len(self.dataset))]


def framing_of(recipe: Recipe) -> Preprocessing:
    image = recipe.image
    return Preprocessing(image.size, image.read_size, recipe.region, recipe.crop, recipe.mask, image.median)


def examine(dataset: Dataset, lungs: LungFinder, view: ViewCheck | None) -> Study:
    refused = dataset.table.iloc[:0]
    if view:
        reasons = list[str]()
        _each_film(
            "Checking views",
            dataset,
            view.path,
            lambda films: [name.encode() for name in view.views(films)],
            lambda found: reasons.extend(REFUSALS[name.decode()] for name in found),
        )
        turned_away = np.array(reasons) != ""
        refused, dataset = dataset.table[turned_away], dataset.without(turned_away, reasons)

    masks, outlined = Stack((MASK_SIDE, MASK_SIDE)), list[bool]()

    def keep(found: list[bytes]) -> None:
        raw = np.frombuffer(b"".join(map(zlib.decompress, found)), np.uint8).reshape(-1, *masks.shape)
        sound, good = usable(raw)
        masks.extend(sound)
        outlined.extend(good)

    _each_film(
        "Finding lungs",
        dataset,
        lungs.path,
        lambda films: [zlib.compress(m.tobytes(), 1) for m in lungs.masks(films)],
        keep,
    )
    return Study(dataset, masks, np.array(outlined, bool), refused)


def study_for(dataset: Dataset, recipe: Recipe, quiet: bool = False) -> Study:
    """As `examine`, for training: every class must be left with films."""
    view = ViewCheck(recipe.view_model) if recipe.view_check else None
    study = examine(dataset, LungFinder(recipe.lung_model), view)
    counts = study.dataset.table["label"].value_counts()
    for name, lost in study.refused["label"].value_counts().items():
        if counts.get(name, 0) < min(lost, 4):
            raise HilumError(
                f"The view check refused {lost} of the {lost + counts.get(name, 0)} images of '{name}'; "
                "give frontal chest X-rays, or overrule it with --set view_check=false."
            )
    if not quiet:
        log.info(
            "Read %s; left out %d.",
            ", ".join(f"{counts.get(c, 0):,} {c}" for c in dataset.classes),
            len(study.dataset.skipped),
        )
    return study


def positive_class(dataset: Dataset, name: str | None) -> int | None:
    """The class to detect: the one named, else COVID, else of two the one that is not health, else the rarer."""
    classes = [each.casefold() for each in dataset.classes]
    if name is not None:
        if name.casefold() not in classes:
            raise HilumError(f"There is no class '{name}' to detect; choose from {', '.join(dataset.classes)}.")
        return classes.index(name.casefold())
    ill = [i for i, each in enumerate(classes) if not HEALTHY.search(each)]
    covid = [i for i in ill if "covid" in classes[i]]
    if len(covid) == 1:
        return covid[0]
    if len(classes) == 2:
        return ill[0] if len(ill) == 1 else dataset.classes.index(dataset.table["label"].value_counts().idxmin())
    return None


def _each_film(
    title: str,
    dataset: Dataset,
    model: Path,
    work: Callable[[np.ndarray], list[bytes]],
    take: Callable[[list[bytes]], None],
) -> None:
    """Hand `take` what `work` makes of the films, a chunk at a time, from the cache where it is there."""
    stamp = f"{hashlib.sha256(model.read_bytes()).hexdigest()[:16]}:{VERSION}:{dataset.pixels.shape[0]}"
    keys = [f"{stamp}:{digest}" for digest in dataset.table["digest"]]

    def complete(chunk: tuple[list[int], dict[str, bytes]]) -> tuple[list[bytes], dict[str, bytes]]:
        rows, found = chunk
        new = {keys[row]: row for row in rows if keys[row] not in found}
        made = dict(zip(new, work(dataset.pixels.take(list(new.values()))), strict=True)) if new else {}
        return [found.get(keys[row]) or made[keys[row]] for row in rows], made

    with Cache() as cache, progress(title, len(dataset)) as report:
        chunks = ((rows, cache.get_many(keys[row] for row in rows)) for rows in batched(range(len(keys)), CHUNK))
        for index, (results, made) in enumerate(in_workers(complete, chunks)):
            cache.put_many(made)
            take(results)
            report(index * CHUNK)
