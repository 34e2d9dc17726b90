"""Rebuild the shipped chest encoder: python scripts/build_encoder.py DATA WORK [MINUTES]

WORK keeps the prepared films and the checkpoint, so the same command resumes. Afterwards run build_fingerprints.py,
and then build_chest.py.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "encoder"))

from corpus import load_corpus
from export import export
from pretrain import pretrain, trained_encoder
from teacher import teacher_maps

from hilum.anatomy.encoder import SHIPPED

MINUTES = 78

if __name__ == "__main__":
    data, work = Path(sys.argv[1]), Path(sys.argv[2]).resolve()
    minutes = float(sys.argv[3]) if sys.argv[3:] else MINUTES
    work.mkdir(parents=True, exist_ok=True)
    corpus = load_corpus(data, work)
    teacher_maps(corpus, work)
    pretrain(data, work, 60 * minutes)
    export(trained_encoder(work / "encoder.pt"), corpus, SHIPPED)
