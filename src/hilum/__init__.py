"""Train a chest X-ray classifier from a small, imbalanced set, and learn whether to believe it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hilum.errors import HilumError

if TYPE_CHECKING:
    from hilum.outputs.masks import segment as segment
    from hilum.outputs.predictions import load as load
    from hilum.outputs.predictions import predict as predict
    from hilum.web import serve as serve
    from hilum.workflows.compare import compare as compare
    from hilum.workflows.demo import demo as demo
    from hilum.workflows.evaluate import evaluate as evaluate
    from hilum.workflows.gan import gan_train as gan_train
    from hilum.workflows.gan_sample import gan_sample as gan_sample
    from hilum.workflows.inspect import inspect as inspect
    from hilum.workflows.lungs import train_lungs as train_lungs
    from hilum.workflows.train import train as train

# Each verb is imported when first used, so that `--help` and `predict` do not wait for the others' libraries.
_HOMES = {
    "compare": "workflows.compare",
    "demo": "workflows.demo",
    "evaluate": "workflows.evaluate",
    "gan_sample": "workflows.gan_sample",
    "gan_train": "workflows.gan",
    "inspect": "workflows.inspect",
    "load": "outputs.predictions",
    "predict": "outputs.predictions",
    "segment": "outputs.masks",
    "serve": "web",
    "train": "workflows.train",
    "train_lungs": "workflows.lungs",
}
__all__ = ["HilumError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hilum' has no attribute '{name}'")
    return getattr(import_module(f"hilum.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
