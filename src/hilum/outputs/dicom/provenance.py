"""Which model gave a result, and the UIDs that follow from that."""

import hashlib
import uuid
from dataclasses import dataclass
from importlib.metadata import version

from hilum.anatomy.graph import WEIGHTS
from hilum.images.marks import RUN_FILE
from hilum.model import Model, manifest
from hilum.model.folder import READY_MADE
from hilum.model.prevalence import Prevalence, shares_for, thresholds_for

CHECKSUM_DIGITS = 12
DECIMALS = 6  # of probabilities and thresholds
UUID_ROOT = "2.25"  # the root under which anyone may make a UID from a UUID


@dataclass(frozen=True)
class Provenance:
    """All that decides a result, apart from the film."""

    name: str  # of the run's folder, without its path
    checksum: str  # of the manifest, which holds the thresholds and the checksums of the weights
    simulated: bool
    prevalence: str  # what the probabilities were restated for, in words; or nothing
    thresholds: dict[str, float]  # name → the probability from which it is the answer, where one number decides
    software: str = version("hilum")

    @classmethod
    def of(cls, model: Model, prevalence: Prevalence) -> "Provenance":
        checksum = hashlib.sha256((model.folder / manifest.NAME).read_bytes()).hexdigest()[:CHECKSUM_DIGITS]
        return cls(
            _name(model),
            checksum,
            model.manifest.simulated,
            _in_words(model, prevalence),
            _thresholds(model, prevalence),
        )

    @property
    def title(self) -> str:
        title = f"{self.name} ({self.checksum})"
        return f"{title}, trained on simulated films" if self.simulated else title


def derived_uid(*facts: object) -> str:
    """The same facts give the same UID, so a PACS knows a result that it has been sent before."""
    return f"{UUID_ROOT}.{uuid.uuid5(uuid.NAMESPACE_OID, ascii(facts)).int}"


def _name(model: Model) -> str:
    folder = model.folder.resolve()
    if folder == WEIGHTS.resolve():
        return READY_MADE
    # The folder above a bare `model/` is no run, and may be called after the user.
    in_run = folder.name == "model" and (folder.parent / RUN_FILE).is_file()
    return folder.parent.name if in_run else folder.name


def _thresholds(model: Model, prevalence: Prevalence) -> dict[str, float]:
    """A rare finding can be present at a probability of 0.05, which looks like a mistake without its threshold."""
    return {name: round(value, DECIMALS) for name, value in thresholds_for(model.manifest, prevalence).items()}


def _in_words(model: Model, prevalence: Prevalence) -> str:
    questions = shares_for(model.manifest, prevalence)
    if model.task.findings:
        pairs = zip(model.classes, questions, strict=True)
        shares = {finding: options[1] for finding, options in pairs if options is not None}  # absent, then present
    else:
        (options,) = questions
        shares = {} if options is None else dict(zip(model.classes, options, strict=True))
    return ", ".join(f"{name} {share:.6g}" for name, share in shares.items())
