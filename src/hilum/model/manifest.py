"""manifest.json: what a model's folder holds, and proof that it is whole."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hilum.anatomy.region import Preprocessing
from hilum.errors import HilumError
from hilum.evaluation.decision import Decision
from hilum.evaluation.task import Task
from hilum.files import write_json

FORMAT = 2
NAME = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    classes: list[str]  # or findings
    preprocessing: Preprocessing
    decisions: list[Decision]  # one for classes, or one for each finding
    view_check: bool
    backbone: str
    int8: bool
    explains: str  # what the heat maps show
    findings: bool = False
    simulated: bool = False
    made: str = ""  # the date, which format 1 did not record
    # The run's headline figures: `metrics`, `audit` (the verdict), `cross_validated`, and perhaps `adapted`.
    results: dict[str, Any] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return Task(tuple(self.classes), None if self.findings else self.decision.positive, self.findings)

    @property
    def decision(self) -> Decision:
        """Of a model with classes."""
        (only,) = self.decisions
        return only

    def identity(self, checksums: Mapping[str, str]) -> str:
        """Tells this model from others, an adapted copy included. `checksums` are those of its files."""
        calibrations = [(decision.temperature, decision.bias, decision.threshold) for decision in self.decisions]
        return f"{zlib.crc32(json.dumps([checksums, calibrations], sort_keys=True).encode()):08x}"

    def write(self, folder: Path, files: Iterable[str]) -> None:
        """Call this last: it vouches for the other files."""
        stored = asdict(self)
        stored["framing"] = stored.pop("preprocessing")
        if not self.findings:
            (stored["decision"],) = stored.pop("decisions")
        checksums = {name: checksum(folder / name) for name in sorted(files)}
        write_json(folder / NAME, {"format": FORMAT, **stored, "files": checksums})

    @classmethod
    def read(cls, folder: Path) -> tuple["Manifest", dict[str, str]]:
        """The manifest, and its files with their checksums, each checked."""
        name = NAME
        try:
            stored = json.loads((folder / NAME).read_bytes())
            version = stored.pop("format")
            if version > FORMAT:
                raise HilumError(
                    f"{folder} has model format {version}, and this Hilum reads up to {FORMAT}; upgrade Hilum."
                )
            if version == 1:
                _migrate_format_1(stored)
            files = stored.pop("files")
            decisions = stored.pop("decisions", None) or [stored.pop("decision")]
            preprocessing = Preprocessing(**stored.pop("framing"))
            manifest = cls(**stored, preprocessing=preprocessing, decisions=list(map(Decision.from_dict, decisions)))
            for name, expected in files.items():
                if checksum(folder / Path(name).name) != expected:
                    raise ValueError("the checksum differs")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise HilumError(f"{folder / name} is damaged or missing; copy the model again, or retrain.") from error
        return manifest, files


def checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"


def _migrate_format_1(stored: dict[str, Any]) -> None:
    decision = stored["decision"]
    decision["conformal_thresholds"] = decision.pop("floors")
    del decision["guaranteed"]  # it counted films, where the guarantee takes patients
