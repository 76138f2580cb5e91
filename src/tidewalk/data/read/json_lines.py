"""JSON Lines."""

import json

import polars as pl

from tidewalk.data.read.table import Table
from tidewalk.errors import DataError


def read_json_lines(data: bytes, name: str, encoding: str, skip_bad: bool) -> Table:
    kept: list[tuple[int, bytes]] | None = None

    def line_of(row: int) -> str:
        return f"line {(kept or _records(data))[row][0]}"

    try:
        # Types come from every line: a sample would turn later text ids into nulls.
        frame, malformed = pl.read_ndjson(data, infer_schema_length=None), set()
    except pl.exceptions.PolarsError as error:
        malformed = {number for number, record in _records(data) if not _is_object(record)}
        if malformed and not skip_bad:
            raise DataError(
                f"{name}, line {min(malformed)}: this is not a JSON object on one line. To go on "
                "without such lines, pass --skip-bad-rows."
            ) from error
        kept = [entry for entry in _records(data) if entry[0] not in malformed]
        frame = pl.read_ndjson(b"\n".join(record for _, record in kept), infer_schema_length=None)
    return Table(name, frame, f"{encoding}, JSON Lines", line_of, len(malformed))


def _is_object(record: bytes) -> bool:
    try:
        return isinstance(json.loads(record), dict)
    except (ValueError, RecursionError):
        return False


def _records(data: bytes) -> list[tuple[int, bytes]]:
    return [(number, line) for number, line in enumerate(data.split(b"\n"), 1) if line.strip()]
