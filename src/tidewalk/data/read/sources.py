"""From paths, patterns, streams and data frames to tables."""

import bz2
import glob
import gzip
import io
import lzma
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from tidewalk.data.frames import library_of, to_polars
from tidewalk.data.read.content import Content, content_of, for_polars
from tidewalk.data.read.delimited import read_delimited
from tidewalk.data.read.names import Roles
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.sheets import read_sheets
from tidewalk.data.read.table import Table
from tidewalk.errors import DataError, LimitError, SettingError, quoted
from tidewalk.runtime.memory import require_memory

Source = Any
"""A path, a glob pattern, ``-``, an open file, a table, or a list of these."""

_PACKERS = {b"\x1f\x8b": gzip, b"BZh91AY": bz2, b"\xfd7zXZ\0": lzma}
_CHUNK = 2**24  # also the limit on a line's length in a compressed file
_MEMORY_PER_BYTE = 4
_MAX_NESTING = 3


def expand(source: Source) -> list[Source]:
    """The single sources that ``source`` stands for. A file's name is never a pattern."""
    if isinstance(source, list | tuple):
        return [single for part in source for single in expand(part)]
    if not isinstance(source, str | os.PathLike) or source == "-":
        return [source]
    path = Path(source).expanduser()
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on overlong names)
        found = [str(part) for part in path.rglob("*") if _is_data(part.name) and part.is_file()]
    else:
        found = [str(path)] if os.path.lexists(path) else glob.glob(str(path), recursive=True)  # noqa: PTH207
    if not found:
        raise DataError(f"There is no file {source}.")
    return [Path(name) for name in sorted(found)]


def open_tables(source: Source, roles: Roles, options: ReadOptions) -> list[Table]:
    tables = [table for single in expand(source) for table in _open(single, roles, options)]
    if not tables:
        raise DataError("There is nothing to read: no file or table was given.")
    return tables


def decode(data: Content, name: str, encoding: str | None = None) -> tuple[Content, str]:
    """The text as UTF-8 with no byte-order mark, and the encoding that it was in."""
    if encoding is None and np.frombuffer(data, np.uint8).max(initial=0) < 128:
        return data, "utf-8"
    import chardet

    data = data[:]
    usual = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    used = (
        encoding or chardet.detect(data, include_encodings=usual, max_bytes=len(data))["encoding"]
    )
    if used is None:
        raise DataError(f"{name} is not text, Parquet or xlsx. If it is text, give --encoding.")
    try:
        return data.decode(used).removeprefix("\ufeff").encode(), used.lower()
    except LookupError as error:
        raise SettingError(f"--encoding {quoted(used)} is not a known encoding.") from error
    except UnicodeError as error:
        raise DataError(f"{name} is not in {used} ({error}). Give its --encoding.") from error


def _open(source: Source, roles: Roles, options: ReadOptions) -> Iterator[Table]:
    if library := library_of(source):
        yield _typed(Table("the table", to_polars(source), library), roles)
    elif isinstance(source, Path):
        try:
            require_memory(
                _MEMORY_PER_BYTE * source.stat().st_size, f"Reading {source}", "Read part of it."
            )
            data = content_of(source)
        except OSError as error:
            raise DataError(f"Cannot read {source}: {error.strerror}.") from error
        yield from _from_bytes(data, str(source), roles, options)
    elif isinstance(source, str):
        yield from _from_bytes(sys.stdin.buffer.read(), "standard input", roles, options)
    elif hasattr(source, "read"):
        content = source.read()
        data = content.encode() if isinstance(content, str) else content
        yield from _from_bytes(data, "the stream", roles, options)
    else:
        raise DataError(
            f"Cannot read a {type(source).__name__}. Give a path, or a pandas, Polars or Arrow table."
        )


def _from_bytes(
    data: Content, name: str, roles: Roles, options: ReadOptions, depth: int = 0
) -> Iterator[Table]:
    """The format is told by content, so standard input and misnamed files work too."""
    if depth > _MAX_NESTING:
        raise LimitError(f"{name} is compressed more than {_MAX_NESTING} times over.")
    magic = data[:8]
    packer = next((module for start, module in _PACKERS.items() if magic.startswith(start)), None)
    try:
        if packer:
            unpacked = _unpack(packer.open(io.BytesIO(data[:])), name)
            yield from _from_bytes(unpacked, name, roles, options, depth + 1)
        elif magic.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(data[:]))
            size = sum(member.file_size for member in archive.infolist())
            require_memory(_MEMORY_PER_BYTE * size, f"Unpacking {name}", "Read part of it.")
            if "tidewalk.json" in archive.namelist():
                raise DataError(
                    f"{name} is a saved model, and this needs a log. In Python, tw.load(path).events is its log."
                )
            if "xl/workbook.xml" in archive.namelist():
                yield from read_sheets(data[:], name, roles, options)
                return
            for member in sorted(filter(_is_data, archive.namelist())):
                unpacked = _unpack(archive.open(member), name)
                yield from _from_bytes(unpacked, f"{name}/{member}", roles, options, depth + 1)
        elif magic.startswith(b"\xd0\xcf\x11\xe0"):
            yield from read_sheets(data[:], name, roles, options)
        elif magic.startswith(b"PAR1"):
            yield _typed(
                Table(
                    name,
                    pl.read_parquet(for_polars(data), glob=False, hive_partitioning=False),
                    "Parquet",
                ),
                roles,
            )
        elif magic.startswith(b"ARROW1"):
            yield _typed(Table(name, pl.read_ipc(data[:]), "Arrow"), roles)
        else:
            yield _from_text(data, name, roles, options)
    except (
        EOFError,
        OSError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise DataError(f"{name} is cut off or damaged ({error}). Copy it again.") from error
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{name} is cut off or damaged ({str(error).splitlines()[0]}).") from error


def _from_text(data: Content, name: str, roles: Roles, options: ReadOptions) -> Table:
    data, encoding = decode(data, name, options.get("encoding"))
    start = b"".join(data[:200].split())
    if start.startswith(b'{"'):
        from tidewalk.data.read.json_lines import read_json_lines

        return read_json_lines(data[:], name, encoding, options.get("skip_bad_rows", False))
    if start.startswith(b'[{"'):
        return Table(name, pl.read_json(data[:], infer_schema_length=None), f"{encoding}, JSON")
    return read_delimited(data, name, encoding, roles, options)


def _typed(table: Table, roles: Roles) -> Table:
    if roles.headless is None or "columns" in roles.soft:
        return table
    if len(roles.headless) != table.frame.width:
        raise DataError(
            f"{table.name} has {table.frame.width} columns, but {roles.headless_flag.split()[0]} "
            f"names {len(roles.headless)}."
        )
    names = dict(zip(table.frame.columns, roles.headless, strict=True))
    return Table(table.name, table.frame.rename(names), table.format)


def _unpack(stream: IO[bytes], name: str) -> bytes:
    """Stops early on a small file that unpacks to more than any real log."""
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        if len(chunk) == _CHUNK and b"\n" not in chunk and b"\r" not in chunk:
            raise LimitError(f"{name} has a line longer than {_CHUNK:,} bytes.")
        size = _MEMORY_PER_BYTE * sum(map(len, chunks))
        require_memory(size, f"Unpacking {name}", "Read part of it.")
    return b"".join(chunks)


def _is_data(member: str) -> bool:
    base = member.rsplit("/", 1)[-1].lower()
    return bool(base) and not base.startswith((".", "_", "readme", "license", "licence"))
