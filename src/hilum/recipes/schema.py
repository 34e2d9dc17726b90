"""Every key of a recipe, with its limits and its meaning. The manual's table of keys is made from this file."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

Share = Annotated[float, Field(ge=0, lt=1)]
Side = Annotated[int, Field(ge=32, le=1024)]
Amount = Annotated[float, Field(ge=0, le=1)]

GAN_BALANCES = ("gan", "trial")  # the values of `balance` for which the [gan] section counts


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


class Split(Section):
    test: Annotated[float, Field(gt=0, le=0.5)] = 0.15
    """The share of all images that a single split holds out for the test."""
    val: Annotated[float, Field(gt=0, le=0.4)] = 0.05
    """The share for validation: learning curves, early stopping and the int8 check."""
    calibration: Annotated[float, Field(gt=0, le=0.3)] = 0.10
    """The share for calibration and thresholds."""


class Image(Section):
    size: Side = 224
    """The side of the picture that the network sees, in pixels."""
    read_size: Side = 256
    """The side that files are read at, before any crop."""
    median: Literal[0, 3, 5] = 0
    """The width of a median filter; 0 is none."""
    normalize: Literal["standard", "unit", "mean", "sigmoid", "minmax"] = "standard"
    """`unit` keeps the film's own range. `standard` uses the mean and deviation within the region, and `sigmoid`
    then squashes that. `mean` takes off the training set's mean. `minmax` stretches each film, then standardises
    by the training set."""

    @property
    def is_learnt(self) -> bool:
        """Whether the normalisation is learnt from the training films, and so belongs to one fold."""
        return self.normalize in ("mean", "minmax")


class Augment(Section):
    flip: bool = False
    """Mirror half of the training pictures."""
    rotate: Annotated[float, Field(ge=0, le=180)] = 0
    """The largest rotation, in degrees."""
    zoom: Amount = 0
    """The largest zoom, as a share of the picture."""
    stretch: Amount = 0
    """The largest change of proportions."""
    shift: Amount = 0
    """The largest shift, as a share of the picture."""
    warp: Amount = 0
    """The strength of a smooth distortion."""
    brightness: Amount = 0
    """The largest change of brightness, as a share of the grey range."""
    contrast: Amount = 0
    """The largest change of contrast."""
    tone: Amount = 0
    """The strength of changes to gamma and the tone curve."""
    shading: Amount = 0
    """The strength of uneven exposure across the film."""
    detail: Amount = 0
    """The strength of blurring and sharpening."""
    equalise: Amount = 0
    """The strength of local histogram equalisation."""
    noise: Amount = 0
    """The largest deviation of added noise."""


class Schedule(Section):
    optimizer: Literal["adamw", "adam", "sgd"] = "adamw"
    """The optimiser."""
    rate: PositiveFloat = 1e-3
    """The learning rate."""
    momentum: Share = 0.9
    """SGD's momentum, or Adam's first beta."""
    weight_decay: Amount = 0
    """The weight decay."""
    decay: Literal["cosine", "none", "plateau"] = "none"
    """How the rate falls. `plateau` multiplies it by 0.01 after five worse epochs."""
    batch: Annotated[int, Field(ge=2)] = 32
    """Images in each step."""
    epochs: PositiveFloat = 10
    """Passes over the training images."""
    max_steps: NonNegativeInt = 0
    """The most steps, whatever the epochs; 0 is no limit."""
    patience: NonNegativeInt = 0
    """Stop after this many epochs with no better validation loss; 0 never stops early."""


class Net(Section):
    stages: Annotated[int, Field(ge=1, le=4)] = 1
    """How many of the backbone's last feature maps feed the head."""
    depth: NonNegativeInt = 0
    """How many of a timm backbone's feature maps are computed; 0 is all."""
    bands: Annotated[int, Field(ge=1, le=8)] = 1
    """With average pooling: the horizontal bands, from apex to base, that are pooled apart."""
    channels: Literal["sum", "luma"] = "sum"
    """How the first layer's three colours are folded into one grey channel."""
    pool: Literal["average", "flatten", "max"] = "average"
    """How a feature map becomes a vector."""
    pool_size: PositiveInt = 4
    """The window of max pooling."""
    pool_stride: PositiveInt = 2
    """The stride of max pooling."""
    hidden: list[PositiveInt] = []
    """The widths of dense layers in the head."""
    dropout: Share = 0
    """Dropout in the head."""


