"""The classifier: normalisation, one or more backbones, a head, and its heat maps."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.nets.backbones import Backbone
from hilum.nets.heads import DenseHead, Head, KernelHead
from hilum.recipes.schema import Recipe

HEAT_GRID = 14


class Normalize(nn.Module):
    """(n, 3, s, s) as `Preprocessing` makes it, to (n, 1, s, s) of about unit spread."""

    centre: Tensor
    spread: Tensor

    def __init__(self, kind: str, centre: float, spread: float, to_black: bool) -> None:
        super().__init__()
        self.kind, self.to_black = kind, to_black
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("spread", torch.tensor(spread))

    def fit(self, framed: Tensor) -> None:
        """Take the training set's mean, and for `minmax` its spread, in place of the backbone's."""
        scaled = self.scaled(framed)
        self.centre.copy_(scaled.mean())
        if self.kind == "minmax":
            self.spread.copy_(scaled.std())

    def scaled(self, framed: Tensor) -> Tensor:
        picture, shown = framed[:, :1], framed[:, 2:]
        if self.kind == "sigmoid":
            picture = self.standard(framed).sigmoid()
        elif self.kind == "minmax":
            low, high = picture.amin((2, 3), keepdim=True), picture.amax((2, 3), keepdim=True)
            picture = (picture - low) / (high - low + 1e-6)
        return picture * shown if self.to_black else self.centre + (picture - self.centre) * shown

    def standard(self, framed: Tensor) -> Tensor:
        picture, weight = framed[:, :1], framed[:, 1:2]
        weight = weight / (weight.sum((2, 3), keepdim=True) + 1e-6)
        centred = picture - (picture * weight).sum((2, 3), keepdim=True)
        return centred / ((centred.square() * weight).sum((2, 3), keepdim=True) + 1e-5).sqrt()

    def forward(self, framed: Tensor) -> Tensor:
        if self.kind == "standard":
            return self.standard(framed).clamp(-3, 3) * framed[:, 2:]
        return (self.scaled(framed) - self.centre) / self.spread


class Classifier(nn.Module):
    def __init__(self, recipe: Recipe, classes: int) -> None:
        super().__init__()
        self.spec, self.size = recipe.net, recipe.image.size
        names = recipe.backbone.split("+")
        self.backbones = nn.ModuleList(
            Backbone(n, self.size, recipe.weights, self.spec.channels, self.spec.depth) for n in names
        )
        # The papers black out what they mask; around the chest, a neutral grey draws less of an edge.
        first, to_black = self.parts[0], recipe.mask != "chest" or recipe.region != "lungs"
        self.normalize = Normalize(recipe.image.normalize, first.mean, first.std, to_black)
        with torch.no_grad():
            pooled = self.pooled(self.eval().maps(torch.ones(1, 3, self.size, self.size)))
        self.shapes = [tuple(p.shape[1:]) for p in pooled]  # channels and places of each map
        features = sum(p.numel() for p in pooled)
        self.classes, one_unit = classes, recipe.head == "sigmoid" and classes == 2
        kernel = recipe.head == "kernel"
        self.head: Head = KernelHead(features, classes) if kernel else DenseHead(features, classes, self.spec, one_unit)

    @property
    def parts(self) -> list[Backbone]:
        return [part for part in self.backbones if isinstance(part, Backbone)]

    @property
    def any_size(self) -> bool:
        return self.spec.pool == "average" and not any(part.fixed_size for part in self.parts)

    def maps(self, framed: Tensor) -> list[Tensor]:
        images = self.normalize(framed).contiguous(memory_format=torch.channels_last)
        return [m for backbone in self.parts for m in backbone(images)[-self.spec.stages :]]

    def pooled(self, maps: list[Tensor]) -> list[Tensor]:
        """Each map as (n, channels, places)."""
        if self.spec.pool == "average":
            return [_bands(m.mean(3, dtype=torch.float32), self.spec.bands) for m in maps]
        if self.spec.pool == "max":
            maps = [F.max_pool2d(m, min(self.spec.pool_size, int(m.shape[-1])), self.spec.pool_stride) for m in maps]
        return [m.float().flatten(2) for m in maps]

    def features(self, framed: Tensor) -> Tensor:
        return torch.cat([p.flatten(1) for p in self.pooled(self.maps(framed))], 1)

    def by_map(self, features: Tensor) -> list[Tensor]:
        """(n, features) back to one (n, channels, places) for each map."""
        parts = features.split([channels * places for channels, places in self.shapes], 1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def channels(self, features: Tensor) -> Tensor:
        return torch.cat([part.mean(2) for part in self.by_map(features)], 1)

    def forward(self, framed: Tensor) -> Tensor:
        features = self.features(framed)
        with torch.autocast(features.device.type, enabled=False):
            return self.head(features)


def _bands(rows: Tensor, count: int) -> Tensor:
    """Means of (n, channels, height) over `count` bands from apex to base, which overlap where they must."""
    height = int(rows.shape[2])
    return torch.stack(
        [rows[..., i * height // count : -(-(i + 1) * height // count)].mean(2) for i in range(count)], 2
    )


def on_grid(heat: Tensor, grid: int) -> Tensor:
    pooled = F.avg_pool2d(heat, max(1, int(heat.shape[-1]) // grid))
    return F.interpolate(pooled, (grid, grid), mode="bilinear")


class Explained(nn.Module):
    """What is exported: logits, one feature a channel, and a Grad-CAM for each class.

    `drift` is what int8 will add to each feature.
    """

    def __init__(self, classifier: Classifier, drift: Tensor | None = None) -> None:
        super().__init__()
        self.classifier, self.drift = classifier, drift

    def forward(self, framed: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        net = self.classifier
        maps = net.maps(framed)
        features = torch.cat([p.flatten(1) for p in net.pooled(maps)], 1)
        features = features if self.drift is None else features - self.drift
        slopes, classes = net.head.slopes(features), net.classes
        grid, heats = min(HEAT_GRID, max(int(m.shape[-1]) for m in maps)), []
        for feature_map, slope in zip(maps, net.by_map(slopes.flatten(0, 1)), strict=True):
            # Pooling hands each slope on whole, so their sum is the gradient summed over the map.
            _, channels, side, _ = map(int, feature_map.shape)
            heat = slope.sum(2).reshape(-1, classes, channels) @ feature_map.flatten(2)
            heats.append(on_grid(heat.reshape(-1, classes, side, side), grid))
        return net.head(features), net.channels(features), torch.stack(heats).sum(0).relu()
