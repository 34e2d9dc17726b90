"""Rebuild the shipped lung model: python scripts/build_lungs.py DATA"""

import sys
from pathlib import Path

import numpy as np
from anatomy_data import lung_films
from torch.nn import Identity
from torch.nn.utils import fuse_conv_bn_eval

from hilum.anatomy.lungs import SHIPPED, LungFinder, read_pairs
from hilum.clock import Deadline
from hilum.recipes.schema import Lungs
from hilum.training.loop import run
from hilum.training.lungs import LungJob, lung_graph, train_unet
from hilum.training.session import Session

data, spec = Path(sys.argv[1]), Lungs()
table = lung_films(data)
films, masks = table["path"].tolist(), table["mask"].tolist()
source, held_out = table["source"].to_numpy(), table["held_out"].to_numpy()

rows = np.concatenate([np.flatnonzero(~held_out), np.flatnonzero(~held_out & (source == "lungs-covid"))])
pairs, session = read_pairs(films, masks, spec.size), Session()
unet, _ = train_unet(pairs, rows, spec, session, Deadline())

# A gentler finish, with the batch norms folded away, sharpens the outlines.
for block in (*unet.down, *unet.up):
    for at in (0, 4):
        block[at], block[at + 1] = fuse_conv_bn_eval(block[at], block[at + 1]), Identity()
finish = Lungs(hardships=0.35, rate=5e-4, weight_decay=0, epochs=70)
run("finish", LungJob(pairs, finish, session, unet), rows, finish, session, Deadline())
SHIPPED.write_bytes(lung_graph(unet, spec))

for name in np.unique(source):
    test = np.flatnonzero(held_out & (source == name))
    dice, iou = LungFinder().overlap([films[i] for i in test], [masks[i] for i in test]).mean(0)
    print(f"{name}: Dice {dice:.4f}, IoU {iou:.4f} on {len(test)} held-out films")
