"""The backbones that Hilum knows by name. To add one, add an entry to `BACKBONES`.

Planning reads this on installs that have no torch, timm or huggingface_hub, so it imports none of them.
"""

from dataclasses import dataclass
from typing import Literal

RANDOM = "random"  # as a recipe's `weights`: start from random weights
ENCODER = "chest"  # Hilum's own encoder, which runs on ONNX Runtime

# ImageNet's means and standard deviations, each averaged over red, green and blue.
IMAGENET_MEAN, IMAGENET_STD = 0.449, 0.226


@dataclass(frozen=True)
class BackboneEntry:
    """Where a backbone comes from, and the pictures that it expects."""

    source: Literal["timm", "dinov2", "torchvision", "small-cnn", "onnx"]  # what builds the network
    architecture: str = ""  # its name in timm or torchvision
    repository: str = ""  # on the Hugging Face hub
    revision: str | None = None  # a commit there; None is the main branch
    file: str = "model.safetensors"
    channels: Literal[1, 3] = 3  # of the published weights; three are folded into one
    size: int = 224  # `image.size`, unless the user gives that
    normalize: Literal["unit"] | None = None  # `image.normalize`, unless the user gives that; None leaves the recipe's
    mean: float = IMAGENET_MEAN
    std: float = IMAGENET_STD
    gain: float = 1  # the network is given gain × (pixel − mean) / std, for pixels in 0..1
    stages: tuple[str, ...] = ()  # the layers that give a torchvision network's feature maps


def _timm(
    name: str, revision: str | None, size: int = 224, mean: float = IMAGENET_MEAN, std: float = IMAGENET_STD
) -> BackboneEntry:
    return BackboneEntry("timm", name, f"timm/{name}", revision, size=size, mean=mean, std=std)


# A short name is tied to one set of weights, because timm's defaults are not the ones that the papers used.
BACKBONES: dict[str, BackboneEntry] = {
    ENCODER: BackboneEntry("onnx", channels=1, size=160),
    "rad-dino": BackboneEntry(
        "dinov2",
        "vit_base_patch14_dinov2",
        "microsoft/rad-dino",
        "110cbc18d5133582e320b43d53bf5c44e410c936",
        size=518,
        normalize="unit",
        mean=0.5307,
        std=0.2583,
    ),
    "torchxrayvision": BackboneEntry(
        "timm",
        "densenet121.tv_in1k",
        "torchxrayvision/densenet121-res224-all",
        "588eadcc6a744da71f8dce768bc974ec629443f5",
        file="model.pt",
        channels=1,
        normalize="unit",
        mean=0.5,
        std=0.25,
        gain=512,  # black is −1024 and white is 1024
    ),
    "resnet18": _timm("resnet18.tv_in1k", "bbd144b3e5565108aad885f145491d11bc6ce807"),
    "densenet121": _timm("densenet121.tv_in1k", "f0d0f2698a02cb133b09d48396db6e1e46fe9f3b"),
    "dinov2": _timm("vit_small_patch14_dinov2.lvd142m", "4610ca143709d58a633b6397a74412c2c3842454"),
    "inception_v3": _timm("inception_v3.tv_in1k", "393d84cc85c467d8fbc0dc81a65c04e87a32572c", 299, mean=0.5, std=0.5),
    "vgg16": _timm("vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "vgg19": _timm("vgg19.tv_in1k", None),
    "alexnet": BackboneEntry("torchvision", "alexnet", stages=("features.2", "features.5", "features.11")),
    "googlenet": BackboneEntry(
        "torchvision",
        "googlenet",
        mean=0.5,  # its weights expect −1..1, which torchvision would otherwise make with `transform_input`
        std=0.5,
        stages=("conv1", "conv3", "inception3b", "inception4e", "inception5b"),
    ),
    "small-cnn": BackboneEntry("small-cnn"),
}


def is_pretrained(name: str, weights: str) -> bool:
    """Whether this backbone, with a recipe's `weights`, starts from anything but random numbers."""
    entry = find_backbone(name)
    return weights != RANDOM and not (entry and entry.source == "small-cnn")


def find_backbone(name: str) -> BackboneEntry | None:
    """The entry for a short name, a hub id or a full timm name. None means that only timm may know the name."""
    if name in BACKBONES:
        return BACKBONES[name]
    repositories = {entry.repository: entry for entry in BACKBONES.values() if entry.repository}
    return repositories.get(name) or repositories.get(f"timm/{name}")
