"""How a GAN was trained, and warnings that it has not learnt to draw chests."""

from collections.abc import Sequence

from hilum.evaluation.samples import GanQuality
from hilum.recipes.schema import Gan
from hilum.report.wording import percent

FEWEST_CHESTS = 0.5  # as a share of the samples
POOR_KID = 0.1  # past this, samples are blurs or blotches, even if they have the outline of a chest
STARTS = {"random": "random weights", "shipped": "weights that came with Hilum and had learnt from public chest films"}


def start_in_words(start: str) -> str:
    """Any other start is a path, which must stay out of a manuscript."""
    return STARTS.get(start, "the user's own weights")


def assisted(start: str) -> str:
    return (
        f"The GAN was not trained as in the paper. Its generator started from {start_in_words(start)}, and "
        "learnt against Hilum's discriminator on pretrained features, with a hinge loss and weight averaging."
    )


def remarks_on_gan(spec: Gan, start: str, chests: Sequence[float], quality: GanQuality | None = None) -> list[str]:
    """For a summary. `start` is what the generator really began from, or nothing if no GAN was used."""
    remarks = poor_samples(spec, chests, quality)
    if start and spec.departs_from_paper:
        remarks.append(assisted(start))
    if start and spec.as_published and spec.start not in STARTS:
        remarks.append("gan.start was not used: a paper's GAN begins at random unless you --set gan.assisted=true.")
    return remarks


def poor_samples(spec: Gan, chests: Sequence[float], quality: GanQuality | None = None) -> list[str]:
    """`chests` has, for each GAN that was trained, the share of its samples that pass as chests."""
    advice = "Give it more time."
    if spec.as_published:
        advice = "As published it needs hours; with --set gan.assisted=true it needs a minute."
    worst = min(chests, default=1)
    if worst < FEWEST_CHESTS:
        return [f"The GAN draws noise: in its worst class, {percent(worst, 0)} of samples pass as chests. {advice}"]
    if quality and quality.kid[0] > POOR_KID:
        kid = 1000 * quality.kid[0]
        return [f"The GAN's samples are far from real films, with a KID × 1000 of {kid:.0f}. {advice}"]
    return []
