"""The command line, put together from the files in `commands/`."""

import atexit
import errno
import gc
import io
import sys
from importlib import import_module

from typer import Typer

from hilum.commands import command_names
from hilum.commands.shared.printing import plain
from hilum.errors import HilumError

DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def build_app() -> Typer:
    app = Typer(
        help="Train a chest X-ray classifier, and learn whether to believe it. For research; not a medical device.",
        epilog="New here? Try `hilum demo`, or `hilum predict chest FILM`.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they would print local variables, and so patients' ids
        rich_markup_mode=None,
    )
    gan = Typer(help="Train a GAN, or draw synthetic films from one.", no_args_is_help=True, rich_markup_mode=None)
    app.add_typer(gan, name="gan")
    for name in command_names():
        if command_line := getattr(import_module(f"hilum.commands.{name}"), "command_line", None):
            group = gan if name.startswith("gan_") else app
            group.command(name.removeprefix("gan_").replace("_", "-"))(command_line)
    return app


def main() -> None:
    # Searching torch's million objects for cycles, as it loads and again on the way out, would take three seconds.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot hold every character of a summary
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(prog_name="hilum")
    except HilumError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno in DISK_FULL:
            _stop("The disk is full; make room and run the same command again, which resumes.")
        file, cause = error.filename or "A file", error.strerror or error
        _stop(f"{file} cannot be used ({cause}); check the path and its rights.")


def _stop(message: str) -> None:
    print(plain(message), file=sys.stderr)
    sys.exit(2)
