"""A model's folder: finding it, and writing it."""

import shutil
from pathlib import Path

from safetensors.numpy import save

from hilum.anatomy.graph import WEIGHTS
from hilum.errors import HilumError
from hilum.evaluation.out_of_distribution import OutOfDistributionDetector
from hilum.files import Location
from hilum.model import manifest
from hilum.model.network import CLASSIFIER, ENCODER, Network

LUNGS, VIEW, DETECTOR = "lungs.onnx", "view.onnx", "novelty.safetensors"
READY_MADE = "chest"  # the shipped findings model, whose folder is that of the shipped networks


def find_model(run: Location) -> Path:
    """The folder of the model that `run` names: a run's folder, the `model` folder in it, or `chest`."""
    path = Path(run).expanduser()
    if path == Path(READY_MADE) and not path.is_dir():
        return WEIGHTS
    folder = path / "model" if (path / "model").is_dir() else path
    if any((folder / name).exists() for name in (manifest.NAME, CLASSIFIER, ENCODER)):
        return folder
    if (path / ".work").is_dir():
        raise HilumError(f"{path} holds no finished model; run its train command again to finish it.")
    raise HilumError(f"{path} holds no finished model; give a run's folder.")


def write_model(
    folder: Path,
    description: manifest.Manifest,
    network: Network,
    detector: OutOfDistributionDetector,
    lung_model: Path,
    view_model: Path,
) -> None:
    """The folder carries its own lung and view models, since a later release may change the shipped ones."""
    files = network.files()
    files[DETECTOR] = save(detector.arrays())
    files[LUNGS] = lung_model.read_bytes()
    files[VIEW] = view_model.read_bytes()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    description.write(folder, files)
