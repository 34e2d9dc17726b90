"""The classifier: normalisation, one or more backbones, a head, and its heat maps."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.errors import HilumError
from hilum.nets.backbones import Backbone
from hilum.nets.heads import DenseHead, Head, KernelHead
from hilum.nets.normalize import Normalize, NormalizeEach
from hilum.nets.portable import in_fast_layout
from hilum.recipes.schema import Recipe

HEAT_GRID = 14  # the most cells along a heat map's side


class Classifier(nn.Module):
    """Preprocessed inputs (n, 3, size, size) to logits (n, classes).

    With `independent`, the classes are findings that can occur together, and each logit is for its own sigmoid.
    """

    def __init__(self, recipe: Recipe, classes: int, independent: bool = False) -> None:
        super().__init__()
        if independent and recipe.head == "kernel":
            raise HilumError("A kernel head chooses one class, not several findings; use --set head=sigmoid.")
        self.spec, self.size = recipe.net, recipe.image.size
        self.classes, self.independent = classes, independent
        self.backbones = nn.ModuleList(
            Backbone(name, self.size, recipe.weights, self.spec.channels, self.spec.depth)
            for name in recipe.backbone.split("+")
        )
        # The papers black out what they mask. Around the chest, a neutral grey draws less of an edge.
        mask_to_black = recipe.mask != "chest" or recipe.region != "lungs"
        self.normalize = NormalizeEach(
            [Normalize(recipe.image.normalize, part.mean, part.std, mask_to_black) for part in self.parts]
        )

        with torch.no_grad():
            pooled = self.pooled(self.eval().maps(torch.ones(1, 3, self.size, self.size)))
        self.shapes = [tuple(part.shape[1:]) for part in pooled]  # (channels, places) of each pooled map
        features = sum(part.numel() for part in pooled)
        self.head: Head
        if recipe.head == "kernel":
            self.head = KernelHead(features, classes)
        else:
            one_unit = recipe.head == "sigmoid" and classes == 2
            self.head = DenseHead(features, classes, self.spec, one_unit, independent)

    @property
    def parts(self) -> list[Backbone]:
        """The backbones, with their type."""
        return [part for part in self.backbones if isinstance(part, Backbone)]

    @property
    def any_size(self) -> bool:
        """Whether it also takes pictures of another size than its own."""
        return self.spec.pool == "average" and not any(part.fixed_size for part in self.parts)

    def maps(self, inputs: Tensor) -> list[Tensor]:
        """The feature maps that feed the head: the last stages of each backbone."""
        maps = []
        for backbone, images in zip(self.parts, self.normalize(inputs), strict=True):
            maps += backbone(in_fast_layout(images))[-self.spec.stages :]
        return maps

    def pooled(self, maps: list[Tensor]) -> list[Tensor]:
        """Each map as (n, channels, places)."""
        return [self._pool(feature_map) for feature_map in maps]

    def _pool(self, feature_map: Tensor) -> Tensor:
        if self.spec.pool == "average":
            return _band_means(feature_map.mean(3, dtype=torch.float32), self.spec.bands)
        if self.spec.pool == "max":
            window = min(self.spec.pool_size, int(feature_map.shape[-1]))
            feature_map = F.max_pool2d(feature_map, window, self.spec.pool_stride)
        return feature_map.float().flatten(2)

    def features(self, inputs: Tensor) -> Tensor:
        """What the head is given, (n, features)."""
        return self.features_from(self.maps(inputs))

    def features_from(self, maps: list[Tensor]) -> Tensor:
        return torch.cat([part.flatten(1) for part in self.pooled(maps)], 1)

    def by_map(self, features: Tensor) -> list[Tensor]:
        """(n, features) back to one (n, channels, places) for each map."""
        parts = features.split([channels * places for channels, places in self.shapes], 1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def channels(self, features: Tensor) -> Tensor:
        """(n, features) to one mean for each channel of each map."""
        return torch.cat([part.mean(2) for part in self.by_map(features)], 1)

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.features(inputs)
        if not torch.amp.is_autocast_available(features.device.type):
            return self.head(features)
        with torch.autocast(features.device.type, enabled=False):  # the head always runs in full precision
            return self.head(features)


def _band_means(rows: Tensor, bands: int) -> Tensor:
    """Means of (n, channels, height) over bands from apex to base. Bands share a row where the height is uneven."""
    height, means = int(rows.shape[2]), []
    for band in range(bands):
        top, bottom = band * height // bands, math.ceil((band + 1) * height / bands)
        means.append(rows[..., top:bottom].mean(2))
    return torch.stack(means, 2)


def on_grid(heat: Tensor, grid: int) -> Tensor:
    """Heat maps of any size to (n, classes, grid, grid)."""
    pooled = F.avg_pool2d(heat, max(1, int(heat.shape[-1]) // grid))
    return F.interpolate(pooled, (grid, grid), mode="bilinear")


class Explained(nn.Module):
    """What is exported: logits, one feature a channel, and a Grad-CAM for each class or finding.

    `drift` is what quantising to int8 will add to each feature. It is subtracted beforehand.
    """

    def __init__(self, classifier: Classifier, drift: Tensor | None = None) -> None:
        super().__init__()
        self.classifier, self.drift = classifier, drift

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        net = self.classifier
        maps = net.maps(inputs)
        features = net.features_from(maps)
        if self.drift is not None:
            features = features - self.drift

        gradients = net.by_map(net.head.gradients(features).flatten(0, 1))  # each (n × classes, channels, places)
        grid = min(HEAT_GRID, max(int(feature_map.shape[-1]) for feature_map in maps))
        heats = []
        for feature_map, gradient in zip(maps, gradients, strict=True):
            _, channels, side, _ = map(int, feature_map.shape)
            # Pooling only shares each gradient out, so the sum over the places is the sum over the whole map.
            channel_weights = gradient.sum(2).reshape(-1, net.classes, channels)
            heat = channel_weights @ feature_map.flatten(2)
            heats.append(on_grid(heat.reshape(-1, net.classes, side, side), grid))
        return net.head(features), net.channels(features), torch.stack(heats).sum(0).relu()
