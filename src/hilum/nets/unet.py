"""One U-Net, from the small shipped one to the published one."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.recipes.schema import Lungs


def standardise(images: Tensor) -> Tensor:
    """Each picture with a mean of 0 and a variance of 1."""
    centred = images - images.mean((2, 3), keepdim=True)
    variance = centred.square().mean((2, 3), keepdim=True)
    return centred / (variance + 1e-4).sqrt()


class UNet(nn.Module):
    """(n, 1, s, s) in 0..1 to lung logits of the same shape.

    At `stride` 2 the network works at half size and gives four logits a cell, for a quarter of the cost.
    """

    def __init__(self, spec: Lungs) -> None:
        super().__init__()
        self.stride = spec.stride
        widths = spec.widths
        dropouts = spec.dropout + [0.0] * len(widths)  # levels that the recipe leaves out have none

        def block(inputs: int, width: int, dropout: float, stride: int = 1) -> nn.Sequential:
            """Two convolutions, each with its norm and ReLU, and dropout between them."""
            layers: list[nn.Module] = []
            for conv in (nn.Conv2d(inputs, width, 2 + stride, stride, 1), nn.Conv2d(width, width, 3, 1, 1)):
                nn.init.kaiming_normal_(conv.weight)
                layers += [conv, nn.BatchNorm2d(width) if spec.batch_norm else nn.Identity(), nn.ReLU(True)]
            return nn.Sequential(*layers[:3], nn.Dropout(dropout), *layers[3:])

        self.down = nn.ModuleList([block(1, widths[0], dropouts[0], spec.stride)])
        self.widen, self.up = nn.ModuleList(), nn.ModuleList()
        for level, (narrow, wide) in enumerate(pairwise(widths)):
            self.down.append(block(narrow, wide, dropouts[level + 1]))
            self.widen.insert(0, nn.ConvTranspose2d(wide, narrow, 2, 2))
            self.up.insert(0, block(2 * narrow, narrow, dropouts[level]))
        self.out = nn.Conv2d(widths[0], spec.stride**2, 1)

    def forward(self, images: Tensor) -> Tensor:
        x = self.down[0](standardise(images))
        skips = []
        for block in self.down[1:]:
            skips.append(x)
            x = block(F.max_pool2d(x, 2))
        for widen, block in zip(self.widen, self.up, strict=True):
            x = block(torch.cat([widen(x), skips.pop()], 1))
        return F.pixel_shuffle(self.out(x), self.stride)
