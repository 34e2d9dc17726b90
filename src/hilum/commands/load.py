"""`load`, which only Python has."""

from typing import TYPE_CHECKING

from hilum.files import Location

if TYPE_CHECKING:
    from hilum.model import Model


def load(run: Location) -> "Model":
    """Open a run's model, or `chest`. This does not import torch."""
    from hilum.model import Model

    return Model(run)
