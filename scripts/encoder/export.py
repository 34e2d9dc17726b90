"""The trained encoder as the ONNX file that ships, with its features reduced to a short, steady vector."""

import json
from pathlib import Path

import numpy as np
import onnx
import torch
from batches import PREPROCESSINGS
from corpus import FINDINGS, Corpus
from network import GRID, SIDE, WIDTH, Encoder, pooled_logits
from processing import reprocessed
from teacher import steady_directions
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.anatomy.lungs import LungFinder, usable
from hilum.training.export import halved, to_onnx

SAMPLE = 3000  # training films from which the reduction is found
BANDS = 2
GENERAL_FEATURES = 96
USUAL_PERCENTILE = 25  # a finding's logit is counted from here, where most films without it lie


class Shipped(nn.Module):
    """Gives `features`, (n, width), and `cells`, (n, width, GRID, GRID), which add up to them."""

    def __init__(self, encoder: Encoder, clean: Tensor, altered: Tensor) -> None:
        """`clean` and `altered` are the merged maps of the same films."""
        super().__init__()
        self.encoder = encoder
        logits = pooled_logits(encoder.findings(clean))
        self.usual_logits = logits.quantile(USUAL_PERCENTILE / 100, dim=0)
        self.logit_spreads = logits.std(0)
        self.usual_map = clean.mean(0)
        directions = _general_directions(_in_bands(clean), _in_bands(altered)).view(BANDS, WIDTH, -1)
        self.by_band = nn.ModuleList(nn.Conv2d(WIDTH, GENERAL_FEATURES, 1, bias=False) for _ in range(BANDS))
        for layer, own in zip(self.by_band, directions, strict=True):
            layer.weight.copy_(own.T[..., None, None] / (GRID * GRID / BANDS))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        _, merged = self.encoder(inputs)
        maps = self.encoder.findings(merged)
        strengths = (pooled_logits(maps) - self.usual_logits) / self.logit_spreads
        # A finding's strength is shared among the cells that show something, by how much each one suggests it.
        shown = F.avg_pool2d(inputs[:, 2:], SIDE // GRID)
        shares = (maps + (shown + 1e-4).log()).flatten(2).softmax(2)
        findings = (shares * strengths[..., None]).view(-1, len(FINDINGS), GRID, GRID)
        bands = (merged - self.usual_map).split(GRID // BANDS, dim=2)
        general = torch.cat([layer(band) for layer, band in zip(self.by_band, bands, strict=True)], 2)
        cells = torch.cat([findings, general], 1)
        return cells.sum((2, 3)), cells


@torch.no_grad()
def export(encoder: Encoder, corpus: Corpus, path: Path, sample: int = SAMPLE) -> None:
    shipped = Shipped(encoder, *clean_and_altered_maps(encoder, corpus, sample))
    model = onnx.load_from_string(halved(to_onnx(shipped, torch.ones(2, 3, SIDE, SIDE), ["features", "cells"])))
    onnx.helper.set_model_props(model, {"findings": json.dumps(FINDINGS)})
    path.write_bytes(model.SerializeToString())


@torch.no_grad()
def clean_and_altered_maps(encoder: Encoder, corpus: Corpus, sample: int) -> tuple[Tensor, Tensor]:
    """An altered film gets a new lung mask too, as it would in use."""
    random, lungs = np.random.default_rng(0), LungFinder()
    sharp = np.flatnonzero(~corpus.table["held_out"] & (corpus.table["source"] != "nih-128"))
    clean, altered = [], []
    for rows in np.array_split(np.sort(random.choice(sharp, sample, replace=False)), sample // 16):
        films = np.stack([reprocessed(np.array(film), random) for film in corpus.films[rows]])
        versions = (clean, corpus.films[rows], corpus.masks[rows]), (altered, films, usable(lungs.masks(films))[0])
        for maps, pictures, masks in versions:
            maps.append(encoder(torch.from_numpy(PREPROCESSINGS[0].apply(pictures, masks)) / 255)[1])
    return torch.cat(clean), torch.cat(altered)


def _in_bands(maps: Tensor) -> np.ndarray:
    """(n, BANDS × WIDTH), band after band."""
    return torch.cat([band.mean((2, 3)) for band in maps.split(GRID // BANDS, dim=2)], 1).numpy()


def _general_directions(clean: np.ndarray, altered: np.ndarray) -> Tensor:
    """The steadier a feature is, the wider it spreads, so a penalised head prefers it. Their variances add up to 1."""
    directions, ratios = steady_directions(clean, altered, GENERAL_FEATURES)
    return torch.from_numpy(directions / np.sqrt(ratios.sum())).float()
