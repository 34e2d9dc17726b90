import io
import json
import shutil

import cv2
import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file
from support import QUICK, as_real, rows

import hilum
from hilum import recipes
from hilum.anatomy.view import ViewCheck
from hilum.balancing.gan import loss_falls
from hilum.clock import Deadline
from hilum.evaluation.samples import GanQuality
from hilum.images import read_film
from hilum.nets.gan import Discriminator, Generator, latent_length
from hilum.recipes.schema import Gan
from hilum.report.gan_wording import poor_samples, remarks_on_gan
from hilum.stack import Stack
from hilum.synthesis.memory import Memory
from hilum.synthesis.simulate import simulate
from hilum.synthesis.start import SHIPPED, start_generator, start_used
from hilum.synthesis.synthesizer import Synthesizer, generate, train_synthesizer
from hilum.synthesis.topup import samples_wanted
from hilum.training.session import Session


@pytest.fixture(scope="module")
def gan(films, tmp_path_factory):
    return hilum.gan_train(films, tmp_path_factory.mktemp("gan"), settings={"max_steps": 4, "judged": 8}).folder


@pytest.mark.parametrize("name", recipes.names())
def test_every_recipes_gan_makes_and_judges_films(name):
    spec, labels = recipes.load(name).gan, torch.tensor([0, 1])
    films = Generator(spec, 2)(torch.randn(2, latent_length(spec)), labels)
    assert films.shape == (2, 1, spec.size, spec.size)
    assert all(len(score) == 2 and score.isfinite().all() for score in Discriminator(spec, 2)(films, labels))


