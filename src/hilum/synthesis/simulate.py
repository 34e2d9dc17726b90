"""Simulated chests for the demo and the tests: the shipped generator's, with opacities painted on half."""

from pathlib import Path

import numpy as np
import torch

from hilum.anatomy.lungs import LungFinder, usable
from hilum.anatomy.view import ViewCheck
from hilum.images import write_synthetic
from hilum.nets.gan import Generator
from hilum.recipes.schema import Augment, Gan
from hilum.synthesis.synthesizer import generate
from hilum.synthesis.trainer import load_start
from hilum.training.artefacts import paint_opacities
from hilum.training.augment import move, uniform
from hilum.training.machine import as_bytes

VISIBLE = 0.08  # mean whitening of the lungs
BUILD = Augment(rotate=4, zoom=0.05, stretch=0.04, shift=0.02, warp=0.015)  # no two patients alike


def simulate(count: int, seed: int, opacity: bool = False) -> np.ndarray:
    """uint8 (count, 128, 128), all of which pass as frontal chests with lungs."""
    spec, lungs, view = Gan(), LungFinder(), ViewCheck()
    torch.manual_seed(2 * seed + opacity)
    generator, kept = Generator(spec, 1), list[np.ndarray]()
    load_start(generator, "shipped", "average.")
    while len(kept) < count:
        films = generate(generator, torch.randn(min(64, count + 4), spec.latent), 0)
        pair = move(torch.from_numpy(np.stack([films, lungs.masks(films)], 1)) / 255, BUILD)
        images = paint_opacities(pair[:, :1], pair[:, 1:], uniform(pair, 0.7, 1)) if opacity else pair[:, :1]
        films = as_bytes(images[:, 0])
        good = usable(lungs.masks(films))[1] & (np.array(view.views(films)) == "frontal")
        if opacity:  # the painter sometimes leaves the lungs all but clear
            good &= ((images - pair[:, :1]).sum((1, 2, 3)) / pair[:, 1].sum((1, 2))).numpy() > VISIBLE
        kept.extend(films[good])
    return np.stack(kept[:count])


def write_simulated(folder: Path, clear: int, opacity: int, seed: int = 0) -> None:
    for name, count in (("clear", clear), ("opacity", opacity)):
        for index, film in enumerate(simulate(count, seed, name == "opacity")):
            write_synthetic(folder / name / f"simulated-{name}-{index:04}.png", film)
