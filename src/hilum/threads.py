"""Spreading work over the cores. Decoders, OpenCV and ONNX Runtime all let go of Python's lock."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], ahead: int = 16, most: int = 8
) -> Iterator[Result]:
    """`map` on at most `most` threads, each at most `ahead` items ahead of the consumer."""
    threads, waiting = min(CORES, most), iter(items)
    pool = ThreadPoolExecutor(threads)
    try:
        started: deque[Future[Result]] = deque(
            pool.submit(work, item) for item in itertools.islice(waiting, ahead * threads)
        )
        while started:
            yield started.popleft().result()
            started.extend(pool.submit(work, item) for item in itertools.islice(waiting, 1))
    finally:
        pool.shutdown(cancel_futures=True)


def in_workers(work: Callable[[Item], Result], batches: Iterable[Item]) -> Iterator[Result]:
    """For batches that go through a network: one lane prepares while another runs, and few hold activations."""
    return in_threads(work, batches, ahead=2, most=4)


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    waiting = iter(items)
    while batch := list(itertools.islice(waiting, size)):
        yield batch
