"""The films that the shipped lung and view models learn from, and those that are held out to score them."""

from pathlib import Path

import numpy as np
import pandas as pd

FILMS_OF_A_CLASS = 700  # the most that the view model takes from each class of the Radiography Database
# The most unlabelled films of each kind that the lung model learns from.
UNLABELLED = {"COVID": 900, "Viral Pneumonia": 400, "Lung_Opacity": 400, "portable": 1200, "upright": 700}


def lung_films(data):
    """`path`, `mask`, `source` and `held_out`."""
    paths = sorted(data.glob("lungs/images/*")) + sorted(data.glob("lungs-covid/images/*"))
    source = np.array([path.parents[1].name for path in paths])
    # The diseased films come from Cohen's collection, whose sheet knows their patients.
    sheet = pd.read_csv(data / "cohen" / "metadata.csv", dtype=str)
    known = {Path(name).stem: patient for name, patient in zip(sheet.filename, sheet.patientid, strict=True)}
    patients = np.array([known.get(path.stem, path.stem) for path in paths])
    held_out = np.zeros(len(paths), bool)
    for name, every in (("lungs", 8), ("lungs-covid", 4)):
        held_out |= np.isin(patients, np.unique(patients[source == name])[1::every])
    masks = [path.parents[1] / "masks" / f"{path.stem}.png" for path in paths]
    return pd.DataFrame({"path": paths, "mask": masks, "source": source, "held_out": held_out})


def unlabelled_films(corpus_table):
    """Rows of the encoder's corpus, which holds no copy of a film with a mask, and `behind_heart` for each.

    The masks that include the lung behind the heart are of sick people, mostly on portable films. So the teacher
    includes it too, on all but upright films.
    """
    table = corpus_table[~corpus_table["held_out"]]
    by_view = table["portable"].map({1: "portable", 0: "upright"})
    kinds = by_view.fillna(table["file"].str.split("/").str[1])
    drawn = [table[kinds == kind].sample(frac=1, random_state=0)[:most] for kind, most in UNLABELLED.items()]
    return pd.concat(drawn).assign(behind_heart=kinds != "upright")


def view_films(data):
    """`path`, `source`, `kind` (frontal, lateral or CT) and `held_out`."""
    sheet = pd.read_csv(data / "cohen" / "metadata.csv", dtype=str)
    sheet["path"] = [data / "cohen" / "images" / name for name in sheet.filename]
    sheet = sheet[[path.exists() for path in sheet.path]]
    cohen = sheet[["path"]].assign(
        source="cohen",
        kind=np.where(sheet.modality == "CT", "CT", np.where(sheet.view == "L", "lateral", "frontal")),
        held_out=sheet.patientid.isin(np.unique(sheet.patientid)[::4]),
    )
    rows = [(path, "lungs", "frontal", False) for path in sorted(data.glob("lungs/images/*"))]
    for folder in sorted((data / "radiography").iterdir()):
        paths = sorted(folder.iterdir())
        rows += [(path, folder.name, "frontal", False) for path in paths[::4][:FILMS_OF_A_CLASS]]
        rows += [(path, folder.name, "frontal", True) for index, path in enumerate(paths) if index % 4]
    return pd.concat([cohen, pd.DataFrame(rows, columns=cohen.columns)], ignore_index=True)
