"""A table of results to a file or a database, for Python as `-o` is for the command line."""

from typing import Any

from tidewalk.data.databases.address import Database, TableTarget, target_of
from tidewalk.data.frames import Frame, library_of, to_polars
from tidewalk.data.read.database import tables_read
from tidewalk.data.write.sources import protect_sources
from tidewalk.data.write.tables import write_table
from tidewalk.data.write.writers import write_file
from tidewalk.errors import SettingError
from tidewalk.runtime.files import PathLike


def write(
    rows: Frame,
    output: PathLike | Database,
    *,
    to_table: str | None = None,
    table: str | None = None,
    replace_table: bool = False,
    like: Any = None,
) -> None:
    """Write a table, whole or not at all.

    Args:
        rows: A pandas, Polars or Arrow table, or the batches of `Fitted.recommend_in_batches`.
        output: A file, in the format that its ending names, or a database's URL.
        to_table: The database's table whose rows to replace, in one transaction.
        table: The same as ``to_table``, under the name that `read` has for it.
        replace_table: Replace it even if Tidewalk did not make it.
        like: The `Fitted` or `Events` that the ids came from. Ids are then written as UUIDs only
            if they were read as UUIDs. Without it, they are if they all look like UUIDs.
            The tables that it was read from are never replaced.
    """
    if table is not None and to_table not in (None, table):
        raise SettingError("Give table or to_table, not both.")
    batches = map(to_polars, [rows] if library_of(rows) else rows)
    log = getattr(like, "events", like)
    origin = None if log is None else log.origin
    sources = [] if origin is None else tables_read(origin.source, origin.options)
    target = target_of(output, to_table if table is None else table, replace_table, sources)
    if isinstance(target, TableTarget):
        protect_sources(target)
        write_table(batches, target, None if log is None else log.read_with.get("habits", {}))
    else:
        write_file(batches, target)
