"""`demo`: the default pipeline on simulated chests."""

import tempfile
from pathlib import Path

from hilum.files import Location
from hilum.workflows.results import Result
from hilum.workflows.train import train

CLEAR, OPACITY = 120, 60


def demo(out: Location = "runs/demo") -> Result:
    """Train on simulated films, which are left in `out/images` to try `predict` and `serve` on."""
    from hilum.synthesis.simulate import write_simulated

    with tempfile.TemporaryDirectory() as scratch:
        write_simulated(Path(scratch), CLEAR, OPACITY)
        result = train(scratch, out, time="60s", settings={"backbone": "resnet18"})  # one small download
    write_simulated(result.folder / "images", 6, 6, seed=1)
    return result
