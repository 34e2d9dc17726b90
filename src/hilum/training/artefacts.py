"""Artefact augmentation: the white lungs, shutters, labels and burnt-out exposure that tidy training sets lack."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.recipes.schema import Augment
from hilum.training.augment import blur, chance, change_geometry, change_intensity, smooth_noise, uniform

# Wide enough for children and portable films.
STRONG = Augment(
    rotate=28, zoom=0.3, stretch=0.17, shift=0.09, warp=0.035,
    tone=0.7, shading=0.25, detail=0.7, contrast=0.4, brightness=0.15, noise=0.04,
)  # fmt: skip
MILD = Augment(rotate=6, zoom=0.1, stretch=0.06, shift=0.04, warp=0.02)
# How often an artefact is added, as a part of `share`.
OPACITY_RATE, TIGHT_CROP_RATE, BURN_OUT_RATE = 0.65, 0.2, 0.2
LABELS, LABEL_CHANCE = 2, 0.25
LABEL_WIDTH, LABEL_HEIGHT = 0.16, 0.09  # at most, as shares of the side


def with_artefacts(batch: Tensor, share: float = 0.7) -> Tensor:
    """Channel 0 is the picture, and channel 1, if there is one, its lung mask. A `share` get each strong change."""
    images, masks = batch[:, :1], batch[:, 1:]
    if masks.numel():
        strength = chance(images, OPACITY_RATE * share) * uniform(images, 0.4, 1.05)
        images = paint_opacities(images, masks, strength)
    batch = torch.cat([_with_shutters(images, masks), masks], 1)
    batch = torch.where(chance(batch, TIGHT_CROP_RATE * share), _tightly_cropped(batch), batch)

    mildly_moved = change_geometry(batch, MILD)
    batch = torch.where(chance(batch, share), change_geometry(batch, STRONG, "zeros"), mildly_moved)
    images, masks = batch[:, :1], batch[:, 1:]
    images = torch.where(chance(images, share), change_intensity(images, STRONG), images)
    burnt_out = _burnt_out(images)
    images = torch.where(chance(images, BURN_OUT_RATE * share), burnt_out, images)
    for _ in range(LABELS):
        images = _with_label(images)
    return torch.cat([images, masks], 1)


def paint_opacities(images: Tensor, lungs: Tensor, strength: Tensor) -> Tensor:
    """Fill patches of the lungs towards the brightness of soft tissue, keeping the ribs' detail."""
    side = images.shape[-1]
    towards_bases = torch.linspace(-0.6, 0.6, side, device=images.device)[:, None]
    noise = 0.8 * smooth_noise(images, knots=4) + 0.35 * smooth_noise(images, knots=12)
    patches = noise + towards_bases + uniform(images, -0.2, 0.9)
    soft_lungs = (1.3 * blur(lungs, max(2, side // 32))).clamp(0, 1)
    density = patches.clamp(0, 1) * soft_lungs * strength

    mediastinum = images[..., side // 3 : 3 * side // 4, 2 * side // 5 : 3 * side // 5]
    tissue = mediastinum.mean((2, 3), keepdim=True) + 0.04 * smooth_noise(images, knots=20)
    background = blur(images, max(2, side // 20))
    brightening = (tissue - background).clamp(min=0) - 0.5 * (images - background)
    return (images + density * brightening).clamp(0, 1)


def _box(like: Tensor, left: Tensor, top: Tensor, right: Tensor, bottom: Tensor) -> Tensor:
    """True inside each image's rectangle, whose edges are shares of the side."""
    across = torch.linspace(0, 1, like.shape[-1], device=like.device)
    down = across[:, None]
    return ((across >= left) & (across <= right)) & ((down >= top) & (down <= bottom))


def _with_shutters(images: Tensor, masks: Tensor) -> Tensor:
    """Black out the margins, though never the lungs. Most of the edges that are drawn lie outside the picture."""
    left, top = uniform(images, -0.3, 0.1), uniform(images, -0.2, 0.08)
    bottom = uniform(images, 0.8, 1.5)
    exposed = _box(images, left, top, 1 - left, bottom)
    return images * exposed.logical_or(masks.sum(1, keepdim=True))


def _tightly_cropped(batch: Tensor) -> Tensor:
    """A child's film is collimated to the lungs, which then fill its height."""
    side = batch.shape[-1]
    return F.interpolate(batch[..., side // 12 : -side // 5, :], (side, side), mode="bilinear")


def _burnt_out(images: Tensor) -> Tensor:
    """A window so narrow that much of the film is pure black or white."""
    mean = images.mean((2, 3), keepdim=True)
    spread = images.std((2, 3), keepdim=True) + 0.01
    black = mean - spread * uniform(images, 1, 2)
    white = mean + spread * uniform(images, 0.2, 1)
    return ((images - black) / (white - black)).clamp(0, 1)


def _with_label(images: Tensor) -> Tensor:
    """Sometimes add a bright rectangle, like a side marker or a burnt-in label."""
    left, top = uniform(images, 0, 1), uniform(images, 0, 1)
    width, height = uniform(images, 0, LABEL_WIDTH), uniform(images, 0, LABEL_HEIGHT)
    label = _box(images, left, top, left + width, top + height) & chance(images, LABEL_CHANCE)
    brightness = uniform(images, 0.5, 1.3).clamp(max=1)
    return torch.where(label, brightness, images)
