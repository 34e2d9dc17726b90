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
CHANNELS = (WIDTH, 112, 40)  # of the three joined maps
GENERAL_FEATURES = 192
USUAL_PERCENTILE = 25  # a finding's logit is counted from here, where most films without it lie


class Shipped(nn.Module):
    """Gives `features`, (n, width), and `cells`, (n, width, GRID, GRID), which add up to them."""

    def __init__(self, encoder: Encoder, clean: Tensor, altered: Tensor) -> None:
        """`clean` and `altered` are the joined maps of the same films."""
        super().__init__()
        self.encoder = encoder
        logits = pooled_logits(encoder.findings(clean[:, :WIDTH]))
        self.usual_logits = logits.quantile(USUAL_PERCENTILE / 100, dim=0)
        self.logit_spreads = logits.std(0)
        self.usual_map = clean.mean(0)
        directions = _general_directions(_in_bands(clean), _in_bands(altered))
        self.by_band = nn.ModuleList(nn.Conv2d(sum(CHANNELS), GENERAL_FEATURES, 1, bias=False) for _ in range(BANDS))
        for layer, own in zip(self.by_band, directions, strict=True):
            layer.weight.copy_(own.T[..., None, None] / (GRID * GRID / BANDS))

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        joined = joined_maps(self.encoder, inputs)
        maps = self.encoder.findings(joined[:, :WIDTH])
        strengths = (pooled_logits(maps) - self.usual_logits) / self.logit_spreads
        # A finding's strength is shared among the cells that show something, by how much each one suggests it.
        shown = F.avg_pool2d(inputs[:, 2:], SIDE // GRID)
        shares = (maps + (shown + 1e-4).log()).flatten(2).softmax(2)
        findings = (shares * strengths[..., None]).view(-1, len(FINDINGS), GRID, GRID)
        bands = (joined - self.usual_map).split(GRID // BANDS, dim=2)
        general = torch.cat([layer(band) for layer, band in zip(self.by_band, bands, strict=True)], 2)
        cells = torch.cat([findings, general], 1)
        return cells.sum((2, 3)), cells


def joined_maps(encoder: Encoder, inputs: Tensor) -> Tensor:
    """The merged map and two earlier ones, with detail that no taught finding needs: (n, channels, GRID, GRID)."""
    (*_, early, fine, _), merged = encoder(inputs)
    return torch.cat([merged, fine, F.avg_pool2d(early, 2)], 1)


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
            maps.append(joined_maps(encoder, torch.from_numpy(PREPROCESSINGS[0].apply(pictures, masks)) / 255))
    return torch.cat(clean), torch.cat(altered)


def _in_bands(maps: Tensor) -> Tensor:
    """(n, BANDS, channels)"""
    return torch.stack([band.mean((2, 3)) for band in maps.split(GRID // BANDS, dim=2)], 1)


def _general_directions(clean: Tensor, altered: Tensor) -> Tensor:
    """(BANDS, channels, GENERAL_FEATURES). The features' variances add up to 1.

    The steadier a feature is, the wider it spreads, so a penalised head prefers it.
    """
    # The three maps are first brought to one scale.
    scales = torch.cat([part.var(0).mean().sqrt().expand(part.shape[2]) for part in clean.split(CHANNELS, dim=2)])
    clean_rows, altered_rows = ((each / scales).flatten(1).numpy() for each in (clean, altered))
    directions, ratios = steady_directions(clean_rows, altered_rows, GENERAL_FEATURES)
    unit_total = torch.from_numpy(directions / np.sqrt(ratios.sum())).float()
    return unit_total.reshape(BANDS, -1, GENERAL_FEATURES) / scales[:, None]
