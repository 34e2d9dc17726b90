"""The films that the encoder learns from, with their labels, and the films that it must never see."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hilum.anatomy.lungs import LungFinder, usable
from hilum.data import copies
from hilum.images import read_many
from hilum.threads import batched

NIH_FINDINGS = (
    *("Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Effusion", "Emphysema", "Fibrosis"),
    *("Hernia", "Infiltration", "Mass", "Nodule", "Pleural_Thickening", "Pneumonia", "Pneumothorax"),
)
FINDINGS = (*NIH_FINDINGS, "Opacity", "Abnormal")
FACTS = ("portable", "male", "age")

# The benchmarks score these sets, so the encoder learns neither from them nor from copies of their films.
SCORED_SETS = ("indiana/images", "tbx/images", "teaching-normals", "lungs/images", "cohen/images", "four-class-306")


@dataclass(frozen=True)
class Corpus:
    """All four are aligned row by row. In the table, NaN is a label that is not known."""

    table: pd.DataFrame
    films: np.ndarray  # uint8 (n, 256, 256)
    masks: np.ndarray  # uint8 (n, 128, 128)
    boxes: list[list[tuple[int, float, float, float, float]]]  # finding, left, top, right, bottom


def third_of(name: object) -> int:
    """0, 1 or 2, the same for a name on every machine."""
    return zlib.crc32(str(name).encode()) % 3


def held_out_patients(data: Path) -> set[int]:
    """NIH's patients that are kept for scoring: all whom the five radiologists read, and a third of the boxed."""
    read_again = pd.read_csv(data / "nih/radiologists-consensus.csv")["Patient ID"]
    boxed = pd.read_csv(data / "nih/boxes.csv")["file"].str[:8].astype(int)
    return set(read_again) | {patient for patient in boxed if third_of(patient) == 0}


def load_corpus(data: Path, work: Path) -> Corpus:
    """The corpus, which is read once and then kept in `work`."""
    if not (work / "corpus.csv").exists():
        _prepare(data, work)
    table = pd.read_csv(work / "corpus.csv")
    films, masks = np.load(work / "films.npy", mmap_mode="r"), np.load(work / "masks.npy", mmap_mode="r")
    return Corpus(table, films, masks, _boxes(data, table))


def _prepare(data: Path, work: Path) -> None:
    table = pd.concat([_nih(data, "nih"), _nih(data, "nih-128"), _rsna(data), _radiography(data)], ignore_index=True)
    films = np.stack([film.pixels for film in read_many(data / file for file in table["file"])])

    # RSNA and the Radiography Database reuse NIH's films under other names, so copies are found by their pixels.
    scored = [file for folder in SCORED_SETS for file in sorted((data / folder).rglob("*.*"))]
    scored_films = [film.pixels for film in read_many(scored) if not isinstance(film, Exception)]
    sets = copies.copy_sets(np.stack([copies.signature(film) for film in [*films, *scored_films]]))
    own_sets, scored_sets = sets[: len(films)], sets[len(films) :]
    forbidden = np.isin(own_sets, scored_sets) | np.isin(own_sets, own_sets[table["held_out"]])
    repeated = pd.Series(own_sets).duplicated().to_numpy()
    kept = (table["held_out"] & (table["source"] == "nih")) | ~(forbidden | repeated)
    table, films = table[kept], films[kept]

    finder = LungFinder()
    masks = np.concatenate([usable(finder.masks(np.stack(batch)))[0] for batch in batched(films, 64)])
    np.save(work / "films.npy", films)
    np.save(work / "masks.npy", masks)
    table.to_csv(work / "corpus.csv", index=False)


def _nih(data: Path, folder: str) -> pd.DataFrame:
    sheet = pd.read_csv(data / folder / "labels.csv")
    table = sheet["Finding Labels"].str.get_dummies("|")[list(NIH_FINDINGS)].astype(float)
    abnormal = table.any(axis=1)
    # NIH has no label for opacity. These stand in for it, and "infiltration" is known to be the least sure.
    table["Opacity"] = np.select(
        [table[["Consolidation", "Edema", "Pneumonia"]].any(axis=1), table["Infiltration"] > 0, ~abnormal],
        [0.9, 0.6, 0],
        np.nan,
    )
    return table.assign(
        Abnormal=abnormal.astype(float),
        file=f"{folder}/images/" + sheet["Image Index"],
        source=folder,
        held_out=sheet["Patient ID"].isin(held_out_patients(data)),
        **_facts(sheet["View Position"], sheet["Patient Gender"], sheet["Patient Age"]),
    )


def _rsna(data: Path) -> pd.DataFrame:
    sheet = pd.read_csv(data / "rsna/labels.csv")
    return _by_opacity(sheet["label"] == "Lung Opacity", sheet["label"] == "Normal").assign(
        file="rsna/images/" + sheet["file"],
        source="rsna",
        held_out=False,
        **_facts(sheet["view"], sheet["sex"], sheet["age"]),
    )


def _radiography(data: Path) -> pd.DataFrame:
    """All the opacities, two thirds of the children's pneumonia, and a third of the other two classes."""
    files = pd.Series(sorted(file.relative_to(data).as_posix() for file in data.glob("radiography/*/*")))
    label = files.str.split("/").str[1]
    thirds_used = label.map({"Lung_Opacity": 3, "Viral Pneumonia": 2, "Normal": 1, "COVID": 1})
    held_out = files.map(lambda file: third_of(Path(file).name)) >= thirds_used
    table = _by_opacity(label.isin(["Lung_Opacity", "Viral Pneumonia"]), label == "Normal")
    # The COVID films come from hospitals of their own. As a label, they would teach the look of those hospitals.
    table[label == "COVID"] = np.nan
    return table.assign(file=files, source="radiography", held_out=held_out)


def _by_opacity(opacity: pd.Series, normal: pd.Series) -> pd.DataFrame:
    absent_if_normal = {finding: np.where(normal, 0, np.nan) for finding in NIH_FINDINGS}
    return pd.DataFrame({**absent_if_normal, "Opacity": opacity.astype(float), "Abnormal": (~normal).astype(float)})


def _facts(view: pd.Series, sex: pd.Series, age: pd.Series) -> dict[str, pd.Series]:
    return {"portable": (view == "AP").astype(float), "male": (sex == "M").astype(float), "age": age.clip(0, 100) / 100}


def _boxes(data: Path, table: pd.DataFrame) -> list[list[tuple[int, float, float, float, float]]]:
    renamed = {"Infiltrate": "Infiltration", "Lung Opacity": "Opacity"}
    by_file: dict[str, list] = {file: [] for file in table["file"]}
    for folder in ("nih", "rsna"):
        for file, label, *box in pd.read_csv(data / folder / "boxes.csv").itertuples(index=False):
            by_file.get(f"{folder}/images/{file}", []).append((FINDINGS.index(renamed.get(label, label)), *box))
    return list(by_file.values())
