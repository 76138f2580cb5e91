"""DuckDB. Rows travel as Arrow."""

from typing import Any

import polars as pl
import sqlalchemy as sql

from tidewalk.data.arrow import from_arrow
from tidewalk.data.databases.address import Database
from tidewalk.data.databases.connection import Connection, Fetched, Name


class DuckDB(Connection):
    title = "DuckDB"

    @classmethod
    def engine(cls, database: Database, writing: bool) -> sql.Engine:
        url = sql.URL.create("duckdb", database=str(database.file))
        return sql.create_engine(url, connect_args={"read_only": not writing})

    def begin(self, writing: bool) -> None:
        """The file is opened to read only, or else by this process alone."""

    def schemas(self) -> list[str]:
        return list(self.run("SELECT schema_name FROM information_schema.schemata").scalars())

    def tables(self, schema: str | None) -> list[str]:
        return self.catalogue.get_table_names(schema or "main")

    def views(self, schema: str | None) -> list[str]:
        return self.catalogue.get_view_names(schema or "main")

    def definitions(self) -> list[tuple[str, str]]:
        macros = "SELECT function_name, macro_definition FROM duckdb_functions() WHERE NOT internal"
        return [*super().definitions(), *((name, text or "") for name, text in self.run(macros))]

    def fetch(self, query: str) -> Fetched:
        if len(self.driver.extract_statements(query := f"SELECT * FROM ({query})")) > 1:
            raise self.connection.dialect.loaded_dbapi.Error("a query must be one statement")
        rows = self.driver.sql(query)
        uuids = [n for n, kind in zip(rows.columns, rows.types, strict=True) if kind == "UUID"]
        return Fetched(from_arrow(lambda: pl.DataFrame(rows)).get_columns(), uuids)

    def load(self, name: Name, rows: pl.DataFrame) -> None:
        self.driver.register("_tidewalk_rows", rows.__arrow_c_stream__())
        self.run(
            f"INSERT INTO {self.quote(*name)} ({self.listed(rows.columns)}) FROM _tidewalk_rows"
        )

    def retype(self, name: Name, column: str, kind: sql.types.TypeEngine[Any]) -> None:
        self.run(
            f"ALTER TABLE {self.quote(*name)} ALTER {self.quote(column)} "
            f"TYPE {self.spelled(kind)} USING NULL"
        )
