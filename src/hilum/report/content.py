"""What the reports are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from hilum.evaluation.decision import Decision
from hilum.evaluation.held_out import HeldOut
from hilum.evaluation.samples import GanQuality

if TYPE_CHECKING:  # `serve` reads this module, and need not wait for pandas
    from hilum.data import Skipped


@dataclass(frozen=True)
class LeftOut:
    """Labelled films that could not be used: unreadable, missing, or refused by the view check."""

    films: int = 0
    counts: Mapping[str, int] = field(default_factory=dict)  # by class or finding
    share_tested: float = 1.0  # the chance that each would have been scored


@dataclass(frozen=True)
class CurvePoint:
    """One moment of training. What was not measured then is None."""

    x: float
    training_loss: float | None = None
    validation_loss: float | None = None
    validation_auc: float | None = None


@dataclass(frozen=True)
class LearningCurves:
    folds: Sequence[Sequence[CurvePoint]]  # one list of points a fold; a single split has one
    x_title: str = "Images seen"  # or "Training images used"


@dataclass(frozen=True, eq=False)
class Mistake:
    """A wrongly labelled film. Mask and heat cover the same area as the picture, at any resolution."""

    picture: np.ndarray  # uint8 grey, cropped to the lung region
    mask: np.ndarray | None  # bool, or uint8 with lung above 127
    heat: np.ndarray | None  # 0 to 1
    truth: str
    predicted: str
    probability: float  # of what was predicted
    uncertain: bool
    patient: str  # pseudonym
    file: str


@dataclass(frozen=True)
class Heat:
    """Where the heat maps of held-out films fall, on average."""

    inside_lungs: float  # share of the heat, 0 to 1
    lung_area: float  # the lungs' share of the same area, which is what evenly spread heat would give
    explains: str  # a whole sentence, such as "Grad-CAM shows what raised the predicted class's score."
    images: int | None = None  # how many films the means are over
    empty: int = 0  # further films, whose maps have no heat


@dataclass(frozen=True, eq=False)
class NearestPair:
    sample: np.ndarray  # uint8 grey
    training: np.ndarray  # uint8 grey; crop both to the lung region, since this one is a patient's
    distance: float


@dataclass(frozen=True)
class Memorisation:
    checked: int  # samples
    dropped: int
    limit: float  # the distance under which a sample is dropped
    pairs: Sequence[NearestPair] = ()  # nearest first


@dataclass(frozen=True, eq=False)
class GanReport:
    classes: Sequence[str]  # names
    quality: GanQuality | None = None  # None when there was no time, or no network, to judge with
    not_judged: str = ""  # a sentence on why that is None
    losses: Sequence[tuple[float, float, float]] = ()  # images seen, generator, discriminator
    snapshots: Sequence[tuple[int, np.ndarray]] = ()  # images seen, and the same few samples (m, h, w) uint8
    samples: Mapping[str, np.ndarray] = field(default_factory=dict)  # class name → final (m, h, w) uint8
    memorisation: Memorisation | None = None
    notes: Sequence[str] = ()  # sentences: what was trained on what, whether `auto` kept it
    recipe: str = ""  # TOML; this and the next two show only in the GAN's own report
    seconds: float | None = None
    hardware: str = ""


@dataclass(frozen=True, eq=False, kw_only=True)
class RunReport:
    """All that `train`, `evaluate` or `adapt` found."""

    kind: Literal["train", "evaluate", "adapt"]
    about: Mapping[str, str]  # names the data and the model; may hold paths
    metrics: Mapping[str, Any]  # the content of metrics.json
    held_out: HeldOut
    score_curves: Mapping[str, Any]  # the content of curves.json
    cohort: Mapping[str, Any] = field(default_factory=dict)  # who was used and who was left out, in totals
    model_id: str = ""  # of a saved model that was evaluated
    asked_by: Sequence[str] = ()  # the columns that --by named
    decisions: Sequence[Decision]  # the saved model's
    region: str  # whole, lungs or no-lungs
    left_out: LeftOut = LeftOut()
    cross_validated: bool = False
    by_site: bool = False  # the folds were the sites
    patients_known: bool = True
    known_to_be_new: bool = True  # it was checked that the model had not learnt from the films that were scored
    grouping: str = ""  # how films were taken for one patient's, where no id said so; only counts, as share/ has it
    flow: Sequence[tuple[str, int]] = ()  # from read to scored; a negative count shows as images left out
    skipped: Sequence["Skipped"] = ()
    methods: str = ""  # a paragraph
    remarks: Sequence[str] = ()  # sentences for the summary
    private_remarks: Sequence[str] = ()  # the same, but they may quote a sheet, so share/ leaves them out
    notes: Sequence[str] = ()  # sentences on the data, for the page alone
    departures: Sequence[str] = ()  # sentences on how the run differs from its paper
    simulated: bool = False  # the films that were scored
    simulated_model: bool = False  # the films that a saved model learnt from
    curves: LearningCurves | None = None
    mistakes: Sequence[Mistake] = ()  # worst first
    heat: Heat | None = None
    gan: GanReport | None = None
    recipe: str = ""  # TOML
    seconds: float | None = None
    hardware: str = ""

    @property
    def classes(self) -> Sequence[str]:
        return self.held_out.task.names
