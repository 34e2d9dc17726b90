import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from hilum import HilumError
from hilum.evaluation.task import Task
from hilum.model.network import OUTPUTS, ExportedNetwork
from hilum.nets.backbones import TORCHVISION_OPTIONS, Backbone
from hilum.nets.classifier import Classifier, Explained, on_grid
from hilum.recipes.schema import Recipe
from hilum.training.export import to_onnx
from hilum.training.heads import fit_head

CASES = {
    "two stages": {"backbone": "resnet18", "net.stages": 2},
    "kernel": {"backbone": "resnet18", "net.stages": 3, "net.bands": 2, "head": "kernel", "fit.mode": "frozen"},
    "dense sigmoid": {"backbone": "small-cnn", "net.pool": "flatten", "net.hidden": [16, 8], "head": "sigmoid"},
    "max pooled": {"backbone": "alexnet", "net.pool": "max", "net.pool_size": 2, "image.size": 96},
    "transformer": {"backbone": "test_vit", "image.normalize": "sigmoid"},
    "two backbones": {"backbone": "googlenet+small-cnn", "image.normalize": "minmax"},
    "findings": {"backbone": "small-cnn", "net.hidden": [8], "head": "sigmoid"},
}


@pytest.mark.parametrize("case", CASES)
def test_the_exported_heat_map_is_grad_cam(case):
    torch.manual_seed(0)
    recipe = Recipe(weights="random").changed({"image.size": 64} | CASES[case])
    net, side = Classifier(recipe, 2, independent=case == "findings"), recipe.image.size
    inputs = np.random.default_rng(0).integers(256, size=(3, 3, side, side), dtype=np.uint8)
    images = torch.from_numpy(inputs) / 255
    with torch.no_grad():  # random weights give vanishing features unless they are standardised
        net.head.spread.copy_(net.eval().features(images).abs().mean())
        if recipe.head == "kernel":
            features, labels = net.features(torch.rand(8, 3, side, side)), np.arange(8)[:, None] % 2
            fit_head(net.head, features, Task(("a", "b")), labels, np.arange(8), np.ones((8, 1)), recipe.fit)
    logits, _, heat = ExportedNetwork(to_onnx(Explained(net), images[:2], OUTPUTS)).run(inputs, heat=True)

    maps = [m.detach().requires_grad_() for m in net.eval().maps(images)]
    expected = net.head(torch.cat([p.flatten(1) for p in net.pooled(maps)], 1))
    np.testing.assert_allclose(logits, expected.detach(), atol=1e-3)
    assert heat.max() > 0
    for label in (0, 1):
        gradients = torch.autograd.grad(expected[:, label].sum(), maps, retain_graph=True)
        cams = [(g.sum((2, 3), keepdim=True) * m).sum(1, keepdim=True) for g, m in zip(gradients, maps, strict=True)]
        cam = sum(on_grid(c, heat.shape[-1]) for c in cams).relu()[:, 0]
        np.testing.assert_allclose(heat[:, label], cam.detach(), atol=1e-3 * heat.max())


@pytest.mark.parametrize("name", ["alexnet", "googlenet", "vgg19"])
def test_weights_come_from_a_local_file(name, tmp_path):
    # Without its dense layers, which Hilum does not use, VGG's file is a seventh of the size.
    if name == "vgg19":
        source = timm.create_model(name)
    else:
        source = torchvision.models.get_model(name, **TORCHVISION_OPTIONS.get(name, {}))
    weights = {k: v for k, v in source.state_dict().items() if not k.startswith(("pre_logits", "head"))}
    torch.save(weights, tmp_path / "w.pth")
    loaded = [p for p in Backbone(name, 64, str(tmp_path / "w.pth")).parameters() if p.ndim == 4]
    stored = [value for value in weights.values() if value.ndim == 4]
    torch.testing.assert_close(loaded[0], stored[0].sum(1, keepdim=True))
    torch.testing.assert_close(loaded[1], stored[1])


def test_weights_that_cannot_be_had_are_an_error(tmp_path, monkeypatch):
    save_file({"other": torch.zeros(1)}, tmp_path / "w.safetensors")
    with pytest.raises(HilumError, match="does not hold weights for resnet18"):
        Backbone("resnet18", 64, str(tmp_path / "w.safetensors"))
    with pytest.raises(HilumError, match="is not a backbone"):
        Backbone("resnet19", 64)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(HilumError, match="could not be downloaded"):
        Backbone("test_resnet", 64)


def test_freezing_follows_the_stages():
    backbone = Backbone("resnet18", 64, "random")
    backbone.freeze(2, 64)
    live = {name.split(".")[1] for name, p in backbone.named_parameters() if p.requires_grad}
    assert live == {"layer2", "layer3", "layer4"}


@pytest.mark.parametrize("findings", [1, 2, 5])
def test_each_finding_has_a_free_logit_and_a_heat_map(findings):
    recipe = Recipe(backbone="small-cnn", head="sigmoid").changed({"image.size": 32})
    net, inputs = Classifier(recipe, findings, independent=True).eval(), torch.rand(2, 3, 32, 32)
    before, _, heat = Explained(net)(inputs)
    net.head.last.bias.data[0] += 1
    assert heat.shape[:2] == (2, findings)
    torch.testing.assert_close(net(inputs) - before, torch.eye(findings)[[0, 0]])


def test_joined_backbones_each_get_their_own_mean_and_spread():
    recipe = Recipe(backbone="small-cnn+test_vit", weights="random")
    net, given = Classifier(recipe.changed({"image.size": 32, "image.normalize": "unit"}), 2), []
    for part in net.parts:
        part.register_forward_pre_hook(lambda _, arguments: given.append(arguments[0].mean().item()))
    net.eval()(torch.ones(1, 3, 32, 32))
    assert given == pytest.approx([(1 - 0.449) / 0.226, (1 - 0.5) / 0.5])
