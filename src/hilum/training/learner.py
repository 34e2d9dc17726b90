"""Fitting a recipe's classifier on some rows: its head alone, or the whole network."""

import copy
import math
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hilum.clock import Deadline
from hilum.model.trees import Trees
from hilum.nets.classifier import Classifier, Explained
from hilum.progress import progress
from hilum.recipes.schema import Recipe
from hilum.threads import batched
from hilum.training import loop
from hilum.training.examples import Examples
from hilum.training.export import exporting
from hilum.training.features import extract, films_a_second
from hilum.training.finetune import FinetuneJob, even_loss, validation_point
from hilum.training.heads import fit_head, fit_trees
from hilum.training.kernel import fitting_seconds
from hilum.training.known import Known
from hilum.training.quantize import RANGED, Int8, rounded

WATCHED = 192  # validation films looked at during training
CURVED = 500  # films of each kind that a frozen backbone's learning curve is scored on
TREE_ROWS = 4000
PART = 512  # films a process: the most whose features are saved together, and the fewest that a head is fitted on


@dataclass
class Fitted:
    net: Classifier
    prior: np.ndarray  # the class shares that training, in effect, saw
    trees: bytes | None = None
    history: loop.History = field(default_factory=loop.History)


class Learner:
    """Features of the untouched backbone depend on no label, so all folds and arms share them."""

    def __init__(self, recipe: Recipe, examples: Examples, session: loop.Session) -> None:
        self.recipe, self.examples, self.session, self.machine = recipe, examples, session, session.machine
        self.frozen = recipe.fit.mode == "frozen"
        self.machine.seed(session.seed)
        self.base = self.machine.place(Classifier(recipe, examples.classes))
        if self.frozen and self.machine.bf16:  # so that the exported weights are those that made the features
            for layer in self.base.backbones.modules():
                if isinstance(layer, torch.nn.Conv2d | torch.nn.Linear):
                    layer.bfloat16().float()
        self.speed = self.machine.once(lambda: films_a_second(self.base, self.machine))
        self.known, self.unread = Known(len(self.base.head.centre)), np.zeros(0, int)
        self.int8: Int8 | None = None  # makes a frozen backbone's features, when it is set

    def in_int8(self, net: Classifier, training: np.ndarray) -> Int8:
        ranged = self.examples.sample(self.examples.real(training), RANGED, np.random.default_rng(0))
        with exporting():
            return Int8(net, self.examples.framed(ranged))

    def hasten(self, training: np.ndarray) -> None:
        """For a model that is to be saved in int8: on a processor, that is several times faster to train on too."""
        if self.frozen and not self.machine.gpu:
            twin = rounded(self.base)
            int8 = self.in_int8(twin, training)
            if self.machine.once(lambda: int8.stands_for(self.base)):
                self.base, self.int8 = twin, int8

    def prepare(self, name: str, rows: np.ndarray, until: Deadline) -> None:
        """Run a frozen backbone over these films in order, in parts that are saved, while a head can still be fitted.

        If it leaves some `unread`, the number that it read is kept as the stage's steps.
        """
        if not self.frozen:
            return
        fit, done, each = self.recipe.fit, 0, 0.0
        # Once made, a cut stands: later stages' checkpoints hang on it.
        most = self.session.load(f"{name}-cut") or sum(self.session.steps.get(name, [len(rows)]))
        views, wanted = range(fit.views), rows[:most]
        size = min(PART, 16 * math.ceil(len(rows) / 256)) * self.machine.processes  # a small set's progress shows too

        def time_is_up() -> bool:
            head = fitting_seconds(fit.views * (done + size), fit.anchors, len(self.base.head.centre))
            return until.left < 1.5 * head + each * (size + CURVED)

        with progress("Reading features", len(wanted)) as report:
            while len(part := wanted[done : done + size]):
                stage = f"{name}-{done}-to-{done + len(part)}"
                if (saved := self.session.load(stage)) is not None:
                    for view, features in zip(views, saved.chunk(fit.views), strict=True):
                        self.known.put(part, view, features)
                elif done >= PART and self.machine.once(time_is_up):
                    break
                else:
                    start = time.monotonic()
                    self.session.save(stage, self._features(self.base, part, *views))
                    each = (time.monotonic() - start) / len(part)
                report(done := done + len(part))
        self.unread = rows[done:]
        if len(self.unread):
            self.session.steps[name] = [done]
            self.session.save(f"{name}-cut", done)

    def fit(self, name: str, rows: np.ndarray, val: np.ndarray, weighted: bool, until: Deadline) -> Fitted:
        """`rows` may repeat. `val` is only watched, for the curves and for stopping."""
        fit, labels, random = self.recipe.fit, self.examples.labels, np.random.default_rng(self.session.seed)
        net, counts = self._fresh(rows), self.examples.counts(rows)
        weights = len(rows) / (len(counts) * np.maximum(counts, 1)) if weighted else np.ones(len(counts))
        fitted = Fitted(net, counts * weights / (counts @ weights))
        if self.frozen:
            self._fit_head(net, rows, weights)
        else:
            if fit.head_first:
                first = self.examples.sample(np.unique(self.examples.real(rows)), fit.head_first, random)
                self._fit_head(net, first, fitted.prior / np.maximum(self.examples.counts(first), 1))
            watched = self.examples.sample(val, WATCHED, random)
            if self.recipe.head == "xgboost":
                until = until.less(8 + min(len(rows), TREE_ROWS) / self.speed)
            job = FinetuneJob(net, self.examples, watched, weights, self.recipe, self.machine)
            fitted.history = loop.run(name, job, rows, fit, self.session, until)
            net.zero_grad()
        if self.recipe.head == "xgboost":
            shown = self.examples.sample(rows, TREE_ROWS, random)
            channels, weights = self.score(fitted, shown)[1], fitted.prior / self.examples.counts(shown)
            fitted.trees = self.machine.once(
                lambda: fit_trees(channels, labels[shown], weights[labels[shown]], self.session.seed)
            )
        return fitted

    @torch.no_grad()
    def score(self, fitted: Fitted, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Logits and channel features, as the exported network gives them."""
        net = fitted.net.eval()
        features = self._features(net, rows, 0) if self.frozen else extract(net, self.examples, rows, self.machine)
        channels = net.channels(features).numpy()
        if fitted.trees:
            return Trees(fitted.trees).logits(channels), channels
        logits = [net.head(part.to(self.machine.device)).cpu() for part in features.split(PART)]
        return torch.cat(logits).numpy(), channels

    @torch.no_grad()
    def heat(self, fitted: Fitted, rows: np.ndarray) -> np.ndarray:
        return Explained(fitted.net).eval()(self.machine.tensor(self.examples.framed(rows)))[2].cpu().numpy()

    def transplant(self, samples: np.ndarray, real: np.ndarray) -> None:
        """Give each sample a real film's features, moved by how the sample differs from its class's others.

        What marks out all of a GAN's films, such as their softness, cancels, and only their variety is left.
        """
        labels = self.examples.labels
        for label in np.unique(labels[samples]):
            made = samples[labels[samples] == label]
            hosts = np.resize(real[labels[real] == label], len(made))
            self.examples.groups[made] = self.examples.groups[hosts]
            drawn = self._features(self.base, made, 0)
            for view in range(self.recipe.fit.views):
                moved = self._features(self.base, hosts, view) + drawn - drawn.mean(0)
                self.known.put(made, view, moved)

    def untrained_channels(self, rows: np.ndarray) -> np.ndarray:
        """Features that have seen no label."""
        return self.base.channels(self._features(self.base, rows, 0)).numpy()

    def growth(
        self, rows: np.ndarray, val: np.ndarray, weighted: bool, whole: Fitted | None = None
    ) -> list[dict[str, Any]]:
        """The learning curve of a frozen backbone: validation scores as the training set grows."""
        labels, points, random = self.examples.labels, [], np.random.default_rng(self.session.seed)
        order, val = random.permutation(rows), self.examples.sample(val, CURVED, random)
        ratio = 2 if len(rows) < 4 * CURVED else 3  # a large head takes seconds to fit
        for part in (order[: len(order) // ratio**power] for power in (3, 2, 1, 0)):
            if self.examples.counts(part).all() and len(val) and self.recipe.head != "xgboost":
                fitted = whole if whole and len(part) == len(rows) else self.fit("", part, val, weighted, Deadline())
                shown = self.examples.sample(part, CURVED, random)
                own, held = (torch.from_numpy(self.score(fitted, some)[0]) for some in (shown, val))
                points.append({"images": len(part), "loss": even_loss(own, labels[shown])})
                points[-1] |= validation_point(held, labels[val])
        return points

    def _fresh(self, rows: np.ndarray) -> Classifier:
        """A classifier with nothing learnt. A frozen backbone is shared, not copied."""
        shared: dict[int, Any] = {id(self.base.backbones): self.base.backbones} if self.frozen else {}
        net = copy.deepcopy(self.base, shared)
        if self.recipe.image.fitted:
            sample = np.random.default_rng(self.session.seed).permutation(self.examples.real(rows))[:256]
            net.normalize.fit(self.machine.tensor(self.examples.framed(sample)))
        return net

    def _fit_head(self, net: Classifier, rows: np.ndarray, weights: np.ndarray) -> None:
        views = self.recipe.fit.views if self.frozen else 1
        features = self._features(net, rows, *range(views))
        labels = np.tile(self.examples.labels[rows], views)
        films = len(np.unique(self.examples.real(rows)))
        self.machine.seed(self.session.seed, "head")
        groups, each = np.tile(self.examples.groups[rows], views), weights[labels] * films / weights[labels].sum()
        fit_head(net.head, features, labels, groups, each, self.recipe.fit)

    def _features(self, net: Classifier, rows: np.ndarray, *views: int) -> Tensor:
        """Through the untouched backbone, each row once, unless its normalisation belongs to one fold."""
        known = Known(len(net.head.centre)) if self.recipe.image.fitted else self.known
        for view in views:
            # What is missing takes every process; what is known, one alone can have.
            for new in map(np.array, batched(known.missing(rows, view), PART * self.machine.processes)):
                self.machine.seed(self.session.seed, "view", view, int(new[0]), self.machine.rank)
                change = self.recipe.augment if view else None
                known.put(new, view, extract(net, self.examples, new, self.machine, change, self.int8))
        return known.take(rows, views)
