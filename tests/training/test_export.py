import numpy as np
import pytest
import torch
import xgboost
from scipy.special import softmax

from hilum.evaluation.task import Task
from hilum.images import read_film
from hilum.model.network import ExportedNetwork
from hilum.model.trees import Trees
from hilum.nets.classifier import Classifier
from hilum.recipes.schema import Recipe
from hilum.training.export import classifier_graph
from hilum.training.heads import fit_head, fit_trees
from hilum.training.quantize import checked, in_int8


def test_our_trees_agree_with_xgboost():
    features = np.random.default_rng(0).normal(size=(120, 30)).astype(np.float32)
    text = fit_trees(features, features[:, :3].argmax(1), np.ones(120), seed=0)
    theirs = xgboost.Booster({"nthread": 1}, model_file=bytearray(text)).inplace_predict(features[::-1] + 0.1)
    np.testing.assert_allclose(softmax(Trees(text).logits(features[::-1] + 0.1), axis=1), theirs, atol=1e-5)


@pytest.fixture(scope="module")
def marked(films):
    """Preprocessed films, and a classifier that finds the band drawn across some."""
    paths = sorted(films.glob("*/*"))
    inputs = np.full((len(paths), 3, 64, 64), 255, np.uint8)
    inputs[:, 0] = [read_film(path, 64).pixels for path in paths]
    labels = np.array([path.parent.name == "opacity" for path in paths], int)
    inputs[labels == 1, 0, 20:44] = 0
    net = Classifier(Recipe(backbone="resnet18").changed({"image.size": 64}), 2)
    with torch.no_grad():
        features = net.features(torch.from_numpy(inputs) / 255)
        fit_head(net.head, features, Task(("a", "b")), labels[:, None], labels, np.ones((len(labels), 1)), Recipe().fit)
    return net, inputs, labels


def test_int8_is_kept_only_when_the_answers_stay(marked):
    net, inputs, labels = marked
    plain = classifier_graph(net)
    small, note = checked(net, plain, inputs[::2], inputs[1::2])
    assert len(small) < len(plain) / 3 and "40 of 40" in note
    assert (ExportedNetwork(small).run(inputs).logits.argmax(1) == labels).all()
    # Ranges taken from blank films ruin the features, which the check must notice.
    assert checked(net, plain, np.zeros_like(inputs[:4]), inputs[1::2])[0] is None


def test_int8_answers_are_those_of_a_processor_that_cannot_overflow(marked, monkeypatch):
    net, inputs, _ = marked
    small = in_int8(net, inputs[:8])
    found = ExportedNetwork(small).run(inputs).features
    monkeypatch.setattr("hilum.anatomy.graph.int8_overflows", lambda: True)
    np.testing.assert_allclose(found, ExportedNetwork(small).run(inputs).features, atol=1e-4)
