"""The encoder: MobileNetV3-large, with its last two stages merged into one map of 10 × 10 cells."""

import math

import timm
import torch
from corpus import FACTS, FINDINGS
from torch import Tensor, nn
from torch.nn import functional as F

SIDE, GRID, WIDTH = 160, 10, 256
TEACHER_WIDTH = 64


def standardised(inputs: Tensor) -> Tensor:
    """(n, 3, s, s), as Hilum's preprocessing makes it, to (n, 1, s, s) of unit spread within what is shown."""
    picture, shown = inputs[:, :1], inputs[:, 2:]
    area = shown.mean((2, 3), keepdim=True) + 1e-6
    centred = picture - (picture * shown).mean((2, 3), keepdim=True) / area
    variance = (centred * centred * shown).mean((2, 3), keepdim=True) / area
    return (centred / (variance + 1e-5).sqrt()).clamp(-4, 4) * shown


def pooled_logits(maps: Tensor) -> Tensor:
    """A film's logit is a soft maximum over its cells, so that a small finding need not fill the picture."""
    return maps.flatten(2).logsumexp(2) - math.log(GRID * GRID)


class Encoder(nn.Module):
    def __init__(self, pretrained: bool = True) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "mobilenetv3_large_100.ra_in1k", pretrained=pretrained, in_chans=1, features_only=True
        )
        *_, fine, coarse = self.backbone.feature_info.channels()
        self.from_fine = nn.Sequential(nn.Conv2d(fine, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH))
        self.from_coarse = nn.Sequential(nn.Conv2d(coarse, WIDTH, 1, bias=False), nn.BatchNorm2d(WIDTH))
        self.merge = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(WIDTH, WIDTH, 3, padding=1, groups=WIDTH, bias=False),
            nn.Conv2d(WIDTH, WIDTH, 1, bias=False),
            nn.BatchNorm2d(WIDTH),
            nn.ReLU(),
        )
        self.findings = nn.Conv2d(WIDTH, len(FINDINGS), 1)
        # These two serve training alone.
        self.teacher = nn.Conv2d(WIDTH, TEACHER_WIDTH, 1)
        self.facts = nn.Linear(coarse, len(FACTS))
        nn.init.zeros_(self.facts.weight)

    def freeze_first_layers(self) -> None:
        """They find edges well enough as they are, and training them would take a third of the time."""
        backbone = self.backbone
        for layer in (backbone.conv_stem, backbone.bn1, backbone.blocks[0], backbone.blocks[1][0]):
            layer.requires_grad_(False).eval()

    def forward(self, inputs: Tensor) -> tuple[list[Tensor], Tensor]:
        """The backbone's five maps, and the merged one, (n, WIDTH, GRID, GRID)."""
        stages = self.backbone(standardised(inputs).contiguous(memory_format=torch.channels_last))
        coarse = F.interpolate(self.from_coarse(stages[-1]), scale_factor=2.0)
        return stages, self.merge(self.from_fine(stages[-2]) + coarse)
