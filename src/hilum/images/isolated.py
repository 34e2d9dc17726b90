"""Decoding in a process of its own: GDCM aborts on some damaged streams, which would end a whole batch."""

import atexit
import io
import os
import subprocess
import sys
from contextlib import suppress
from typing import IO

import numpy as np

from hilum.images.dicom_codecs import decode_with_any
from hilum.images.limits import is_out_of_memory

LENGTH_BYTES = 8  # each message starts with its length
# A worker answers with an array in NumPy's format, or with one of these.
REFUSED = b"refused"
NO_MEMORY = b"no memory"
KILLED = -9  # the exit status of a process that the system ended to free its memory

_idle: list[subprocess.Popen[bytes]] = []


def decode_apart(data: bytes) -> np.ndarray:
    """The stored values of a compressed DICOM file. Workers are kept, one for each busy thread."""
    try:
        worker = _idle.pop()
    except IndexError:
        # Not multiprocessing, which would run the user's script again on Windows and macOS.
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C is for the parent; the worker ends when its input does
        )
    assert worker.stdin and worker.stdout
    try:
        _send(worker.stdin, data)
        answer = _receive(worker.stdout)
    except (OSError, EOFError) as error:
        with suppress(subprocess.TimeoutExpired):
            worker.wait(timeout=1)
        killed = worker.returncode == KILLED
        _stop(worker)
        if killed:
            raise MemoryError from error
        raise RuntimeError("the decoder stopped") from error
    _idle.append(worker)
    if answer == NO_MEMORY:
        raise MemoryError
    if answer == REFUSED:
        raise RuntimeError("the decoder refused")
    return np.load(io.BytesIO(answer), allow_pickle=False)


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what the codecs print must not mix with the answers
    while True:
        _send(answers, _answer(_receive(sys.stdin.buffer)))


def _answer(data: bytes) -> bytes:
    try:
        array = io.BytesIO()
        np.save(array, decode_with_any(data), allow_pickle=False)
        return array.getvalue()
    except Exception as error:  # decoders raise many kinds on damaged files
        return NO_MEMORY if is_out_of_memory(error) else REFUSED


def _send(pipe: IO[bytes], data: bytes) -> None:
    pipe.write(len(data).to_bytes(LENGTH_BYTES) + data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    size = pipe.read(LENGTH_BYTES)
    data = pipe.read(int.from_bytes(size))
    if len(size) < LENGTH_BYTES or len(data) < int.from_bytes(size):
        raise EOFError
    return data


def _stop(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()


@atexit.register
def _stop_all() -> None:
    while _idle:
        _stop(_idle.pop())
