import os
import pickle
import socket
import subprocess
import sys
import time
import types
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
import torchvision
from huggingface_hub import constants
from safetensors.torch import save_file
from torch import nn

from hilum import HilumError
from hilum.model.network import ExportedNetwork
from hilum.nets.backbones import Backbone
from hilum.nets.checkpoints import read_weights
from hilum.nets.classifier import Classifier
from hilum.nets.hub import fetch_weights
from hilum.nets.registry import BACKBONES, ENCODER, RANDOM, find_backbone
from hilum.recipes.schema import Recipe
from hilum.training.export import classifier_graph


def unmasked(pictures):
    return torch.cat([pictures, torch.ones_like(pictures), torch.ones_like(pictures)], 1)


def classifier(name, size, weights="", **keys):
    keys |= {"image.size": size, "image.normalize": find_backbone(name).normalize}
    return Classifier(Recipe(backbone=name, weights=str(weights)).changed(keys), 2).eval()


def assert_exports_and_learns(net):
    inputs = np.random.default_rng(0).integers(256, size=(3, 3, net.size, net.size), dtype=np.uint8)
    logits = net(torch.from_numpy(inputs) / 255)
    np.testing.assert_allclose(
        ExportedNetwork(classifier_graph(net)).run(inputs)[0], logits.detach(), rtol=1e-3, atol=1e-3
    )
    logits[:, 0].sum().backward()
    first_layer = next(layer for layer in net.modules() if isinstance(layer, nn.Conv2d))
    assert first_layer.weight.grad.abs().max() > 0


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty cache, and a hub whose address is a closed port on loopback."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # held, so that nothing else takes it, but not listening
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        yield tmp_path / "hub"


@pytest.mark.parametrize("name", [name for name in BACKBONES if name != ENCODER])
def test_every_entry_gives_feature_maps_of_grey_pictures(name):
    entry = BACKBONES[name]
    with torch.device("meta"):  # the layers and their shapes, without the seconds that drawing weights takes
        maps = Backbone(name, 84, RANDOM).eval()(torch.zeros(2, 1, 84, 84))
    sides = [feature_map.shape[-1] for feature_map in maps]
    assert len(maps) >= 3 and sides == sorted(sides, reverse=True)
    assert all(feature_map.shape[0] == 2 and feature_map.shape[2] == feature_map.shape[3] for feature_map in maps)
    assert find_backbone(entry.repository or name) is entry
    if entry.repository.startswith("timm/"):
        config = timm.get_pretrained_cfg(entry.architecture)
        assert find_backbone(entry.architecture) is entry and config.hf_hub_id == entry.repository
        assert (entry.mean, entry.std) == pytest.approx((np.mean(config.mean), np.mean(config.std)))


def test_the_chest_encoder_is_not_a_torch_network():
    with pytest.raises(HilumError, match="own encoder"):
        Backbone(ENCODER, 160)


def test_the_pinned_revision_is_the_one_loaded():
    entry = BACKBONES["resnet18"]
    assert fetch_weights(entry).parent.name == entry.revision


@pytest.mark.parametrize("name", ["resnet18", "rad-dino", "torchxrayvision", "test_resnet"])
def test_offline_the_error_comes_at_once(name, offline):
    start = time.monotonic()
    with pytest.raises(HilumError, match="could not be downloaded"):
        Backbone(name, 64)
    assert time.monotonic() - start < 10


def test_one_channel_weights_load_from_a_training_checkpoint(tmp_path):
    source, pictures = timm.create_model("test_resnet", in_chans=1).eval(), torch.rand(2, 1, 32, 32)
    weights = {f"module.{name}": value for name, value in source.state_dict().items()}
    torch.save({"state_dict": weights, "epoch": 3}, tmp_path / "w.pth")
    loaded = Backbone("test_resnet", 32, str(tmp_path / "w.pth"), channels="luma").eval()
    torch.testing.assert_close(loaded(pictures)[-1], source.forward_features(pictures))


def test_one_channel_weights_load_into_a_torchvision_network(tmp_path):
    with torch.device("meta"):
        shapes = torchvision.models.alexnet().features.state_dict(prefix="features.")
    weights = {name: torch.rand(value.shape) for name, value in shapes.items()}
    weights["features.0.weight"] = torch.rand(64, 1, 11, 11)
    save_file(weights, tmp_path / "w.safetensors")
    torch.testing.assert_close(Backbone("alexnet", 64, str(tmp_path / "w.safetensors")).net.state_dict(), weights)


