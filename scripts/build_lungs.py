"""Rebuild the shipped lung model: python scripts/build_lungs.py DATA WORK

A large teacher learns from the films that have masks, and outlines thousands that have none. The small U-Net that
ships learns from both. WORK keeps the prepared films and the checkpoints, so the same command resumes.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "encoder"))

import numpy as np
from anatomy_data import lung_films, unlabelled_films
from corpus import load_corpus
from lung_teacher import outlined, train_teacher
from torch.nn import Identity
from torch.nn.utils import fuse_conv_bn_eval

from hilum.anatomy.graph import resized
from hilum.anatomy.lungs import SHIPPED, LungFinder, plausible, read_pairs
from hilum.clock import Deadline
from hilum.recipes.schema import Lungs
from hilum.training.loop import run
from hilum.training.lungs import LungJob, lung_graph, train_unet
from hilum.training.session import Session

SCHEDULE = Lungs(max_steps=8000)
FINISH = Lungs(hardships=0.35, rate=5e-4, weight_decay=0, max_steps=2400)
POLISH = Lungs(hardships=0.2, rate=7e-4, weight_decay=0, max_steps=2400)
# How often a film with a real mask is repeated: for the teacher, and for the student among the teacher's outlines.
TEACHER_REPEATS = {"lungs": 1, "lungs-covid": 5}
STUDENT_REPEATS = {"lungs": 8, "lungs-covid": 14}
POLISH_REPEATS = {"lungs": 40, "lungs-covid": 40}


def repeated_rows(table, repeats):
    return np.repeat(np.arange(len(table)), table["source"].map(repeats) * ~table["held_out"])


def with_norms_folded(unet):
    for block in (*unet.down, *unet.up):
        for at in (0, 4):
            block[at], block[at + 1] = fuse_conv_bn_eval(block[at], block[at + 1]), Identity()
    return unet


def build(data, work):
    table, session = lung_films(data), Session(folder=work)
    pairs = read_pairs(table["path"].tolist(), table["mask"].tolist(), SCHEDULE.size)
    behind_heart = (table["source"] == "lungs-covid").to_numpy()
    teacher = train_teacher(pairs, behind_heart, repeated_rows(table, TEACHER_REPEATS), session)

    corpus = load_corpus(data, work)
    unlabelled = unlabelled_films(corpus.table)
    films = np.stack([resized(corpus.films[row], SCHEDULE.size) for row in unlabelled.index])
    masks = outlined(teacher, films, unlabelled["behind_heart"].to_numpy(), session.machine)
    pairs.extend(np.stack([films, masks], 1)[[plausible(mask) for mask in masks]])
    taught = np.arange(len(table), len(pairs))
    rows = np.concatenate([repeated_rows(table, STUDENT_REPEATS), taught])

    unet, _ = train_unet(pairs, rows, SCHEDULE, session, Deadline())
    # A gentler finish, with the batch norms folded away, sharpens the outlines.
    run("finish", LungJob(pairs, FINISH, session, with_norms_folded(unet)), rows, FINISH, session, Deadline())
    # The teacher's outlines are rougher than real ones, so the real ones have the last word.
    rows = np.concatenate([repeated_rows(table, POLISH_REPEATS), taught])
    run("polish", LungJob(pairs, POLISH, session, unet), rows, POLISH, session, Deadline())
    return lung_graph(unet, SCHEDULE)


def show_scores(data, path=SHIPPED):
    for name, films in lung_films(data).query("held_out").groupby("source"):
        dice, iou = LungFinder(path).overlap(films["path"].tolist(), films["mask"].tolist()).mean(0)
        print(f"{name}: Dice {dice:.4f}, IoU {iou:.4f} on {len(films)} held-out films")


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:3])
    work.mkdir(parents=True, exist_ok=True)
    SHIPPED.write_bytes(build(data, work))
    show_scores(data)
