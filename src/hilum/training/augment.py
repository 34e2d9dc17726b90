"""Random changes to a whole batch at once. Images are (n, 1, h, w) in 0..1."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.nets.portable import sample_grid
from hilum.recipes.schema import Augment
from hilum.training.machine import as_bytes

CLAHE_TILES = (3, 8)  # the fewest and the most along a side
CLAHE_CLIP_LIMITS = (2, 5)
# Three bands of detail, from fine to coarse: the cells across the blurred picture, and the most log gain.
DETAIL_CELLS = (80, 28, 7)
DETAIL_LOG_GAINS = (1.4, 1.0, 0.6)


def augment(batch: Tensor, amounts: Augment, padding: str = "border") -> Tensor:
    """Channel 0 is the picture. Further channels are masks, which move with it and keep their values."""
    batch = change_geometry(batch, amounts, padding)
    return torch.cat([change_intensity(batch[:, :1], amounts), batch[:, 1:]], 1)


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One draw for each image: (n, 1, 1, 1)."""
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)


def chance(like: Tensor, probability: float) -> Tensor:
    """True with this probability, for each image: (n, 1, 1, 1)."""
    return uniform(like, 0, 1) < probability


def smooth_noise(like: Tensor, knots: int, channels: int = 1) -> Tensor:
    """Noise of about unit size, interpolated from `knots` × `knots` random values."""
    coarse = torch.randn(len(like), channels, knots, knots, device=like.device)
    finer = F.interpolate(coarse, 3 * knots, mode="bicubic", align_corners=True)
    return F.interpolate(finer, like.shape[-2:], mode="bilinear", align_corners=True)


def blur(images: Tensor, factor: int) -> Tensor:
    """Shrink by `factor`, and enlarge again."""
    small = F.avg_pool2d(images, factor, ceil_mode=True)
    return F.interpolate(small, images.shape[-2:], mode="bilinear")


def equalised(images: Tensor) -> Tensor:
    """Local histogram equalisation (CLAHE) of a random reach and strength, as many digital systems apply."""
    films = as_bytes(images[:, 0])
    fewest, most = CLAHE_TILES
    tile_counts = torch.randint(fewest, most + 1, (len(films),)).tolist()
    clip_limits = uniform(images, *CLAHE_CLIP_LIMITS).flatten().tolist()
    results = [
        cv2.createCLAHE(clip_limit, (tiles, tiles)).apply(film)
        for film, tiles, clip_limit in zip(films, tile_counts, clip_limits, strict=True)
    ]
    return torch.from_numpy(np.stack(results)).to(images)[:, None] / 255


def change_geometry(batch: Tensor, amounts: Augment, padding: str = "border") -> Tensor:
    """Flip, rotate, zoom, stretch, shift and warp. `padding` is "border" or "zeros"."""
    if amounts.flip:
        batch = torch.where(chance(batch, 0.5), batch.flip(-1), batch)
    if not (amounts.rotate or amounts.zoom or amounts.stretch or amounts.shift or amounts.warp):
        return batch
    grid = F.affine_grid(_random_affine(batch, amounts), list(batch.shape), align_corners=False)
    if amounts.warp:
        grid = grid + amounts.warp * smooth_noise(batch, knots=4, channels=2).permute(0, 2, 3, 1)
    if padding == "border":  # done by clamping, since Apple GPUs lack that padding mode
        edge = 1 - 1 / batch.shape[-1]
        grid = grid.clamp(-edge, edge)
    return sample_grid(batch, grid)


def _random_affine(batch: Tensor, amounts: Augment) -> Tensor:
    """One matrix for each image, (n, 2, 3), in coordinates that run from −1 to 1."""
    turn, zoom, stretch, right, down = torch.rand(5, len(batch), device=batch.device) * 2 - 1
    angle = turn * turn.abs() * math.radians(amounts.rotate)  # squared, because most films are nearly upright
    wide = (zoom * amounts.zoom + stretch * amounts.stretch).exp()
    tall = (zoom * amounts.zoom - stretch * amounts.stretch).exp()
    cos, sin = angle.cos(), angle.sin()
    shift = 2 * amounts.shift
    first_row = [wide * cos, -tall * sin, right * shift]
    second_row = [wide * sin, tall * cos, down * shift]
    return torch.stack(first_row + second_row, 1).view(-1, 2, 3)


def change_intensity(images: Tensor, amounts: Augment) -> Tensor:
    """Vary what differs between hospitals' scanners and their processing, and says nothing of the patient."""
    if amounts.equalise:
        images = torch.lerp(images, equalised(images), amounts.equalise * uniform(images, 0, 1))
    if amounts.tone:
        gamma = (amounts.tone * uniform(images, -1, 1)).exp()
        images = images.clamp(1e-4, 1) ** gamma
        s_curve = amounts.tone * uniform(images, -1, 1)
        images = images - s_curve * torch.sin(2 * math.pi * images) / (2 * math.pi)
    if amounts.shading:
        images = images * (1 + amounts.shading * uniform(images, 0, 1) * smooth_noise(images, knots=3))
    if amounts.detail:
        images = _change_detail(images, amounts.detail)
    if amounts.contrast:
        mean = images.mean((2, 3), keepdim=True)
        images = mean + (images - mean) * (amounts.contrast * uniform(images, -1, 1)).exp()
    if amounts.brightness:
        images = images + amounts.brightness * uniform(images, -1, 1)
    if amounts.noise:
        images = images + amounts.noise * uniform(images, 0, 1) ** 2 * torch.randn_like(images)
    return images.clamp(0, 1)


def _change_detail(images: Tensor, amount: float) -> Tensor:
    """Give each band of detail its own gain, which ranges from blur through edge enhancement to local equalisation."""
    fine, middle, coarse = (blur(images, max(2, images.shape[-1] // cells)) for cells in DETAIL_CELLS)
    bands = (images - fine, fine - middle, middle - coarse)
    gains = [(amount * uniform(images, -most, most)).exp() for most in DETAIL_LOG_GAINS]
    return coarse + sum(band * gain for band, gain in zip(bands, gains, strict=True))
