"""A trained GAN: one generator for all classes or one for each, behind a memorisation check."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from hilum.clock import Deadline
from hilum.errors import HilumError, OnlyCopies
from hilum.files import write_bytes
from hilum.nets.gan import Generator, latent_length, with_extra_latent
from hilum.recipes.schema import Gan
from hilum.stack import Stack
from hilum.synthesis.memory import Memory
from hilum.synthesis.trainer import GanJob
from hilum.training import loop
from hilum.training.history import History
from hilum.training.machine import as_bytes, this_machine
from hilum.training.session import Session

# Format 1 has other names for some layers, and formats 1 and 2 have shorter latents. Both are mended on loading.
FORMAT = 3
FILE = "gan.safetensors"
BATCH = 64
SPARE = 4  # samples drawn beyond those wanted, in case some are dropped
PATIENCE = 20  # batches in a row that may be all copies


@torch.no_grad()
def generate(generator: Generator, latents: torch.Tensor, label: int) -> np.ndarray:
    """uint8 (n, size, size)."""
    machine = this_machine()
    labels = torch.full((len(latents),), label, device=machine.device)
    films = machine.place(generator).eval()(latents.to(machine.device), labels)
    return as_bytes(films[:, 0])


@dataclass
class Synthesizer:
    spec: Gan
    classes: list[str]
    generators: list[Generator]
    memory: Memory
    histories: list[History] = field(default_factory=list)
    drawn: int = 0
    dropped: int = 0

    def draw(self, label: int, latents: torch.Tensor) -> np.ndarray:
        """Samples as they come, copies of training films included."""
        own = self.spec.per_class
        return generate(self.generators[label if own else 0], latents, 0 if own else label)

    def latents(self, count: int, random: np.random.Generator) -> torch.Tensor:
        # The extra places have a stream of their own, so that an earlier release's GAN gives the same samples.
        own = random.standard_normal((count, self.spec.latent), np.float32)
        extra = random.spawn(1)[0].standard_normal((count, latent_length(self.spec) - self.spec.latent), np.float32)
        return torch.from_numpy(np.hstack([own, extra]))

    def sample(self, label: int, count: int, seed: int) -> Iterator[np.ndarray]:
        """Batches of exactly `count` films in all, none too close to a training film."""
        random, batches_of_copies = np.random.default_rng([seed, label]), 0
        while count:
            films = self.draw(label, self.latents(min(BATCH, count + SPARE), random))
            distances, _ = self.memory.nearest(films)
            new = films[distances >= self.memory.limit]
            self.drawn += len(films)
            self.dropped += len(films) - len(new)
            batches_of_copies = 0 if len(new) else batches_of_copies + 1
            if batches_of_copies == PATIENCE:
                raise OnlyCopies(
                    f"The GAN only copies its training films of '{self.classes[label]}'; "
                    "train it for less time or on more patients."
                )
            if len(new):
                yield new[:count]
                count -= len(new[:count])

    def save(self, folder: Path) -> None:
        tensors = {k: v.cpu().contiguous() for k, v in nn.ModuleList(self.generators).state_dict().items()}
        facts = {"format": FORMAT, "gan": self.spec.model_dump(), "classes": self.classes, "limit": self.memory.limit}
        tensors["memory"] = torch.from_numpy(self.memory.fingerprints)
        write_bytes(folder / FILE, save(tensors, {"hilum": json.dumps(facts)}))  # save_file would hide a full disk

    @classmethod
    def load(cls, folder: Path) -> "Synthesizer":
        try:
            with safe_open(folder / FILE, "pt") as file:
                facts, names = json.loads(file.metadata()["hilum"]), file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
            if facts["format"] > FORMAT:
                raise HilumError(f"{folder} was written by a newer Hilum; upgrade Hilum.")
            spec, classes = Gan(**facts["gan"]), facts["classes"]
            memory = Memory(tensors.pop("memory").numpy(), facts["limit"])
            generators = [Generator(spec, 1) for _ in classes] if spec.per_class else [Generator(spec, len(classes))]
            # Each name begins with its generator's number.
            tensors = {name: with_extra_latent(name.partition(".")[2], each, spec) for name, each in tensors.items()}
            nn.ModuleList(generators).load_state_dict(tensors)
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise HilumError(f"{folder / FILE} is missing or damaged; give a folder that `gan train` wrote.") from error
        return cls(spec, classes, generators, memory)


def stages_of(spec: Gan, classes: list[str]) -> int:
    """How many GANs are trained, one after the other."""
    return len(classes) if spec.per_class else 1


def train_synthesizer(
    name: str,
    films: Stack,
    labels: np.ndarray,
    groups: np.ndarray,
    classes: list[str],
    spec: Gan,
    session: Session,
    deadlines: Iterator[Deadline],
) -> Synthesizer:
    """Train on all of `films`: the caller hands over nothing that is held out. Each GAN takes a deadline."""
    synthesizer = Synthesizer(spec, classes, [], Memory.of(films, groups))
    members = [np.flatnonzero(labels == label) for label in range(len(classes))]
    if spec.per_class:
        tasks = [(f"{name}{label + 1}", rows, np.zeros_like(labels), 1) for label, rows in enumerate(members)]
    else:
        # Halfway to even: a rare class gets enough steps, without being learnt by heart.
        largest = max(map(len, members))
        rows = np.concatenate([np.resize(own, round((len(own) * largest) ** 0.5)) for own in members])
        tasks = [(name, rows, labels, len(classes))]
    for stage, rows, conditions, count in tasks:
        job = GanJob(films, conditions, count, spec, session)
        synthesizer.histories.append(loop.run(stage, job, rows, spec, session, next(deadlines)))
        session.machine.average(job.average.buffers())
        synthesizer.generators.append(job.average)
    return synthesizer
