"""The weights that a GAN starts from."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from hilum.errors import HilumError
from hilum.nets.gan import Discriminator, Generator, current_name, with_extra_latent
from hilum.recipes.schema import Gan

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED = WEIGHTS / "start.safetensors"
GENERATOR, DISCRIMINATOR = "average.", "discriminator."  # how their weights' names begin


def shipped_generator(spec: Gan) -> Path:
    """Each of the papers' generators has a file of its own, named by its shape. Other plain shapes have none."""
    if spec.kind == "projected":
        return SHIPPED
    shape = "-".join(map(str, (spec.size, spec.base, spec.latent, *spec.widths)))
    return WEIGHTS / f"plain-{shape}.safetensors"


def start_used(spec: Gan) -> str:
    """`gan.start`, unless the generator in fact begins at random."""
    lacks_weights = spec.start == "shipped" and not shipped_generator(spec).exists()
    return "random" if spec.as_published or lacks_weights else spec.start


def start_generator(generator: Generator) -> None:
    spec, start = generator.spec, start_used(generator.spec)
    if start != "random":
        _load(generator, shipped_generator(spec) if start == "shipped" else Path(start), GENERATOR, spec)


def start_discriminator(discriminator: Discriminator, spec: Gan) -> None:
    _load(discriminator, SHIPPED if spec.start == "shipped" else Path(spec.start), DISCRIMINATOR, spec)


def _load(module: nn.Module, file: Path, prefix: str, spec: Gan) -> None:
    """Load the weights that have the right shape. The extra levels of a larger picture stay as they are."""
    try:
        stored = load_file(file.expanduser())
    except (OSError, SafetensorError) as error:
        raise HilumError(f"gan.start is '{spec.start}'; use shipped, random or a generator's file.") from error
    stored = {current_name(name): value for name, value in stored.items()}
    fitting = {}
    for name, own in module.state_dict().items():
        if prefix + name not in stored:
            continue
        value = with_extra_latent(name, stored[prefix + name], spec)
        if "label" in name:  # every class starts from the mean of the stored classes
            value = value.mean(0).repeat(len(own), 1)
        if value.shape == own.shape:
            fitting[name] = value
    module.load_state_dict(fitting, strict=False)
