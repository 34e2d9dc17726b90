"""The papers' training steps against a plain PyTorch loop of the same network: python benchmarks/steps.py DATA

The plain loop is what a tutorial would write: single precision, the default memory layout, pictures that are ready in
memory, and for a GAN one pass for each network. Both sides use the paper's discriminator and the same batch size.
"""

import copy
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import sources
import torch
from torch.nn import functional as F

from hilum import recipes
from hilum.nets.portable import resize_area
from hilum.options import DataOptions
from hilum.pipeline.cohort import examine_for_training, read, task_of
from hilum.planning.plan import preprocessing_of
from hilum.synthesis.trainer import GanJob
from hilum.training.finetune import FinetuneJob
from hilum.training.session import Session
from hilum.training.torch_classifier import new_classifier

SECONDS = 5  # for each side, and at least two steps
MOST_BATCH = 16  # of a classifier, as in a shortened run
CLASSIFIERS = ("dcgan-vgg16", "cgan-vgg16", "dcgan-inception-xgboost", "unet-inception")


def wait_for_gpu():
    if session.machine.gpu:
        torch.accelerator.synchronize()


def films_a_second(step, batch):
    step()  # the first step sets things up, and fills the cache of a network's frozen layers as a first epoch would
    wait_for_gpu()
    times = []
    while sum(times) < SECONDS or len(times) < 2:
        start = time.perf_counter()
        step()
        wait_for_gpu()
        times.append(time.perf_counter() - start)
    return batch / np.median(times)


def plain_copy(network):
    return copy.deepcopy(network).to(memory_format=torch.contiguous_format).train()


def learn(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def gan_steps(spec):
    rows, labels = np.arange(spec.batch), torch.zeros(spec.batch, dtype=torch.long, device=device)
    job = GanJob(cohort.dataset.pixels, np.zeros(len(cohort), np.int64), 1, spec, session)
    generator, discriminator = plain_copy(job.generator), plain_copy(job.discriminator)
    for_generator, for_discriminator = (
        torch.optim.Adam(net.parameters(), spec.rate) for net in (generator, discriminator)
    )
    real = resize_area(session.machine.tensor(cohort.dataset.pixels.take(rows)), spec.size)

    def loss(films, sign):
        return F.softplus(sign * discriminator(films, labels)[0]).mean()

    def plain():
        fake = generator(torch.randn(spec.batch, spec.latent, device=device), labels)
        learn(for_discriminator, loss(real, -1) + loss(fake.detach(), 1))
        learn(for_generator, loss(fake, -1))

    return plain, lambda: job.step(rows, 0), spec.batch


def classifier_steps(recipe):
    examples, rows = cohort.examples(preprocessing_of(recipe)), np.arange(min(recipe.fit.batch, MOST_BATCH))
    net = new_classifier(recipe, examples, session)
    job = FinetuneJob(net, examples, rows, np.ones(examples.targets.shape), recipe, session.machine)
    copied = plain_copy(net)  # with the same layers frozen
    optimizer = torch.optim.Adam([each for each in copied.parameters() if each.requires_grad], recipe.fit.rate)
    pictures = session.machine.tensor(examples.inputs(rows)[:, :1])
    labels = torch.from_numpy(examples.strata[rows]).to(device)

    def plain():
        features = copied.features_from(copied.parts[0](pictures)[-1:])
        learn(optimizer, F.cross_entropy(copied.head(features), labels))

    return plain, lambda: job.step(rows, 0), len(rows)


def show(what, plain, ours, batch):
    # Hilum's networks ask for the faster layout as they run, which a plain loop's would not.
    with patch("hilum.nets.gan.in_fast_layout", lambda pictures: pictures):
        plain_speed = films_a_second(plain, batch)
    speed = films_a_second(ours, batch)
    print(f"{what}: {speed:.1f} films a second against {plain_speed:.1f}, {speed / plain_speed:.1f} times", flush=True)


session = Session()
device = session.machine.device
dataset = read(DataOptions(sources.tuberculosis(Path(sys.argv[1]), "MCU")))
cohort = examine_for_training(dataset, task_of(dataset), recipes.load())
for recipe in map(recipes.load, recipes.names()):
    if recipe.gan.as_published:
        show(f"{recipe.name}, GAN", *gan_steps(recipe.gan))
    if recipe.name in CLASSIFIERS:
        show(f"{recipe.name}, {recipe.backbone}", *classifier_steps(recipe))
