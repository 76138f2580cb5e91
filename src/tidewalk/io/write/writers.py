"""Write tables to files and streams, a batch at a time."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from tempfile import gettempdir
from typing import IO, Any

import polars as pl

from tidewalk.data.database_url import Database
from tidewalk.data.decimals import as_json_numbers
from tidewalk.errors import DataError, LimitError, SettingError, quoted
from tidewalk.io.write.formulas import with_guard
from tidewalk.io.write.overwrite import check_file, output_file
from tidewalk.io.write.shapes import are_results, is_id
from tidewalk.runtime.files import PathLike, refuse_url
from tidewalk.runtime.temporary_files import draft_name

logger = logging.getLogger("tidewalk")

Batches = Iterable[pl.DataFrame]
Writer = Callable[[Batches, IO[bytes]], None]

_EXCEL_ROWS, _EXCEL_CELL, _EXCEL_DIGITS = 1_048_575, 32_767, 10**15
_EXCEL_OPTIONS = {
    "constant_memory": True,
    "default_date_format": "yyyy-mm-dd hh:mm:ss",
    "nan_inf_to_errors": True,
    "remove_timezone": True,
}


def write_csv(batches: Batches, file: IO[bytes], sep: str = ",") -> None:
    """Write CSV, with a leading apostrophe on text that a spreadsheet would run as a formula."""
    guarded = 0
    for index, table in enumerate(batches):
        for cells in table.select(pl.col(pl.String)):
            safe, count = with_guard(cells)
            table, guarded = table.with_columns(safe) if count else table, guarded + count
        text = io.BytesIO()  # Polars would write around the file's own buffer and errors
        _without_bytes(table).write_csv(
            text, include_header=not index, separator=sep, datetime_format="%FT%T%.fZ"
        )
        file.write(text.getbuffer())
    if guarded:
        logger.info(
            f"{guarded:,} cells that a spreadsheet would run as formulas got a leading apostrophe. "
            "Parquet, JSON Lines and xlsx keep them exactly."
        )


def _write_parquet(batches: Batches, file: IO[bytes], scratch: Path) -> None:
    """Polars cannot add to an open file, so batches wait on disk and are then streamed into one."""
    parts = []
    for index, table in enumerate(batches):
        parts.append(scratch / f"{index}.parquet")
        with _as_os_error():
            table.write_parquet(parts[-1], compression="lz4", statistics=False)
    with _as_os_error():
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(file)


def _write_json_lines(batches: Batches, file: IO[bytes]) -> None:
    for table in batches:
        file.write(_for_json(table).write_ndjson().encode())


def _write_json(batches: Batches, file: IO[bytes]) -> None:
    file.write(_for_json(pl.concat(batches)).write_json().encode())


def _write_xlsx(batches: Batches, file: IO[bytes], scratch: Path) -> None:
    import xlsxwriter

    # In memory, since a zip whose write has failed complains again when it is collected.
    packed = io.BytesIO()
    book = xlsxwriter.Workbook(packed, _EXCEL_OPTIONS | {"tmpdir": str(scratch)})
    sheet = book.add_worksheet()
    try:
        _fill_sheet(sheet, batches)
        with _as_os_error(xlsxwriter.exceptions.XlsxFileError):
            book.close()
    finally:
        # Left open after a failed write, these would print its error again when collected.
        for spool in sheet.row_data_fh, sheet.fh:
            with suppress(OSError):
                spool.close()
    file.write(packed.getbuffer())


def _fill_sheet(sheet: Any, batches: Batches) -> None:
    line = 0
    for table in map(_without_bytes, batches):
        if line + len(table) > _EXCEL_ROWS:
            raise LimitError(f"A sheet holds {_EXCEL_ROWS:,} rows at most. Write .parquet or .csv.")
        for row in [table.columns] * (line == 0) + table.rows():
            for position, cell in enumerate(row):
                # Excel would round a number of more than 15 digits.
                is_long = isinstance(cell, int | Decimal) and abs(int(cell)) >= _EXCEL_DIGITS
                if is_long or isinstance(cell, str):
                    sheet.write_string(line, position, str(cell)[:_EXCEL_CELL])
                else:
                    sheet.write(line, position, cell)
            line += 1


@contextmanager
def _as_os_error(kind: type[Exception] = pl.exceptions.PolarsError) -> Iterator[None]:
    """Libraries report a full disk with errors of their own."""
    try:
        yield
    except kind as error:
        raise OSError(str(error).splitlines()[0]) from error


def _spooled(write: Callable[[Batches, IO[bytes], Path], None]) -> Writer:
    """Give ``write`` a scratch folder on the output's own disk: the system's may be in memory."""

    def spooled(batches: Batches, file: IO[bytes]) -> None:
        target = Path(file.name)
        with draft_name(target.parent if target.is_file() else Path(gettempdir())) as scratch:
            scratch.mkdir(0o700)
            write(batches, file, scratch)

    return spooled


_WRITERS: dict[str, Writer] = {
    ".csv": write_csv,
    ".tsv": lambda batches, file: write_csv(batches, file, "\t"),
    ".parquet": _spooled(_write_parquet),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".json": _write_json,
    ".xlsx": _spooled(_write_xlsx),
}


def check_output(path: PathLike, columns: Sequence[str] = ()) -> None:
    """Raise now if a command's results could not be written there."""
    _writer_for(path)
    check_file(path, columns=columns if are_results(columns) else ())


def _writer_for(path: PathLike) -> Writer:
    refuse_url(path)
    if Path(path).suffix.lower() not in _WRITERS:
        if Database.at(Path(path), or_new=True):
            raise SettingError(
                f"Say which table of the database {path} to write, with `to_table=`."
            )
        raise SettingError(
            f"The format of {quoted(Path(path).name)} is taken from its ending, which must be one of "
            f"{', '.join(_WRITERS)}."
        )
    return _WRITERS[Path(path).suffix.lower()]


def write_file(batches: Batches, path: PathLike, columns: Sequence[str] = ()) -> None:
    """Write a table in the format of its ending. Give ``columns`` unless it is a command's results."""
    write = _writer_for(path)
    try:
        with output_file(path, columns=columns) as draft, draft.open("wb") as file:
            write(batches, file)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def _for_json(table: pl.DataFrame) -> pl.DataFrame:
    """Decimals become numbers, unless they are ids, which a reader of JSON could round."""
    amounts = [one for one in table if one.dtype.is_decimal() and not is_id(one.name)]
    return _without_bytes(table).with_columns(map(as_json_numbers, amounts))


def _without_bytes(table: pl.DataFrame) -> pl.DataFrame:
    if pl.Binary not in table.dtypes:
        return table
    return table.with_columns(pl.col(pl.Binary).bin.encode("hex"))
