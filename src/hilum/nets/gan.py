"""One generator and one discriminator, set either as the papers' plain ones or as a modern pair."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from hilum.recipes.schema import Gan

STYLE = 128
GLANCE = 64  # the side at which frozen features look at a film, and at one patch of it


def doublings(spec: Gan) -> int:
    return int(math.log2(spec.size // spec.base))


class Rise(nn.Module):
    """Doubles the side. The modern kind is steered by the style, and adds a picture of its own to the output."""

    def __init__(self, inputs: int, width: int, modern: bool) -> None:
        super().__init__()
        self.modern = modern
        self.norm = nn.BatchNorm2d(width, affine=not modern)
        self.conv: nn.Module
        if modern:
            self.conv = nn.Conv2d(inputs, width, 3, 1, 1, bias=False)
            self.steer = nn.Linear(STYLE, 2 * width)
            self.grey = nn.Conv2d(width, 1, 1)
            for parameter in (*self.steer.parameters(), *self.grey.parameters()):
                nn.init.zeros_(parameter)
        else:
            self.conv = nn.ConvTranspose2d(inputs, width, 4, 2, 1, bias=False)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        if not self.modern:
            return self.norm(self.conv(x)).relu()
        gain, shift = (0.3 * self.steer(style))[..., None, None].chunk(2, 1)
        x = self.norm(self.conv(F.interpolate(x, scale_factor=2.0)))
        return F.leaky_relu(torch.addcmul(shift, x, 1 + gain), 0.2)


class Generator(nn.Module):
    """Latents (n, latent) and labels (n,) to films (n, 1, size, size) in 0..1."""

    def __init__(self, spec: Gan, classes: int) -> None:
        super().__init__()
        self.spec, self.modern = spec, spec.kind == "projected"
        widths = spec.widths[: doublings(spec) + spec.final_conv]
        self.label = nn.Embedding(classes, spec.latent)
        if self.modern or classes == 1:  # so that every class starts as the shipped chest does
            nn.init.zeros_(self.label.weight)
        self.style = nn.Sequential(nn.Linear(spec.latent, STYLE), nn.LeakyReLU(0.2)) if self.modern else nn.Identity()
        self.first = nn.Linear(spec.latent, widths[0] * spec.base**2)
        self.norm = nn.BatchNorm2d(widths[0])
        self.rises = nn.ModuleList(Rise(a, b, self.modern) for a, b in pairwise(widths))
        self.last: nn.Module
        if spec.final_conv:
            self.last = nn.Conv2d(widths[-1], 1, 3, 1, 1)
        else:
            self.last = nn.ConvTranspose2d(widths[-1], 1, 4, 2, 1)
        if self.modern:
            for parameter in self.last.parameters():
                nn.init.zeros_(parameter)

    def forward(self, latents: Tensor, labels: Tensor) -> Tensor:
        code = latents + self.label(labels)
        style = self.style(code)
        x = self.first(code).view(len(code), -1, self.spec.base, self.spec.base)
        x = self.norm(x.contiguous(memory_format=torch.channels_last)).relu()
        sketch = torch.zeros_like(x[:, :1], dtype=torch.float32)
        for rise in self.rises:
            x = rise(x, style)
            if self.modern:
                sketch = F.interpolate(sketch, scale_factor=2.0, mode="bilinear") + 0.3 * rise.grey(x)  # type: ignore[operator]
        film = self.last(x).float()
        if self.modern:
            # Averaging neighbours cancels the transposed convolution's chequerboard.
            film = F.avg_pool2d(F.pad(film, (1, 0, 1, 0), "replicate"), 2, 1)
            film = 0.15 * film + F.interpolate(sketch, self.spec.size, mode="bilinear")
        return (film.tanh() + 1) / 2


class Critic(nn.Module):
    """Halves a map down to 4 × 4, then scores it, more highly where it fits the label."""

    def __init__(self, widths: list[int], classes: int, leak: float, modern: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for index, (a, b) in enumerate(pairwise(widths)):
            conv = nn.Conv2d(a, b, 3 if modern else 4, 2, 1)
            norm = nn.BatchNorm2d(b) if index and not modern else nn.Identity()
            layers += [spectral_norm(conv) if modern else conv, norm, nn.LeakyReLU(leak)]
        self.body = nn.Sequential(*layers)
        self.score = nn.Conv2d(widths[-1], 1, 1 if modern else 4)
        self.label = nn.Embedding(classes, widths[-1])
        nn.init.zeros_(self.label.weight)
        self.label.requires_grad_(classes > 1)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x = self.body(x)
        fit = (x.mean((2, 3)) * self.label(labels)).sum(1, keepdim=True)
        return self.score(x).flatten(1).float() + fit


class Discriminator(nn.Module):
    """Films in 0..1 to lists of scores. The modern kind also judges frozen pretrained features."""

    def __init__(self, spec: Gan, classes: int) -> None:
        from hilum.nets.backbones import Backbone  # timm takes seconds to load, and sampling does without it

        super().__init__()
        self.modern = spec.kind == "projected"
        if self.modern:
            whole, patch = ([[1, 16, 32, 48, 64], [64, 64, 64], [128, 96], [256, 128]], [[64, 48, 64], [128, 64]])
            plans = whole + patch
        else:
            plans = [[1, *(spec.widths[::-1] + spec.widths[:1] * 6)[: int(math.log2(spec.size // 4))]]]
        self.critics = nn.ModuleList(Critic(plan, classes, spec.leak, self.modern) for plan in plans)
        # In a plain list, these stay out of the saved weights and out of training mode.
        self.eyes = [Backbone("resnet18", GLANCE, depth=4).eval().requires_grad_(False)] if self.modern else []

    def look(self, films: Tensor) -> list[Tensor]:
        films = films * 2 - 1
        if not self.modern:
            return [films]
        side = films.shape[-1]
        whole = F.interpolate(films, GLANCE, mode="area")
        x, y = torch.randint(max(1, side - GLANCE + 1), (2,)).tolist()
        patch = films[..., y : y + GLANCE, x : x + GLANCE] if side > GLANCE else whole
        maps = self.eyes[0](2 * torch.cat([whole, patch]).contiguous(memory_format=torch.channels_last))[1:]
        views = [whole, *(m[: len(films)] for m in maps), *(m[len(films) :] for m in maps[:2])]
        return [3 * view for view in views]  # spectral norm leaves the critics no gain of their own

    def forward(self, films: Tensor, labels: Tensor) -> list[Tensor]:
        return [critic(view, labels) for critic, view in zip(self.critics, self.look(films), strict=True)]
