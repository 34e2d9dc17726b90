"""One generator and one discriminator, set either as the papers' plain ones or as a projected GAN."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from hilum.nets.portable import in_fast_layout, resize_area
from hilum.recipes.schema import Gan

THUMBNAIL_SIDE = 8  # a latent begins with a film's layout, at this size
EXTRA_LATENT = 32  # in a projected generator: what the shipped one was told of each film, and then more noise
LATENT_LAYERS = ("label.weight", "style.0.weight", "first.weight")
STYLE_WIDTH = 128
GENERATOR_LEAK = 0.2
DCGAN_SPREAD = 0.02
# Gains that slow the learning of the projected generator's modulation and output layers.
MODULATION_GAIN, SKIP_GAIN, LAST_LAYER_GAIN = 0.3, 0.3, 0.15

VIEW_SIDE = 64  # the feature network sees the whole film at this size, and one patch of this size
VIEW_GAIN = 3  # spectral norm leaves the discriminator's heads no gain of their own
FEATURE_INPUT_GAIN = 2  # brings −1..1 to about the spread that ImageNet networks expect
SCORED_SIDE = 4  # a plain discriminator halves the film down to this
# The widths of the projected discriminator's heads: for the pixels, three maps of the film, and two of the patch.
PROJECTED_HEADS = [[1, 16, 32, 48, 64], [64, 64, 64], [128, 96], [256, 128], [64, 48, 64], [128, 64]]

# Layer names in the files that Hilum 0.2 wrote, and the names that those layers have now.
OLD_LAYER_NAMES = {"rises": "blocks", "steer": "modulation", "grey": "to_grey", "critics": "heads"}


def current_name(weight_name: str) -> str:
    return ".".join(OLD_LAYER_NAMES.get(part, part) for part in weight_name.split("."))


def _accept_old_names(module: nn.Module, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A hook that runs before `load_state_dict`."""
    for name in [name for name in weights if name.startswith(prefix)]:
        weights[prefix + current_name(name.removeprefix(prefix))] = weights.pop(name)


def latent_length(spec: Gan) -> int:
    return spec.latent + (EXTRA_LATENT if spec.kind == "projected" else 0)


def with_extra_latent(name: str, weight: Tensor, spec: Gan) -> Tensor:
    """Projected generators saved before Hilum 0.4 lack the extra places. With zeros there, they draw as they did."""
    lacks_them = name in LATENT_LAYERS and weight.shape[-1] == spec.latent
    return F.pad(weight, (0, latent_length(spec) - spec.latent)) if lacks_them else weight


def _start_at_zero(*layers: nn.Module) -> None:
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)


