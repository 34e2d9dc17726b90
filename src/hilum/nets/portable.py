"""Operations that torch supports only in part on Apple GPUs, in forms that work on every device."""

import torch
from torch import Tensor
from torch.nn import functional as F


def is_apple_gpu(device: torch.device) -> bool:
    return device.type == "mps"


def memory_format(device: torch.device) -> torch.memory_format:
    """Channels-last is faster, but on Apple GPUs batch norm's backward pass fails on it in some torch versions."""
    return torch.contiguous_format if is_apple_gpu(device) else torch.channels_last


def in_fast_layout(images: Tensor) -> Tensor:
    return images.contiguous(memory_format=memory_format(images.device))


def resize_area(images: Tensor, side: int) -> Tensor:
    """Average (n, c, h, w) to (n, c, side, side). Apple GPUs have this built in only for sizes that divide."""
    if not is_apple_gpu(images.device):
        return F.interpolate(images, side, mode="area")
    rows, columns = (_averaging_matrix(length, side).to(images) for length in images.shape[-2:])
    return rows.T @ images @ columns


def _averaging_matrix(length: int, side: int) -> Tensor:
    """(length, side): each old pixel's share in each new one."""
    return F.adaptive_avg_pool1d(torch.eye(length), side)


def sample_grid(images: Tensor, grid: Tensor) -> Tensor:
    """Bilinear `grid_sample`. Apple GPUs may lack its backward pass, so there the processor does the work for that."""
    if is_apple_gpu(images.device) and images.requires_grad:
        return F.grid_sample(images.cpu(), grid.cpu(), align_corners=False).to(images.device)
    return F.grid_sample(images, grid, align_corners=False)
