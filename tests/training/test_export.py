import numpy as np
import pytest
import torch
import xgboost
from scipy.special import softmax

from hilum.images import read_film
from hilum.model.network import Network
from hilum.model.trees import Trees
from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Recipe
from hilum.training.export import classifier_graph
from hilum.training.heads import fit_head, fit_trees
from hilum.training.quantize import Int8, rounded


def test_our_trees_agree_with_xgboost():
    features = np.random.default_rng(0).normal(size=(120, 30)).astype(np.float32)
    text = fit_trees(features, features[:, :3].argmax(1), np.ones(120), seed=0)
    theirs = xgboost.Booster({"nthread": 1}, model_file=bytearray(text)).inplace_predict(features[::-1] + 0.1)
    np.testing.assert_allclose(softmax(Trees(text).logits(features[::-1] + 0.1), axis=1), theirs, atol=1e-5)


@pytest.fixture(scope="module")
def marked(films):
    """Framed films, and a classifier that finds the band drawn across some."""
    paths = sorted(films.glob("*/*"))
    framed = np.full((len(paths), 3, 64, 64), 255, np.uint8)
    framed[:, 0] = [read_film(path, 64).pixels for path in paths]
    labels = np.array([path.parent.name == "opacity" for path in paths], int)
    framed[labels == 1, 0, 20:44] = 0
    net = Classifier(Recipe(backbone="resnet18").changed({"image.size": 64}), 2)
    with torch.no_grad():
        features = net.features(torch.from_numpy(framed) / 255)
        fit_head(net.head, features, labels, labels, np.ones(len(labels)), Recipe().fit)
    return net, framed, labels


def test_int8_is_kept_only_when_the_answers_stay(marked):
    net, framed, labels = marked
    plain, int8 = classifier_graph(net), Int8(net, framed[::2])
    small, note = int8.checked(net, plain, framed[1::2])
    assert len(small) < len(plain) / 3 and "40 of 40" in note
    logits, features, _ = Network(small).run(framed)
    assert (logits.argmax(1) == labels).all()
    np.testing.assert_allclose(features, int8.features(framed), atol=1e-4)  # those that a head is fitted on
    # Ranges taken from blank films ruin the features, which the check must notice.
    assert Int8(net, np.zeros_like(framed[:4])).checked(net, plain, framed[1::2])[0] is None


def test_int8_answers_are_those_of_a_processor_that_cannot_overflow(marked, monkeypatch):
    net, framed, _ = marked
    found = Int8(net, framed[:8]).features(framed)
    monkeypatch.setattr("hilum.anatomy.graph.int8_overflows", lambda: True)
    np.testing.assert_allclose(found, Int8(net, framed[:8]).features(framed), atol=1e-4)


def test_a_backbone_that_int8_ruins_is_not_trained_on_in_int8(marked):
    recipe = Recipe(backbone="efficientnet_b0.ra_in1k").changed({"image.size": 64})
    net, framed = Classifier(recipe, 2), marked[1][:16]
    assert not Int8(rounded(net), framed).stands_for(net)
