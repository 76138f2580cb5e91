"""JSON Lines."""

import json

import polars as pl

from tidewalk.errors import DataError
from tidewalk.reading.table import Table


def read_json_lines(data: bytes, name: str, encoding: str) -> Table:
    def line_of(row: int) -> str:
        return f"line {[number for number, _ in _records(data)][row]}"

    try:
        # Types come from every line: a sample would turn later text ids into nulls.
        frame = pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError as error:
        for number, record in _records(data):
            try:
                json.loads(record)
            except (ValueError, RecursionError):
                raise DataError(f"{name}, line {number}: this is not valid JSON.") from error
        raise
    return Table(name, frame, f"{encoding}, JSON Lines", line_of)


def _records(data: bytes) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in enumerate(data.split(b"\n"), 1) if line.strip()]
