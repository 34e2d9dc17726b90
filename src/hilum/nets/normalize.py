"""Scaling preprocessed pictures to what a backbone expects.

The inputs are (n, 3, s, s), as `Preprocessing` makes them. Channel 0 is the picture, channel 1 weights the pixels
from which its mean and spread are taken, and channel 2 is the mask of what the network may see.
"""

import torch
from torch import Tensor, nn

STANDARD_LIMIT = 3  # standard deviations


class Normalize(nn.Module):
    """Inputs to pictures (n, 1, s, s) of about unit spread. `kind` is the recipe's `image.normalize`."""

    centre: Tensor
    spread: Tensor

    def __init__(self, kind: str, centre: float, spread: float, mask_to_black: bool) -> None:
        super().__init__()
        self.kind, self.mask_to_black = kind, mask_to_black
        self.register_buffer("centre", torch.tensor(centre))
        self.register_buffer("spread", torch.tensor(spread))

    def fit(self, inputs: Tensor) -> None:
        """Take the training set's mean, and for `minmax` its spread, in place of the backbone's."""
        scaled = self.scaled(inputs)
        self.centre.copy_(scaled.mean())
        if self.kind == "minmax":
            self.spread.copy_(scaled.std())

    def scaled(self, inputs: Tensor) -> Tensor:
        """The masked picture, in 0..1."""
        picture, visible = inputs[:, :1], inputs[:, 2:]
        if self.kind == "sigmoid":
            picture = standardised(inputs).sigmoid()
        elif self.kind == "minmax":
            low, high = picture.amin((2, 3), keepdim=True), picture.amax((2, 3), keepdim=True)
            picture = (picture - low) / (high - low + 1e-6)
        if self.mask_to_black:
            return picture * visible
        return self.centre + (picture - self.centre) * visible

    def forward(self, inputs: Tensor) -> Tensor:
        if self.kind == "standard":
            return standardised(inputs).clamp(-STANDARD_LIMIT, STANDARD_LIMIT) * inputs[:, 2:]
        return (self.scaled(inputs) - self.centre) / self.spread


class NormalizeEach(nn.Module):
    """One `Normalize` for each of a classifier's backbones, since each has its own mean and spread."""

    def __init__(self, parts: list[Normalize]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)

    def fit(self, inputs: Tensor) -> None:
        for part in self.parts:
            assert isinstance(part, Normalize)
            part.fit(inputs)

    def forward(self, inputs: Tensor) -> list[Tensor]:
        return [part(inputs) for part in self.parts]


def standardised(inputs: Tensor) -> Tensor:
    """Each picture with a weighted mean of 0 and a weighted variance of 1."""
    picture, weight = inputs[:, :1], inputs[:, 1:2]
    weight = weight / (weight.sum((2, 3), keepdim=True) + 1e-6)
    centred = picture - (picture * weight).sum((2, 3), keepdim=True)
    variance = (centred.square() * weight).sum((2, 3), keepdim=True)
    return centred / (variance + 1e-5).sqrt()
