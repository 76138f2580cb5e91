"""A file's bytes. A large file is mapped, since copying it costs as much as parsing it."""

import mmap
from pathlib import Path

_WORTH_MAPPING = 2**24


class Mapped(mmap.mmap):
    path: Path


Content = bytes | Mapped
"""Both have ``find`` and slices, and ``content[:]`` is always bytes."""


def content_of(path: Path) -> Content:
    if path.stat().st_size < _WORTH_MAPPING:
        return path.read_bytes()
    with path.open("rb") as file:
        mapped = Mapped(file.fileno(), 0, access=mmap.ACCESS_READ)
    mapped.path = path.resolve()
    return mapped


def for_polars(content: Content) -> bytes | Path:
    """Pass ``glob=False`` with it."""
    return content if isinstance(content, bytes) else content.path
