"""manifest.json: what a model's folder holds, and proof that it is whole."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hilum.anatomy.region import Preprocessing
from hilum.errors import HilumError
from hilum.evaluation.decision import Decision
from hilum.files import write_json

FORMAT = 1
NAME = "manifest.json"
CLASSIFIER, TREES, NOVELTY = "classifier.onnx", "trees.json", "novelty.safetensors"
LUNGS, VIEW = "lungs.onnx", "view.onnx"


@dataclass(frozen=True)
class Manifest:
    classes: list[str]
    framing: Preprocessing
    decision: Decision
    view_check: bool
    backbone: str
    int8: bool
    explains: str  # what the heat maps show
    simulated: bool = False
    # The run's headline figures: `metrics`, `audit` (the verdict) and `cross_validated`.
    results: dict[str, Any] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        """Call this last: it vouches for the other files."""
        files = {path.name: _checksum(path) for path in sorted(folder.iterdir()) if path.name != NAME}
        write_json(folder / NAME, {"format": FORMAT, **asdict(self), "files": files})

    @classmethod
    def read(cls, folder: Path) -> tuple["Manifest", list[str]]:
        """The manifest and the names of the files, each checked."""
        name = NAME
        try:
            stored = json.loads((folder / NAME).read_bytes())
            if (version := stored.pop("format")) > FORMAT:
                raise HilumError(
                    f"{folder} has model format {version}, and this Hilum reads up to {FORMAT}; upgrade Hilum."
                )
            files = stored.pop("files")
            parts = {"framing": Preprocessing(**stored["framing"]), "decision": Decision.from_dict(stored["decision"])}
            manifest = cls(**stored | parts)
            for name, checksum in files.items():
                if _checksum(folder / Path(name).name) != checksum:
                    raise ValueError("the checksum differs")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise HilumError(f"{folder / name} is damaged or missing; copy the model again, or retrain.") from error
        return manifest, list(files)


def _checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"
