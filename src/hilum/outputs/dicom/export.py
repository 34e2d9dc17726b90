"""Which films get a DICOM result, and the table's columns that link each row to its film."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np

from hilum.files import Location
from hilum.images import Input
from hilum.images.dicom_identity import Identity, read_identity
from hilum.model import Prediction
from hilum.outputs.dicom.folder import ResultFolder, ResultPaths
from hilum.outputs.dicom.objects import secondary_capture, structured_report
from hilum.outputs.dicom.picture import captioned_heat_map
from hilum.outputs.dicom.provenance import Provenance, derived_uid
from hilum.outputs.dicom.stamps import stamped, untouched_uid
from hilum.outputs.table import DICOM_COLUMNS
from hilum.progress import log, progress
from hilum.threads import in_threads
from hilum.words import count

NOT_DICOM = "not DICOM, so there is no study to join"
SAME_UIDS = "an earlier, different film has the same UIDs"


@dataclass(frozen=True, repr=False)
class Result:
    """One film's objects, ready to be written."""

    uid: str  # stands for the film and the model together
    files: dict[Path, bytes]  # without those that the folder holds already


class DicomExport:
    """Call `prepare` for each answered film, on any thread; `add` for every input, in order; and then `finish`."""

    def __init__(self, folder: Location, provenance: Provenance, inputs: Sequence[Input]) -> None:
        self._folder = ResultFolder(folder)
        self._provenance = provenance
        self._films = _identities(inputs)
        self._paths = [self._folder.paths(film) if film and not film.missing_uids else None for film in self._films]
        self._written: dict[ResultPaths, str] = {}  # the UID of the result that each pair of files holds
        self._notes: list[str] = []  # for each input so far: why it has no result, or nothing
        wanted = [path for paths in self._paths if paths for path in paths]
        self._folder.check(wanted)
        if wanted:
            self._folder.create()

    def prepare(self, index: int, prediction: Prediction, pixels: np.ndarray) -> Result | None:
        film, paths = self._films[index], self._paths[index]
        if not (film and paths):
            return None
        # The probabilities are left out of the UID, because their last digits may differ between machines.
        picture = hashlib.sha256(pixels.tobytes()).hexdigest()
        uid = derived_uid(astuple(film), picture, astuple(self._provenance), prediction.label, prediction.reason)
        capture_uid, report_uid = derived_uid(uid, "capture"), derived_uid(uid, "report")
        files = {}
        if untouched_uid(paths.capture) != capture_uid:
            heat_map = captioned_heat_map(pixels, prediction, self._provenance)
            files[paths.capture] = stamped(secondary_capture(film, heat_map, self._provenance, capture_uid))
        if untouched_uid(paths.report) != report_uid:
            files[paths.report] = stamped(structured_report(film, prediction, self._provenance, report_uid))
        return Result(uid, files)

    def add(self, prediction: Prediction, result: Result | None) -> None:
        index = len(self._notes)
        paths = self._paths[index]
        if not (result and paths):
            self._notes.append(_why_no_result(self._films[index], prediction))
        elif paths in self._written:  # a second copy of a film shares the first one's result
            self._notes.append("" if self._written[paths] == result.uid else SAME_UIDS)
        else:
            for path, data in result.files.items():
                self._folder.write(path, data)
            self._written[paths] = result.uid
            self._notes.append("")

    def finish(self) -> None:
        """Remove the earlier results of films that now have none, and say what was done."""
        for paths in self._paths:
            if paths and paths not in self._written:
                self._folder.clear(paths.capture)
                self._folder.clear(paths.report)
        if self._written:
            given = count(len(self._notes), "file")
            log.info("DICOM results for %s of %s are in %s.", self._notes.count(""), given, self._folder.path)
        for note, files in Counter(filter(None, self._notes)).most_common():
            log.warning("No DICOM result for %s: %s.", count(files, "file"), note)

    def columns(self) -> dict[str, Sequence[str]]:
        rows = map(_row, self._films, self._paths, self._notes)
        return dict(zip(DICOM_COLUMNS, zip(*rows, strict=True), strict=True))


def _identities(inputs: Sequence[Input]) -> list[Identity | None]:
    films: list[Identity | None] = []
    with progress("Reading DICOM headers", len(inputs)) as report:
        for film in in_threads(read_identity, (item.source for item in inputs)):
            films.append(film)
            report(len(films))
    return films


def _why_no_result(film: Identity | None, prediction: Prediction) -> str:
    if not prediction.probabilities:
        return prediction.status
    if film is None:
        return NOT_DICOM
    return f"the header has no {' or '.join(film.missing_uids)}"


def _row(film: Identity | None, paths: ResultPaths | None, note: str) -> list[str]:
    ids = [film.study, film.series, film.instance, film.patient_and_study["AccessionNumber"]] if film else [""] * 4
    files = [str(paths.capture), str(paths.report)] if paths and not note else ["", ""]
    return [*ids, *files, note]
