"""Backbones as stacks of feature maps, built from their entries in the registry."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise, takewhile
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
from timm.models import FeatureListNet
from torch import Tensor, nn
from torchvision.models.feature_extraction import create_feature_extractor

from hilum.errors import HilumError
from hilum.nets.checkpoints import Weights, read_weights
from hilum.nets.dinov2 import Dinov2Features
from hilum.nets.hub import fetch_weights
from hilum.nets.registry import BACKBONES, BackboneEntry, find_backbone
from hilum.nets.registry import RANDOM as RANDOM

logging.getLogger("timm").setLevel(logging.ERROR)  # it reports the classifier weights that we leave out

LUMA = (0.2989, 0.5870, 0.1140)
SMALL_CNN_WIDTHS = (3, 16, 32, 64, 128)
# GoogLeNet's published weights include its auxiliary heads.
TORCHVISION_OPTIONS = {"googlenet": {"aux_logits": True, "transform_input": False, "init_weights": False}}


class Backbone(nn.Module):
    """Grey pictures (n, 1, h, w), scaled by `mean` and `std`, to one feature map a stage, shallowest first.

    `weights` is empty for the published ones, the path of a file or its folder, or "random".
    `depth` is the number of stages to compute, or 0 for all.
    """

    def __init__(self, name: str, size: int, weights: str = "", channels: str = "sum", depth: int = 0) -> None:
        super().__init__()
        entry = find_backbone(name) or _entry_from_timm(name)
        if entry.source == "onnx":
            raise HilumError(
                f"'{name}' is Hilum's own encoder, which cannot be fine-tuned or joined with another backbone; "
                "use it alone with fit.mode = frozen, or choose another backbone."
            )
        self.mean, self.std, self.gain = entry.mean, entry.std, entry.gain
        self.fixed_size = _has_fixed_size(entry)

        file = _users_file(weights, entry) if weights not in ("", RANDOM) else None
        with _explaining_weight_errors(name, file, pretrained=weights != RANDOM):
            self.net = _build(entry, size, depth, file, pretrained=weights != RANDOM)
        self.channels_last = getattr(self.net, "output_fmt", "") == "NHWC"
        _fold_to_grey(self.net, channels, name)

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.net(self.amplified(images))
        if isinstance(maps, dict):
            maps = list(maps.values())
        if self.channels_last:
            maps = [feature_map.permute(0, 3, 1, 2) for feature_map in maps]
        return maps

    def amplified(self, images: Tensor) -> Tensor:
        """What the first layer takes."""
        return images if self.gain == 1 else images * self.gain

    @property
    def is_chain(self) -> bool:
        """Whether the last map comes from running the layers one after the other."""
        return type(self.net) is FeatureListNet and not self.channels_last

    def frozen_and_rest(self) -> tuple[nn.Sequential, nn.Sequential]:
        """A chain, cut before the first layer that learns."""
        layers = list(self.net.children())
        frozen = list(takewhile(lambda layer: not any(each.requires_grad for each in layer.parameters()), layers))
        return nn.Sequential(*frozen), nn.Sequential(*layers[len(frozen) :])

    def freeze(self, stages: int, size: int) -> None:
        """Fix every weight that the first `stages` maps depend on."""
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if not (stages and parameters):
            return
        blank = torch.zeros(1, 1, size, size, device=parameters[0].device)
        last_frozen_map = self.eval()(blank)[:stages][-1]
        gradients = torch.autograd.grad(last_frozen_map.sum(), parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is None)


def imagenet_classifier(name: str) -> nn.Module:
    """A timm network with its ImageNet head, for colour pictures."""
    entry = find_backbone(name) or _entry_from_timm(name)
    with _explaining_weight_errors(name, None, pretrained=True):
        source = _timm_source(fetch_weights(entry))
        return timm.create_model(entry.architecture, pretrained=True, pretrained_cfg_overlay=source).eval()


def _entry_from_timm(name: str) -> BackboneEntry:
    """An entry for a timm model that the registry does not list. Its revision is not pinned."""
    known = timm.is_model(name) and ("." not in name or name in timm.list_pretrained())
    config = timm.get_pretrained_cfg(name) if known else None
    if config is None:
        raise HilumError(f"'{name}' is not a backbone; use a timm model's name or one of {', '.join(BACKBONES)}.")
    return BackboneEntry(
        "timm",
        name,
        config.hf_hub_id or "",
        channels=1 if config.input_size[0] == 1 else 3,
        size=config.input_size[-1],
        mean=sum(config.mean) / len(config.mean),
        std=sum(config.std) / len(config.std),
    )


def _has_fixed_size(entry: BackboneEntry) -> bool:
    config = timm.get_pretrained_cfg(entry.architecture) if entry.source in ("timm", "dinov2") else None
    return config is not None and config.fixed_input_size


def _users_file(weights: str, entry: BackboneEntry) -> Path:
    path = Path(weights).expanduser()
    if path.is_dir():
        path /= entry.file
    if not path.is_file():
        raise HilumError(f"There is no weights file at {path}; check the `weights` key.")
    return path


@contextmanager
def _explaining_weight_errors(name: str, file: Path | None, pretrained: bool) -> Iterator[None]:
    try:
        yield
    except (HilumError, MemoryError):
        raise
    except Exception as error:  # each hub and file format has errors of its own
        if file:
            raise HilumError(f"{file} does not hold weights for {name}; give that network's file.") from error
        if not pretrained:
            raise HilumError(f"{name} cannot be built with this image.size and net.depth; change them.") from error
        raise HilumError(
            f"The pretrained weights of {name} could not be downloaded; "
            "connect to the internet once, or give --set backbone=NAME --set weights=FILE."
        ) from error


def _build(entry: BackboneEntry, size: int, depth: int, file: Path | None, pretrained: bool) -> nn.Module:
    """The network with its weights: those in the user's `file` if there is one, or else the published ones."""
    if entry.source == "small-cnn":
        return _small_cnn()
    if entry.source == "torchvision":
        return _from_torchvision(entry, file, pretrained)
    if pretrained and not file:
        file = fetch_weights(entry) if entry.repository else None
        if entry.source == "timm" and entry.file.endswith(".safetensors"):  # timm reads its own files
            return _timm_features(entry, size, depth, entry.channels, _timm_source(file))
        if not file:
            raise FileNotFoundError(entry.file)
    weights = read_weights(file) if file else None
    if entry.source == "dinov2":
        return Dinov2Features(entry.architecture, size, weights, depth)
    if weights is None:
        return _timm_features(entry, size, depth, entry.channels, None)
    return _from_timm_weights(entry, size, depth, weights)


