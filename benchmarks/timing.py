"""Timing and printing, for every benchmark."""

import os
import platform
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path


def timed(work, repeats=3):
    """The best seconds of a few runs, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def fresh(events):
    """The same events with nothing cached, so that a fit pays for all of its work."""
    return replace(events)


def peak_gigabytes():
    """Linux only. getrusage would count the parent's memory too."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e6


def heading(*columns):
    processor = platform.processor()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    print(f"\n{processor}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    cells = ["" if str(cell) in ("nan", "nanx") else cell for cell in cells]
    print(
        "| "
        + " | ".join(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
        + " |",
        flush=True,
    )


def alone(function, *arguments):
    """In a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