def test_a_short_training_already_tells_the_classes_apart():
    chests, stack, labels = simulate(16, seed=1), Stack((128, 128)), np.arange(16) % 2
    stack.extend(np.where(labels[:, None, None], chests, chests // 2))
    spec = Gan(max_steps=30)
    gan = train_synthesizer(
        "gan", stack, labels, np.arange(16), ["dark", "bright"], spec, Session(), iter([Deadline()])
    )
    latents = gan.latents(8, np.random.default_rng(0))
    assert gan.draw(1, latents).mean() - gan.draw(0, latents).mean() > 10


def test_a_gans_report_lists_what_was_left_out_and_names_its_start(films, tmp_path):
    data = shutil.copytree(films, tmp_path / "data")
    (data / "clear" / "broken.png").write_bytes(b"no picture")
    result = hilum.gan_train(data, tmp_path / "gan", settings={"max_steps": 1, "batch": 2, "judged": 0})
    assert "left out 1." in result.summary[0] and "broken.png" in rows(result.folder / "left-out.csv")[0]["file"]
    assert "broken.png" in result.report.read_text() and "came with Hilum" in result.report.read_text()


def test_the_shipped_generator_is_small():
    assert SHIPPED.stat().st_size < 5e6


def as_released(generator):
    """Its weights as Hilum 0.2 saved them: under other names, and with no extra places in the latent."""
    released = {}
    for name, value in generator.state_dict().items():
        old_name = name.replace("blocks", "rises").replace("modulation", "steer").replace("to_grey", "grey")
        is_for_latent = name in ("label.weight", "style.0.weight", "first.weight")
        released[old_name] = (value[:, :64] if is_for_latent else value).contiguous()
    return released


def test_released_gans_and_start_files_draw_what_they_drew(tmp_path):
    generator = Generator(Gan(), 1).eval()
    start_generator(generator)
    generator.label.weight.data[:, 64:] = 0
    released = as_released(generator)
    latents = torch.from_numpy(np.random.default_rng([3, 0]).standard_normal((80, 64), np.float32))
    expected = generate(generator, torch.nn.functional.pad(latents[64:66], (0, 32)), 0)  # from the second batch

    facts = {"format": 1, "gan": Gan().model_dump(exclude={"assisted"}), "classes": ["a"], "limit": 0}
    tensors = {f"0.{name}": value for name, value in released.items()} | {"memory": torch.ones(1, 784).char()}
    save_file(tensors, tmp_path / "gan.safetensors", {"hilum": json.dumps(facts)})
    *_, last_batch = Synthesizer.load(tmp_path).sample(0, 66, seed=3)
    np.testing.assert_allclose(last_batch, expected, atol=1)

    save_file({f"average.{name}": value for name, value in released.items()}, tmp_path / "start.safetensors")
    started = Generator(Gan(start=str(tmp_path / "start.safetensors")), 1)
    start_generator(started)
    np.testing.assert_allclose(
        generate(started, torch.cat([latents[64:66], torch.randn(2, 32)], 1), 0), expected, atol=1
    )


@pytest.mark.parametrize("name", [name for name in recipes.names() if recipes.load(name).gan.kind == "plain"])
def test_a_papers_generator_starts_out_drawing_chests(name):
    spec = recipes.load(name, {"gan.assisted": True}).gan
    generator = Generator(spec, 2)
    start_generator(generator)
    latents = torch.randn(8, spec.latent, generator=torch.Generator().manual_seed(0))
    assert start_used(spec) == "shipped" and start_used(spec.model_copy(update={"latent": 50})) == "random"
    assert ViewCheck().views(generate(generator, latents, 1)).count("frontal") >= 7


def test_a_gan_that_draws_noise_is_named_in_every_summary(films, tmp_path):
    noisy = {"gan.kind": "plain", "gan.size": 64, "gan.max_steps": 1, "gan.judged": 0, "gan.most": 8}
    results = [
        hilum.gan_train(films, tmp_path / "gan", settings=noisy),
        hilum.train(films, tmp_path / "run", folds=1, settings=noisy | {"balance": "gan"}),
        hilum.compare(films, tmp_path / "compare", folds=2, settings=noisy, vary={"balance": ["none", "gan"]}),
    ]
    for result in results:
        assert "The GAN draws noise" in " ".join(result.summary)
        assert "The GAN draws noise" in (result.folder / "report.html").read_text()


def test_a_comparison_says_how_a_papers_arm_was_really_trained(films, tmp_path):
    small = {"backbone": "small-cnn", "image.size": 64, "fit.max_steps": 1, "gan.most": 9}
    settings = small | {"gan.max_steps": 1, "gan.widths": "8,8,8,8"}
    options = {"recipe": "gan-transfer", "folds": 2, "vary": {"balance": ["none", "gan"]}}
    result = hilum.compare(films, tmp_path, settings=settings, **options)
    assert "not trained as in the paper. Its generator started from random weights" in " ".join(result.summary)
    assert "assisted=true" not in " ".join(result.summary)
    page = " ".join(result.report.read_text().split())
    assert "and the GANs 4." in page and "capped at 9." in page


def test_chests_get_no_warning_unless_they_are_far_from_real(gan):
    assert "draws noise" not in (gan / "report.html").read_text()
    near, far = (GanQuality("", 9, 9, (kid, 0), None, 0, None, 1) for kid in (0.05, 0.25))
    assert poor_samples(Gan(), [1, 0.9], near) == [] and "of 250" in poor_samples(Gan(), [1], far)[0]


def test_a_key_that_had_no_effect_is_not_reported_as_if_it_had():
    assert remarks_on_gan(Gan(assisted=True), "shipped", [1]) == []
    assert "not trained as in the paper" in remarks_on_gan(Gan(kind="plain", assisted=True), "shipped", [1])[0]
    assert "gan.start was not used" in remarks_on_gan(Gan(kind="plain", start="own.safetensors"), "random", [1])[0]
    assert remarks_on_gan(Gan(kind="plain"), "random", [1]) == []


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


def test_a_slow_machine_judges_only_the_samples_that_it_has_time_for(films, tmp_path, monkeypatch):
    monkeypatch.setattr("hilum.synthesis.judge._films_a_second", lambda: 0.01)
    hilum.gan_train(films, tmp_path / "gan", time="10m", settings={"max_steps": 1, "batch": 2})
    assert "left no time to work out the samples" in (tmp_path / "gan" / "report.html").read_text()
