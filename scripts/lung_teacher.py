"""A large U-Net that outlines the lungs of unlabelled films, for the small shipped one to learn from."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

from hilum.clock import Deadline
from hilum.nets.backbones import Backbone
from hilum.nets.unet import standardise
from hilum.recipes.schema import Lungs
from hilum.training import loop
from hilum.training.lungs import LungJob
from hilum.training.machine import as_bytes

SCHEDULE = Lungs(rate=1e-3, epochs=1000, max_steps=1500)
ENCODER_WIDTHS, DECODER_WIDTHS = (64, 64, 128, 256, 512), (24, 48, 64, 96, 128)  # from the finest map to the coarsest
BATCH = 32


class Teacher(nn.Module):
    """ImageNet's ResNet18 under a light decoder.

    The two sources of masks disagree about the lung behind the heart, so it draws both outlines.
    `behind_heart` says which of them to return, for each film of the next batch.
    """

    def __init__(self):
        super().__init__()
        self.encoder = Backbone("resnet18", SCHEDULE.size)
        from_below = (*DECODER_WIDTHS[1:], 0)
        self.decoder = nn.ModuleList(
            nn.Sequential(nn.Conv2d(skip + below, width, 3, 1, 1), nn.BatchNorm2d(width), nn.ReLU())
            for skip, below, width in zip(ENCODER_WIDTHS, from_below, DECODER_WIDTHS, strict=True)
        )
        self.out = nn.Conv2d(DECODER_WIDTHS[0], 2 * 4, 1)  # two outlines, of four logits a cell
        self.behind_heart = np.zeros(0, bool)

    def forward(self, films):
        maps = self.encoder(standardise(films))
        x = self.decoder[-1](maps.pop())
        for block in reversed(self.decoder[:-1]):
            x = block(torch.cat([F.interpolate(x, scale_factor=2.0), maps.pop()], 1))
        without, with_it = F.pixel_shuffle(self.out(x), 2).chunk(2, 1)
        return torch.where(torch.from_numpy(self.behind_heart).to(x.device)[:, None, None, None], with_it, without)


class TeacherJob(LungJob):
    def __init__(self, pairs, behind_heart, session):
        super().__init__(pairs, SCHEDULE, session, Teacher())
        self.behind_heart = behind_heart

    def step(self, rows, done):
        self.module.behind_heart = self.behind_heart[rows]
        return super().step(rows, done)


def train_teacher(pairs, behind_heart, rows, session):
    job = TeacherJob(pairs, behind_heart, session)
    loop.run("teacher", job, rows, SCHEDULE, session, Deadline())
    return job.module


@torch.no_grad()
def outlined(teacher, films, behind_heart, machine):
    """The probability of lung, as uint8 of the films' shape."""
    masks = []
    for start in range(0, len(films), BATCH):
        teacher.behind_heart = behind_heart[start : start + BATCH]
        with machine.autocast():
            logits = teacher(machine.tensor(films[start : start + BATCH]))
        masks.append(as_bytes(logits.float().sigmoid()[:, 0]))
    return np.concatenate(masks)
