"""The command line: arguments in, one call of the Python API, results out."""

import atexit
import errno
import gc
import sys

from hilum.cli.commands import app
from hilum.errors import HilumError


def main() -> None:
    # Searching torch's million objects for cycles, as it loads and again on the way out, would take three seconds.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="hilum")
    except HilumError as error:
        _stop(str(error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            _stop("The disk is full; make room and run the same command again, which resumes.")
        _stop(
            f"{error.filename or 'A file'} cannot be used ({error.strerror or error}); check the path and its rights."
        )


def _stop(message: str) -> None:
    from hilum.cli.printing import plain

    print(plain(message), file=sys.stderr)
    sys.exit(2)
