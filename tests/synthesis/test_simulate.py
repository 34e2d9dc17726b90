import subprocess
import sys

import numpy as np
import onnx
import torch

from hilum.anatomy.graph import Graph
from hilum.anatomy.lungs import LungFinder, standard_mask
from hilum.data.copies import copy_sets, signature
from hilum.images import read_film
from hilum.nets.gan import Generator, latent_length
from hilum.recipes.schema import Gan
from hilum.synthesis.lesions import painted
from hilum.synthesis.simulate import GENERATOR, Simulator
from hilum.synthesis.start import start_generator


def test_the_demo_and_the_registry_need_no_torch(tmp_path):
    code = f"""
import pathlib, sys
sys.modules.update(torch=None, timm=None, torchvision=None, huggingface_hub=None)
import hilum.nets.registry
from hilum.synthesis.simulate import write_simulated
write_simulated(pathlib.Path({str(tmp_path)!r}), 1, 1)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    written = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.glob("*/*"))
    assert written == ["clear/simulated-clear-0000.png", "opacity/simulated-opacity-0000.png"]


def test_the_onnx_generator_is_the_shipped_one_with_fixed_traits():
    generator, latents = Generator(Gan(), 1).eval(), torch.randn(3, latent_length(Gan()))
    start_generator(generator)
    (films,) = Graph(GENERATOR).session.run(None, {"latents": latents.numpy()})
    # The graph begins by scaling and shifting the latents, with its first two constants.
    constants = [node.attribute[0].t for node in onnx.load(GENERATOR).graph.node if node.op_type == "Constant"]
    spread, centre = (torch.tensor(onnx.numpy_helper.to_array(constant)) for constant in constants[:2])
    expected = generator(centre + spread * latents, torch.zeros(3, dtype=torch.long)).detach()
    np.testing.assert_allclose(films, expected, atol=2 / 255)


def test_films_are_marked_and_unalike_and_their_opacities_show(films):
    read = [read_film(path) for path in sorted(films.glob("*/*"))]
    assert len(read) == 80 and all(film.synthetic for film in read)
    assert len(set(copy_sets(np.stack([signature(film.pixels) for film in read])))) == 80
    pixels = np.stack([film.pixels for film in read[40:56]])  # eight clear, then eight with opacities
    lungs = np.average(pixels, (1, 2), LungFinder().masks(pixels, pixels.shape[-1]))
    assert lungs[8:].mean() > lungs[:8].mean() + 15


def test_a_simulator_does_not_draw_one_film_twice():
    simulator = Simulator()
    first, again = (next(simulator.films(seed=3, opacity=False)) for _ in range(2))
    assert (first != again).any()
    assert (first == next(Simulator().films(seed=3, opacity=False))).all()


def test_the_painter_brightens_only_where_it_says():
    film = np.where(standard_mask() > 0, 60, 200).astype(np.uint8)
    sick, extent = painted(film, standard_mask(), np.random.default_rng(0))
    assert (sick == film)[extent == 0].all()
    assert (sick.astype(int) - film)[extent > 0.9].mean() > 20
