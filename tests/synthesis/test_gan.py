import io
import json

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from support import QUICK, as_real, rows

import hilum
from hilum import recipes
from hilum.balancing.gan import loss_falls
from hilum.images import read_film
from hilum.nets.gan import Discriminator, Generator
from hilum.recipes.schema import Gan
from hilum.stack import Stack
from hilum.synthesis.memory import Memory
from hilum.synthesis.simulate import simulate
from hilum.synthesis.synthesizer import Synthesizer
from hilum.synthesis.topup import samples_wanted
from hilum.synthesis.trainer import SHIPPED, load_start


@pytest.fixture(scope="module")
def gan(films, tmp_path_factory):
    return hilum.gan_train(films, tmp_path_factory.mktemp("gan"), settings={"max_steps": 4, "judged": 8}).folder


@pytest.mark.parametrize("name", recipes.names())
def test_every_recipes_gan_makes_and_judges_films(name):
    spec, labels = recipes.load(name).gan, torch.tensor([0, 1])
    films = Generator(spec, 2)(torch.randn(2, spec.latent), labels)
    assert films.shape == (2, 1, spec.size, spec.size)
    assert all(len(score) == 2 and score.isfinite().all() for score in Discriminator(spec, 2)(films, labels))


def test_the_shipped_generator_is_small():
    assert SHIPPED.stat().st_size < 5e6


def test_weights_load_under_the_layer_names_of_released_files():
    stored, started = load_file(SHIPPED), Generator(Gan(), 1)
    load_start(started, "shipped", "average.")
    torch.testing.assert_close(started.blocks[1].modulation.weight, stored["average.rises.1.steer.weight"].float())
    discriminator = Discriminator(Gan(), 1)
    load_start(discriminator, "shipped", "discriminator.")
    torch.testing.assert_close(discriminator.heads[2].score.bias, stored["discriminator.critics.2.score.bias"].float())

    released = {}
    for name, value in started.state_dict().items():
        old_name = name.replace("blocks", "rises").replace("modulation", "steer").replace("to_grey", "grey")
        released[f"0.{old_name}"] = value
    generators = torch.nn.ModuleList([Generator(Gan(), 1)])
    generators.load_state_dict(released)
    torch.testing.assert_close(generators[0].state_dict(), started.state_dict())


def test_planted_copies_are_caught():
    known, stack = simulate(60, seed=5), Stack((128, 128))
    stack.extend(known)
    memory, file = Memory.of(stack, np.arange(60)), io.BytesIO()
    Image.fromarray(known[2]).save(file, "JPEG", quality=40)
    planted = [known[0], cv2.GaussianBlur(known[1], (0, 0), 1.2), np.array(Image.open(file)), known[3] // 2 + 40]
    distances, nearest = memory.nearest(np.stack(planted))
    assert (distances < memory.limit).all() and nearest.tolist() == [0, 1, 2, 3]
    assert (memory.nearest(simulate(60, seed=6))[0] < memory.limit).mean() < 0.1


def test_sampling_drops_copies_and_still_gives_the_count(gan):
    synthesizer = Synthesizer.load(gan)
    before, stack = np.concatenate(list(synthesizer.sample(0, 6, seed=1))), Stack((128, 128))
    stack.extend(before[:3])
    synthesizer.memory = Memory(Memory.of(stack, np.arange(3)).fingerprints, 0.02)
    after = np.concatenate(list(synthesizer.sample(0, 6, seed=1)))
    assert len(after) == 6 and not any((film == copy).all() for film in after for copy in before[:3])


def test_the_folder_has_its_figures_and_says_it_is_private(gan):
    metrics = json.loads((gan / "metrics.json").read_text())
    assert {"kid", "kid_floor", "fid", "inception_score", "diversity", "memorisation"} <= set(metrics)
    assert "private" in (gan / "PRIVATE.txt").read_text() and "KID" in (gan / "report.html").read_text()


def test_samples_are_marked_and_never_scored(gan, films, tmp_path):
    paths = hilum.gan_sample(gan, tmp_path / "data", per_class=5)
    assert sorted(path.parent.name for path in paths) == ["clear"] * 5 + ["opacity"] * 5
    assert all(read_film(path).synthetic for path in paths)
    with pytest.raises(hilum.HilumError, match="already holds"):
        hilum.gan_sample(gan, tmp_path / "data", per_class=5)
    for film in sorted(films.glob("*/*"))[::2]:
        as_real(film, tmp_path / "data" / film.parent.name / f"real-{film.name}")
    run = hilum.train(tmp_path / "data", tmp_path / "run", folds=2, settings=QUICK).folder
    assert {row["split"] for row in rows(run / "split.csv") if "synthetic-" in row["file"]} == {"train"}
    assert len(rows(run / "predictions.csv")) == 40


def test_interrupted_sampling_leaves_no_short_class_and_can_be_given_again(gan, tmp_path, monkeypatch):
    sample = Synthesizer.sample

    def stopping(self, label, *rest):
        if label:
            raise KeyboardInterrupt
        return sample(self, label, *rest)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Synthesizer, "sample", stopping)
        hilum.gan_sample(gan, tmp_path, per_class=40, seed=1)
    assert [path.name for path in tmp_path.iterdir()] == [".work"]
    paths = hilum.gan_sample(gan, tmp_path, per_class=3)
    assert sorted(paths) == sorted(tmp_path.glob("*/*")) and len(paths) == 6


def test_the_papers_top_up_counts():
    assert samples_wanted(np.array([55, 20]), recipes.load("dcgan-vgg16").gan).tolist() == [55, 90]
    assert samples_wanted(np.array([3616, 10192]), recipes.load("cgan-vgg16").gan).tolist() == [2585, 0]
    assert samples_wanted(np.array([60, 70, 70, 70]), recipes.load("gan-transfer").gan).sum() + 270 == pytest.approx(
        8100, abs=2
    )


def test_only_a_clear_gain_supports_the_gan():
    labels, (without, noise) = np.arange(40) % 2, np.random.default_rng(0).normal(size=(2, 40, 2))
    assert loss_falls(without, without + np.eye(2)[labels], labels)
    assert not loss_falls(without, without + noise, labels)
    assert not loss_falls(without + np.array([3, -3]), without, labels)
