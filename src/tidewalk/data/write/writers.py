"""Tables to files and streams, a batch at a time."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import polars as pl

from tidewalk.errors import LimitError, SettingError, quoted
from tidewalk.runtime.files import PathLike, atomic_path, check_writable

logger = logging.getLogger("tidewalk")

Batches = Iterable[pl.DataFrame]

_EXCEL_ROWS, _EXCEL_CELL, _EXCEL_DIGITS = 1_048_575, 32_767, 10**15
_FORMULA = r"^(=|[-+@].*[^\p{L}\p{N}_.-])"


def write_csv(batches: Batches, file: IO[bytes], sep: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    guarded = 0
    for index, table in enumerate(batches):
        for name in table.select(pl.col(pl.String)).columns:
            is_formula = table[name].str.contains(f"(?s){_FORMULA}").fill_null(False)
            if count := int(is_formula.sum()):
                table = table.with_columns(
                    ("'" + table[name]).zip_with(is_formula, table[name]).alias(name)
                )
                guarded += count
        text = _without_bytes(table).write_csv(
            include_header=not index, separator=sep, datetime_format="%FT%T%.fZ"
        )
        file.write(text.encode())
    if guarded:
        logger.info(
            f"{guarded:,} cells that a spreadsheet would run as formulas got a leading apostrophe. "
            "Parquet, JSON Lines and xlsx keep them exactly."
        )


def _write_parquet(batches: Batches, file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    tables = (table.to_arrow() for table in batches)
    first = next(tables)
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _write_json_lines(batches: Batches, file: IO[bytes]) -> None:
    for table in batches:
        file.write(_without_bytes(table).write_ndjson().encode())


def _write_json(batches: Batches, file: IO[bytes]) -> None:
    file.write(_without_bytes(pl.concat(batches)).write_json().encode())


def _write_xlsx(batches: Batches, file: IO[bytes]) -> None:
    import xlsxwriter

    as_typed = {"strings_to_formulas": False, "strings_to_urls": False, "remove_timezone": True}
    with xlsxwriter.Workbook(
        file, as_typed | {"default_date_format": "yyyy-mm-dd hh:mm:ss", "constant_memory": True}
    ) as book:
        sheet, line = book.add_worksheet(), 0
        for table in map(_without_bytes, batches):
            if line + len(table) > _EXCEL_ROWS:
                raise LimitError(
                    f"A sheet holds {_EXCEL_ROWS:,} rows at most. Write .parquet or .csv."
                )
            for row in [table.columns] * (line == 0) + table.rows():
                for position, cell in enumerate(row):
                    # Excel would round an integer of more than 15 digits.
                    if isinstance(cell, str) or (
                        isinstance(cell, int) and abs(cell) >= _EXCEL_DIGITS
                    ):
                        sheet.write_string(line, position, str(cell)[:_EXCEL_CELL])
                    else:
                        sheet.write(line, position, cell)
                line += 1


_WRITERS: dict[str, Callable[[Batches, IO[bytes]], None]] = {
    ".csv": write_csv,
    ".tsv": lambda batches, file: write_csv(batches, file, "\t"),
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _write_xlsx,
}


def check_output(path: PathLike) -> None:
    if Path(path).suffix.lower() not in _WRITERS:
        raise SettingError(
            f"The format of {quoted(Path(path).name)} is taken from its ending, which must be one of "
            f"{', '.join(_WRITERS)}."
        )
    check_writable(path)


def write_file(batches: Batches, path: PathLike) -> None:
    check_output(path)
    with atomic_path(path) as draft, draft.open("wb") as file:
        _WRITERS[Path(path).suffix.lower()](batches, file)


def _without_bytes(table: pl.DataFrame) -> pl.DataFrame:
    return (
        table.with_columns(pl.col(pl.Binary).bin.encode("hex"))
        if pl.Binary in table.dtypes
        else table
    )
