"""`demo`: the default pipeline on simulated chests."""

import tempfile
from pathlib import Path

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say_result
from hilum.commands.shared.result import Result
from hilum.commands.train import train
from hilum.files import Location

CLEAR, OPACITY, TO_TRY = 120, 60, 6  # films


def demo(out: Location = "runs/demo") -> Result:
    """Train on simulated films. A few more are left in `out/images`, to try `predict` and `serve` on."""
    from hilum.synthesis.simulate import write_simulated

    with tempfile.TemporaryDirectory() as scratch:
        write_simulated(Path(scratch) / "simulated", CLEAR, OPACITY)
        result = train(Path(scratch) / "simulated", out)
    if not (result.folder / "images").exists():
        write_simulated(result.folder / "images", TO_TRY, TO_TRY, seed=1)
    return result


def command_line(out: a.Out = Path("runs/demo")) -> None:
    """Train on simulated images, and write a report."""
    say_result(demo(out))
