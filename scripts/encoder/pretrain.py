"""Training the encoder for a set time. Giving the command again resumes it."""

import math
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import torch
from batches import Batches
from corpus import load_corpus
from network import Encoder, pooled_logits
from teacher import teacher_maps
from torch import Tensor, distributed, nn
from torch.nn import functional as F
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from hilum.files import replacing
from hilum.threads import CORES

BATCH = 16  # in each process
SECONDS_APART = 5
AVERAGE_DECAY = 0.9  # at each meeting of the processes
RATE, WEIGHT_DECAY, WARM_UP_STEPS = 1e-3, 0.05, 100
PAIRS_FROM = 0.5  # of the time. Single views learn the findings sooner, and pairs then steady the features.
CHECKPOINT_SECONDS = 60
LOSS_WEIGHTS = {"findings": 1, "places": 0.3, "teacher": 2, "facts": 0.2, "steady_features": 2, "steady_logits": 0.5}


def pretrain(data: Path, work: Path, seconds: float) -> None:
    """One process a core, which is half as fast again as one process with a thread a core."""
    (work / "rendezvous").unlink(missing_ok=True)
    torch.multiprocessing.spawn(_train_on_one_core, (data, work, seconds), nprocs=CORES)


def _train_on_one_core(rank: int, data: Path, work: Path, seconds: float) -> None:
    """Local SGD: the processes train apart for a few seconds, and then average their weights."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    torch.manual_seed(0)
    distributed.init_process_group("gloo", init_method=(work / "rendezvous").as_uri(), rank=rank, world_size=CORES)
    corpus = load_corpus(data, work)
    batches = Batches(corpus, teacher_maps(corpus, work))

    encoder = Encoder().to(memory_format=torch.channels_last)
    encoder.freeze_first_layers()
    average = AveragedModel(encoder, multi_avg_fn=get_ema_multi_avg_fn(AVERAGE_DECAY), use_buffers=True)
    matrices = [p for p in encoder.parameters() if p.ndim > 1]
    vectors = [p for p in encoder.parameters() if p.ndim == 1]
    groups = [{"params": matrices, "weight_decay": WEIGHT_DECAY}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    parts = {"encoder": encoder, "average": average, "optimizer": optimizer}

    checkpoint, step, spent = work / "encoder.pt", 0, 0.0
    if checkpoint.exists():
        saved = torch.load(checkpoint, weights_only=True)
        step, spent = saved["step"], saved["seconds"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    _keep_depthwise_in_fp32(encoder)
    forward = torch.compile(encoder)
    recent: dict[str, list[float]] = defaultdict(list)
    saved_at = spent
    while spent < seconds:
        views = 2 if spent > PAIRS_FROM * seconds else 1
        for group in optimizer.param_groups:
            group["lr"] = RATE * min(1, (step + 1) / WARM_UP_STEPS) * (1 + math.cos(math.pi * spent / seconds)) / 2
        random, started, own_steps = np.random.default_rng([step, rank]), time.monotonic(), 0
        while time.monotonic() - started < SECONDS_APART:
            losses = _losses(encoder, forward, batches.draw(BATCH // views, views, random), paired=views == 2)
            optimizer.zero_grad()
            sum(LOSS_WEIGHTS[name] * loss for name, loss in losses.items()).backward()
            nn.utils.clip_grad_norm_(encoder.parameters(), 10)
            optimizer.step()
            own_steps += 1
            for name, loss in losses.items():
                recent[name].append(loss.item())
        step += _average_over_processes(encoder, own_steps)
        average.update_parameters(encoder)
        spent += SECONDS_APART

        if rank == 0 and (spent - saved_at >= CHECKPOINT_SECONDS or spent >= seconds):
            with replacing(checkpoint) as scratch:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({**states, "step": step, "seconds": spent}, scratch)
            means = ", ".join(f"{name} {np.mean(values):.3f}" for name, values in recent.items())
            print(f"{spent / 60:.0f} min, {step * BATCH:,} views: {means}", flush=True)
            recent.clear()
            saved_at = spent


class _Fp32Conv(nn.Conv2d):
    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(inputs.float())


def _keep_depthwise_in_fp32(encoder: Encoder) -> None:
    """In bf16, the backward pass of a wide or strided depthwise convolution is up to fifteen times slower."""
    for layer in encoder.modules():
        is_depthwise = isinstance(layer, nn.Conv2d) and layer.groups > 1
        if is_depthwise and layer.weight.requires_grad and (layer.kernel_size, layer.stride) != ((3, 3), (1, 1)):
            layer.__class__ = _Fp32Conv


@torch.no_grad()
def _average_over_processes(encoder: Encoder, own_steps: int) -> int:
    """Each process counts by the steps that it took. Returns their total."""
    tensors = [tensor for tensor in encoder.state_dict().values() if tensor.is_floating_point()]
    sums = own_steps * torch.cat([*(tensor.reshape(-1) for tensor in tensors), torch.ones(1)])
    distributed.all_reduce(sums)
    for tensor, part in zip(tensors, sums[:-1].split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(part.view(tensor.shape) / sums[-1])
    return round(sums[-1].item())


def trained_encoder(checkpoint: Path) -> Encoder:
    """The running average of the weights, which is steadier than the last ones."""
    average = AveragedModel(Encoder(pretrained=False))
    average.load_state_dict(torch.load(checkpoint, weights_only=True)["average"])
    return average.module.eval()


def _losses(encoder: Encoder, forward: nn.Module, batch: dict[str, Tensor], paired: bool) -> dict[str, Tensor]:
    # Only native bf16 is used, since emulated bf16 is slower than fp32.
    with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
        stages, merged = forward(batch["inputs"] / 255)
    merged = merged.float()
    maps = encoder.findings(merged)  # (n, findings, GRID, GRID)
    logits = pooled_logits(maps)
    facts = encoder.facts(stages[-1].float().mean((2, 3)))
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
    places = places.flatten(2).clamp(min=0)
    wanted = places / places.sum(2, keepdim=True).clamp(min=0.1)
    divergence = F.kl_div(maps.flatten(2).log_softmax(2), wanted, reduction="sum")
    return 4 * divergence / len(maps)


def _disagreement(features: Tensor) -> Tensor:
    """The share of each feature's variance that lies between two views of one film."""
    within = (features[::2] - features[1::2]).square().mean(0) / 2
    total = features.var(0)
    return (within / (total + 0.05 * total.mean())).mean()
