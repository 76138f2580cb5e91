"""MySQL and MariaDB, where a change to a table's definition ends the transaction."""

from contextlib import closing
from typing import Any

import polars as pl
import pymysql.cursors
import sqlalchemy as sql

from tidewalk.data.databases.address import Database
from tidewalk.data.databases.connection import (
    MARK,
    WAIT_SECONDS,
    Connection,
    Fetched,
    Name,
    Types,
)
from tidewalk.data.databases.servers import CONNECT_SECONDS, url_of
from tidewalk.errors import DataError, quoted

_ROWS_AT_ONCE = 2**15


class MySQL(Connection):
    title = "MySQL"
    longest_name = 64
    has_uuids = False
    quote_mark = "`"

    @classmethod
    def engine(cls, database: Database, writing: bool) -> sql.Engine:
        url = url_of(database, "mysql+pymysql")
        if url.database is None:
            raise ValueError("no database")
        usual = {"connect_timeout": str(CONNECT_SECONDS), "charset": "utf8mb4"}
        return sql.create_engine(url.set(query={**usual, **url.query}))

    def begin(self, writing: bool) -> None:
        self.run("SET time_zone = '+00:00'")  # a TIMESTAMP is sent with no zone
        if writing:
            self.run("DO GET_LOCK('tidewalk', 86400)")
            self.run(f"SET lock_wait_timeout = {WAIT_SECONDS}, sql_mode = 'STRICT_ALL_TABLES'")
        else:
            self.run("START TRANSACTION READ ONLY")

    def fetch(self, query: str) -> Fetched:
        self.driver.cursorclass = pymysql.cursors.SSCursor  # or all rows are held twice
        return Fetched(self.fetch_rows(f"({query})"))

    def load(self, name: Name, rows: pl.DataFrame) -> None:
        rows = rows.with_columns(pl.col(pl.Float32, pl.Float64).fill_nan(None))
        start = f"INSERT INTO {self.quote(*name)} ({self.listed(rows.columns)})".replace("%", "%%")
        with closing(self.driver.cursor()) as cursor:
            for some in rows.iter_slices(_ROWS_AT_ONCE):
                cursor.executemany(f"{start} VALUES ({','.join(['%s'] * rows.width)})", some.rows())

    def spelled(self, kind: sql.types.TypeEngine[Any]) -> str:
        return "DATETIME(6)" if isinstance(kind, sql.DateTime) else super().spelled(kind)

    def create(self, name: Name, types: Types, rows: pl.DataFrame, over_another: bool) -> None:
        """Filled under another name, since renaming is the one change that is all or nothing."""
        draft, old = (Name(name.schema, f"_tidewalk_{word}") for word in ("draft", "old"))
        self.run(f"DROP TABLE IF EXISTS {self.quote(*draft)}, {self.quote(*old)}")
        super().create(draft, types, rows, False)
        moves = [(name, old)] * over_another + [(draft, name)]
        self.run(
            "RENAME TABLE " + ", ".join(f"{self.quote(*a)} TO {self.quote(*b)}" for a, b in moves)
        )
        self.run(f"DROP TABLE IF EXISTS {self.quote(*old)}")

    def define(self, name: Name, types: Types) -> None:
        self.run(
            f"CREATE TABLE {self.quote(*name)} ({self.declared(types)}) "
            f"ENGINE InnoDB CHARSET utf8mb4 COMMENT '{MARK}'"
        )

    def retype(self, name: Name, column: str, kind: sql.types.TypeEngine[Any]) -> None:
        """Readers see the old rows in the new type, so only text is safe to change to."""
        if isinstance(kind, sql.String):
            self.run(f"ALTER TABLE {self.quote(*name)} MODIFY {self.declared({column: kind})}")
        elif not isinstance(self.types(name)[column], sql.String):
            self.retype(name, column, sql.Text())

    def clear(self, name: Name) -> None:
        engine = self.catalogue.get_table_options(name.table, name.schema).get("mysql_engine", "")
        if engine.lower() != "innodb":
            raise DataError(
                f"The table {quoted(name.table)} is {engine}, which has no transactions, so readers "
                "would see a part of its rows. Convert it to InnoDB."
            )
        super().clear(name)