class Fit(Schedule):
    mode: Literal["auto", "frozen", "finetune"] = "finetune"
    """Fit a head on a `frozen` backbone, or `finetune` the whole network."""
    frozen_stages: NonNegativeInt = 0
    """Fine-tuning: how many of the backbone's first stages stay fixed."""
    sizes: list[Side] = []
    """Fine-tuning: smaller picture sizes to begin at."""
    head_first: NonNegativeInt = 0
    """Fine-tuning: first fit the head alone on this many films."""
    fixed_norm: bool = False
    """Fine-tuning: batch norms keep their pretrained statistics."""
    shorten: bool = False
    """Fine-tuning under a time limit: [change other keys](#the-published-methods) to suit the few steps that fit."""
    views: PositiveInt = 1
    """Frozen: how often each film is shown, the first time as it is and then augmented."""
    penalty: PositiveFloat = 1
    """Frozen: multiplies the head's regularisation."""
    anchors: PositiveInt = 7000
    """The most landmarks of a kernel head."""


class Gan(Schedule):
    kind: Literal["projected", "plain"] = "projected"
    """Hilum's `projected` GAN, or the papers' `plain` one, whose samples are used as they come."""
    per_class: bool = False
    """One GAN for each class, in place of a conditional one."""
    assisted: bool = False
    """Train a `plain` generator as a projected one is trained: from `start`, against the projected discriminator."""
    start: str = "shipped"
    """A projected or assisted GAN's first weights: `shipped`, `random` or a file in the shipped one's format."""
    size: Literal[32, 64, 128, 256] = 128
    """The side of the samples, in pixels."""
    base: Literal[4, 8] = 4
    """The side of the generator's first feature map."""
    latent: PositiveInt = 64
    """The length of the latent vector. A projected generator has 32 more places, for findings and the like."""
    widths: Annotated[list[PositiveInt], Field(min_length=1)] = [128, 128, 96, 64, 32, 16]
    """The generator's channels at each size."""
    final_conv: bool = False
    """End on a plain convolution, in place of a transposed one."""
    leak: Share = 0.2
    """The slope of the discriminator's leaky ReLUs."""
    layout: Annotated[float, Field(ge=0)] = 10
    """How firmly a projected or assisted GAN's latents are tied to real films' layouts."""
    top_up: Annotated[float, Field(ge=0, le=100)] = 0
    """Add this multiple of the training set, shared evenly among the classes."""
    level: Annotated[float, Field(ge=0, le=100)] = 1
    """Raise every class to this multiple of the largest."""
    grow: Annotated[float, Field(ge=1, le=100)] = 1
    """Raise all but the largest class to this multiple of themselves."""
    most: PositiveInt = 20_000
    """The most samples to add."""
    judged: NonNegativeInt = 200
    """Real films, and as many samples, for KID and FID; 0 skips them."""
    cut: Annotated[float, Field(gt=0, le=1)] = 1
    """Undersample the largest class to this share of itself."""
    optimizer: Literal["adamw", "adam", "sgd"] = "adam"
    rate: PositiveFloat = 2e-3
    momentum: Share = 0
    batch: Annotated[int, Field(ge=2)] = 8
    epochs: PositiveFloat = 2000

    @property
    def as_published(self) -> bool:
        """Whether it is trained as the papers did: from random weights, against a plain discriminator."""
        return self.kind == "plain" and not self.assisted

    @property
    def departs_from_paper(self) -> bool:
        """A projected GAN is no paper's, so `assisted` changes nothing for it."""
        return self.kind == "plain" and self.assisted

    @model_validator(mode="after")
    def enough_widths(self) -> Self:
        doublings = (self.size // self.base).bit_length() - 1
        needed = doublings + self.final_conv
        if len(self.widths) < needed:
            raise ValueError(f"a size of {self.size} takes {needed} widths")
        return self


class Lungs(Schedule):
    size: Side = 128
    """The side of the U-Net's pictures, in pixels."""
    widths: Annotated[list[PositiveInt], Field(min_length=2)] = [16, 32, 48, 64, 96]
    """The U-Net's channels at each level."""
    dropout: list[Share] = []
    """Dropout at each level."""
    stride: Literal[1, 2] = 2
    """The stride of the first convolution."""
    batch_norm: bool = True
    """Follow each convolution with a batch norm."""
    hardships: Amount = 0.7
    """Artefact augmentation: the share of films given painted opacities, shutters and poor exposure."""
    rate: PositiveFloat = 4e-3
    weight_decay: Amount = 0.05
    decay: Literal["cosine", "none", "plateau"] = "cosine"
    batch: Annotated[int, Field(ge=2)] = 16
    epochs: PositiveFloat = 170

    @model_validator(mode="after")
    def halves_evenly(self) -> Self:
        reduction = self.stride * 2 ** (len(self.widths) - 1)
        if self.size % reduction:
            raise ValueError(f"size must be a multiple of {reduction}")
        return self


class Recipe(Section):
    name: str = "custom"
    """What reports call the recipe."""
    description: str = ""
    """One line for `hilum recipes`."""
    paper: str = ""
    """The paper that it follows. The report then lists how the run departs from it."""
    time: str = ""
    """A limit for the whole command, as `--time` gives it."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Seeds the split and the training."""
    folds: NonNegativeInt | Literal["site"] = 0
    """Folds of cross-validation. 1 splits once, `site` holds out each site in turn, and 0 decides by the data."""
    view_check: bool = True
    """Leave out whatever is not an upright frontal chest."""
    view_model: str = ""
    """An ONNX file to use in place of the shipped view model."""
    lung_model: str = ""
    """A folder from `hilum train-lungs`, to use in place of the shipped lung model."""
    train_anatomy: bool = False
    """Train a view filter on the data, if that names lateral views."""
    masks: str = ""
    """A folder of lung masks to train the recipe's U-Net on, as `--masks` gives it."""
    region: Literal["whole", "lungs", "no-lungs"] = "whole"
    """The part of the film that the classifier sees."""
    crop: bool = True
    """With `region=lungs`: crop to the lungs."""
    mask: Literal["none", "chest", "lungs"] = "none"
    """With `region=lungs`: blank all outside the `lungs`, all outside their widened hull (`chest`), or nothing."""
    balance: str = "weights"
    """How rare classes are made up for: one of the [balancing methods](#balancing), or `auto`."""
    backbone: str = "auto"
    """One of the [backbones](backbones.md), several joined by `+`, or `auto`."""
    weights: str = ""
    """A `.safetensors` or `.pth` file to use in place of the hub's weights, or `random`."""
    head: Literal["auto", "softmax", "sigmoid", "kernel", "xgboost"] = "softmax"
    """What turns features into scores. `kernel` takes a frozen backbone."""
    sensitivity: Share = 0
    """With two classes or with findings: set the threshold to reach this sensitivity; 0 sets none."""
    coverage: Share = 0
    """The coverage of the [conformal sets](report.md#uncertain); 0 decides by the data."""
    int8: bool = True
    """Allow a PyTorch backbone to be [saved in int8](#int8)."""
    split: Split = Split()
    image: Image = Image()
    augment: Augment = Augment()
    net: Net = Net()
    fit: Fit = Fit()
    gan: Gan = Gan()
    lungs: Lungs = Lungs()

    @model_validator(mode="after")
    def keys_agree(self) -> Self:
        if self.head == "kernel" and self.fit.mode == "finetune":
            raise ValueError("a kernel head takes fit.mode = frozen")
        if self.image.is_learnt and (self.fit.mode == "frozen" or self.head == "kernel"):
            raise ValueError("a frozen backbone takes image.normalize = unit, standard or sigmoid")
        if self.weights not in ("", "random") and (self.backbone == "auto" or "+" in self.backbone):
            raise ValueError("a weights file is for one network; name that with the backbone key")
        return self

    def flat(self) -> dict[str, object]:
        """Every key, written as `section.key`, and its value."""
        return flattened(self.model_dump())

    def changed(self, changes: Mapping[str, object]) -> Self:
        """A validated copy with these keys, written as `section.key`, set."""
        values = dict(self) | self.model_dump()
        for key, value in changes.items():
            section, _, leaf = key.rpartition(".")
            if section:
                values[section][leaf] = value
            else:
                values[leaf] = value
        return self.model_validate(values)


def flattened(sections: Mapping[str, object]) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, value in sections.items():
        if isinstance(value, dict):
            values |= {f"{name}.{key}": each for key, each in value.items()}
        else:
            values[name] = value
    return values


DEFAULTS = Recipe().flat()
