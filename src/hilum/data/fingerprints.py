"""What a run was trained on, kept so that a later evaluation can leave it out."""

import hashlib
import re
import secrets
import zipfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hilum.data import copies
from hilum.data.dataset import Dataset
from hilum.data.patients import Identity, comparable_id, is_serial
from hilum.data.sites import site_key
from hilum.errors import HilumError
from hilum.files import replacing

ROUNDS = 200  # slows guessing, yet hashes 100,000 patients in seconds
SHORT_ID = 6  # digits; every hospital has a patient with such a number
NO_SITE = 0  # in place of a hash
KERMANY_ID = re.compile(r"(person\d+)(_bacteria|_virus)?")


@dataclass(frozen=True, eq=False)
class Fingerprints:
    signatures: np.ndarray  # int8 (images, copies.LENGTH)
    patients: np.ndarray  # uint64 (identities, 2): salted hashes of an id, and of its site or 0
    salt: bytes

    @classmethod
    def of(cls, dataset: Dataset, rows: ArrayLike) -> Self:
        chosen = np.arange(len(dataset))[np.asarray(rows)] if np.size(rows) else np.empty(0, np.int64)
        salt = secrets.token_bytes(16)
        hashed = _hasher(salt)
        aliases = {one for row in chosen for one in dataset.aliases[row] if not one.is_hint}
        identities = {spelling for one in aliases for spelling in _spellings(one)}
        hashes = sorted((hashed(one.id), hashed(one.site)) for one in identities)
        return cls(dataset.signatures[chosen], np.array(hashes, np.uint64).reshape(-1, 2), salt)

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

        known = self._known({one for aliases in dataset.aliases for one in aliases})
        by_id = np.array([not known.isdisjoint(aliases) for aliases in dataset.aliases], bool)

        # A film that was seen gives its patient away, whatever id the patient had then.
        groups = dataset.table["group"].to_numpy()
        named = np.array([any(not one.is_hint for one in aliases) for aliases in dataset.aliases], bool)
        named |= (dataset.table["patient_key"] != "").to_numpy()
        return same_image, np.isin(groups, groups[by_id | (same_image & named)])

    def _known(self, identities: set[Identity]) -> set[Identity]:
        """Those whose id is in the record."""
        if not len(self.patients):
            return set()
        sites_of = defaultdict(set)
        for id_hash, site_hash in self.patients.tolist():
            sites_of[id_hash].add(site_hash)
        hashed = _hasher(self.salt)

        def is_recorded(one: Identity) -> bool:
            sites = sites_of.get(hashed(one.id))
            if not sites:
                return False
            if hashed(one.site) in sites:
                return True
            if one.id.isdigit() and len(one.id) <= SHORT_ID:
                return False
            # A folder may not name the site that a sheet does. A long id holds however the site is spelt.
            return NO_SITE in sites or not one.site or not is_serial(one.id)

        return {one for one in identities if any(map(is_recorded, _spellings(one) | _kermany_spellings(one)))}


def _spellings(one: Identity) -> set[Identity]:
    """As written, which is all that older records hold, and as it compares with other spellings."""
    return {one, Identity(comparable_id(one.id), site_key(one.site))}


def _kermany_spellings(one: Identity) -> set[Identity]:
    """Sheets and older records say `person1` for the child whose files say `person1_virus`."""
    found = KERMANY_ID.fullmatch(one.id)
    if not found:
        return set()
    endings = [""] if found[2] else ["_bacteria", "_virus"]
    return {Identity(found[1] + ending, one.site) for ending in endings}


def _hasher(salt: bytes) -> Callable[[str], int]:
    @cache
    def hashed(text: str) -> int:
        data = text.encode(errors="backslashreplace")
        return int.from_bytes(hashlib.pbkdf2_hmac("sha256", data, salt, ROUNDS, 8)) if text else NO_SITE

    return hashed
