"""The libraries that only the `full` extra installs."""

import shlex
import subprocess
import sys
from importlib.util import find_spec

from hilum.errors import HilumError

FULL = ("torch", "torchvision", "timm", "accelerate", "onnx", "xgboost")


def require_full(what: str) -> None:
    """Stop with the command that installs PyTorch and its companions, unless they are here."""
    if all(find_spec(library) for library in FULL):
        return
    words = [sys.executable, "-m", "pip", "install", "hilum[full]"]
    command = subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
    raise HilumError(f"{what} needs PyTorch, which the light install leaves out; add it with: {command}")
