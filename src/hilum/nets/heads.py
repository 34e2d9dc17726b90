"""Heads: pooled features to logits, with the gradients that heat maps need."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hilum.recipes.schema import Net


class Head(nn.Module):
    """Features (n, features) to logits (n, classes)."""

    centre: Tensor
    spread: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))

    def standard(self, features: Tensor) -> Tensor:
        """The features standardised, on the device that they are on."""
        return (features - self.centre.to(features.device)).div_(self.spread.to(features.device))

    def gradients(self, features: Tensor) -> Tensor:
        """d logit / d features, (n, classes, features). It is written out because ONNX has no autograd."""
        raise NotImplementedError


class DenseHead(Head):
    """A linear layer, after any hidden ones. Its logits sum to zero, unless the classes are `independent` findings."""

    to_classes: Tensor  # (units, classes)

    def __init__(self, features: int, classes: int, spec: Net, one_unit: bool, independent: bool = False) -> None:
        super().__init__(features)
        if independent:
            to_classes = torch.eye(classes)
        elif one_unit:
            # A sigmoid unit z gives the same probabilities as a softmax over (−z/2, z/2).
            to_classes = torch.tensor([[-0.5, 0.5]])
        else:
            to_classes = torch.eye(classes) - 1 / classes
        self.register_buffer("to_classes", to_classes)
        widths = [features, *spec.hidden]
        self.hidden = nn.ModuleList(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths))
        self.last = nn.Linear(widths[-1], len(to_classes))
        self.dropout = nn.Dropout(spec.dropout)

    def forward(self, features: Tensor) -> Tensor:
        x = self.standard(features)
        for index, layer in enumerate(self.hidden):
            if index:
                x = self.dropout(x)
            x = layer(x).relu()
        return self.last(self.dropout(x)) @ self.to_classes

    def gradients(self, features: Tensor) -> Tensor:
        x = self.standard(features)
        active = []  # for each hidden layer, 1 where its ReLU passes the gradient
        for layer in self.hidden:
            x = layer(x).relu()
            active.append(x.sign())
        gradient = (self.to_classes.T @ self.last.weight) * torch.ones_like(x)[:, None]
        for layer, passes in reversed(list(zip(self.hidden, active, strict=True))):
            gradient = (gradient * passes[:, None]) @ layer.weight
        return gradient / self.spread


class KernelHead(Head):
    """Gaussian kernel regression on landmarks in feature space. Far from them all, the logits are the offset."""

    landmarks: Tensor  # (landmarks, features)
    landmark_bias: Tensor  # −|landmark|² / 2, kept so that an exported graph holds the landmarks only once
    coefficients: Tensor  # (landmarks, classes)
    offset: Tensor

    def __init__(self, features: int, classes: int) -> None:
        super().__init__(features)
        self.register_buffer("landmarks", torch.zeros(1, features))
        self.register_buffer("landmark_bias", torch.zeros(1))
        self.register_buffer("coefficients", torch.zeros(1, classes))
        self.register_buffer("offset", torch.zeros(classes))

    def kernel(self, standard: Tensor) -> Tensor:
        """exp(−|x − landmark|² / 2) for standardised features x, (n, landmarks)."""
        products = F.linear(standard, self.landmarks, self.landmark_bias)
        return (products - standard.square().sum(1, keepdim=True) / 2).exp()

    def forward(self, features: Tensor) -> Tensor:
        return self.kernel(self.standard(features)) @ self.coefficients + self.offset

    def gradients(self, features: Tensor) -> Tensor:
        x = self.standard(features)
        terms = self.kernel(x)[:, None] * self.coefficients.T  # (n, classes, landmarks)
        # Each term's gradient is the term times (landmark − x).
        return (terms @ self.landmarks - terms.sum(2, keepdim=True) * x[:, None]) / self.spread
