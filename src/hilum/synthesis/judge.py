"""Judging samples with a network that no discriminator here uses."""

from functools import cache

import numpy as np
import timm
import torch
from torch.nn import functional as F

from hilum.evaluation import samples as measures
from hilum.evaluation.samples import GanQuality
from hilum.nets.backbones import imagenet_classifier
from hilum.nets.portable import in_fast_layout, resize_area
from hilum.training.machine import this_machine
from hilum.training.trainer import measured_speed

JUDGE, JUDGE_SIDE = "inception_v3.tv_in1k", 299
BATCH = 8
TIMED_FILMS = 4


def seconds_to_judge(samples: int) -> float:
    """On this machine, for so many samples and as many real films."""
    return 2 * samples / _films_a_second() if samples else 0


@cache
@torch.no_grad()
def _films_a_second() -> float:
    """Measured, since processors differ tenfold. Random weights take as long as the real ones, and need no download."""
    machine = this_machine()
    with torch.random.fork_rng(devices=[]):  # so that measuring changes no result
        net = machine.place(timm.create_model(JUDGE).eval())
    pictures = in_fast_layout(torch.ones(TIMED_FILMS, 3, JUDGE_SIDE, JUDGE_SIDE, device=machine.device))
    with machine.autocast():
        return measured_speed(lambda: net(pictures).cpu(), TIMED_FILMS)


class Judge:
    def __init__(self) -> None:
        self.machine = this_machine()
        self.net = self.machine.place(imagenet_classifier(JUDGE))

    @torch.no_grad()
    def embed(self, films: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Features and ImageNet logits, after bringing the films to `side`: the GAN's own resolution."""
        features, logits = [], []
        for start in range(0, len(films), BATCH):
            small = resize_area(self.machine.tensor(films[start : start + BATCH]), side)
            large = F.interpolate(small * 2 - 1, JUDGE_SIDE, mode="bilinear").expand(-1, 3, -1, -1)
            with self.machine.autocast():
                maps = self.net.forward_features(in_fast_layout(large))  # type: ignore[operator]
                logits.append(self.net.forward_head(maps).float().cpu())  # type: ignore[operator]
            features.append(maps.float().mean((2, 3)).cpu())
        return torch.cat(features).numpy(), torch.cat(logits).numpy()

    def quality(self, real: np.ndarray, fake: np.ndarray, side: int) -> GanQuality:
        """`real` must be in random order: the distance between its halves is the least that can be expected."""
        real_features, _ = self.embed(real, side)
        fake_features, fake_logits = self.embed(fake, side)
        return GanQuality(
            judge=f"InceptionV3 (timm {JUDGE}), on films at {side} px",
            real_images=len(real),
            samples=len(fake),
            kid=measures.kid(real_features, fake_features),
            kid_floor=measures.kid(real_features[::2], real_features[1::2]),
            fid=measures.fid(real_features, fake_features),
            inception_score=measures.inception_score(fake_logits),
            diversity=measures.diversity(real_features, fake_features),
        )
