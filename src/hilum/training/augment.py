"""Random changes to a whole batch at once. Images are (n, 1, h, w) in 0..1."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.recipes.schema import Augment
from hilum.training.machine import as_bytes


def augment(batch: Tensor, amounts: Augment, padding: str = "border") -> Tensor:
    """Channel 0 is the picture. Further channels are masks, which move with it and keep their values."""
    batch = move(batch, amounts, padding)
    return torch.cat([expose(batch[:, :1], amounts), batch[:, 1:]], 1)


def uniform(like: Tensor, low: float, high: float) -> Tensor:
    """One draw for each image: (n, 1, 1, 1)."""
    return torch.empty(len(like), 1, 1, 1, device=like.device).uniform_(low, high)


def chance(like: Tensor, probability: float) -> Tensor:
    return uniform(like, 0, 1) < probability


def field(like: Tensor, knots: int, channels: int = 1) -> Tensor:
    """Smooth noise of about unit size, with `knots` swings across the image."""
    coarse = torch.randn(len(like), channels, knots, knots, device=like.device)
    finer = F.interpolate(coarse, 3 * knots, mode="bicubic", align_corners=True)
    return F.interpolate(finer, like.shape[-2:], mode="bilinear", align_corners=True)


def blur(images: Tensor, factor: int) -> Tensor:
    small = F.avg_pool2d(images, factor, ceil_mode=True)
    return F.interpolate(small, images.shape[-2:], mode="bilinear")


def equalised(images: Tensor) -> Tensor:
    """Local histogram equalisation, of a random reach and strength: the look of many digital systems."""
    films = as_bytes(images[:, 0])
    tiles, clips = torch.randint(3, 9, (len(films),)).tolist(), uniform(images, 2, 5).flatten().tolist()
    done = [cv2.createCLAHE(clip, (n, n)).apply(film) for film, n, clip in zip(films, tiles, clips, strict=True)]
    return torch.from_numpy(np.stack(done)).to(images)[:, None] / 255


def move(batch: Tensor, amounts: Augment, padding: str = "border") -> Tensor:
    if amounts.flip:
        batch = torch.where(chance(batch, 0.5), batch.flip(-1), batch)
    if not (amounts.rotate or amounts.zoom or amounts.stretch or amounts.shift or amounts.warp):
        return batch
    angle, zoom, stretch, right, down = torch.rand(5, len(batch), device=batch.device) * 2 - 1
    angle = angle * angle.abs() * math.radians(amounts.rotate)  # most films are nearly upright
    wide = (zoom * amounts.zoom + stretch * amounts.stretch).exp()
    tall = (zoom * amounts.zoom - stretch * amounts.stretch).exp()
    cos, sin, shift = angle.cos(), angle.sin(), 2 * amounts.shift
    matrix = torch.stack([wide * cos, -tall * sin, right * shift, wide * sin, tall * cos, down * shift], 1)
    grid = F.affine_grid(matrix.view(-1, 2, 3), list(batch.shape), align_corners=False)
    if amounts.warp:
        grid = grid + amounts.warp * field(batch, 4, 2).permute(0, 2, 3, 1)
    if padding == "border":  # by hand, since Apple GPUs lack the mode
        edge = 1 - 1 / batch.shape[-1]
        grid = grid.clamp(-edge, edge)
    return F.grid_sample(batch, grid, align_corners=False)


def expose(images: Tensor, amounts: Augment) -> Tensor:
    """What differs between hospitals' scanners and their processing, and says nothing of the patient."""
    if amounts.equalise:
        images = torch.lerp(images, equalised(images), amounts.equalise * uniform(images, 0, 1))
    if amounts.tone:
        images = images.clamp(1e-4, 1) ** (amounts.tone * uniform(images, -1, 1)).exp()
        bend = amounts.tone * uniform(images, -1, 1)
        images = images - bend * torch.sin(2 * math.pi * images) / (2 * math.pi)
    if amounts.shading:
        images = images * (1 + amounts.shading * uniform(images, 0, 1) * field(images, 3))
    if amounts.detail:
        # Each band of detail gets its own gain: from blur, through edge enhancement, to local equalisation.
        fine, middle, coarse = (blur(images, max(2, images.shape[-1] // parts)) for parts in (80, 28, 7))
        bands = (images - fine, fine - middle, middle - coarse)
        gains = (amounts.detail * uniform(images, -reach, reach) for reach in (1.4, 1.0, 0.6))
        images = coarse + sum(band * gain.exp() for band, gain in zip(bands, gains, strict=True))
    if amounts.contrast:
        mean = images.mean((2, 3), keepdim=True)
        images = mean + (images - mean) * (amounts.contrast * uniform(images, -1, 1)).exp()
    if amounts.brightness:
        images = images + amounts.brightness * uniform(images, -1, 1)
    if amounts.noise:
        images = images + amounts.noise * uniform(images, 0, 1) ** 2 * torch.randn_like(images)
    return images.clamp(0, 1)
