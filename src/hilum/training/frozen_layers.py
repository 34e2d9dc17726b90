"""Running a network's frozen first layers once for each picture, and not once in every epoch."""

import numpy as np
import torch
from torch import Tensor

from hilum.nets.classifier import Classifier
from hilum.nets.portable import in_fast_layout
from hilum.recipes.schema import Recipe
from hilum.stack import Stack
from hilum.training.examples import Examples
from hilum.training.machine import Machine

MOST_BYTES = 1 << 30  # of the scratch file; pictures past that are worked out each time


def can_skip_frozen_layers(net: Classifier, recipe: Recipe) -> bool:
    """It takes a plain chain of layers that begins with frozen ones, and pictures that never change."""
    is_chain = len(net.parts) == 1 and net.parts[0].is_chain
    pictures_change = any(amount for _, amount in recipe.augment) or bool(recipe.fit.sizes)
    return is_chain and net.spec.stages == 1 and recipe.fit.frozen_stages > 0 and not pictures_change


class FrozenLayers:
    """Keeps what the frozen layers make of each picture, and runs the rest of the network from there."""

    def __init__(self, net: Classifier, examples: Examples, machine: Machine) -> None:
        self.net, self.examples, self.machine = net, examples, machine
        self.frozen, self.rest = net.parts[0].frozen_and_rest()
        self.example = self._run_frozen(np.zeros(1, int))[0]  # for its shape and type
        self.stack = Stack((self.example.nbytes,))
        self.places: dict[int, int] = {}

    def features(self, rows: np.ndarray) -> Tensor:
        """Just what the classifier's own `features` would give."""
        maps = torch.stack(self._maps(rows.tolist())).permute(0, 3, 1, 2)
        with self.machine.autocast():
            return self.net.features_from([self.rest(in_fast_layout(maps))])

    @torch.no_grad()
    def of_batches(self, batches: list[np.ndarray]) -> list[np.ndarray]:
        return [self.features(rows).cpu().numpy() for rows in batches]

    def _maps(self, rows: list[int]) -> list[Tensor]:
        missing = sorted(set(rows) - self.places.keys())
        new = dict(zip(missing, self._run_frozen(np.array(missing)), strict=True)) if missing else {}
        for row, feature_map in new.items():
            if len(self.stack) * self.example.nbytes < MOST_BYTES:
                self.places[row] = len(self.stack)
                self.stack.extend(feature_map.view(torch.uint8).reshape(1, -1).cpu().numpy())
        return [new[row] if row in new else self._stored(row) for row in rows]

    def _stored(self, row: int) -> Tensor:
        stored = torch.from_numpy(self.stack.take([self.places[row]]))
        return stored.view(self.example.dtype).view(self.example.shape).to(self.machine.device)

    @torch.no_grad()
    def _run_frozen(self, rows: np.ndarray) -> Tensor:
        """(n, height, width, channels)"""
        (pictures,) = self.net.normalize(self.machine.tensor(self.examples.inputs(rows)))
        with self.machine.autocast():
            maps = self.frozen.eval()(in_fast_layout(self.net.parts[0].amplified(pictures)))
        return maps.permute(0, 2, 3, 1).contiguous()
