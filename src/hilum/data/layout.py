"""Which level of a tree of folders holds the splits, which the sites and which the classes."""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from hilum.data.labels import label_key
from hilum.data.listing import some, split_names
from hilum.data.positive import sounds_like_class
from hilum.errors import HilumError

# Folders that hold files without saying anything about them.
PLAIN = re.compile(r"(images?|imgs?|dicoms?)([-_ ]?\d+)?", re.IGNORECASE)
# What may surround a split's name, as in `stage_2_train_images`, `external_test` or `test_set2`.
AROUND_SPLIT = re.compile(r"(?:stage_\d_|(?:ex|in)ternal[-_ ]?(?=test))?(.+?)(?:[-_ ]?(?:set|data|images))?[-_ ]?\d?")
SITE_NAME = re.compile(r"hospital|clinic|klinik|infirmary|cent(er|re)|site")
# The parts that people divide a class into.
SUBFOLDER_NAME = re.compile(r".*\d.*|pa|ap|frontal|lateral|male|female|old|new|png|jpe?g|dcm|raw|originals?")
BINARY_CLASSES = ({"0", "1"}, {"yes", "no"}, {"y", "n"}, {"true", "false"})
MOST_CLASSES = 20

Folders = tuple[str, ...]


class Place(NamedTuple):
    split: str
    site: str
    below: Folders  # the class's folder and those within it; empty outside any class


class _Path(NamedTuple):
    """A folder's path, divided at the split's folder. Without one, all of it is `above`."""

    above: Folders
    split: str
    below: Folders


def read_layout(homes: set[Folders], everywhere: set[Folders], named: Collection[str]) -> dict[Folders, Place]:
    """The place of every folder. `homes` are those that hold images, and `named` the classes that the user chose."""
    splits = split_names({_split_word(name) for folders in homes for name in folders})
    paths = {folders: _divided(folders, splits) for folders in everywhere}
    places = _with_splits(paths, homes)
    if _sites_come_first({places[folders].below for folders in homes} - {()}, named):
        return {
            folders: Place(split, below[0] if below else site, below[1:])
            for folders, (split, site, below) in places.items()
        }
    return places


def is_split_folder(name: str) -> bool:
    return _split_word(name) in split_names({"train"})


def _split_word(name: str) -> str:
    found = AROUND_SPLIT.fullmatch(name.lower())
    return found[1] if found else ""


def _divided(folders: Folders, splits: dict[str, str]) -> _Path:
    names = tuple(folder for folder in folders if not PLAIN.fullmatch(folder))
    for index, folder in enumerate(names):
        if split := splits.get(_split_word(folder)):
            below = tuple(name for name in names[index + 1 :] if name != folder)  # train/train/ from unzipping
            return _Path(names[:index], split, below)
    return _Path(names, "", ())


def _with_splits(paths: dict[Folders, _Path], homes: set[Folders]) -> dict[Folders, Place]:
    in_splits = [paths[folders] for folders in homes if paths[folders].split]
    wrappers = _wrappers({paths[folders].above for folders in homes})
    splits_of = defaultdict(set)  # for each folder directly below a split
    for _, split, below in in_splits:
        if below:
            splits_of[below[0].casefold()].add(split)
    _check_beside_splits(in_splits, [paths[folders] for folders in homes], set(splits_of))

    # In class/train/... the folders above the splits differ, and no folder below them is in two splits.
    parents = {path.above for path in in_splits if path.above}
    parents_differ = len({parent[-1] for parent in parents}) > 1
    class_first = parents_differ and all(len(splits) == 1 for splits in splits_of.values())
    if parents_differ and len(splits_of) > 1:  # a patient's folder may be in two splits, and a class's in only one
        above_are_classes = any(sounds_like_class(parent[-1]) for parent in parents)
        if above_are_classes != any(map(sounds_like_class, splits_of)):
            class_first = above_are_classes
    # Otherwise, folders side by side that each hold their own splits are sites.
    site_first = parents_differ and not class_first and len({len(parent) for parent in parents}) == 1

    places = {}
    for folders, (above, split, below) in paths.items():
        depth = next(depth for depth in range(len(above), -1, -1) if above[:depth] in wrappers)
        unwrapped = above[depth:]
        if split and splits_of and not class_first:
            places[folders] = Place(split, above[-1] if site_first and above else "", below)
        elif split:
            places[folders] = Place(split, "", unwrapped + below)
        elif unwrapped and splits_of and not class_first and unwrapped[0].casefold() not in splits_of:
            places[folders] = Place("", "", ())  # something else that lies beside train/ and test/
        else:
            places[folders] = Place("", "", unwrapped)
    return places


def _check_beside_splits(in_splits: list[_Path], paths: list[_Path], classes: set[str]) -> None:
    """A folder of the same classes beside train/ may be more training data or a test, and guessing could leak."""
    for parent in {path.above for path in in_splits if path.split == "train"}:
        depth = len(parent)
        for above, split, _ in paths:
            beside = not split and above[:depth] == parent and len(above) > depth + 1
            if beside and above[depth].casefold() not in classes and above[depth + 1].casefold() in classes:
                raise HilumError(
                    f"The folder '{above[depth]}' lies beside the training folder and holds the same classes; "
                    "rename it test or val, or move its images into the training folder."
                )


def _wrappers(homes: set[Folders]) -> set[Folders]:
    """Folders that only wrap the classes: a lone one, as zips have, or one that repeats its neighbours."""
    children = defaultdict(set)
    for folders in homes:
        for depth, name in enumerate(folders):
            children[folders[:depth]].add(name)
    wrappers: list[Folders] = [()]
    for wrapper in wrappers:
        neighbours = children[wrapper]
        for name in neighbours:
            inside = children[(*wrapper, name)]
            if not inside or len(neighbours) > len(inside) + 1 or not neighbours - {name} <= inside:
                continue
            if not _is_class_of_patients(name, inside):
                wrappers.append((*wrapper, name))
    return set(wrappers)


def _is_class_of_patients(name: str, inside: set[str]) -> bool:
    """`covid/MRN5003/…` is one class, though nothing lies beside it."""
    numbered = all(re.search(r"\d", child) and not sounds_like_class(child) for child in inside)
    return numbered and sounds_like_class(name) and any(re.search(r"\d\d", child) for child in inside)


def _sites_come_first(homes: set[Folders], named: Collection[str]) -> bool:
    """Whether these paths are hospital/class rather than class/subfolder. Both have one shape, so names decide."""
    if any(len(folders) < 2 for folders in homes):
        return False
    inner_of = defaultdict(set)
    for folders in homes:
        inner_of[label_key(folders[0])].add(label_key(folders[1]))
    outer = set(inner_of)
    inner = set[str]().union(*inner_of.values())
    if len(outer) < 2 or not 2 <= len(inner) <= MOST_CLASSES or outer & set(named):
        return False
    if inner & set(named):
        return True
    if _hold_classes(outer) and not all(map(SITE_NAME.search, outer)):
        return False
    if _hold_classes(inner):
        return True
    if all(SUBFOLDER_NAME.fullmatch(name) or SITE_NAME.search(name) for name in inner):
        return False
    if any(map(SITE_NAME.search, outer)):
        return True
    if all(names == inner for names in inner_of.values()):
        raise HilumError(
            f"Either {some(sorted(outer), 4)} or the folders within them, {some(sorted(inner), 4)}, "
            "could be the classes; name the classes with --classes."
        )
    return False


def _hold_classes(names: set[str]) -> bool:
    return names in BINARY_CLASSES or any(map(sounds_like_class, names))
