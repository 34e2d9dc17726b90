"""Rebuild the weights that GANs start from, and the demo's generator: python scripts/build_generator.py DATA WORK

WORK keeps the prepared films and the checkpoints, so the same command resumes.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "encoder"))
sys.path.insert(0, str(Path(__file__).parent / "generator"))

import conditional
import numpy as np
import plain
import torch
from corpus import load_corpus
from safetensors.torch import save_file
from torch import nn
from traits import traits_of

from hilum import recipes
from hilum.anatomy.graph import resized
from hilum.stack import Stack
from hilum.synthesis.simulate import GENERATOR as DEMO_GENERATOR
from hilum.synthesis.start import DISCRIMINATOR, GENERATOR, SHIPPED, shipped_generator
from hilum.training.export import halved, to_onnx
from hilum.training.session import Session

HEALTHY_SHARE = 0.2  # of the corpus's upright films of adults: the least abnormal, whose traits the demo's chests have


def in_16_bits(module, prefix):
    weights = module.state_dict().items()
    return {prefix + name: value.half().cpu().contiguous() for name, value in weights if value.is_floating_point()}


def save_shipped(job, traits):
    # The discriminator's layers for the traits are left out, since a user's GAN has classes in their place.
    discriminator = in_16_bits(job.discriminator, DISCRIMINATOR)
    discriminator = {name: value for name, value in discriminator.items() if "label" not in name}
    # With these two, a film's traits can be turned into its part of a latent.
    whitening = {"traits.mean": traits.mean().to_numpy(), "traits.matrix": job.traits.matrix}
    whitening = {name: torch.tensor(value, dtype=torch.float32) for name, value in whitening.items()}
    save_file(in_16_bits(job.average, GENERATOR) | discriminator | whitening, SHIPPED)


class HealthyChests(nn.Module):
    """Takes only latents, and moves their traits to those of a healthy adult."""

    def __init__(self, generator, codes):
        super().__init__()
        self.generator = generator
        places = slice(conditional.FIRST_TRAIT, conditional.FIRST_TRAIT + codes.shape[1])
        self.centre, self.spread = torch.zeros(generator.first.in_features), torch.ones(generator.first.in_features)
        self.centre[places], self.spread[places] = codes.mean(0), 0

    def forward(self, latents):
        return self.generator(self.centre + self.spread * latents, torch.zeros(1, dtype=torch.long))


def export_for_demo(job, traits):
    upright = traits[(traits["portable"] < 0) & (traits["child"] < 0)]
    healthy = upright["Abnormal"].nsmallest(int(HEALTHY_SHARE * len(upright))).index.to_list()
    chests = HealthyChests(job.average, job.traits.codes[healthy])
    graph = to_onnx(chests, torch.zeros(2, len(chests.centre)), ["films"], input_name="latents")
    DEMO_GENERATOR.write_bytes(halved(graph))


def films_and_traits(data, work):
    """Also the rows to draw batches from. Most of the corpus is from NIH, so the rest is shown twice as often."""
    corpus, side = load_corpus(data, work), conditional.SPEC.size
    used = np.flatnonzero(~corpus.table["held_out"])
    films = Stack((side, side))
    films.extend(np.stack([resized(corpus.films[row], side) for row in used]))
    traits = traits_of(corpus, used)
    from_elsewhere = (traits["child"] > 0) | (traits["other_hospital"] > 0)
    return films, traits, np.repeat(np.arange(len(films)), 1 + from_elsewhere)


def build_own(films, traits, rows, session):
    job = conditional.pretrained(films, traits.to_numpy(), rows, session)
    save_shipped(job, traits)
    export_for_demo(job, traits)


def build_for_papers(films, rows, session):
    examples = plain.examples_to_imitate(session.machine)
    for recipe in map(recipes.load, recipes.names()):
        if recipe.gan.kind == "plain":
            generator = plain.pretrained(recipe.name, recipe.gan, examples, films, rows, session)
            save_file(in_16_bits(generator, GENERATOR), shipped_generator(recipe.gan))


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:3])
    work.mkdir(parents=True, exist_ok=True)
    films, traits, rows = films_and_traits(data, work)
    build_own(films, traits, rows, Session(folder=work))
    build_for_papers(films, rows, Session(folder=work))