def _small_cnn() -> nn.Module:
    """Four plain blocks, for the arm of a comparison that learns from scratch."""
    blocks = [
        nn.Sequential(nn.Conv2d(inputs, outputs, 3, 1, 1), nn.BatchNorm2d(outputs), nn.ReLU(), nn.MaxPool2d(2))
        for inputs, outputs in pairwise(SMALL_CNN_WIDTHS)
    ]
    return create_feature_extractor(nn.Sequential(*blocks), [str(index) for index in range(len(blocks))])


def _from_torchvision(entry: BackboneEntry, file: Path | None, pretrained: bool) -> nn.Module:
    net = torchvision.models.get_model(entry.architecture, **TORCHVISION_OPTIONS.get(entry.architecture, {}))
    features = create_feature_extractor(net.eval(), list(entry.stages), suppress_diff_warning=True)
    if not pretrained:
        return features
    if file:
        weights = read_weights(file)
    else:
        published = torchvision.models.get_model_weights(entry.architecture)["IMAGENET1K_V1"]
        weights = published.get_state_dict(weights_only=True)
    first_name = next(name for name, layer in features.named_modules() if isinstance(layer, nn.Conv2d))
    if weights[f"{first_name}.weight"].shape[1] == 1:
        _fold_to_grey(features, "sum", entry.architecture)  # so that the first layer has the file's shape
    # Only the layers that are used must be in the file. Its classifier may be for any number of classes.
    if features.load_state_dict(weights, strict=False).missing_keys:
        raise ValueError("the file lacks some layers")
    return features


def _timm_source(file: Path | None) -> dict[str, Any]:
    """Tells timm to read this file. Without one, timm downloads the weights in whatever form they have."""
    return {"file": str(file), "custom_load": False} if file else {}


def _timm_features(
    entry: BackboneEntry, size: int, depth: int, channels: int, source: dict[str, Any] | None
) -> nn.Module:
    """`source` says where timm finds the weights. None leaves them random."""
    options: dict[str, Any] = {}
    if _has_fixed_size(entry):
        options["img_size"] = size
    if depth:
        options["out_indices"] = tuple(range(depth))
    net = timm.create_model(
        entry.architecture,
        pretrained=source is not None,
        pretrained_cfg_overlay=source,
        features_only=True,
        in_chans=channels,
        **options,
    )
    if getattr(net, "norm", None) is False:  # use a transformer's final norm, wherever timm has kept it
        net.norm = True  # type: ignore[assignment]
    return net


def _from_timm_weights(entry: BackboneEntry, size: int, depth: int, weights: Weights) -> nn.Module:
    first_layer = getattr(timm.get_pretrained_cfg(entry.architecture), "first_conv", None)
    first_weight = weights.get(f"{first_layer}.weight")
    channels = 1 if first_weight is not None and first_weight.shape[1] == 1 else 3
    net = _timm_features(entry, size, depth, channels, {"state_dict": weights, "custom_load": False})
    for module in net.modules():  # timm keeps a second copy of the weights in its configuration
        getattr(module, "pretrained_cfg", {}).pop("state_dict", None)

    # timm leaves a layer random if the file has no weight of its name, so check that each came from the file.
    first_values = {value.flatten()[0].float().item() for value in weights.values() if value.ndim > 1}
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear) and layer.weight.flatten()[0].item() not in first_values:
            raise ValueError("the file lacks some layers")
    return net


def _fold_to_grey(net: nn.Module, channels: str, name: str) -> None:
    """Make the first convolution take one channel, by summing its three or weighting them by luminance.

    timm's `in_chans=1` would also sum them, but it draws fewer random numbers as it builds the network,
    so the seed of a released run would no longer repeat that run.
    """
    convolutions = (layer for layer in net.modules() if isinstance(layer, nn.Conv2d))
    first = next((layer for layer in convolutions if layer.in_channels in (1, 3)), None)
    if first is None:
        raise HilumError(f"{name} cannot be adapted to grey pictures; choose another backbone.")
    if first.in_channels == 3:
        shares = torch.tensor(LUMA if channels == "luma" else (1.0, 1.0, 1.0))
        first.weight = nn.Parameter((first.weight.detach() * shares[:, None, None]).sum(1, keepdim=True))
        first.in_channels = 1
