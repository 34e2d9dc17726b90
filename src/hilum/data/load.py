"""From what the user gives to a Dataset: list, merge rows, choose, decode, group."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hilum.data.choosing import keep_classes, keep_findings, leave_out_combinations
from hilum.data.classes import Choice, Spec, choose_classes, labels_named
from hilum.data.columns import check_roles
from hilum.data.dataset import Dataset
from hilum.data.findings import choose_findings
from hilum.data.labels import label_key
from hilum.data.listing import Listing, some
from hilum.data.merging import NO_MAJORITY, merge_rows
from hilum.data.options import Options
from hilum.data.reading import read_listing
from hilum.data.sources import Data, list_sources
from hilum.errors import HilumError
from hilum.files import Location


def load_dataset(
    data: Data | Sequence[Data],
    *,
    classes: Spec | None = None,
    findings: Spec | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
    by: Sequence[str] = (),
    side: int = 256,
    min_classes: int = 2,
    allow_absent: bool = False,
) -> Dataset:
    """Read class folders, a zip, a sheet or a table, or a list of several in any mixture.

    `allow_absent` lets a chosen class or finding have no images. `min_classes` does not apply to findings.
    """
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise HilumError("No data was given; give a folder of class folders, a zip or a label sheet.")
    options = Options(
        columns=check_roles(columns or {}),
        images=Path(images).expanduser() if images else None,
        named=labels_named(classes) | labels_named(findings),
        has_classes=bool(labels_named(classes)),
        has_findings=bool(labels_named(findings)),
        several_sources=len(sources) > 1,
        by=tuple(by),
    )
    if options.has_classes and options.has_findings:
        raise HilumError("--classes gives each image one class, and --findings several findings; give only one.")
    listing = list_sources(sources, options)
    listed = list(dict.fromkeys(film.entry for film in listing.candidates if not film.missing))
    merge_rows(listing, options.named)
    if findings is not None and options.has_findings:
        dataset = _with_findings(listing, findings, options, side, allow_absent)
    else:
        dataset = _with_classes(listing, classes, options, side, min_classes, allow_absent)
    return replace(dataset, listed=listed)


def _with_findings(listing: Listing, spec: Spec, options: Options, side: int, allow_absent: bool) -> Dataset:
    findings = choose_findings(listing, spec, allow_absent)
    keep_findings(listing, findings)
    dataset = replace(read_listing(listing, side, options.off, findings), classes=findings.names)
    _check_not_empty(dataset)
    if findings.is_all and dataset.targets is not None and not allow_absent:
        # A column of zeros is a finding that a list of findings would not mention.
        occurring = [name for name, column in zip(findings.names, dataset.targets.T, strict=True) if 1 in column]
        return dataset.with_findings(occurring or findings.names)
    return dataset


def _with_classes(
    listing: Listing, spec: Spec | None, options: Options, side: int, min_classes: int, allow_absent: bool
) -> Dataset:
    if not options.has_classes:
        leave_out_combinations(listing, must_train=not allow_absent)
    if not allow_absent:
        _check_folders_not_empty(listing, options)
    labels = defaultdict(list)
    for film in listing.candidates:
        if film.label and film.conflict != NO_MAJORITY:
            labels[film.source].append(film.label)
    choice = choose_classes(labels.values(), spec, allow_absent)
    if listing.site_names:
        _check_each_source_chosen(listing, labels, choice)
        _check_sources_share_a_class(listing, labels, choice)
    keep_classes(listing, choice)
    dataset = read_listing(listing, side, options.off, None)

    present = set(dataset.table["label"])
    for name in choice.names:
        if name not in present and not allow_absent:
            raise HilumError(
                f"The class '{name}' has no usable image ({_chief_reason(dataset, name)}); "
                "mend its files, or leave it out of --classes."
            )
    _check_not_empty(dataset)
    if len(present) < min_classes:
        only = "one class has" if len(present) == 1 else "these classes have"
        raise HilumError(
            f"Only {only} images, {some(sorted(present))}{_lost_class(dataset, listing, choice)}; "
            f"give at least {min_classes} classes, as a folder each, as labels in a sheet or with --classes."
        )
    return replace(dataset, classes=choice.names or sorted(present))


def _check_folders_not_empty(listing: Listing, options: Options) -> None:
    labels = {label_key(film.label) for film in listing.candidates}
    for folder in listing.empty_folders:
        if label_key(Path(folder).name) in options.named - labels:
            raise HilumError(f"The folder '{folder}' holds no images; add some, or leave it out of --classes.")


def _check_each_source_chosen(listing: Listing, labels: Mapping[int, list[str]], choice: Choice) -> None:
    """A whole hospital must not drop out because it has other names for the classes."""
    for source, own in labels.items():
        if choice.class_of and choice.class_of.keys().isdisjoint(own):
            raise HilumError(
                f"--classes takes no label of {listing.site_names[source]}, which has {some(sorted(set(own)))}; "
                "give a class several names like 'TB=1|tuberculosis', or leave that data out."
            )


def _check_sources_share_a_class(listing: Listing, labels: Mapping[int, list[str]], choice: Choice) -> None:
    """`0` and `1` at one hospital, and `Normal` and `TB` at another, are hardly four classes."""
    if choice.rules:
        return
    classes = {source: {choice.class_of[label] for label in own} for source, own in labels.items()}
    several = {source: names for source, names in classes.items() if len(names) > 1}
    for source, names in several.items():
        elsewhere = set[str]().union(*(other for key, other in several.items() if key != source))
        if elsewhere and names.isdisjoint(elsewhere):
            raise HilumError(
                f"{listing.site_names[source]} has the labels {some(sorted(names))}, and the other data has "
                f"{some(sorted(elsewhere))}; say which are the same, like --classes 'Normal=0,TB=1', "
                "or list them all in --classes if they differ."
            )


def _check_not_empty(dataset: Dataset) -> None:
    if not len(dataset):
        raise HilumError(f"No image can be used ({_chief_reason(dataset)}); mend the files or their labels.")


def _lost_class(dataset: Dataset, listing: Listing, choice: Choice) -> str:
    """For a message: a class that the user meant to have, and why it has no images."""
    skipped = {item.label for item in dataset.skipped if item.label and item.kind != "ignored"}
    if lost := skipped - set(dataset.table["label"]) - set(choice.left_out):
        return f" ('{min(lost)}' has none: {_chief_reason(dataset, min(lost))})"
    return f" (there are none in {some(listing.empty_folders)})" if listing.empty_folders else ""


def _chief_reason(dataset: Dataset, label: str | None = None) -> str:
    items = [item for item in dataset.skipped if label in (None, item.label)]
    reasons = Counter(item.reason for item in items if item.kind != "ignored") or Counter(item.reason for item in items)
    return f"chiefly: {reasons.most_common(1)[0][0]}" if reasons else "its images have other classes' findings too"
