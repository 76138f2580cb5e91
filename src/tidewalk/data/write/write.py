"""A table of results to a file or a database, for Python as `-o` is for the command line."""

from typing import Any

from tidewalk.data.databases.address import Database, TableTarget, target_of
from tidewalk.data.frames import Frame, library_of, to_polars
from tidewalk.data.write.tables import write_table
from tidewalk.data.write.writers import write_file
from tidewalk.runtime.files import PathLike


def write(
    table: Frame,
    output: PathLike | Database,
    *,
    to_table: str | None = None,
    replace_table: bool = False,
    like: Any = None,
) -> None:
    """Write a table, whole or not at all.

    Args:
        table: A pandas, Polars or Arrow table, or the batches of `Fitted.recommend_in_batches`.
        output: A file, in the format that its ending names, or a database's URL.
        to_table: The database's table whose rows to replace, in one transaction.
        replace_table: Replace it even if Tidewalk did not make it.
        like: The `Fitted` or `Events` that the ids came from. Ids are then written as UUIDs only
            if they were read as UUIDs. Without it, they are if they all look like UUIDs.
    """
    batches = map(to_polars, [table] if library_of(table) else table)
    target = target_of(output, to_table, replace_table)
    if isinstance(target, TableTarget):
        log = getattr(like, "events", like)
        write_table(batches, target, None if log is None else log.read_with.get("habits", {}))
    else:
        write_file(batches, target)
