"""What `gan train` does."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hilum import recipes
from hilum.balancing.gan_report import judged
from hilum.data import Dataset
from hilum.errors import HilumError
from hilum.evaluation.task import Task
from hilum.files import write_json, write_text
from hilum.pipeline.cohort import Cohort, examine_for_training
from hilum.planning.budget import Budget
from hilum.planning.planner import gan_on_this_machine
from hilum.recipes import Request
from hilum.report.content import GanReport
from hilum.report.departures import cut_short
from hilum.report.gan import gan_sentences, write_gan_report
from hilum.report.gan_wording import remarks_on_gan, start_in_words
from hilum.synthesis.chests import share_of_chests
from hilum.synthesis.judge import seconds_to_judge
from hilum.synthesis.start import start_used
from hilum.synthesis.synthesizer import Synthesizer, stages_of, train_synthesizer
from hilum.training.session import Session

HELD_OUT = "in a supplied validation or test split, or of one of its patients"
PRIVATE = (
    "This folder is private. To drop samples that copy a training image, it keeps a small outline of each,\n"
    "and its report shows some. Share the output of `hilum gan sample`, not this folder.\n"
)


@dataclass(frozen=True, eq=False)
class TrainedGan:
    gan: Synthesizer
    cohort: Cohort
    recipe_text: str
    seconds_to_judge: float
    hardware: str


def train(dataset: Dataset, request: Request, session: Session, budget: Budget) -> TrainedGan:
    table = dataset.table
    held_out = table["group"].isin(table["group"][table["split"].isin(["val", "test"])])
    dataset = dataset.without(held_out, HELD_OUT)
    dataset = dataset.without(dataset.table["synthetic"], "synthetic already")
    cohort = examine_for_training(dataset, Task(tuple(dataset.classes)), request.recipe)
    for name, size in cohort.counts().items():
        if size < 2:
            raise HilumError(f"The class '{name}' has under two real training images; leave it out with --classes.")

    recipe = gan_on_this_machine(request, session)
    judging = min(budget.seconds_for_judging(alone=True), seconds_to_judge(min(recipe.gan.judged, len(cohort))))
    turns = budget.before_report().before(judging).in_turn([1] * stages_of(recipe.gan, dataset.classes))
    films, labels, deadlines = cohort.dataset.pixels, cohort.targets[:, 0], (turn.until for turn in turns)
    gan = train_synthesizer("gan", films, labels, cohort.groups, dataset.classes, recipe.gan, session, deadlines)
    return TrainedGan(gan, cohort, recipes.repeatable(recipe, session.steps), judging, str(session.machine))


def write(run: TrainedGan, folder: Path, data_name: str, seconds: Callable[[], float]) -> list[str]:
    cohort = run.cohort
    run.gan.save(folder)
    report = judged(run.gan, cohort.dataset.pixels, cohort.targets[:, 0], run.seconds_to_judge, cohort.lungs)
    chests = share_of_chests(run.gan, cohort.dataset.pixels, cohort.targets[:, 0])
    start = start_used(run.gan.spec)
    remarks = remarks_on_gan(run.gan.spec, start, [chests], report.quality)
    if run.gan.spec.kind == "plain":  # Hilum's own GAN is meant to run until its time is up
        remarks += cut_short("GAN training", run.gan.histories)
    write_text(folder / "PRIVATE.txt", PRIVATE)
    write_text(folder / "recipe.toml", run.recipe_text)
    write_json(folder / "metrics.json", _metrics(report))
    sentences = gan_sentences(report)
    notes = [*remarks, *report.notes]
    if run.gan.spec.kind == "projected":
        notes.append(f"The generator started from {start_in_words(start)}.")
    skipped = [(item.file, item.reason, item.label) for item in cohort.dataset.skipped]
    report = replace(report, notes=notes, recipe=run.recipe_text, seconds=seconds(), hardware=run.hardware)
    write_gan_report(folder, report, about={"Data": data_name}, skipped=skipped)
    left_out = f"; left out {len(skipped):,}" if skipped else ""
    return [f"Trained on {len(cohort):,} images{left_out}.", *remarks, *sentences, " ".join(PRIVATE.split())]


def _metrics(report: GanReport) -> dict[str, Any]:
    quality = asdict(report.quality) if report.quality else {}
    memorisation = {key: getattr(report.memorisation, key) for key in ("checked", "dropped", "limit")}
    return {**quality, "memorisation": memorisation}
