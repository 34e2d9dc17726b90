"""The methods paragraph says what a run did, and nothing else."""

from dataclasses import replace

import hilum
from hilum import recipes
from hilum.report.methods import TrainingFacts, paragraph
from hilum.training.history import History


def described(run, changes, **facts):
    manifest = hilum.load(run).manifest
    plain = TrainingFacts(
        task=manifest.task,
        counts={"clear": 40, "opacity": 40},
        images=80,
        patients_known=True,
        has_synthetic=False,
        simulated=False,
        split="",
        cross_validated=False,
        training_images=60,
        unread=0,
        sites_held_out=False,
        balancing="",
        sites_weighted=False,
        counted_as=0,
        cross_fitted=False,
        history=History(steps=[10]),
        gan_histories=[],
        samples=0,
        samples_in_folds=[],
        quantising="",
    )
    plan = recipes.load(run / "recipe.toml").changed(changes)
    return paragraph(plan, replace(plain, **facts), manifest.decisions)


def test_a_network_from_random_weights_is_not_called_fine_tuned(run):
    text = described(run, {"backbone": "small-cnn", "fit.mode": "finetune", "fit.frozen_stages": 1})
    assert "was trained for 10 steps" in text and "(1 stage) were kept fixed" in text


def test_a_gan_is_described_with_its_start(run):
    made = {"samples": 32, "gan_histories": [History(steps=[4])]}
    text = described(run, {"balance": "gan"}, gan_start="shipped", **made)
    assert "had learnt from public chest films" in text and "4 steps of GAN training gave 32 samples" in text
    assert "started from random weights" in described(run, {"balance": "gan"}, gan_start="random", **made)
    assert "The saved model does without them." in described(run, {"balance": "trial"})


def test_a_median_filter_and_undersampling_are_described(run):
    made = {"samples": 32, "gan_start": "shipped", "gan_histories": [History(steps=[4])]}
    text = described(run, {"balance": "gan", "image.median": 3}, undersampled=6, **made)
    assert "3 × 3 median filter" in text and "kept 6 training images from the classifier" in text
    assert "undersampled" not in described(run, {"balance": "gan"}, **made)


def test_smaller_pictures_and_the_choice_of_weights_are_described_where_they_apply(run):
    tuned = {"backbone": "resnet18", "fit.mode": "finetune", "image.size": 128, "fit.sizes": [64, 96, 160]}
    text = described(run, tuned, history=History(steps=[10], kept_best=True, sizes=[64, 96, 128]))
    assert "pictures of 64, 96 and 128 px" in text and "lowest validation loss" in text
    text = described(run, tuned, history=History(steps=[10], sizes=[128]))
    assert "pictures of" not in text and "lowest validation loss" not in text
