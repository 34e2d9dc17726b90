"""What the shipped generator is told of each film that it learns from: its findings, and who and where it is from."""

import numpy as np
import pandas as pd

from hilum import recipes
from hilum.anatomy.encoder import ChestEncoder
from hilum.planning.plan import preprocessing_of
from hilum.threads import batched

CHILDS_AGE = 0.03  # ages are in centuries


def traits_of(corpus, rows):
    """A table with a row for each of these films. Every column has a deviation of about 1.

    The findings are the chest encoder's scores. It learnt them from these films' labels, and they are far less noisy
    than the labels themselves, which were mined from reports.
    """
    encoder, table = ChestEncoder(), corpus.table.iloc[rows].reset_index(drop=True)
    preprocessing = preprocessing_of(recipes.load("auto", {"image.size": encoder.graph.side}))
    inputs = (preprocessing.apply(corpus.films[list(some)], corpus.masks[list(some)]) for some in batched(rows, 64))
    scores = np.concatenate([encoder.features(batch)[:, : len(encoder.findings)] for batch in inputs])

    facts = table[["portable", "male", "age"]].assign(
        child=table["file"].str.contains("Viral Pneumonia"), other_hospital=table["file"].str.contains("COVID")
    )
    facts.loc[facts["child"], "age"] = CHILDS_AGE
    facts = facts.astype(float)
    standardised = ((facts - facts.mean()) / facts.std()).fillna(0)  # what is not known is taken to be the mean
    return pd.concat([pd.DataFrame(scores, columns=encoder.findings), standardised], axis=1)
