"""DINOv2's features of the clean films. Predicting them keeps the encoder useful beyond its own findings."""

from pathlib import Path

import numpy as np
import timm
import torch
from corpus import Corpus
from network import TEACHER_WIDTH, standardised
from processing import reprocessed
from scipy.linalg import eigh

from hilum.anatomy.region import Preprocessing

PATCHES = 11
PREPROCESSING = Preprocessing(14 * PATCHES, 256, "lungs", True, "chest", 0)
SAMPLE = 384  # films from which the directions worth keeping are found


def teacher_maps(corpus: Corpus, work: Path) -> np.ndarray:
    """(films, PATCHES, PATCHES, TEACHER_WIDTH), of unit spread; NaN for the films that the teacher skips."""
    path = work / "teacher.npy"
    if not path.exists():
        np.save(path, _compute(corpus))
    return np.load(path)


def steady_directions(clean: np.ndarray, altered: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The directions in which films differ most, against how far processing moves them, and that ratio."""
    signal, nuisance = np.cov(clean.T), np.cov((altered - clean).T)
    nuisance += np.eye(len(nuisance)) * nuisance.trace() / len(nuisance)
    ratios, directions = eigh(signal, nuisance)
    return directions[:, ::-1][:, :count], ratios[::-1][:count]


@torch.no_grad()
def _compute(corpus: Corpus) -> np.ndarray:
    net = timm.create_model(
        "vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=PREPROCESSING.size, in_chans=1
    )
    net = torch.ao.quantization.quantize_dynamic(net.eval(), {torch.nn.Linear})

    def patches(films: np.ndarray, masks: np.ndarray) -> np.ndarray:
        pictures = standardised(torch.from_numpy(PREPROCESSING.apply(films, masks)) / 255)
        return torch.cat([net.forward_features(batch)[:, 1:] for batch in pictures.split(16)]).numpy()

    # The films at 128 px are too soft to be worth the teacher's time.
    rows = np.flatnonzero(~corpus.table["held_out"] & (corpus.table["source"] != "nih-128"))
    random = np.random.default_rng(0)
    sample = np.sort(random.choice(rows, SAMPLE, replace=False))
    clean = patches(corpus.films[sample], corpus.masks[sample])
    altered = patches(np.stack([reprocessed(film, random) for film in corpus.films[sample]]), corpus.masks[sample])

    # Most of a patch's feature only says where in the chest it lies, so the usual one at each place is taken off.
    usual = clean.mean(0)
    clean, altered = ((each - usual).reshape(-1, usual.shape[1]) for each in (clean, altered))
    directions, _ = steady_directions(clean, altered, TEACHER_WIDTH)
    directions = directions / (clean @ directions).std()

    maps = np.full((len(corpus.table), PATCHES, PATCHES, TEACHER_WIDTH), np.nan, np.float16)
    for part in np.array_split(rows, len(rows) // 64):
        features = (patches(corpus.films[part], corpus.masks[part]) - usual) @ directions
        maps[part] = features.reshape(-1, PATCHES, PATCHES, TEACHER_WIDTH)
    return maps
