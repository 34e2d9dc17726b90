"""How a GAN was trained, and warnings that it has not learnt to draw chests."""

from collections.abc import Sequence

from hilum.evaluation.samples import GanQuality
from hilum.report.wording import percent

FEWEST_CHESTS = 0.5  # as a share of the samples
POOR_KID = 0.1  # past this, samples are blurs or blotches, even if they have the outline of a chest
ADVICE = "Give it more time; for a paper's GAN, --set gan.assisted=true learns far sooner."
STARTS = {"random": "random weights", "shipped": "weights that came with Hilum and had learnt from public chest films"}


def start_in_words(start: str) -> str:
    """Any other start is a path, which must stay out of a manuscript."""
    return STARTS.get(start, "the user's own weights")


def assisted(start: str) -> str:
    return (
        f"The generator had the paper's layers, but not its training. It started from {start_in_words(start)}, and "
        "learnt against Hilum's discriminator on pretrained features, with a hinge loss and weight averaging."
    )


def poor_samples(chests: Sequence[float], quality: GanQuality | None = None) -> list[str]:
    """`chests` has, for each GAN that was trained, the share of its samples that pass as chests."""
    worst = min(chests, default=1)
    if worst < FEWEST_CHESTS:
        return [f"The GAN draws noise: in its worst class, {percent(worst, 0)} of samples pass as chests. {ADVICE}"]
    if quality and quality.kid[0] > POOR_KID:
        return [
            f"The GAN's samples are far from real films, with a KID × 1000 of {1000 * quality.kid[0]:.0f}. {ADVICE}"
        ]
    return []
