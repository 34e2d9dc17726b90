"""`gan sample`: synthetic films from a trained GAN."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hilum.commands.shared import arguments as a
from hilum.commands.shared.printing import say
from hilum.errors import HilumError
from hilum.extras import require_full
from hilum.files import Location


def gan_sample(gan: Location, out: Location, *, per_class: int, seed: int = 0) -> list[Path]:
    """Write `<class>/*.png`: exactly `per_class` whole films each, marked as synthetic."""
    if per_class < 1 or seed < 0:
        raise HilumError("--per-class must be at least 1, and --seed at least 0.")
    require_full("Drawing from a GAN")
    from hilum.commands.shared.run_folder import WORK, locked, require_empty
    from hilum.synthesis.sample_files import write_samples
    from hilum.synthesis.synthesizer import Synthesizer

    out = Path(out).expanduser()
    require_empty(out)
    synthesizer = Synthesizer.load(Path(gan).expanduser())
    # They are drawn aside, so that an interrupted command leaves no short class, and can be given again.
    with locked(out):
        aside = out / WORK / "samples"
        shutil.rmtree(aside, ignore_errors=True)
        names = write_samples(synthesizer, aside, per_class, seed)
        for folder in list(aside.iterdir()):
            folder.rename(out / folder.name)
    shutil.rmtree(out / WORK, ignore_errors=True)
    return [out / name for name in names]


def command_line(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that `gan train` wrote.")],
    per_class: Annotated[int, Option(metavar="N", help="Films of each class.")],
    out: a.Out,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives other films.")] = 0,
) -> None:
    """Write synthetic films, marked as such."""
    written = gan_sample(folder, out, per_class=per_class, seed=seed)
    say(f"Wrote {len(written):,} synthetic films to {out}")
