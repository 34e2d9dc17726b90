"""DINOv2 networks that are published outside timm, such as RAD-DINO, run by timm's vision transformer."""

from typing import Any

import timm
import torch
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import Tensor, nn

from hilum.nets.checkpoints import Weights

HEAD_WIDTH = 64  # of an attention head, in DINOv2 of every size
STAGES = 3  # the last blocks give the feature maps, as for timm's own transformers

# Parts of a weight's name in the transformers library, and the same parts in timm.
TIMM_NAMES = {
    "embeddings.cls_token": "cls_token",
    "embeddings.mask_token": "mask_token",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "encoder.layer.": "blocks.",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "layernorm.": "norm.",
}


class Dinov2Features(nn.Module):
    """Pictures to the patch tokens of the last blocks, after the final norm, as maps (n, width, rows, columns)."""

    def __init__(self, architecture: str, size: int, weights: Weights | None, depth: int) -> None:
        super().__init__()
        weights = in_timm_names(weights) if weights is not None else None
        shape = _shape_of(weights) if weights is not None else {}
        transformer = timm.create_model(architecture, img_size=size, num_classes=0, **shape)
        assert isinstance(transformer, VisionTransformer)
        if weights is not None:
            # The filter resamples the position embedding to this size.
            transformer.load_state_dict(checkpoint_filter_fn(weights, transformer))
        self.blocks = transformer.prune_intermediate_layers(list(range(depth)) if depth else STAGES)
        self.transformer = transformer

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.transformer.forward_intermediates(images, self.blocks, norm=True, intermediates_only=True)
        assert isinstance(maps, list)
        return maps


def in_timm_names(weights: Weights) -> Weights:
    """Convert from the transformers library's layout. The original DINOv2 layout is timm's, and passes through."""
    renamed = {}
    for name, value in weights.items():
        for theirs, ours in TIMM_NAMES.items():
            name = name.replace(theirs, ours)
        renamed[name] = value
    # timm computes a block's queries, keys and values with one layer.
    for query in [name for name in renamed if "attention.attention.query" in name]:
        parts = [renamed.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        renamed[query.replace("attention.attention.query", "attn.qkv")] = torch.cat(parts)
    return renamed


def _shape_of(weights: Weights) -> dict[str, Any]:
    """The file decides the network's width and depth, so that DINOv2 of any size loads."""
    width, channels, patch, _ = weights["patch_embed.proj.weight"].shape
    return {
        "embed_dim": width,
        "in_chans": channels,
        "patch_size": patch,
        "depth": sum(name.endswith("attn.qkv.weight") for name in weights),
        "num_heads": max(1, width // HEAD_WIDTH),
    }
