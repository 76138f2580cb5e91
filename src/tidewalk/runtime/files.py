"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tidewalk.errors import DataError

PathLike = str | os.PathLike[str]

_drafts: set[Path] = set()


def check_writable(path: PathLike) -> None:
    """Fail now, and not after the work, if ``path`` cannot be written."""
    target = Path(path).resolve()
    if target.is_dir():
        raise DataError(f"Cannot write {path}: it is a folder.")
    if not target.parent.is_dir():
        raise DataError(f"Cannot write {path}: its folder does not exist.")
    if not os.access(target if target.exists() else target.parent, os.W_OK):
        raise DataError(f"Cannot write {path}: permission denied.")


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Give a draft beside ``path`` that replaces it, on disk, once the block has succeeded."""
    check_writable(path)
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
        yield target
        return
    draft = target.with_name(f".tidewalk-{secrets.token_hex(6)}{target.suffix}")
    _drafts.add(draft)
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def discard_drafts() -> None:
    """For an exit that does not unwind the stack."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)
