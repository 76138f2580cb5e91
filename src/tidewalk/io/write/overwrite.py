"""The one rule for what an output may replace. Every writer asks here, before the work and after.

An output replaces only an earlier output of its own kind, or a file that the user named and that
is no table, database or store. It never replaces an input, which `sources` checks.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tidewalk.data.database_url import STORE_SUFFIX, Database, TableTarget
from tidewalk.errors import DataError, quoted
from tidewalk.io.schema.vocabulary import plain
from tidewalk.io.write.existing import Content, existing_at
from tidewalk.io.write.shapes import CONTROL_GROUP, are_results, has_log_columns, is_log
from tidewalk.runtime.files import PathLike, atomic_path, check_writable

_STORE_PREFIX = "tidewalk_"
_OF_LISTS = ["user", "item", "rank"]


def check_file(
    path: PathLike,
    own: Content = Content.OTHER,
    columns: Sequence[str] = (),
    is_named: bool = True,
) -> None:
    """Raise unless ``path`` can be written, and nothing there is to be kept.

    Args:
        own: The kind of file that is being written.
        columns: Those of the table that is being written, if they are known.
        is_named: False for a name that Tidewalk chose.
    """
    check_writable(path)
    try:
        found = existing_at(Path(path))
    except OSError as error:
        raise DataError(f"Cannot tell what {path} holds: {error.strerror}.") from error
    if own is not Content.DATABASE and Path(path).name.endswith(STORE_SUFFIX):
        raise DataError(f"Cannot write {path}: that is the name of a store. Choose another name.")
    if (
        found is None
        or found.content is own
        or list(columns) == list(found.columns) == CONTROL_GROUP
    ):
        return
    if not is_named:
        raise DataError(
            f"The control group would go to {path}, which holds something else and is left as it "
            "is. Name a file for it with `holdout_file=`."
        )
    is_rewrite = _keeps_columns(found.columns, columns) and not are_results(columns)
    if found.content is not Content.OTHER and not is_rewrite:
        earlier = "backup" if own is Content.DATABASE else "output of this kind"
        raise DataError(
            f"{path} is not replaced: it is {found.content.value}, and not an earlier {earlier}. "
            "Choose another name, or delete it first."
        )


@contextmanager
def output_file(
    path: PathLike, own: Content = Content.OTHER, columns: Sequence[str] = ()
) -> Iterator[Path]:
    """Give a draft that takes the place of ``path`` once the block has succeeded."""
    check_file(path, own, columns)
    with atomic_path(path) as draft:
        yield draft


def check_folder(path: PathLike) -> None:
    """Raise unless every file in a folder of lists may be replaced.

    Spark, too, calls the files of a log part-*.parquet.
    """
    for file in Path(path).glob("*") if Path(path).is_dir() else [Path(path)]:
        if file.is_file():
            check_file(file)


def check_database_file(path: Path, backend: str) -> None:
    """Raise unless a table can be written to this file. DuckDB would open a CSV file, and keep nothing."""
    check_writable(path)
    # In this order, since another job may create the database between the two looks.
    if existing_at(path) and (not (database := Database.at(path)) or database.backend != backend):
        raise DataError(f"{path} is not a {backend} database, and is left as it is.")


def is_earlier_output(
    target: TableTarget, name: str, had: Sequence[str], is_ours: bool, columns: Sequence[str] = ()
) -> bool:
    """Whether an existing table is an earlier output of this kind. Raises unless it may be replaced.

    Args:
        had: The table's columns, less those that the database fills by itself.
        is_ours: Whether it has Tidewalk's mark, as a log that `write` put there has too.
        columns: Those that are being written. None stand for any command's results.
    """
    if not is_ours and name.lower().startswith(_STORE_PREFIX):
        raise DataError(f"The {target} belongs to a store, and is left as it is. Name another.")
    if has_log_columns(had, target.log_columns) and not has_log_columns(
        columns, target.log_columns
    ):
        raise DataError(
            f"The {target} holds the log that the model was fitted on, or one with its columns, "
            "and is left as it is. Name another table."
        )
    if not target.is_named and not (is_ours and list(had) == CONTROL_GROUP):
        raise DataError(
            f"The control group would go to {target}, which holds something else and is left as "
            "it is. Name a table for it with `holdout_file=`."
        )
    if is_ours and _are_one_kind(had, columns):
        return True
    if not target.may_replace:
        cause = (
            f"The {target} holds another kind of rows ({', '.join(map(quoted, had[:4]))})"
            if is_ours
            else f"Tidewalk did not make {target}"
        )
        raise DataError(
            f"{cause}, so it is left as it is. Name another table or, to lose its rows, name this "
            "one and pass `replace_table=True`."
        )
    return False


def _keeps_columns(had: Sequence[str], columns: Sequence[str]) -> bool:
    """Whether no column would be lost, so that a program that exports a table may run again."""
    # A name that holds a space or a separator is seen as several.
    is_same = plain("".join(had)) == plain("".join(columns))
    return bool(had and columns) and (is_same or set(had) <= set(columns))


def _are_one_kind(had: Sequence[str], columns: Sequence[str]) -> bool:
    had, columns = ([name.lower() for name in names] for names in (had, columns))
    had_results = are_results(had) or had[:3] == _OF_LISTS
    if not columns or are_results(columns):
        return had_results  # which can be made again
    if had_results:
        # The table would keep its old columns, so the next results would replace these rows too.
        return columns[:3] == _OF_LISTS or (set(had[:2]) <= set(columns) and not is_log(columns))
    return is_log(columns) if is_log(had) else set(had[:2]) <= set(columns)
