"""What a run was trained on, kept so that a later evaluation can leave it out."""

import hashlib
import secrets
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hilum.data import copies
from hilum.data.dataset import Dataset
from hilum.data.patients import Identity
from hilum.errors import HilumError
from hilum.files import replacing

ROUNDS = 200  # slows guessing, yet hashes 100,000 patients in seconds
SHORT_ID = 6  # digits; every hospital has a patient with such a number


@dataclass(frozen=True, eq=False)
class Fingerprints:
    signatures: np.ndarray  # int8 (images, copies.LENGTH)
    patients: np.ndarray  # uint64 (identities, 2): salted hashes of an id, and of its site or 0
    salt: bytes

    @classmethod
    def of(cls, dataset: Dataset, rows: ArrayLike) -> Self:
        chosen = np.arange(len(dataset))[np.asarray(rows)] if np.size(rows) else np.empty(0, np.int64)
        salt = secrets.token_bytes(16)
        hashes = _hashes({one for row in chosen for one in dataset.aliases[row]}, salt)
        return cls(dataset.signatures[chosen], np.array(sorted(hashes.values()), np.uint64).reshape(-1, 2), salt)

    def save(self, path: Path) -> None:
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, signatures=self.signatures, patients=self.patients, salt=np.frombuffer(self.salt, np.uint8))

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as saved:
                signatures = saved["signatures"].reshape(-1, copies.LENGTH)
                return cls(signatures, saved["patients"].reshape(-1, 2), saved["salt"].tobytes())
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise HilumError(f"{path} is missing or damaged; restore it, or train the model again.") from error

    def overlap(self, dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """For each row: whether it, or a near-copy, was seen; and whether its patient, where known, was."""
        sets = copies.copy_sets(np.concatenate([self.signatures, dataset.signatures]))
        same_image = np.isin(sets[len(self.signatures) :], sets[: len(self.signatures)])

        sites_of = defaultdict(set)
        for id_hash, site_hash in self.patients.tolist():
            sites_of[id_hash].add(site_hash)
        known = set()
        everyone = {one for aliases in dataset.aliases for one in aliases} if sites_of else set()
        for one, (id_hash, site_hash) in _hashes(everyone, self.salt).items():
            sites = sites_of.get(id_hash, set())
            # A folder may not name the site that a sheet does; a distinctive id is then enough.
            distinctive = len(one.id) > SHORT_ID or not one.id.isdigit()
            if site_hash in sites or (distinctive and sites and (0 in sites or not site_hash)):
                known.add(one)
        by_id = np.array([not known.isdisjoint(aliases) for aliases in dataset.aliases], bool)

        # A film that was seen gives its patient away, whatever id the patient had then.
        groups = dataset.table["group"].to_numpy()
        named = (dataset.table["patient_key"] != "").to_numpy()
        return same_image, np.isin(groups, groups[by_id | (same_image & named)])


def _hashes(identities: set[Identity], salt: bytes) -> dict[Identity, tuple[int, int]]:
    @cache
    def hashed(text: str) -> int:
        data = text.encode(errors="backslashreplace")
        return int.from_bytes(hashlib.pbkdf2_hmac("sha256", data, salt, ROUNDS, 8)) if text else 0

    return {one: (hashed(one.id), hashed(one.site)) for one in identities}
