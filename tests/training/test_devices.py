"""Device checks that need no GPU. torch's `meta` device computes nothing, but refuses a tensor left on the CPU."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from hilum import HilumError
from hilum.nets import portable
from hilum.nets.classifier import Classifier, Explained
from hilum.recipes.schema import Augment, Gan, Lungs, Recipe
from hilum.stack import Stack
from hilum.synthesis.trainer import GanJob
from hilum.training import machine as machines
from hilum.training.augment import augment
from hilum.training.lungs import LungJob
from hilum.training.machine import explaining_device_errors, is_too_old, should_use_gpu, this_machine

# Equalising is left out, because OpenCV needs the pixels' values.
EVERY_CHANGE = Augment(flip=True, **{key: 0.2 for key in Augment.model_fields if key not in ("flip", "equalise")})
ROWS = np.arange(4)


@pytest.fixture
def meta():
    machine = copy.copy(this_machine())
    machine.device, machine.gpu, machine.bf16 = torch.device("meta"), True, False
    return machine


def noise(*shape):
    stack = Stack(shape)
    stack.extend(np.random.default_rng(0).integers(256, size=(len(ROWS), *shape), dtype=np.uint8))
    return stack


def assert_steps_on_meta(job):
    # Fused Adam has no meta kernel.
    job.optimizers = [torch.optim.SGD(optimizer.param_groups[0]["params"], 0.1) for optimizer in job.optimizers]
    assert all(loss.is_meta for loss in job.step(ROWS, 0.5).values())
    for optimizer in job.optimizers:
        assert all(parameter.grad.is_meta for parameter in optimizer.param_groups[0]["params"])


@pytest.mark.parametrize("spec", [Gan(), Gan(kind="plain", size=32, widths=[8, 8, 8])], ids=["projected", "plain"])
def test_a_gan_step_stays_on_the_device(spec, meta):
    assert_steps_on_meta(GanJob(noise(40, 40), ROWS % 2, 2, spec, SimpleNamespace(seed=0, machine=meta)))


def test_a_unet_step_stays_on_the_device(meta):
    spec = Lungs(size=32, widths=[4, 8])
    assert_steps_on_meta(LungJob(noise(2, 32, 32), spec, SimpleNamespace(seed=0, machine=meta)))


@pytest.mark.parametrize(
    "keys",
    [
        {"net.hidden": [8], "net.bands": 2},
        {"backbone": "small-cnn+test_vit", "image.normalize": "minmax"},
        {"head": "kernel", "fit.mode": "frozen"},
    ],
)
def test_augmentation_and_the_classifier_stay_on_the_device(keys, meta):
    recipe = Recipe(backbone="small-cnn", weights="random").changed({"image.size": 32} | keys)
    net = meta.place(Classifier(recipe, 3))
    inputs = augment(meta.tensor(noise(3, 32, 32).take(ROWS)), EVERY_CHANGE)
    net.normalize.fit(inputs)
    with meta.autocast():
        logits = net.train()(inputs)
    meta.update(logits.square().mean(), torch.optim.SGD(net.parameters(), 0.1))
    assert all(output.is_meta for output in Explained(net).eval()(inputs))


@pytest.mark.parametrize(("before", "after"), [(50, 16), (32, 64), (24, 64), (64, 16)])
def test_apple_gpus_get_the_same_area_resizing_at_any_size(before, after, monkeypatch):
    images = torch.rand(2, 1, before, before)
    expected = F.interpolate(images, after, mode="area")
    monkeypatch.setattr(portable, "is_apple_gpu", lambda device: True)
    monkeypatch.delattr(F, "interpolate")
    torch.testing.assert_close(portable.resize_area(images, after), expected)


def test_apple_gpus_get_no_channels_last_and_the_same_gradients(meta, monkeypatch):
    def gradient():
        torch.manual_seed(0)
        images = torch.rand(2, 1, 16, 16, requires_grad=True)
        return torch.autograd.grad(augment(images, Augment(zoom=0.2)).square().sum(), images)

    expected = gradient()
    assert not meta.place(torch.nn.Conv2d(4, 4, 3)).weight.is_contiguous()
    monkeypatch.setattr(portable, "is_apple_gpu", lambda device: True)
    assert meta.place(torch.nn.Conv2d(4, 4, 3)).weight.is_contiguous()
    torch.testing.assert_close(gradient(), expected)


@pytest.fixture
def card(monkeypatch):
    """A stand-in for one CUDA card."""
    card = SimpleNamespace(capability=(8, 6))
    monkeypatch.delenv("HILUM_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90a", "sm_120", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: card.capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda index: "GTX 1080")
    return card


def test_the_processor_can_be_chosen(card, monkeypatch):
    assert should_use_gpu()
    monkeypatch.setenv("HILUM_DEVICE", "cpu")
    assert not should_use_gpu()
    monkeypatch.setenv("HILUM_DEVICE", "cuda:1")
    with pytest.raises(HilumError, match="HILUM_DEVICE is 'cuda:1'"):
        should_use_gpu()


def test_a_card_that_is_too_old_gives_way_to_the_processor(card, monkeypatch, caplog):
    monkeypatch.setattr(machines.log, "handlers", [caplog.handler])
    card.capability = (6, 1)
    assert not should_use_gpu()
    assert "too new for the GTX 1080" in caplog.text
    assert not is_too_old((7, 5), ["sm_75"]) and not is_too_old((9, 0), ["gfx90a"])


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
        RuntimeError("MPS backend out of memory (MPS allocated: 8.00 GB)"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
        RuntimeError("CUDA error: no kernel image is available for execution on the device"),
    ],
)
def test_a_gpus_error_names_the_mend(error):
    with pytest.raises(HilumError, match="HILUM_DEVICE=cpu"), explaining_device_errors():
        raise error


def test_other_errors_pass_unchanged():
    with pytest.raises(RuntimeError, match="shapes"), explaining_device_errors():
        torch.ones(2, 3) @ torch.ones(2, 3)


def test_processes_wait_hours_for_the_first_one(monkeypatch):
    asked, accelerator = {}, this_machine().accelerator
    monkeypatch.setattr(machines, "Accelerator", lambda **options: asked.update(options) or accelerator)
    machines.Machine()
    assert asked["kwargs_handlers"][0].to_kwargs()["timeout"].total_seconds() >= 6 * 3600
