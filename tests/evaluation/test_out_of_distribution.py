import numpy as np
import pytest
from safetensors.numpy import load, save

from hilum.evaluation.out_of_distribution import OutOfDistributionDetector


def features(n, seed, source=0):
    random = np.random.default_rng(seed)
    mixing = np.random.default_rng(source).normal(size=(12, 200))
    return np.maximum(random.normal(size=(n, 12)) @ mixing + random.normal(size=(n, 200)), 0)


def test_flags_few_familiar_films_and_most_strange_ones():
    novelty = OutOfDistributionDetector.fit(features(400, 1), features(500, 2))
    assert 0.002 < novelty.far(features(3000, 3)).mean() < 0.025
    assert novelty.far(features(100, 4, source=9)).mean() > 0.9


@pytest.mark.parametrize(("reference", "held_out"), [(10, 0), (10, 6), (2, 0), (60, 20)])
def test_few_images_flag_few_and_survive_saving(reference, held_out):
    novelty = OutOfDistributionDetector.fit(features(reference, 1), features(held_out, 2))
    loaded, films = OutOfDistributionDetector.from_arrays(load(save(novelty.arrays()))), features(500, 3)
    assert novelty.far(films).mean() < 0.08
    assert (loaded.distance(films) == novelty.distance(films)).all()
    assert len(novelty.components) <= reference / 10
