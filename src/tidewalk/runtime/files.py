"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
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
        _discard(draft)


@contextmanager
def atomic_folder(path: PathLike, pattern: str) -> Iterator[Path]:
    """Like `atomic_path`, for a folder of files named as ``pattern``. It replaces only its like."""
    target = Path(path).resolve()
    draft = target.with_name(f".tidewalk-{secrets.token_hex(6)}")
    check_writable(draft)
    if target.is_dir() and set(target.iterdir()) != set(target.glob(pattern)):
        raise DataError(f"Cannot write {path}: it is a folder that holds other files.")
    _drafts.add(draft)
    try:
        draft.mkdir()
        yield draft
        for stray in set(draft.iterdir()) - set(draft.glob(pattern)):  # left by a worker that died
            stray.unlink()
        older = target.replace(draft.with_suffix(".old")) if target.exists() else None
        draft.replace(target)
        if older:
            _discard(older)
    finally:
        _discard(draft)


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Keep others from changing ``path`` between our reading and writing it."""
    from filelock import FileLock

    target = Path(path).resolve()
    with (
        FileLock(target.with_name(f".{target.name}.lock"))
        if os.access(target.parent, os.W_OK)
        else nullcontext()
    ):
        yield


def discard_drafts() -> None:
    """For an exit that does not unwind the stack."""
    for draft in list(_drafts):
        _discard(draft)


def _discard(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)
    _drafts.discard(draft)
