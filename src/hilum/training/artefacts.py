"""Artefact augmentation: the white lungs, shutters, labels and burnt-out exposure that tidy training sets lack."""

import torch
from torch import Tensor
from torch.nn import functional as F

from hilum.recipes.schema import Augment
from hilum.training.augment import blur, chance, expose, field, move, uniform

# Wide enough for children and portable films.
ROUGH = Augment(
    rotate=28, zoom=0.3, stretch=0.17, shift=0.09, warp=0.035,
    tone=0.7, shading=0.25, detail=0.7, contrast=0.4, brightness=0.15, noise=0.04,
)  # fmt: skip


def paint_opacities(images: Tensor, lungs: Tensor, strength: Tensor) -> Tensor:
    """Fill patches of the lungs towards the brightness of soft tissue, keeping the ribs' detail."""
    side = images.shape[-1]
    downward = torch.linspace(-0.6, 0.6, side, device=images.device)[:, None]
    patches = 0.8 * field(images, 4) + 0.35 * field(images, 12) + downward + uniform(images, -0.2, 0.9)
    cover = patches.clamp(0, 1) * (1.3 * blur(lungs, max(2, side // 32))).clamp(0, 1) * strength
    centre = images[..., side // 3 : 3 * side // 4, 2 * side // 5 : 3 * side // 5]
    tissue = centre.mean((2, 3), keepdim=True) + 0.04 * field(images, 20)
    smooth = blur(images, max(2, side // 20))
    return (images + cover * ((tissue - smooth).clamp(min=0) - 0.5 * (images - smooth))).clamp(0, 1)


def box(like: Tensor, left: Tensor, top: Tensor, right: Tensor, bottom: Tensor) -> Tensor:
    across = torch.linspace(0, 1, like.shape[-1], device=like.device)
    down = across[:, None]
    return ((across >= left) & (across <= right)) & ((down >= top) & (down <= bottom))


def with_artefacts(batch: Tensor, share: float = 0.7) -> Tensor:
    """Channel 0 is the picture; a second channel is its lung mask. A `share` get the full treatment."""
    images, masks = batch[:, :1], batch[:, 1:]
    if masks.numel():
        images = paint_opacities(images, masks, chance(images, 0.65 * share) * uniform(images, 0.4, 1.05))
    left, top = uniform(images, -0.3, 0.1), uniform(images, -0.2, 0.08)
    images = images * box(images, left, top, 1 - left, uniform(images, 0.8, 1.5)).logical_or(masks.sum(1, True))
    source = torch.cat([images, masks], 1)
    # A child's film is collimated to the lungs, which then fill its height.
    side = source.shape[-1]
    tight = F.interpolate(source[..., side // 12 : -side // 5, :], (side, side), mode="bilinear")
    source = torch.where(chance(source, share / 5), tight, source)
    mild = move(source, Augment(rotate=6, zoom=0.1, stretch=0.06, shift=0.04, warp=0.02))
    batch = torch.where(chance(images, share), move(source, ROUGH, "zeros"), mild)
    images = torch.where(chance(images, share), expose(batch[:, :1], ROUGH), batch[:, :1])
    mean, spread = images.mean((2, 3), keepdim=True), images.std((2, 3), keepdim=True) + 0.01
    black, white = mean - spread * uniform(images, 1, 2), mean + spread * uniform(images, 0.2, 1)
    burnt = (images - black) / (white - black)
    images = torch.where(chance(images, share / 5), burnt.clamp(0, 1), images)
    for _ in range(2):
        x, y, wide, tall = (uniform(images, 0, most) for most in (1, 1, 0.16, 0.09))
        label = box(images, x, y, x + wide, y + tall) & chance(images, 0.25)
        images = torch.where(label, uniform(images, 0.5, 1.3).clamp(max=1), images)
    return torch.cat([images, batch[:, 1:]], 1)
