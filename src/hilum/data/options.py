"""What the user said about how to read the data."""

from dataclasses import dataclass, field
from pathlib import Path

from hilum.data.columns import turned_off


@dataclass(frozen=True)
class Options:
    columns: dict[str, str] = field(default_factory=dict)  # role to the column's name
    images: Path | None = None
    named: frozenset[str] = frozenset()  # the keys of the labels that --classes or --findings spells out
    has_classes: bool = False
    has_findings: bool = False
    may_be_unlabelled: bool = False  # the films are only to be looked at
    several_sources: bool = False  # --images and --column then apply to the sheets that they fit
    by: tuple[str, ...] = ()  # further columns to keep

    @property
    def off(self) -> set[str]:
        return turned_off(self.columns)

    @property
    def describes_sheet(self) -> bool:
        return self.images is not None or set(self.columns) != self.off
