"""Find out what a file holds, from its first bytes and rows. Its name counts for little."""

import json
import re
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from tidewalk.data.database_url import Database
from tidewalk.io.formats.content import binary_format
from tidewalk.io.write.shapes import CONTROL_GROUP, are_results

_BYTES, _ROWS = 2**17, 30
_COMPANION = re.compile(r"(.+)(?:-wal|-shm|-journal|-turn|-snapshot|\.wal)")
_PAGES_AND_PICTURES = (b"<", b"%PDF", b"\x89PNG")

Rows = list[list[str]]


class Content(Enum):
    """The kinds of file that an output's path may hold. Each value completes "it is …" in a message."""

    DATABASE = "a database or a store"
    COMPANION = "a part of a database or a store"
    MODEL = "a saved model, which holds its log"
    TABLE = "a log, a list or some other table"
    PACKED = "a packed or damaged file, which may hold a log"
    CONTROL_GROUP = "a control group or a list of users"
    OTHER = "some other file"


class Existing(NamedTuple):
    """What an existing file holds, and its columns if it is a table."""

    content: Content
    columns: tuple[str, ...] = ()


def existing_at(path: Path) -> Existing | None:
    """Find out what the file at ``path`` holds.

    None if there is nothing to lose: no file, an empty one, a pipe or a device.
    """
    path = path.resolve()
    # These come and go, and may be empty, while their database is in use.
    if (owner := _COMPANION.fullmatch(path.name)) and Database.at(path.with_name(owner[1])):
        return Existing(Content.COMPANION)
    if not path.is_file() or not path.stat().st_size:
        return None
    with path.open("rb") as file:
        start = file.read(_BYTES)
    is_repacked_model = path.suffix == ".tidewalk" and start.startswith(b"PK")
    if start[30:].startswith(b"tidewalk.json") or is_repacked_model:
        return Existing(Content.MODEL)
    # An encrypted database has only its ending to show.
    if Database.at(path, or_new=b"\0" in start):
        return Existing(Content.DATABASE)
    if not (tables := _tables(path, start)):
        return Existing(Content.PACKED)
    foreign = list(filter(_is_foreign, tables))
    columns = tuple(next(iter((foreign or tables)[0]), ()))
    if foreign:
        return Existing(Content.TABLE, columns)
    is_group = list(columns) == CONTROL_GROUP
    return Existing(Content.CONTROL_GROUP if is_group else Content.OTHER, columns)


def _is_foreign(rows: Rows) -> bool:
    """Whether rows hold anything but results of Tidewalk's.

    Any table may be a log, since options can say what its columns mean, and one column a list of ids.
    """
    is_scrap = len(rows) <= 1 and sum(map(len, rows)) <= 2  # a line of two words is no table
    return not is_scrap and not are_results(rows[0])


def _tables(path: Path, start: bytes) -> list[Rows]:
    """The first rows of each table in the file, or no table if they cannot be seen."""
    if binary_format(start) == "parquet":
        return _parquet(path)
    if binary_format(start):
        return _sheets(path)
    if start.lstrip().startswith(_PAGES_AND_PICTURES):
        return [[]]
    # Dropping these leaves the digits and Latin letters of any encoding, UTF-16 too.
    text = start.replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff").strip()
    if re.fullmatch(r"\[\s*\]", text):  # results with no rows
        return [[]]
    if re.match(r'\[?\s*\{\s*"', text):
        try:
            record, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
        except (ValueError, RecursionError):
            return []
        # Each nested value counts as a cell, so that {"orders": [...]} is a table too.
        return [[list(record), _cells(json.dumps(list(record.values())))]]
    return [[_cells(line) for line in text.splitlines()[:_ROWS] if line]]


def _cells(line: str) -> list[str]:
    cells = re.findall(r'\s*"([^"]*)"|([^,;\t|]+)', line.replace("::", ","))
    found = [(quoted or bare).strip() for quoted, bare in cells]
    return found if len(found) != 1 else found[0].split()


def _parquet(path: Path) -> list[Rows]:
    import polars as pl

    from tidewalk.data.arrow import from_arrow

    try:
        rows = from_arrow(pl.scan_parquet(path, glob=False, hive_partitioning=False).head().collect)
        return [[rows.columns, *(list(map(str, row)) for row in rows.rows())]]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return []


def _sheets(path: Path) -> list[Rows]:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        sheets = [
            book.load_sheet(name, header_row=None, n_rows=_ROWS, dtypes="string").to_polars()
            for name in book.sheet_names
        ]
    except fastexcel.FastExcelError:
        return []
    return [[list(filter(None, row)) for row in sheet.rows()] for sheet in sheets]
