"""Fit and all lists, on awkward logs of about one size. python -m benchmarks.shapes"""

import numpy as np
import polars as pl

import tidewalk as tw
from benchmarks import generated
from benchmarks.timing import fresh, heading, row, timed


def main():
    usual, tags = generated.tables(200_000, seed=9)
    many = pl.DataFrame(
        {"item": tags["item"], "tags": np.random.default_rng(0).integers(500, size=(len(tags), 50))}
    )
    everyone = usual.unique("user").with_columns(item=pl.lit(0, pl.Int32))
    logs = {
        "usual": (usual, tags),
        "one item that everybody has": (pl.concat([usual, everyone]), tags),
        "one user with 100,000 events": (
            usual.with_columns(user=pl.col("user") * (pl.int_range(pl.len()) % 2)),
            tags,
        ),
        "all events at one instant": (usual.with_columns(time=1_700_000_000), tags),
        "50 tags an event": (usual, many),
        "200 users, 60,000 items": generated.tables(200_000, 200, 60_000),
        "60,000 users, 200 items": generated.tables(200_000, 60_000, 200),
    }
    specs = ("tcstg", "lsg", "auto")
    heading("Shape", *[f"{spec}, s" for spec in specs])
    for name, (log, items) in logs.items():
        events = tw.read(log, items=items)
        row(
            name,
            *[
                timed(
                    lambda s=spec, e=events: tw.model(s).fit(fresh(e)).recommend(),
                    1 + (name == "usual"),
                )[0]
                for spec in specs
            ],
        )


if __name__ == "__main__":
    main()