def start_as_dcgan(network: nn.Module) -> None:
    """DCGAN's small first weights. From torch's own, a plain GAN draws noise for many times as long."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            nn.init.normal_(layer.weight, 0, DCGAN_SPREAD)


class UpsamplingBlock(nn.Module):
    """Doubles the side. In a projected GAN the style modulates it, and `to_grey` adds its picture to the output."""

    def __init__(self, inputs: int, width: int, projected: bool) -> None:
        super().__init__()
        self.projected = projected
        self.norm = nn.BatchNorm2d(width, affine=not projected)
        self.conv: nn.Module
        if projected:
            self.conv = nn.Conv2d(inputs, width, 3, 1, 1, bias=False)
            self.modulation = nn.Linear(STYLE_WIDTH, 2 * width)
            self.to_grey = nn.Conv2d(width, 1, 1)
            _start_at_zero(self.modulation, self.to_grey)
        else:
            self.conv = nn.ConvTranspose2d(inputs, width, 4, 2, 1, bias=False)

    def forward(self, x: Tensor, style: Tensor) -> Tensor:
        if not self.projected:
            return self.norm(self.conv(x)).relu_()
        modulation = MODULATION_GAIN * self.modulation(style)  # (n, 2 × width)
        gain, shift = modulation[..., None, None].chunk(2, 1)
        x = self.norm(self.conv(F.interpolate(x, scale_factor=2.0)))
        return F.leaky_relu(torch.addcmul(shift, x, 1 + gain), GENERATOR_LEAK)


class Generator(nn.Module):
    """Latents (n, latent_length) and labels (n,) to films (n, 1, size, size) in 0..1."""

    def __init__(self, spec: Gan, classes: int) -> None:
        super().__init__()
        self.spec, self.projected = spec, spec.kind == "projected"
        doublings = int(math.log2(spec.size // spec.base))
        # The last layer does the last doubling, unless it is a plain convolution.
        widths = spec.widths[: doublings + 1 if spec.final_conv else doublings]

        latent = latent_length(spec)
        self.label = nn.Embedding(classes, latent)
        if not spec.as_published or classes == 1:  # so that every class starts as the shipped chest does
            _start_at_zero(self.label)
        self.style: nn.Module = nn.Identity()
        if self.projected:
            self.style = nn.Sequential(nn.Linear(latent, STYLE_WIDTH), nn.LeakyReLU(GENERATOR_LEAK))
        self.first = nn.Linear(latent, widths[0] * spec.base**2)
        self.norm = nn.BatchNorm2d(widths[0])
        self.blocks = nn.ModuleList(UpsamplingBlock(a, b, self.projected) for a, b in pairwise(widths))
        self.last: nn.Module
        if spec.final_conv:
            self.last = nn.Conv2d(widths[-1], 1, 3, 1, 1)
        else:
            self.last = nn.ConvTranspose2d(widths[-1], 1, 4, 2, 1)
        if self.projected:
            _start_at_zero(self.last)
        self.register_load_state_dict_pre_hook(_accept_old_names)

    def forward(self, latents: Tensor, labels: Tensor) -> Tensor:
        code = latents + self.label(labels)
        style = self.style(code)
        x = self.first(code).view(-1, self.norm.num_features, self.spec.base, self.spec.base)
        x = self.norm(in_fast_layout(x)).relu()
        skip = torch.zeros_like(x[:, :1], dtype=torch.float32)  # the sum of the blocks' own pictures
        for block in self.blocks:
            assert isinstance(block, UpsamplingBlock)
            x = block(x, style)
            if self.projected:
                skip = F.interpolate(skip, scale_factor=2.0, mode="bilinear") + SKIP_GAIN * block.to_grey(x)
        film = self.last(x).float()
        if self.projected:
            # Averaging neighbours cancels the transposed convolution's chequerboard.
            film = F.pad(film, (1, 0, 1, 0), "replicate")
            film = film[..., 1:] + film[..., :-1]
            film = (film[..., 1:, :] + film[..., :-1, :]) / 4
            film = LAST_LAYER_GAIN * film + F.interpolate(skip, self.spec.size, mode="bilinear")
        return (film.tanh() + 1) / 2


class DiscriminatorHead(nn.Module):
    """Halves a picture or feature map down to 4 × 4 and scores it, more highly where it fits the label."""

    def __init__(self, widths: list[int], classes: int, leak: float, projected: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for index, (inputs, outputs) in enumerate(pairwise(widths)):
            if projected:
                layers += [spectral_norm(nn.Conv2d(inputs, outputs, 3, 2, 1)), nn.Identity()]
            else:
                layers += [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs) if index else nn.Identity()]
            layers.append(nn.LeakyReLU(leak, inplace=True))
        self.body = nn.Sequential(*layers)
        self.score = nn.Conv2d(widths[-1], 1, 1 if projected else SCORED_SIDE)
        self.label = nn.Embedding(classes, widths[-1])
        _start_at_zero(self.label)
        self.label.requires_grad_(classes > 1)

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        x = self.body(x)
        label_score = (x.mean((2, 3)) * self.label(labels)).sum(1, keepdim=True)
        return self.score(x).flatten(1).float() + label_score


class Discriminator(nn.Module):
    """Films in 0..1 to one tensor of scores for each head. A projected one also scores frozen pretrained features."""

    def __init__(self, spec: Gan, classes: int) -> None:
        from hilum.nets.backbones import Backbone  # timm takes seconds to load, and sampling does without it

        super().__init__()
        self.projected = not spec.as_published
        head_widths = PROJECTED_HEADS if self.projected else [_plain_head_widths(spec)]
        self.heads = nn.ModuleList(
            DiscriminatorHead(widths, classes, spec.leak, self.projected) for widths in head_widths
        )
        # In a plain list, these stay out of the saved weights and out of training mode.
        self.feature_networks: list[nn.Module] = []
        if self.projected:
            self.feature_networks.append(Backbone("resnet18", VIEW_SIDE, depth=4).eval().requires_grad_(False))
        self.register_load_state_dict_pre_hook(_accept_old_names)

    def head_inputs(self, films: Tensor) -> list[Tensor]:
        """What each head scores, in the order of `PROJECTED_HEADS`. A plain discriminator scores only the pixels."""
        films = films * 2 - 1
        if not self.projected:
            return [films]
        count, side = len(films), films.shape[-1]
        whole = resize_area(films, VIEW_SIDE)
        pictures = [whole]
        if side > VIEW_SIDE:
            left, top = torch.randint(side - VIEW_SIDE + 1, (2,)).tolist()
            pictures.append(films[..., top : top + VIEW_SIDE, left : left + VIEW_SIDE])

        together = FEATURE_INPUT_GAIN * in_fast_layout(torch.cat(pictures))
        maps = self.feature_networks[0](together)[1:]  # the first map is only the stem's
        whole_maps = [feature_map[:count] for feature_map in maps]
        patch_maps = [feature_map[count:] for feature_map in maps[:2]] if side > VIEW_SIDE else []
        return [VIEW_GAIN * view for view in (whole, *whole_maps, *patch_maps)]

    def forward(self, films: Tensor, labels: Tensor) -> list[Tensor]:
        # Small films have no patch, which leaves the last heads idle.
        return [head(view, labels) for head, view in zip(self.heads, self.head_inputs(films), strict=False)]


def _plain_head_widths(spec: Gan) -> list[int]:
    """The generator's widths in reverse, one for each halving. If they run out, its first width is repeated."""
    halvings = int(math.log2(spec.size // SCORED_SIDE))
    widths = spec.widths[::-1] + [spec.widths[0]] * halvings
    return [1, *widths[:halvings]]
