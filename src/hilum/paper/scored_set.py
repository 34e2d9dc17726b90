"""One set of films that a model was scored on, as far as a run's files describe it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hilum.report.wording import capitalised
from hilum.words import count

Saved = Mapping[str, Any]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoredSet:
    """After `curves`, the fields are those of description.json. What an older run did not record is None or empty."""

    name: str = ""  # as it stands in a sentence, after "the"
    metrics: Saved
    curves: Saved = field(default_factory=dict)
    kind: str = "train"
    model_id: str = ""
    simulated: bool = False
    cross_validated: bool = False
    by_site: bool = False
    patients_known: bool | None = None
    known_to_be_new: bool | None = None
    methods: str = ""
    departures: Sequence[str] = ()
    software: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, int] | None = None  # by cause
    usable: int | None = None
    uses: Mapping[str, int] = field(default_factory=dict)
    parts: Mapping[str, Saved] = field(default_factory=dict)  # `fitted` and `scored`, for Table 1
    heat: Saved | None = None

    @property
    def title(self) -> str:
        return capitalised(self.name)

    @property
    def whole(self) -> str:
        """A training run's flow and audit cover more films than were scored."""
        return "the development data" if self.kind == "train" else f"the {self.name}"

    @property
    def size(self) -> str:
        """Where patients have no ids, their number would be a guess."""
        images = count(self.metrics["images"], "image")
        return f"{images} of {count(self.metrics['patients'], 'patient')}" if self.patients_known else images

    @property
    def curved(self) -> list[str]:
        """The classes or findings that have a ROC curve."""
        return list(self.curves.get("each", {}))

    def has(self, key: str) -> bool:
        """Whether this score is there, and defined."""
        return (self.metrics.get(key) or {}).get("value") is not None

    def groupings(self) -> dict[str, tuple[Saved, Saved]]:
        """Each column's groups and the gaps between them. A column that repeats an earlier one is left out."""
        found = {}
        if self.metrics.get("sites"):
            found["site"] = (self.metrics["sites"], self.metrics.get("site_gaps", {}))
        for column, groups in self.metrics.get("subgroups", {}).items():
            if all(groups != earlier for earlier, _ in found.values()):
                found[column] = (groups, self.metrics.get("subgroup_gaps", {}).get(column, {}))
        return found
