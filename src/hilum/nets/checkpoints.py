"""Reading the tensors in a weights file. No code in the file is ever run."""

import io
import pickletools
import zipfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

Weights = dict[str, Tensor]

# TorchXRayVision publishes a pickle of the whole network, not of its weights. These are the classes in it.
PICKLED_LAYERS = (
    "torchxrayvision.models.DenseNet",
    "torchxrayvision.models._DenseBlock",
    "torchxrayvision.models._DenseLayer",
    "torchxrayvision.models._Transition",
    "torch.nn.modules.activation.ReLU",
    "torch.nn.modules.batchnorm.BatchNorm2d",
    "torch.nn.modules.container.Sequential",
    "torch.nn.modules.conv.Conv2d",
    "torch.nn.modules.linear.Linear",
    "torch.nn.modules.pooling.AvgPool2d",
    "torch.nn.modules.pooling.MaxPool2d",
)
# In torch's format from before version 1.6, the content follows a magic number, a version and facts about the system.
LEGACY_HEADER_PICKLES = 3
SAFETENSORS_HEADER_START = 8  # its JSON header follows an 8-byte length


class _PickledLayer:
    """Stands in for each of `PICKLED_LAYERS`. It has no methods, since a layer's attributes could hide them."""


def _weights_of(layer: _PickledLayer, prefix: str = "") -> Weights:
    attributes = vars(layer)
    own = {**attributes["_parameters"], **attributes["_buffers"]}
    found = {prefix + name: value.detach() for name, value in own.items() if value is not None}
    for name, child in attributes["_modules"].items():
        found |= _weights_of(child, f"{prefix}{name}.")
    return found


def read_weights(path: Path) -> Weights:
    """From safetensors, a pickled state dict, a training checkpoint that holds one, or a pickled DenseNet."""
    if _is_safetensors(path):
        return load_file(path)
    source = path if zipfile.is_zipfile(path) else io.BytesIO(_without_source_code(path.read_bytes()))
    with torch.serialization.safe_globals([(_PickledLayer, name) for name in PICKLED_LAYERS]):
        content: Any = torch.load(source, "cpu", weights_only=True)
    if isinstance(content, _PickledLayer):
        return _weights_of(content)
    content = content.get("state_dict", content.get("model", content))
    # Training on several GPUs puts "module." before every name.
    return {name.removeprefix("module."): value for name, value in content.items() if isinstance(value, Tensor)}


def _is_safetensors(path: Path) -> bool:
    """By content, since a file in the hub's cache is a link to one with no suffix."""
    with path.open("rb") as file:
        file.seek(SAFETENSORS_HEADER_START)
        return file.read(2) == b'{"'


def _without_source_code(legacy: bytes) -> bytes:
    """Take the layers' source code out of a file in torch's old format, because `weights_only` refuses it.

    That format writes each layer class, the first time that it occurs, as the persistent id
    `("module", class, file name, source code)`. Each such id is replaced by the class's name alone.
    `pickletools.genops` only parses the instructions, and does not carry them out.
    """
    stream = io.BytesIO(legacy)
    for _ in range(LEGACY_HEADER_PICKLES):
        list(pickletools.genops(stream))
    instructions = [(op.name, argument, position or 0) for op, argument, position in pickletools.genops(stream)]

    pieces, copied_to = [], 0
    tuple_start, class_reference = 0, b""
    for index, (name, argument, position) in enumerate(instructions):
        if name == "MARK":
            tuple_start = position
        elif name == "GLOBAL" and str(argument).replace(" ", ".") in PICKLED_LAYERS:
            # The next instruction memoises the class for the later layers of its kind, so it is kept too.
            class_reference = legacy[position : instructions[index + 2][2]]
        elif name == "BINPERSID" and class_reference:
            pieces += [legacy[copied_to:tuple_start], class_reference]
            copied_to, class_reference = position + 1, b""
    return b"".join([*pieces, legacy[copied_to:]])
