"""Two one-core Dask workers beside one. python -m benchmarks.cluster"""

import tempfile
from pathlib import Path

from distributed import Client, LocalCluster

import tidewalk as tw
from benchmarks import generated
from benchmarks.timing import heading, row, timed


def seconds(workers, fitted, folder):
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "env": {"POLARS_MAX_THREADS": "1"},
    }
    with (
        LocalCluster(n_workers=workers, **options) as cluster,
        Client(cluster) as client,
        tw.using(cluster=client),
    ):
        fitted.model.fit(generated.load(100_000)).recommend()  # loads the kernels
        return timed(lambda: fitted.write_parts(Path(folder) / "lists"), 3)[0]


def on_threads(threads, fitted):
    with tw.using(threads=threads):
        return timed(fitted.recommend, 2)[0]


def main():
    heading("Model", "One worker, s", "Two workers, s", "Ratio", "Two threads over one")
    for spec, events in ("stg", 700_000), ("auto", 5_000_000):
        fitted = tw.model(spec).fit(generated.load(events))
        with tempfile.TemporaryDirectory() as folder:
            one, two = (seconds(workers, fitted, folder) for workers in (1, 2))
        threads = on_threads(1, fitted) / on_threads(2, fitted)
        row(spec, one, two, f"{one / two:.2f}x", f"{threads:.2f}x")


if __name__ == "__main__":
    main()
