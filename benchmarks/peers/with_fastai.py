"""fastai's usual recipe on the split of a Hilum run: python with_fastai.py SPLIT_CSV OUT_JSON OTHER_FILM...

It learns from every image that is not in the test split, and then labels the other films.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from fastai.vision.all import ImageDataLoaders, Resize, accuracy, set_seed, vision_learner

if __name__ == "__main__":
    split, out, *others = map(Path, sys.argv[1:])
    set_seed(0)
    table = pd.read_csv(split)
    table = table.assign(file=[str(Path(file).absolute()) for file in table.file], held=table.split == "test")
    data = ImageDataLoaders.from_df(
        table, "/", fn_col="file", label_col="label", valid_col="held", item_tfms=Resize(224)
    )
    learner = vision_learner(data, "resnet18.tv_in1k", metrics=accuracy)
    learner.fine_tune(2)
    score, trained = float(learner.recorder.values[-1][-1]), time.monotonic()
    labels = [str(data.vocab[i]) for i in learner.get_preds(dl=data.test_dl(others))[0].argmax(1).tolist()]
    out.write_text(json.dumps({"accuracy": score, "labels": labels, "seconds_after": time.monotonic() - trained}))
