"""`gan train`."""

import time as clock
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from hilum import recipes
from hilum.anatomy.lungs import LungFinder
from hilum.errors import HilumError
from hilum.files import Location, write_json, write_text
from hilum.report.findings import GanFindings
from hilum.report.gan import write_gan_report
from hilum.workflows.folder import opened
from hilum.workflows.options import Settings, limit_of, recipe_for
from hilum.workflows.results import Result
from hilum.workflows.study import Request, study_for

DEFAULT_TIME = "3m"
HELD_OUT = "in a supplied validation or test split, or of one of its patients"
PRIVATE = (
    "This folder is private. To drop samples that copy a training image, it keeps a small outline of each,\n"
    "and its report shows some. Share the output of `hilum gan sample`, not this folder.\n"
)


def gan_train(
    data: Location | pd.DataFrame,
    out: Location,
    *,
    recipe: str | Path = "auto",
    classes: str | Sequence[str] | None = None,
    time: str | float | None = None,
    seed: int | None = None,
    settings: Settings | None = None,
    images: Location | None = None,
    columns: Mapping[str, str] | None = None,
    started: float | None = None,
) -> Result:
    """Train a recipe's GAN on all of `data` but its supplied validation and test splits, and judge it."""
    settings = {"time": DEFAULT_TIME, **(settings or {})} if recipe == "auto" else settings
    chosen = recipe_for(recipe, settings, "gan", time=time, seed=seed)
    with opened(Path(out), started or clock.monotonic()) as folder:
        dataset = Request(data, classes, images, columns).load(min_classes=1)
        folder.claim("gan", chosen.model_dump(), dataset.fingerprint)
        if folder.finished:
            return Result.of(folder)
        from hilum.synthesis import judge
        from hilum.synthesis.synthesizer import train_synthesizer
        from hilum.training.loop import Session
        from hilum.workflows.gan_findings import gan_findings
        from hilum.workflows.plan import gan_for

        table = dataset.table
        held = table["group"].isin(table["group"][table["split"].isin(["val", "test"])])
        dataset = dataset.without(held, HELD_OUT)
        study = study_for(dataset.without(dataset.table["synthetic"], "synthetic already"), chosen)
        films, labels, names = study.dataset.pixels, study.labels, study.dataset.classes
        if missing := [name for i, name in enumerate(names) if (labels == i).sum() < 2]:
            raise HilumError(
                f"The class '{missing[0]}' has under two real training images; leave it out with --classes."
            )
        session = Session(chosen.seed, folder.work, dict(chosen.steps), folder.note)
        chosen, until = chosen.changed(gan_for(chosen, session.machine)), folder.deadline(limit_of(chosen))
        judging = min(0.12 * until.left, 2 * min(chosen.gan.judged, len(films)) / judge.FILMS_A_SECOND)
        gan = train_synthesizer("gan", films, labels, study.groups, names, chosen.gan, session, until.less(judging + 5))

        def finish() -> dict[str, Any]:
            gan.save(folder.path)
            text = recipes.repeatable(chosen, session.steps)
            found = gan_findings(gan, films, labels, judging, LungFinder(chosen.lung_model))
            write_text(folder.path / "PRIVATE.txt", PRIVATE)
            write_text(folder.path / "recipe.toml", text)
            write_json(folder.path / "metrics.json", _metrics(found))
            write_gan_report(
                folder.path, replace(found, recipe=text, seconds=folder.seconds, hardware=str(session.machine))
            )
            folder.finish(
                summary=[f"Trained on {len(films):,} images.", *_sentences(found), PRIVATE.replace("\n", " ").strip()]
            )
            return folder.state

        folder.state = session.machine.once(finish)
        return Result.of(folder)


def _metrics(found: GanFindings) -> dict[str, Any]:
    assert found.memorisation
    memory = {key: getattr(found.memorisation, key) for key in ("checked", "dropped", "limit")}
    return {**(asdict(found.quality) if found.quality else {}), "memorisation": memory}


def _sentences(found: GanFindings) -> list[str]:
    assert found.memorisation
    copies = f"{found.memorisation.dropped} of {found.memorisation.checked} samples lay too close to a training image."
    if not (quality := found.quality) or not quality.kid_floor:
        return [*found.notes, copies]
    kid, floor = (f"{1000 * mean:.0f} ± {1000 * spread:.0f}" for mean, spread in (quality.kid, quality.kid_floor))
    return [
        f"KID × 1000 is {kid}, where real against real gives {floor}.",
        f"Diversity is {quality.diversity:.2f} of the real films'.",
        copies,
    ]
