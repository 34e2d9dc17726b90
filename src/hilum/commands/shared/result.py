"""What a command that fills a folder gives back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    """`metrics` is the content of the folder's JSON file."""

    folder: Path
    summary: list[str]
    metrics: dict[str, Any] = field(repr=False)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __fspath__(self) -> str:  # so that hilum.load(hilum.train(...)) works
        return str(self.folder)
