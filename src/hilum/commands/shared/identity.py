"""What makes two commands the same job, so that the second resumes the first or finds it finished."""

import hashlib
from pathlib import Path
from typing import Any

from hilum.recipes import Request
from hilum.recipes.schema import DEFAULTS

_SCHEDULE = "optimizer rate momentum weight_decay decay batch epochs max_steps patience"
# The recipe's keys in release 0.2, in their order. Never change this: released runs are known by a hash of them.
FIRST_KEYS = {
    "": "name description paper time seed folds view_check view_model lung_model train_anatomy masks region crop "
    "mask balance backbone weights head sensitivity coverage int8",
    "split": "test val calibration",
    "image": "size read_size median normalize",
    "augment": "flip rotate zoom stretch shift warp brightness contrast tone shading detail equalise noise",
    "net": "stages depth bands channels pool pool_size pool_stride hidden dropout",
    "fit": f"{_SCHEDULE} mode frozen_stages sizes head_first fixed_norm views penalty anchors",
    "gan": f"{_SCHEDULE} kind per_class start size base latent widths final_conv leak layout top_up level grow most "
    "judged cut",
    "lungs": f"{_SCHEDULE} size widths dropout stride batch_norm hardships",
}
PLANNED_SECTIONS = ("image.", "augment.", "net.", "fit.", "gan.")
FILE_KEYS = ("weights", "lung_model", "view_model", "masks", "gan.start")  # their values may be paths


def identity_of(request: Request) -> dict[str, Any]:
    """The first release's keys, and anything else only where the user set it. So a new key orphans no run."""
    values = request.recipe.flat()
    identity: dict[str, Any] = {}
    for section, keys in FIRST_KEYS.items():
        target = identity.setdefault(section, {}) if section else identity
        for key in keys.split():
            target[key] = values.pop(f"{section}.{key}" if section else key)
    identity["steps"] = request.steps

    # What is left in `values` came after the first release.
    identity |= {key: value for key, value in values.items() if key in request.given}
    if pinned := _pinned_at_default(request):
        identity["pinned"] = pinned
    if contents := _contents_of_files(request):
        identity["contents"] = contents
    return identity


def _pinned_at_default(request: Request) -> list[str]:
    """Setting a key to its default changes no value, but it stops `auto` from choosing another."""
    values = request.recipe.flat()
    if "auto" not in values.values():
        return []
    return sorted(key for key in request.given if key.startswith(PLANNED_SECTIONS) and values[key] == DEFAULTS[key])


def _contents_of_files(request: Request) -> dict[str, str]:
    """Replacing the file behind a key makes another job, though the recipe reads the same."""
    values, contents = request.recipe.flat(), {}
    for key in FILE_KEYS:
        path = Path(str(values[key])).expanduser()
        if values[key] == DEFAULTS[key] or not path.exists():
            continue
        files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
        contents[key] = hashlib.sha256("".join(map(digest_of, files)).encode()).hexdigest()
    return contents


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
