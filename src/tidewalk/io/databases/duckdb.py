"""Read and write DuckDB tables. Rows travel as Arrow."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl
import sqlalchemy as sql

from tidewalk.data.arrow import from_arrow
from tidewalk.data.database_url import Database
from tidewalk.io.databases.connection import Connection, Fetched, Name

_PLAIN = re.compile(
    r"boolean|u?(tiny|small|big)int|u?integer|hugeint|float|double|decimal|varchar|blob|uuid|enum|time"
)
_DATED = re.compile(r"date|timestamp.*")


class DuckDB(Connection):
    title = "DuckDB"

    @classmethod
    def engine(cls, database: Database, writing: bool) -> sql.Engine:
        url = sql.URL.create("duckdb", database=str(database.file))
        return sql.create_engine(url, connect_args={"read_only": not writing})

    def begin(self, writing: bool) -> None:
        """Do nothing: the file is opened to read only, or else by this process alone."""

    def schemas(self) -> list[str]:
        return list(self.run("SELECT schema_name FROM information_schema.schemata").scalars())

    def tables(self, schema: str | None) -> list[str]:
        return self.catalogue.get_table_names(schema or "main")

    def views(self, schema: str | None) -> list[str]:
        return self.catalogue.get_view_names(schema or "main")

    def key_clauses(self, key: Sequence[str]) -> list[str]:
        """None: DuckDB replicates nothing, and takes over 40 times as long to refill a keyed table."""
        return []

    def key(self, name: Name) -> list[str]:
        """Report no key: any that there is belongs to the table's owner."""
        return []

    def definitions(self) -> list[tuple[str, str]]:
        macros = "SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal"
        return [*super().definitions(), *((name, text or "") for name, text in self.run(macros))]

    def fetch(self, query: str) -> Fetched:
        if len(self.driver.extract_statements(query := f"SELECT * FROM ({query})")) > 1:
            raise self.connection.dialect.loaded_dbapi.Error("a query must be one statement")
        rows = self.driver.sql(query)
        uuids = [n for n, kind in zip(rows.columns, rows.types, strict=True) if kind == "UUID"]
        cells = [
            f"{_for_polars(self.quote(name), kind)} AS {self.quote(name)}"
            for name, kind in zip(rows.columns, rows.types, strict=True)
        ]
        rows = rows.project(", ".join(cells))
        # DuckDB gives times in this machine's zone, which says nothing of the log.
        in_utc = pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC")
        return Fetched(
            from_arrow(lambda: pl.DataFrame(rows)).with_columns(in_utc).get_columns(), uuids
        )

    def load(self, name: Name, rows: pl.DataFrame) -> None:
        self.driver.register("_tidewalk_rows", rows.__arrow_c_stream__())
        self.run(
            f"INSERT INTO {self.quote(*name)} ({self.listed(rows.columns)}) FROM _tidewalk_rows"
        )


def _for_polars(cell: str, kind: Any, depth: int = 0) -> str:
    """SQL for a cell in a form that Polars has. An INTERVAL, a UNION and their like become text."""
    if _PLAIN.fullmatch(kind.id):
        return cell
    if _DATED.fullmatch(kind.id):  # 'infinity' is no time
        return f"CASE WHEN isfinite({cell}) AND year({cell}) BETWEEN 1 AND 9999 THEN {cell} END"
    if kind.id in ("list", "array"):
        inner = _for_polars(each := f"x{depth}", kind.children[0][1], depth + 1)
        return cell if inner == each else f"list_transform({cell}, lambda {each}: {inner})"
    if kind.id == "struct" and all(name for name, _ in kind.children):
        fields = [(name.replace("'", "''"), own) for name, own in kind.children]
        record = ", ".join(
            f"'{name}': " + _for_polars(f"({cell})['{name}']", own, depth) for name, own in fields
        )
        return f"CASE WHEN {cell} IS NOT NULL THEN {{{record}}} END"
    if kind.id == "map" and all(_PLAIN.fullmatch(own.id) for _, own in kind.children):
        return cell
    return f"CAST({cell} AS VARCHAR)"
