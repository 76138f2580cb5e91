"""Read files of ids: one a line, or a column of a table."""

import io
import re

import polars as pl

from tidewalk.data.ids import as_text
from tidewalk.io.events.rows import Rows
from tidewalk.io.formats.content import binary_format, decode, read_file
from tidewalk.io.formats.markdown import without_markdown
from tidewalk.io.formats.sources import Source, open_tables
from tidewalk.io.schema.names import Roles, names_ids
from tidewalk.io.write.formulas import without_guard
from tidewalk.runtime.files import PathLike

_MOST_TITLE_LINES = 10


def read_ids(role: str, *paths: PathLike) -> list[str]:
    """Read the ids in these files. ``role``, user or item, picks the column where there are several."""
    return [one for path in paths for one in _ids_in(role, path)]


def _ids_in(role: str, path: PathLike) -> list[str]:
    data = read_file(path)
    if binary_format(data) or data.startswith((b'{"', b'[{"')):
        return _column(role, data, path)
    text = without_markdown(decode(data, str(path))[0], str(path))
    lines = re.split(r"\r\n?|\n", text[:].decode())
    header = _header_line(lines)
    names = [] if header is None else _cells(lines[header])
    if len(names) > 1:
        ids = _column(role, "\n".join(lines[header:]).encode(), path)
    else:  # a single column has no separator, so an id may hold commas
        ids = list(filter(None, map(_unquoted, lines[0 if header is None else header + 1 :])))
    if role not in names:  # which it is in Tidewalk's own files
        return ids
    return pl.select(without_guard(pl.lit(pl.Series(ids, dtype=pl.String)))).to_series().to_list()


def _header_line(lines: list[str]) -> int | None:
    """The first line, or the one after a title or comments, if it names a column of ids."""
    for number, line in enumerate(lines[:_MOST_TITLE_LINES]):
        before = lines[number - 1] if number else ""
        follows_title = not before.strip(' \t",;') or before.startswith(("#", "sep="))
        if follows_title and any(map(names_ids, _cells(line))):
            return number
    return None


def _cells(line: str) -> list[str]:
    return re.split(r"[,;\t|]", line)


def _unquoted(line: str) -> str:
    inner = re.fullmatch(r'"((?:[^"]|"")*)"', line.strip())
    return (inner[1].replace('""', '"') if inner else line).strip()


def _column(role: str, data: bytes, path: PathLike) -> list[str]:
    roles = Roles.of_ids(role)
    stream: Source = io.BytesIO(data)
    stream.name = str(path)
    ids = Rows(open_tables(stream, roles, {}), roles, False).coded(role).decoded()
    return as_text(ids).drop_nulls().unique(maintain_order=True).to_list()