def test_the_right_shapes_under_other_names_are_refused(tmp_path):
    weights = timm.create_model("test_resnet").state_dict()
    save_file({f"encoder.{name}": value for name, value in weights.items()}, tmp_path / "w.safetensors")
    with pytest.raises(HilumError, match="does not hold weights"):
        Backbone("test_resnet", 32, str(tmp_path / "w.safetensors"))


def test_a_timeout_of_decades_still_tries_to_connect(offline):
    """The hub's library reads the variable as it is imported, so this takes a new process."""
    variables = {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_ENDPOINT": constants.ENDPOINT, "HF_HUB_CACHE": str(offline)}
    code = "from hilum.nets import hub, registry; hub.fetch_weights(registry.BACKBONES['resnet18'])"
    ended = subprocess.run([sys.executable, "-c", code], env=os.environ | variables, capture_output=True, text=True)
    assert "ConnectError" in ended.stderr.splitlines()[-1]


def test_rad_dino_reads_the_transformers_format_as_timm_reads_its_own():
    """DINOv2-small is published in both formats, and its transformers file is laid out as RAD-DINO's is."""
    file = fetch_weights(replace(BACKBONES["rad-dino"], repository="facebook/dinov2-small", revision=None))
    own_file = {"file": str(fetch_weights(BACKBONES["dinov2"]))}
    reference = timm.create_model(BACKBONES["dinov2"].architecture, True, pretrained_cfg_overlay=own_file, img_size=56)
    pictures = torch.rand(2, 1, 56, 56)
    tokens = reference.eval().forward_features(((pictures - 0.5307) / 0.2583).expand(-1, 3, -1, -1))
    features = classifier("microsoft/rad-dino", 56, file).features(unmasked(pictures))
    torch.testing.assert_close(features, tokens[:, 1:].mean(1), atol=1e-3, rtol=1e-3)


def test_rad_dino_reads_the_original_format_from_a_folder_and_exports(tmp_path):
    source = timm.create_model("vit_base_patch14_dinov2", embed_dim=64, num_heads=1, depth=3, init_values=1.0)
    save_file(source.state_dict() | {"mask_token": torch.zeros(1, 64)}, tmp_path / "model.safetensors")
    assert_exports_and_learns(classifier("rad-dino", 42, tmp_path))


def save_as_torchxrayvision(path, monkeypatch):
    """A one-channel DenseNet-121, pickled whole under TorchXRayVision's class names. Returns its convolutions."""
    models = types.ModuleType("torchxrayvision.models")
    for name in ("DenseNet", "_DenseBlock", "_DenseLayer", "_Transition"):
        setattr(models, name, type(name, (nn.Sequential,), {"__module__": models.__name__}))

    def renamed(layer):
        kind = getattr(models, type(layer).__name__, nn.Sequential)
        children = OrderedDict((name, renamed(child)) for name, child in layer.named_children())
        return kind(children) if children else layer

    net = torchvision.models.densenet121(num_classes=18).eval()
    net.features.conv0 = nn.Conv2d(1, 64, 7, 2, 3, bias=False)
    net.features.norm0.running_var.fill_(500**2)
    pickled = renamed(net)
    pickled.weights = None  # TorchXRayVision keeps the name of its weights here
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torchxrayvision", types.ModuleType("torchxrayvision"))
        patch.setitem(sys.modules, models.__name__, models)
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(pickled, path, _use_new_zipfile_serialization=False)
    return net.features


@pytest.mark.filterwarnings("ignore:Couldn't retrieve source code")
def test_torchxrayvision_reads_its_pickled_network_from_the_hubs_cache(offline, monkeypatch):
    entry = BACKBONES["torchxrayvision"]
    file = offline / "models--torchxrayvision--densenet121-res224-all" / "snapshots" / entry.revision / "model.pt"
    reference, pictures = save_as_torchxrayvision(file, monkeypatch), torch.rand(2, 1, 32, 32)
    expected = reference(2048 * pictures - 1024).relu().mean((2, 3))
    features = classifier(entry.repository, 32).features(unmasked(pictures))
    torch.testing.assert_close(features, expected, atol=1e-4, rtol=1e-3)
    assert_exports_and_learns(classifier("torchxrayvision", 32, file, **{"net.depth": 2}))


@pytest.mark.parametrize("zipped", [False, True])
def test_a_pickles_code_is_not_run(zipped, tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"weight": MakesAFile()}, tmp_path / "w.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(pickle.UnpicklingError):
        read_weights(tmp_path / "w.pt")
    assert not (tmp_path / "made").exists()
