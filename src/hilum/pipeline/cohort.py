"""The first stages of every command: read the films, check their view, and find their lungs."""

import hashlib
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from hilum.anatomy.lungs import MASK_SIDE, LungFinder, usable
from hilum.anatomy.region import Preprocessing
from hilum.anatomy.view import REFUSALS, ViewCheck
from hilum.data import Dataset, load_dataset, positive_class
from hilum.data.cache import Cache
from hilum.errors import HilumError
from hilum.evaluation.audit import Audited
from hilum.evaluation.task import UNKNOWN, Task
from hilum.images.reader import VERSION
from hilum.options import DataOptions
from hilum.progress import progress
from hilum.recipes.schema import Recipe
from hilum.stack import Stack
from hilum.threads import batched, in_workers
from hilum.training.examples import Examples

CHUNK = 64
LATERAL_OF_PATIENT = "a lateral view, whose patient also has a frontal film"
FEWEST_KEPT = 4  # films of a class that the view check must leave, if it refuses more than that
SIMULATED_NAME = r"(?:^|[/\\])simulated-[^/\\]+\.png$"


@dataclass(frozen=True, eq=False)
class Cohort:
    """The usable films, row by row: their pixels and facts, their lung masks, their labels, patients and sites."""

    dataset: Dataset
    task: Task
    masks: Stack  # the standard mask, where the one that was found is implausible
    outlined: np.ndarray  # whether the one that was found is plausible
    lungs: LungFinder
    view: ViewCheck | None

    def __len__(self) -> int:
        return len(self.dataset)

    @cached_property
    def targets(self) -> np.ndarray:
        """(films, questions), as `Task` describes them."""
        if self.dataset.targets is not None:
            return np.nan_to_num(self.dataset.targets, nan=UNKNOWN).astype(np.int64)
        return pd.Index(self.task.names).get_indexer(self.dataset.table["label"]).astype(np.int64)[:, None]

    @property
    def groups(self) -> np.ndarray:
        """A number for each patient. Near-copies of one film share it too."""
        return self.dataset.table["group"].to_numpy()

    @property
    def synthetic(self) -> np.ndarray:
        return self.dataset.table["synthetic"].to_numpy(bool)

    def counts(self) -> dict[str, int]:
        """Films of each class, or with each finding."""
        having = (self.task.indicators(self.targets) == 1).sum(0)
        return dict(zip(self.task.names, having.tolist(), strict=True))

    def narrowed(self, dataset: Dataset) -> "Cohort":
        """The same for a data set that has lost some rows."""
        kept = np.flatnonzero(self.dataset.table["file"].isin(dataset.table["file"]))
        return replace(self, dataset=dataset, masks=self.masks.select(kept), outlined=self.outlined[kept])

    def inputs(self, preprocessing: Preprocessing, rows: np.ndarray) -> np.ndarray:
        """What a network is shown of these films."""
        return preprocessing.apply(self.dataset.pixels.take(rows), self.masks.take(rows))

    def examples(self, preprocessing: Preprocessing) -> Examples:
        """The cohort as a trainer sees it."""
        sites = pd.factorize(self.dataset.table["site"])[0]
        return Examples(
            partial(self.inputs, preprocessing), self.task, self.targets, self.groups, sites, self.synthetic
        )

    def for_audit(self, rows: np.ndarray | None = None) -> Audited:
        """These films or all of them, less the synthetic ones."""
        rows = np.arange(len(self)) if rows is None else rows
        everything = Audited(self.task, self.targets, self.dataset.table, self.dataset.pixels, self.masks)
        return everything.select(rows[~self.synthetic[rows]])


def read(data: DataOptions, side: int = 256, min_classes: int = 2, allow_absent: bool = False) -> Dataset:
    """Stage 1: folders, zips and sheets become one table, and each file becomes grey pixels of this side."""
    dataset = load_dataset(**vars(data), side=side, min_classes=min_classes, allow_absent=allow_absent)
    if is_demo(dataset):  # its films are all simulated, and stand in for real ones
        return replace(dataset, table=dataset.table.assign(synthetic=False))
    return dataset


def is_demo(dataset: Dataset) -> bool:
    return bool(dataset.table["file"].str.contains(SIMULATED_NAME).all())


def task_of(dataset: Dataset, positive: object = None, sensitivity: float = 0) -> Task:
    """`positive` is the class that the user wants to detect. A `sensitivity` cannot be set without one."""
    if dataset.targets is not None:
        if positive is not None:
            raise HilumError("Every finding is one to detect, so --positive does not go with --findings; drop it.")
        return Task(tuple(dataset.classes), findings=True)
    if sensitivity and len(dataset.classes) != 2:
        raise HilumError("A sensitivity can be asked for with two classes only; merge them with --classes.")
    return Task(tuple(dataset.classes), positive_class(dataset.classes, positive, needed=bool(sensitivity)))


