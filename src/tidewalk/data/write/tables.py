"""Results into a database's table, whose readers see the old rows or the new."""

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from tidewalk.data.databases.address import TableTarget
from tidewalk.data.databases.opening import backend_of, connected
from tidewalk.errors import DataError, quoted
from tidewalk.runtime.files import check_writable

if TYPE_CHECKING:
    from tidewalk.data.databases.connection import Connection, Name, Types

logger = logging.getLogger("tidewalk")

_ROLES = {"user": "user", "item": "item", "similar": "item", "together": "item"}
_KEY_COLUMNS = 2


def check_table(target: TableTarget) -> None:
    """Fail now, and not after the work."""
    backend_of(target.database)
    if file := target.database.file:
        check_writable(file)
    if not file or file.exists():
        with connected(target.database, f"Cannot write {target}") as connection:
            _located(target, connection)


def write_table(
    batches: Iterable[pl.DataFrame], target: TableTarget, habits: Mapping[str, str] | None = None
) -> None:
    """``habits`` are those of the log that the ids came from, if that is known."""
    # All rows are made first, so that the database is not kept waiting for them.
    rows = _plain(pl.concat(batches, how="vertical_relaxed", rechunk=False))
    with connected(target.database, f"Cannot write {target}", writing=True) as connection:
        from tidewalk.data.databases.types import sql_type

        types = {one.name: sql_type(connection, one, _is_uuid(one, habits)) for one in rows}
        name, exists, is_ours = _located(target, connection)
        had = connection.types(name) if exists else {}
        own = {column.lower(): column for column in had}
        spelling = {column: own.get(column.lower(), column) for column in types}
        if not is_ours and not all(one.lower() in own for one in rows.columns[:_KEY_COLUMNS]):
            connection.create(name, types, rows, over_another=exists)
            return
        rows, types = rows.rename(spelling), {spelling[one]: types[one] for one in types}
        if is_ours:
            _reshape(connection, name, had, types)
        elif lacking := [column for column in types if column not in had]:
            logger.info(f"The table has no column for {', '.join(lacking)}, which is left out.")
            rows = rows.drop(lacking)
        connection.clear(name)
        connection.load(name, rows)


def _located(target: TableTarget, connection: "Connection") -> tuple["Name", bool, bool]:
    """The table's name, whether it exists, and whether Tidewalk made it."""
    name, exists = connection.find(str(target.database.table))
    if exists and name.table not in connection.tables(name.schema):
        raise DataError(f"Cannot write {target}: it is a view. Choose another --to-table.")
    is_ours = exists and connection.is_ours(name)
    if exists and not is_ours and not target.may_replace:
        raise DataError(
            f"Tidewalk did not make {target}, so it is left as it is. Name another table or, "
            "to lose its rows, name this one and pass --replace-table."
        )
    return name, exists, is_ours


def _reshape(connection: "Connection", name: "Name", had: "Types", types: "Types") -> None:
    """The table itself stays, for its views, indexes and grants. So do columns that were added."""
    import sqlalchemy as sql

    from tidewalk.data.databases.types import holds

    for column, kind in types.items():
        if column not in had:
            connection.add_column(name, column, kind)
        elif not holds(had[column], kind):
            try:
                connection.retype(name, column, kind)
            except sql.exc.DBAPIError:
                if not isinstance(had[column], sql.String):
                    raise
                logger.info(f"The column {quoted(column)} cannot be changed, and stays text.")


def _is_uuid(column: pl.Series, habits: Mapping[str, str] | None) -> bool:
    """In memory a UUID is its text, so only the log can tell it from text that looks like one."""
    if column.dtype != pl.String or column.name not in _ROLES:
        return False
    is_declared = habits is not None and habits.get(f"{_ROLES[column.name]} type") == "uuid"
    if not is_declared and (habits is not None or column.is_empty()):
        return False
    return column.str.contains("^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$").all()


def _plain(rows: pl.DataFrame) -> pl.DataFrame:
    """In types that every database has. Lists and records become JSON."""

    def plain(name: str, dtype: Any) -> pl.Expr:
        column = pl.col(name)
        if dtype.is_nested():
            text = pl.struct(v=column).struct.json_encode().str.slice(len('{"v":'))
            return pl.when(column.is_not_null()).then(text.str.strip_suffix("}")).alias(name)
        if dtype == pl.Datetime:
            column = column.dt.convert_time_zone("UTC") if dtype.time_zone else column
            return column.dt.cast_time_unit("us")
        if dtype == pl.Duration:
            return column.dt.to_string()
        return column.cast(pl.String) if dtype in (pl.Categorical, pl.Enum, pl.Null) else column

    return rows.with_columns(plain(name, dtype) for name, dtype in rows.schema.items())
