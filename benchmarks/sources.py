"""The public sets as tables of `file`, `label` and `patient`, with no film that the chest encoder has learnt from."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd

from hilum.anatomy.encoder import SHIPPED
from hilum.data import copies
from hilum.data.pretraining import seen_in_pretraining
from hilum.images import read_many
from hilum.model.manifest import checksum


def table(files, label, patients=None):
    files = [str(file) for file in files]
    patients = [Path(file).stem for file in files] if patients is None else list(patients)
    return pd.DataFrame({"file": files, "label": label, "patient": patients})


def half(films, final):
    """Defaults are chosen on one half of each source's patients. The other half is kept for the final figures."""
    is_final = films["patient"].map(lambda patient: zlib.crc32(f"half {patient}".encode()) % 2 == 1)
    return films[is_final == final].reset_index(drop=True)


def signatures(files):
    return np.stack([copies.signature(film.pixels) for film in read_many(files)])


def unseen(films):
    return films[~seen_in_pretraining(checksum(SHIPPED), signatures(films["file"]))].reset_index(drop=True)


def radiography(data, label):
    return table(sorted(data.glob(f"radiography/{label}/*")), label)


def tuberculosis(data, prefix):
    """Shenzhen's films begin with CHN, and Montgomery's with MCU."""
    files = sorted(data.glob(f"lungs/images/{prefix}*"))
    return table(files, ["TB" if file.stem.endswith("_1") else "Normal" for file in files])


def tbx(data):
    return table(sorted(data.glob("tbx/images/*")), "TB")


def teaching(data):
    return table(sorted(data.glob("teaching-normals/*")), "Normal")


def indiana(data):
    sheet = pd.read_csv(data / "indiana/labels.csv")
    return table(
        [data / "indiana/images" / name for name in sheet["file"]], sheet["label"], "IU" + sheet["patient"].astype(str)
    )


def nih(data):
    """The patients that the encoder was kept from: those that radiologists read again, and some with boxes."""
    sheet = pd.read_csv(data / "nih/labels.csv")
    read_again = set(pd.read_csv(data / "nih/radiologists-consensus.csv")["Patient ID"])
    boxed = set(pd.read_csv(data / "nih/boxes.csv")["file"].str[:8].astype(int))
    sheet = sheet[
        sheet["Patient ID"].isin(read_again | {one for one in boxed if zlib.crc32(str(one).encode()) % 3 == 0})
    ]
    files = [data / "nih/images" / name for name in sheet["Image Index"]]
    return table(files, sheet["Finding Labels"].tolist(), "NIH" + sheet["Patient ID"].astype(str))


def cohen_covid(data):
    """Its frontal COVID films, less every patient who has a film in the Radiography Database too."""
    sheet = pd.read_csv(data / "cohen/metadata.csv", dtype=str)
    sheet = sheet[
        sheet["finding"].str.contains("COVID") & sheet["view"].str.match("PA|AP") & (sheet["modality"] != "CT")
    ]
    sheet = sheet[[(data / "cohen/images" / name).exists() for name in sheet["filename"]]].drop_duplicates("filename")
    films = table([data / "cohen/images" / name for name in sheet["filename"]], "COVID", "Cohen" + sheet["patientid"])
    sets = copies.copy_sets(signatures([*films["file"], *radiography(data, "COVID")["file"]]))
    copied = np.isin(sets[: len(films)], sets[len(films) :])
    return films[~films["patient"].isin(films["patient"][copied])].reset_index(drop=True)


def healthy(data):
    """Source → its healthy people, labelled Normal. NIH is no other hospital, as it gave the training normals."""
    sets = {
        "Indiana": indiana(data).replace({"label": {"No Finding": "Normal"}}),
        "Shenzhen": tuberculosis(data, "CHN"),
        "Montgomery": tuberculosis(data, "MCU"),
        "Teaching": teaching(data),
    }
    return {name: films[films["label"] == "Normal"] for name, films in sets.items()}


def with_or_without(films, finding):
    """A finding against all other films."""
    has = films["label"].str.split("|").map(lambda findings: finding in findings)
    return films.assign(label=np.where(has, finding, "other"))


def drawn(films, sizes, seed):
    """So many films of each label, at random, or all that there are."""
    parts = [films[films["label"] == label].sample(frac=1, random_state=seed)[:size] for label, size in sizes.items()]
    return pd.concat(parts, ignore_index=True)
