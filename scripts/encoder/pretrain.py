"""Training the encoder for a set time. Giving the command again resumes it."""

import math
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from batches import Batches
from network import Encoder, pooled_logits
from torch import Tensor, nn
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from hilum.files import replacing

BATCH = 32
RATE, WEIGHT_DECAY, WARM_UP_STEPS = 1e-3, 0.05, 100
PAIRS_FROM = 0.5  # of the time. Single views learn the findings sooner, and pairs then steady the features.
CHECKPOINT_SECONDS = 120
LOSS_WEIGHTS = {"findings": 1, "places": 0.3, "teacher": 2, "facts": 0.2, "steady_features": 2, "steady_logits": 0.5}


def pretrain(batches: Batches, checkpoint: Path, seconds: float) -> None:
    torch.manual_seed(0)
    encoder = Encoder().to(memory_format=torch.channels_last)
    average = AveragedModel(encoder, multi_avg_fn=get_ema_multi_avg_fn(0.995), use_buffers=True)
    matrices = [p for p in encoder.parameters() if p.ndim > 1]
    vectors = [p for p in encoder.parameters() if p.ndim == 1]
    groups = [{"params": matrices, "weight_decay": WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    parts = {"encoder": encoder, "average": average, "optimizer": optimizer}

    step, spent = 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        step, spent = saved["step"], saved["seconds"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    forward = torch.compile(encoder)
    recent: dict[str, list[float]] = defaultdict(list)
    started, saved_at = time.monotonic() - spent, spent
    while spent < seconds:
        views = 2 if spent > PAIRS_FROM * seconds else 1
        batch = batches.draw(BATCH // views, views, np.random.default_rng(step))
        losses = _losses(encoder, forward, batch, paired=views == 2)
        for group in optimizer.param_groups:
            group["lr"] = RATE * min(1, (step + 1) / WARM_UP_STEPS) * (1 + math.cos(math.pi * spent / seconds)) / 2
        optimizer.zero_grad()
        sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items()).backward()
        nn.utils.clip_grad_norm_(encoder.parameters(), 10)
        optimizer.step()
        average.update_parameters(encoder)

        step, spent = step + 1, time.monotonic() - started
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if spent - saved_at > CHECKPOINT_SECONDS or spent >= seconds:
            with replacing(checkpoint) as scratch:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({**states, "step": step, "seconds": spent}, scratch)
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in recent.items())
            print(f"{spent / 60:.0f} min, {step * BATCH:,} views: {means}", flush=True)
            recent.clear()
            saved_at = spent


def trained_encoder(checkpoint: Path) -> Encoder:
    """The running average of the weights, which is steadier than the last ones."""
    average = AveragedModel(Encoder(pretrained=False))
    average.load_state_dict(torch.load(checkpoint, weights_only=True)["average"])
    return average.module.eval()


def _losses(encoder: Encoder, forward: nn.Module, batch: dict[str, Tensor], paired: bool) -> dict[str, Tensor]:
    stages, merged = forward(batch["framed"] / 255)
    maps = encoder.findings(merged)  # (n, findings, GRID, GRID)
    logits = pooled_logits(maps)
    facts = encoder.facts(stages[-1].mean((2, 3)))
    losses = {
        "findings": _cross_entropy(logits + batch["usual_logits"], batch["labels"]),
        "places": _misplacement(maps, batch["places"]),
        "teacher": _squared_error(encoder.teacher(merged), batch["teacher"]),
        "facts": _cross_entropy(facts, batch["facts"]),
    }
    if paired:
        halves = F.adaptive_avg_pool2d(merged, (2, 1)).flatten(1)
        losses["steady_features"] = _disagreement(halves)
        losses["steady_logits"] = (logits[::2] - logits[1::2]).square().mean()
    return losses


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Summed over the labels that are known, for each film."""
    losses = F.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), reduction="none")
    return (losses * ~labels.isnan()).sum(1).mean()


def _squared_error(predicted: Tensor, wanted: Tensor) -> Tensor:
    known = ~wanted.isnan()
    return ((predicted - wanted.nan_to_num()).square() * known).sum() / known.sum().clamp(min=1)


def _misplacement(maps: Tensor, places: Tensor) -> Tensor:
    """How far a finding's map is from spreading over its box, where it has one."""
    places = places.flatten(2)
    wanted = places / places.sum(2, keepdim=True).clamp(min=0.1)
    divergence = F.kl_div(maps.flatten(2).log_softmax(2), wanted, reduction="sum")
    return 4 * divergence / len(maps)


def _disagreement(features: Tensor) -> Tensor:
    """The share of each feature's variance that lies between two views of one film."""
    within = (features[::2] - features[1::2]).square().mean(0) / 2
    total = features.var(0)
    return (within / (total + 0.05 * total.mean())).mean()
