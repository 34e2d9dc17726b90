"""Train a chest X-ray classifier from a small, imbalanced set, and learn whether to believe it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hilum.commands import command_names
from hilum.errors import HilumError as HilumError

# For editors and type checkers only. At run time, each verb is found in `commands/` by its name.
if TYPE_CHECKING:
    from hilum.commands.adapt import adapt as adapt
    from hilum.commands.compare import compare as compare
    from hilum.commands.demo import demo as demo
    from hilum.commands.evaluate import evaluate as evaluate
    from hilum.commands.gan_sample import gan_sample as gan_sample
    from hilum.commands.gan_train import gan_train as gan_train
    from hilum.commands.inspect import inspect as inspect
    from hilum.commands.load import load as load
    from hilum.commands.manuscript import manuscript as manuscript
    from hilum.commands.predict import predict as predict
    from hilum.commands.segment import segment as segment
    from hilum.commands.serve import serve as serve
    from hilum.commands.train import train as train
    from hilum.commands.train_lungs import train_lungs as train_lungs

_COMMAND_LINE_ONLY = ("cache", "recipes")
_VERBS = [name for name in command_names() if name not in _COMMAND_LINE_ONLY]
__all__ = ["HilumError", *_VERBS]


def __getattr__(name: str) -> Any:
    if name not in _VERBS:
        raise AttributeError(f"module 'hilum' has no attribute '{name}'")
    return getattr(import_module(f"hilum.commands.{name}"), name)


def __dir__() -> list[str]:
    return __all__
