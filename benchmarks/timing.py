"""Timing and printing, for every benchmark."""

import os
import platform
import resource
import time
from contextlib import suppress
from dataclasses import replace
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
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def heading(*columns):
    processor = platform.processor()
    with suppress(OSError, IndexError):
        processor = Path("/proc/cpuinfo").read_text().split("model name\t: ")[1].splitlines()[0]
    print(f"\n{processor}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print(
        "| "
        + " | ".join(f"{float(f'{c:.3g}'):g}" if isinstance(c, float) else str(c) for c in cells)
        + " |",
        flush=True,
    )
