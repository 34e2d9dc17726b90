"""Rebuild the shipped generator: the weights that GAN training starts from, and the ONNX graph that the demo runs.

python scripts/build_generator.py DATA [STEPS]   trains it on DATA/lungs/images, then exports it
python scripts/build_generator.py --export-only  exports the shipped weights as they are
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from hilum.clock import Deadline
from hilum.images import read_film
from hilum.nets.gan import Generator
from hilum.recipes.schema import Gan
from hilum.stack import Stack
from hilum.synthesis.simulate import GENERATOR
from hilum.synthesis.trainer import SHIPPED, GanJob, load_start
from hilum.training import loop
from hilum.training.export import halved, to_onnx
from hilum.training.session import Session


def train(data: Path, steps: int) -> None:
    spec = Gan(start="random", decay="cosine", max_steps=steps)
    films = Stack((spec.size, spec.size))
    films.extend(np.stack([read_film(path, spec.size).pixels for path in sorted(data.glob("lungs/images/*"))]))

    session = Session()
    job = GanJob(films, np.zeros(len(films), np.int64), 1, spec, session)
    loop.run("generator", job, np.arange(len(films)), spec, session, Deadline())
    # The averaged generator and the discriminator are kept, in 16 bits.
    weights = {
        name: value.half().contiguous()
        for name, value in job.module.state_dict().items()
        if value.is_floating_point() and not name.startswith("generator.")
    }
    save_file(weights, SHIPPED)


class Unconditional(nn.Module):
    """A generator of one class, which takes only latents."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self.generator = generator

    def forward(self, latents: Tensor) -> Tensor:
        return self.generator(latents, torch.zeros(1, dtype=torch.long))


def export() -> None:
    spec = Gan()
    generator = Generator(spec, 1)
    load_start(generator, "shipped", "average.")
    graph = to_onnx(Unconditional(generator), torch.zeros(2, spec.latent), ["films"], input_name="latents")
    GENERATOR.write_bytes(halved(graph))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("steps", nargs="?", type=int, default=4000)
    parser.add_argument("--export-only", action="store_true")
    arguments = parser.parse_args()
    if arguments.export_only == bool(arguments.data):
        parser.error("give either DATA or --export-only")
    if arguments.data:
        train(arguments.data, arguments.steps)
    export()
