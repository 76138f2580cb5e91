"""Read CSV and other delimited text, with every cell kept as text."""

import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl

from tidewalk.errors import DataError, LimitError, SettingError, quoted
from tidewalk.io.formats.content import Content, for_polars
from tidewalk.io.formats.header import SAMPLE_ROWS, find_header, fit, used_width
from tidewalk.io.formats.table import MAX_CELL, Table
from tidewalk.io.options import ReadOptions
from tidewalk.io.schema.names import Roles

SPELLED_SEPARATORS = {"\\t": "\t", "tab": "\t"}
_SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "pipe", "::": "::"}
_STAND_IN = "\x1e"  # for separators longer than the one byte that CSV parsers take
_SAMPLE_BYTES = 2**20


def read_delimited(
    data: Content, name: str, encoding: str, roles: Roles, options: ReadOptions
) -> Table:
    """Read delimited text, finding its separator and header.

    ``data`` is UTF-8; ``encoding`` is what the file was in.
    """
    head = data[:_SAMPLE_BYTES].decode(errors="ignore")
    if "\0" in head:
        line = head.count("\n", 0, head.index("\0")) + 1
        raise DataError(
            f"{name} is not text: line {line} holds a NUL byte. If it is UTF-16, give `encoding='utf-16-le'`."
        )
    if "\n" not in head and "\r" in head:  # Excel's "CSV (Macintosh)"
        data, head = data[:].replace(b"\r", b"\n"), head.replace("\r", "\n")
    quotes = not options.get("no_quotes")
    separators = _candidates(options, roles)
    absent = [sep for sep in separators if sep not in head]  # which all split alike
    samples = {sep: _sample(head, sep, quotes, name) for sep in separators if sep not in absent[1:]}
    sep = max(samples, key=lambda sep: fit([row for _, row in samples[sep]], roles))
    lines, rows = zip(*samples[sep], strict=True) if samples[sep] else ((), ())
    names, first_row = find_header(rows, roles, name)
    first_line = lines[first_row - 1] + 1 if first_row else 1
    label = _SEPARATORS.get(sep, quoted(sep))
    if len(sep.encode()) > 1:
        data, sep, quotes = data[:].replace(sep.encode(), _STAND_IN.encode()), _STAND_IN, False

    overlong = 0
    width = max(len(names), *map(len, rows[first_row : first_row + 1]), 0)
    # Polars would keep the quotes that follow a space.
    is_spaced = quotes and data.find(b'"') >= 0 and data.find(f'{sep} "'.encode()) >= 0
    frame = None if is_spaced else _parse(data, sep, quotes, first_line, names, width)
    if frame is None:
        data, overlong = _regularise(data, sep, quotes, first_line, len(names), name, options)
        frame = _parse(data, sep, True, 1, names, len(names))
    if frame is None:
        raise DataError(f"{name} cannot be read as {label}-separated text.")
    cells = frame

    def line_of(row: int) -> str:
        breaks = cells.head(row).select(pl.all().str.count_matches("\n", literal=True).sum())
        return f"line {first_line + row + sum(breaks.row(0))}"

    return Table(name, frame, f"{encoding}, {label}-separated", line_of, overlong)


def _candidates(options: ReadOptions, roles: Roles) -> list[str]:
    if "sep" not in options:
        return list(_SEPARATORS)
    sep = SPELLED_SEPARATORS.get(options["sep"], options["sep"])
    if not sep or set(sep) & set('"\r\n'):
        raise SettingError(f"`sep=` cannot be {quoted(sep)}.")
    # An item table need not share the log's separator.
    return [sep] if "user" in roles.required and "sep" not in roles.soft else [sep, *_SEPARATORS]


def _reader(text: str, sep: str, quotes: bool, strict: bool) -> "csv.Reader":  # type: ignore[name-defined]
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=sep, quoting=quoting, strict=strict, skipinitialspace=True)


def _sample(head: str, sep: str, quotes: bool, name: str) -> list[tuple[int, list[str]]]:
    """The first rows, each with the line that it ends on."""
    if len(sep.encode()) > 1:
        head, sep, quotes = head.replace(sep, _STAND_IN), _STAND_IN, False
    reader = _reader(head, sep, quotes, strict=False)
    rows: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):  # an overlong cell; the full read names its line
        rows.extend((reader.line_num, row) for row in islice(reader, SAMPLE_ROWS))
    if not rows and len(head) > MAX_CELL and sep not in head[:MAX_CELL] and "\n" not in head:
        raise LimitError(f"{name}, line 1: a cell is longer than {MAX_CELL:,} characters.")
    return rows


def _parse(
    data: Content, sep: str, quotes: bool, first_line: int, names: list[str], width: int
) -> pl.DataFrame | None:
    """The cells of a file that keeps to RFC 4180 and has no row too long; otherwise None."""
    spare = [f"\0{position}" for position in range(len(names), width)]
    if data[:2] == b"x^":  # Polars would take it for the start of zlib's data
        data, first_line = b"\n" + data[:], first_line + 1
    try:
        frame = pl.read_csv(
            for_polars(data),
            glob=False,
            has_header=False,
            skip_lines=first_line - 1,
            separator=sep,
            quote_char='"' if quotes else None,
            schema=dict.fromkeys(names + spare, pl.String),
            missing_columns="insert",
            truncate_ragged_lines=False,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        return None
    return frame.drop(spare) if all(frame[name].is_null().all() for name in spare) else None


def _regularise(
    data: Content,
    sep: str,
    quotes: bool,
    first_line: int,
    width: int,
    name: str,
    options: ReadOptions,
) -> tuple[bytes, int]:
    """Rewrite a file with stray quotes or ragged rows as regular CSV, or name its faulty line."""
    reader = _reader(data[:].decode().split("\n", first_line - 1)[-1], sep, quotes, strict=True)
    line, overlong = first_line, 0

    def regular_rows() -> Iterator[list[str]]:
        nonlocal line, overlong
        for row in reader:
            if len(row) > width and used_width(row) > width:
                if not options.get("skip_bad_rows"):
                    raise DataError(
                        f"{name}, line {line}: {used_width(row)} cells where {width} are expected "
                        f"({quoted(sep.join(row))}). Put quotes around cells that hold the "
                        "separator, or go on without such rows with `skip_bad_rows=True`."
                    )
                row, overlong = [], overlong + 1
            yield row[:width] + [""] * (width - len(row))
            line = first_line + reader.line_num

    regular = io.StringIO()
    try:
        csv.writer(regular, delimiter=sep, quoting=csv.QUOTE_ALL).writerows(regular_rows())
    except csv.Error as error:
        if "field limit" in str(error):
            raise LimitError(
                f"{name}, line {line}: a cell is longer than {MAX_CELL:,} characters, or its "
                "opening quote is never closed (see `no_quotes=True`)."
            ) from error
        raise DataError(
            f"{name}, line {line}: a quote opens a cell but does not close it. "
            "If quotes are ordinary characters in this file, pass `no_quotes=True`."
        ) from error
    return regular.getvalue().encode(), overlong
