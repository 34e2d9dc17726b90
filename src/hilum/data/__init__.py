"""Folders, zips and sheets to one table of images; patients, near-copies, splits and the pixel cache."""

from hilum.data.cache import CacheInfo, cache_info, clear_cache
from hilum.data.dataset import Dataset
from hilum.data.fingerprints import Fingerprints
from hilum.data.listing import Skipped
from hilum.data.load import load_dataset
from hilum.data.splits import Fold, SplitPlan, plan_splits

__all__ = [
    "CacheInfo",
    "Dataset",
    "Fingerprints",
    "Fold",
    "Skipped",
    "SplitPlan",
    "cache_info",
    "clear_cache",
    "load_dataset",
    "plan_splits",
]
