"""What several commands are told about their data. This loads no library, so that `--help` is quick."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from hilum.files import Location

if TYPE_CHECKING:
    import pandas as pd

Data: TypeAlias = "Location | pd.DataFrame | Sequence[Location | pd.DataFrame]"
Names: TypeAlias = str | Sequence[str] | None
Columns: TypeAlias = Mapping[str, str] | None
Settings: TypeAlias = Mapping[str, object] | None


@dataclass(frozen=True)
class DataOptions:
    """Where the data is, and how to read it."""

    data: Data
    classes: Names = None
    images: Location | None = None
    columns: Columns = None
    findings: Names = None
    by: Sequence[str] = ()  # columns of the sheet to keep, for scores by their values

    def named(self) -> str:
        """The data, as a report names it."""
        several = self.data if isinstance(self.data, list | tuple) else [self.data]
        return ", ".join(str(one) if isinstance(one, str | os.PathLike) else "a pandas table" for one in several)