def examine(dataset: Dataset, task: Task, lungs: LungFinder, view: ViewCheck | None) -> Cohort:
    """Stages 2 and 3: leave out whatever is not a frontal chest, and outline the lungs of the rest."""
    if view:
        refusals = _refusals(dataset, view)
        beside_frontal = _laterals_beside_a_frontal(dataset, refusals)
        dataset, refusals = dataset.without(beside_frontal, LATERAL_OF_PATIENT), refusals[~beside_frontal]
        dataset = dataset.without(refusals != "", refusals, kind="unusable")
    masks, outlined = _lung_masks(dataset, lungs)
    return Cohort(dataset, task, masks, outlined, lungs, view)


def examine_for_training(dataset: Dataset, task: Task, recipe: Recipe) -> Cohort:
    """With the recipe's own lung and view models. The view check must leave every class some films."""
    view = ViewCheck(recipe.view_model) if recipe.view_check else None
    cohort = examine(dataset, task, LungFinder(recipe.lung_model), view)
    before, after = dataset.table["label"].value_counts(), cohort.dataset.table["label"].value_counts()
    sizes = {f"images of '{name}'": (before[name], after.get(name, 0)) for name in before.index}
    if task.findings:
        sizes = {"images": (len(dataset), len(cohort))}
    for what, (found, kept) in sizes.items():
        if kept < min(found - kept, FEWEST_KEPT):
            raise HilumError(
                f"The view check refused {found - kept} of the {found} {what}; "
                "give frontal chest X-rays, or overrule it with --set view_check=false."
            )
    return cohort


def _refusals(dataset: Dataset, view: ViewCheck) -> np.ndarray:
    """For each film, why it is not a frontal chest; empty if it is one."""

    def check(films: np.ndarray) -> list[bytes]:
        return [name.encode() for name in view.views(films)]

    chunks = _through_cache("Checking views", dataset, view.path, check)
    return np.array([REFUSALS[name.decode()] for chunk in chunks for name in chunk], str)


def _laterals_beside_a_frontal(dataset: Dataset, refusals: np.ndarray) -> np.ndarray:
    """Their patient is scored on a frontal film with the same label, so leaving them out misses no one."""
    cases = dataset.table.groupby(["group", "label"]).ngroup().to_numpy()
    return (refusals == REFUSALS["lateral"]) & np.isin(cases, cases[refusals == ""])


def _lung_masks(dataset: Dataset, lungs: LungFinder) -> tuple[Stack, np.ndarray]:
    def find(films: np.ndarray) -> list[bytes]:
        return [zlib.compress(mask.tobytes(), 1) for mask in lungs.masks(films)]

    masks, outlined = Stack((MASK_SIDE, MASK_SIDE)), list[bool]()
    for chunk in _through_cache("Finding lungs", dataset, lungs.path, find):
        found = np.frombuffer(b"".join(map(zlib.decompress, chunk)), np.uint8).reshape(-1, *masks.shape)
        to_use, plausible = usable(found)
        masks.extend(to_use)
        outlined.extend(plausible)
    return masks, np.array(outlined, bool)


def _through_cache(
    title: str, dataset: Dataset, model: Path, work: Callable[[np.ndarray], list[bytes]]
) -> Iterator[list[bytes]]:
    """What `work` makes of each film with this model, a chunk at a time. Nothing is worked out twice."""
    model_digest = hashlib.sha256(model.read_bytes()).hexdigest()[:16]
    side = dataset.pixels.shape[0]
    keys = [f"{model_digest}:{VERSION}:{side}:{digest}" for digest in dataset.table["digest"]]

    def complete(chunk: tuple[list[int], dict[str, bytes]]) -> tuple[list[bytes], dict[str, bytes]]:
        rows, cached = chunk
        missing = {keys[row]: row for row in rows if keys[row] not in cached}
        new = {}
        if missing:
            new = dict(zip(missing, work(dataset.pixels.take(list(missing.values()))), strict=True))
        return [cached.get(keys[row]) or new[keys[row]] for row in rows], new

    # The cache is used from this thread alone, while the workers run the model.
    with Cache() as cache, progress(title, len(dataset)) as report:
        chunks = ((rows, cache.get_many(keys[row] for row in rows)) for rows in batched(range(len(keys)), CHUNK))
        for index, (results, new) in enumerate(in_workers(complete, chunks)):
            cache.put_many(new)
            yield results
            report(index * CHUNK)
