"""Folders, zips and sheets to one table of images; patients, near-copies, splits and the pixel cache."""

from hilum.data.cache import CacheInfo, cache_info, clear_cache
from hilum.data.dataset import Dataset
from hilum.data.fingerprints import Fingerprints
from hilum.data.labels import NO_FINDING, label_key, own_names
from hilum.data.listing import Skipped
from hilum.data.load import load_dataset
from hilum.data.positive import positive_class
from hilum.data.splits import SplitPlan, plan_splits, site_folds
from hilum.data.splitter import Fold

__all__ = [
    "NO_FINDING",
    "CacheInfo",
    "Dataset",
    "Fingerprints",
    "Fold",
    "Skipped",
    "SplitPlan",
    "cache_info",
    "clear_cache",
    "label_key",
    "load_dataset",
    "own_names",
    "plan_splits",
    "positive_class",
    "site_folds",
]
