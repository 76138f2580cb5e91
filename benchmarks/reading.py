"""Reading CSV into events, beside a bare read and beside pandas. python -m benchmarks.reading"""

import tempfile
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.csv

import tidewalk as tw
from benchmarks import generated
from benchmarks.timing import alone, heading, peak_gigabytes, row, timed


def with_pandas(path, is_text):
    table = pd.read_csv(path)
    pd.to_datetime(table["time"], **{"format": "ISO8601"} if is_text else {"unit": "s"})
    return pd.factorize(table["user"]), pd.factorize(table["item"])


def ours(path):
    return timed(lambda: len(tw.read(path)))[0], peak_gigabytes()


def main():
    heading("Rows", "File", "Ours, s", "Peak GB", "Over the fastest bare read", "Over pandas")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        for rows in (10**6, 10**7):
            numbers = generated.tables(rows)[0]
            text = numbers.select(
                pl.format("u{}", "user").alias("user"),
                pl.format("sku-{}", "item").alias("item"),
                pl.from_epoch("time").dt.strftime("%F %T"),
            )
            for name, table in {
                "integer ids, Unix times": numbers,
                "text ids, ISO times": text,
            }.items():
                table.write_csv(path)
                bare = min(
                    timed(lambda read=read: len(read(path)))[0]
                    for read in (pl.read_csv, pyarrow.csv.read_csv)
                )
                pandas = timed(lambda is_text=table is text: with_pandas(path, is_text), 2)[0]
                seconds, memory = alone(ours, path)
                row(
                    f"{rows:,}",
                    name,
                    seconds,
                    memory,
                    f"{seconds / bare:.1f}x",
                    f"{seconds / pandas:.2f}x",
                )


if __name__ == "__main__":
    main()
