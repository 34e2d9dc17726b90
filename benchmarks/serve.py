"""How fast `hilum serve` answers one film, and whether it stays sound and level under load.

Starts its own server on loopback, and exits with 1 if any request fails.
"""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from hilum.images import find_inputs
from hilum.images.sources import read_bytes

MOST_FILMS = 50
BROKEN_EVERY, HEATMAP_EVERY = 10, 7
STAGES = 5  # of the load, with a reading of memory after each


@contextmanager
def server(*arguments: Path | str) -> Iterator[tuple[str, psutil.Process]]:
    command = [sys.executable, "-m", "hilum", "serve", *map(str, arguments), "--port", "0", "--token", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            address = re.search(r"http://\S+", process.stdout.readline())
            if not address:
                sys.exit("The server did not start.")
            yield address[0], psutil.Process(process.pid)
        finally:
            process.terminate()


def ask(client: httpx.Client, data: bytes, heatmaps: bool) -> str:
    """The film's status, or how the request failed."""
    try:
        response = client.post("/api/predict", params={"heatmaps": heatmaps}, files={"file": ("film", data)})
        return response.raise_for_status().json()["predictions"][0]["status"]
    except httpx.HTTPError as error:
        return f"failed ({error!r})"


def latency(client: httpx.Client, films: list[bytes], rounds: int) -> None:
    # A refusal is quicker than an answer, and would flatter the figures. This also warms the server.
    answered = [film for film in films if ask(client, film, True) in ("ok", "uncertain")]
    if not answered:
        sys.exit("The model answered none of these films.")
    for heatmaps in (False, True):
        times = []
        for film in answered * rounds:
            start = time.perf_counter()
            if (status := ask(client, film, heatmaps)).startswith("failed"):
                sys.exit(f"A request {status}.")
            times.append(1000 * (time.perf_counter() - start))
        print(
            f"One film {'with' if heatmaps else 'without'} a heat map: "
            f"median {statistics.median(times):.0f} ms, "
            f"slowest {max(times):.0f} ms ({len(answered)} films, {len(times)} requests)"
        )


def load(client: httpx.Client, process: psutil.Process, films: list[bytes], requests: int, clients: int) -> bool:
    broken = [b"", b"not an image", films[0][: len(films[0]) // 3], bytes(128) + b"DICM" + bytes(64)]

    def one(number: int) -> str:
        heatmaps = number % HEATMAP_EVERY == 0
        if number % BROKEN_EVERY:
            return ask(client, films[number % len(films)], heatmaps)
        status = ask(client, broken[number // BROKEN_EVERY % len(broken)], heatmaps)
        return status if status == "unreadable" else f"failed (a broken file was {status})"

    statuses, memory, start = Counter[str](), [process.memory_info().rss], time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        for stage in range(STAGES):
            statuses.update(pool.map(one, range(requests * stage // STAGES, requests * (stage + 1) // STAGES)))
            memory.append(process.memory_info().rss)
    seconds = time.perf_counter() - start
    failures = sum(count for status, count in statuses.items() if status.startswith("failed"))
    print(f"{clients} clients, {requests} requests: {requests / seconds:.1f} a second, {failures} failures")
    print("Statuses:", ", ".join(f"{count} {status}" for status, count in statuses.most_common()))
    print("Server memory before, and after each fifth (MB):", *(f"{size / 1e6:.0f}" for size in memory))
    return not failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("folder", type=Path, help=f"of films; the first {MOST_FILMS} are used")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=5, help="how often each film is timed")
    given = parser.parse_args()
    films = [read_bytes(item.source) for item in find_inputs([given.folder])[:MOST_FILMS]]  # type: ignore[arg-type]
    with server(given.run) as (address, process), httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        latency(client, films, given.rounds)
        sound = load(client, process, films, given.requests, given.clients)
    sys.exit(0 if sound else 1)


if __name__ == "__main__":
    main()
