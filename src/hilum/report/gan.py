"""The report of `gan train`, whose body is also the GAN section of a run's report."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from hilum.report import plots
from hilum.report.content import GanReport
from hilum.report.drawing import Plot
from hilum.report.left_out import LeftOutFile, write_left_out
from hilum.report.page import write_page


def write_gan_report(
    folder: Path, report: GanReport, about: Mapping[str, str], skipped: Iterable[LeftOutFile] = ()
) -> Path:
    """Write report.html and figures/*.svg, and return the report's path."""
    return write_page(
        folder, "gan.html", gan_figures(report), about, gan=report, skipped=write_left_out(folder, skipped)
    )


def gan_figures(report: GanReport) -> dict[str, Plot]:
    return {"gan-losses": plots.gan_losses(report.losses)} if len(report.losses) else {}


def gan_sentences(report: GanReport) -> list[str]:
    sentences, quality = [report.not_judged] if report.not_judged else [], report.quality
    if quality and quality.kid_floor:
        kid, floor = (f"{1000 * mean:.0f} ± {1000 * spread:.0f}" for mean, spread in (quality.kid, quality.kid_floor))
        sentences = [
            f"KID × 1000 is {kid}, where real against real gives {floor}.",
            f"Diversity is {quality.diversity:.2f} of the real films'.",
        ]
    if copies := report.memorisation:
        sentences.append(f"{copies.dropped} of {copies.checked} samples lay too close to a training image.")
    return sentences
