"""PostgreSQL. Rows travel by COPY, as CSV that Polars reads and writes."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl
import psycopg
import sqlalchemy as sql

from tidewalk.data.databases.address import Database
from tidewalk.data.databases.connection import WAIT_SECONDS, Connection, Fetched, Name
from tidewalk.data.databases.servers import CONNECT_SECONDS, url_of

_WRITER_LOCK = 0x7469_6466
_DAYS_TO_2000 = 10_957  # where PostgreSQL counts from
_MOST_DIGITS = 38
_ROWS_AT_ONCE = 2**15
_PARSED: dict[str, Any] = {
    "int2": pl.Int16,
    "int4": pl.Int32,
    "int8": pl.Int64,
    "float4": pl.Float32,
    "float8": pl.Float64,
}
# Times come as their bytes: those are exact in any zone or DateStyle, and quicker than their text.
_SENT_AS = {
    "timestamptz": "timestamptz_send({})",
    "timestamp": "timestamp_send({})",
    "date": "date_send({})",
    "money": "{}::numeric",
    "array": "to_json({})",
}
# A materialized view stands for its tables, and a table shares rows with its parents and partitions.
_IS_BEHIND_LOCKS = """
    WITH RECURSIVE link (one, other) AS (
        SELECT inhrelid, inhparent FROM pg_inherits
        UNION ALL SELECT inhparent, inhrelid FROM pg_inherits
        UNION ALL SELECT ev_class, refobjid FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
    ), source (id) AS (
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()
        UNION SELECT other FROM link JOIN source ON one = id
    )
    SELECT EXISTS (SELECT FROM source WHERE id = %s::oid)
"""


class PostgreSQL(Connection):
    title = "PostgreSQL"
    longest_name = 63

    @classmethod
    def engine(cls, database: Database, writing: bool) -> sql.Engine:
        url = url_of(database, "postgresql+psycopg")
        usual: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "application_name": "tidewalk"}
        if writing and "," in ",".join(url.normalized_query.get("host", ())):
            usual["target_session_attrs"] = "read-write"
        return sql.create_engine(
            url,
            connect_args={key: value for key, value in usual.items() if key not in url.query}
            | {"client_encoding": "utf8", "prepare_threshold": None},  # a pooler may be between
            isolation_level="READ COMMITTED",  # so that a writer who has waited sees why
        )

    def begin(self, writing: bool) -> None:
        if writing:
            # Two writers would each delete only the rows that they see, and leave both lists.
            self.run(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
            self.run(f"SET LOCAL lock_timeout = '{WAIT_SECONDS}s'")
        else:
            self.run("SET TRANSACTION READ ONLY")
            self.run("SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3")

    def schemas(self) -> list[str]:
        return list(self.run("SELECT nspname FROM pg_namespace").scalars())

    def views(self, schema: str | None) -> list[str]:
        others = self.catalogue.get_materialized_view_names(schema)
        foreign = self.catalogue.get_foreign_table_names(schema)  # type: ignore[attr-defined]
        return [*super().views(schema), *others, *foreign]

    def identity(self) -> object:
        own = "SELECT oid, datname FROM pg_database WHERE datname = current_database()"
        return tuple(self.run(own).one())

    def table_key(self, name: Name) -> str:
        found = self.driver.execute("SELECT %s::regclass::oid", [self.quote(*name)])
        return str(found.fetchone()[0])

    def reads(self, query: str, table_key: str) -> bool:
        """Planning a query locks all that it reads, but for what a function reads once it runs."""
        counting = f"SELECT count(*) FROM ({query}) AS q"
        plan = self.driver.execute(f"EXPLAIN {counting}", binary=True).fetchall()
        if re.search("Function Scan|ProjectSet", str(plan)):
            self.driver.execute(counting, binary=True)
        return self.driver.execute(_IS_BEHIND_LOCKS, [table_key]).fetchone()[0]

    def fetch(self, query: str) -> Fetched:
        # A binary result takes the extended protocol, which refuses a second statement.
        shape = self.driver.execute(f"SELECT * FROM ({query}) AS q LIMIT 0", binary=True)
        names, kinds = [one.name for one in shape.description], self._kinds(shape.description)
        own = [f"c{position}" for position in range(len(names))]
        cells = [_SENT_AS.get(kind, "{}").format(c) for c, kind in zip(own, kinds, strict=True)]
        chunks = self._copied(f"SELECT {', '.join(cells)} FROM ({query}) AS q ({', '.join(own)})")
        rows = pl.concat(_parsed(chunk, dict(zip(own, kinds, strict=True))) for chunk in chunks)
        return Fetched(
            [
                (_OF_WHOLE[kind](column) if kind in _OF_WHOLE else column).alias(name)
                for column, kind, name in zip(rows, kinds, names, strict=True)
            ],
            [name for name, kind in zip(names, kinds, strict=True) if kind == "uuid"],
        )

    def load(self, name: Name, rows: pl.DataFrame) -> None:
        rows = rows.with_columns(
            (r"\x" + pl.col(column).bin.encode("hex")).alias(column)
            for column in rows.select(pl.col(pl.Binary)).columns
        )
        statement = f"COPY {self.quote(*name)} ({self.listed(rows.columns)}) FROM STDIN CSV"
        with self.driver.cursor() as cursor, cursor.copy(statement) as copy:
            for some in rows.iter_slices(_ROWS_AT_ONCE):
                text = io.BytesIO()  # unquoted, a lone \. would end the data
                some.write_csv(text, include_header=False, quote_style="non_numeric")
                copy.write(text.getbuffer())

    def retype(self, name: Name, column: str, kind: sql.types.TypeEngine[Any]) -> None:
        self.clear(name)
        with self.connection.begin_nested():  # a view may forbid it, and the caller may go on
            self.run(
                f"ALTER TABLE {self.quote(*name)} ALTER {self.quote(column)} "
                f"TYPE {self.spelled(kind)} USING NULL"
            )

    def _kinds(self, columns: list[psycopg.Column]) -> list[str]:
        oids = [column.type_code for column in columns]
        known = dict(
            self.driver.execute(
                "SELECT oid, CASE typcategory WHEN 'A' THEN 'array' ELSE typname END"
                " FROM pg_type WHERE oid = ANY(%s::oid[])",
                [oids],
            )
        )
        return [known[oid] for oid in oids]

    def _copied(self, query: str) -> Iterator[bytes]:
        """Some rows at a time, so that they are parsed while the server makes the next.

        A row is a message, and psycopg's own loop over them takes twice as long as libpq's calls.
        """
        link = self.driver.pgconn
        result = link.exec_(f"COPY ({query}) TO STDOUT CSV".encode())
        is_open = result.status == psycopg.pq.ExecStatus.COPY_OUT
        while is_open:
            data = io.BytesIO()
            receive, keep = link.get_copy_data, data.write
            for _ in range(_ROWS_AT_ONCE):
                if not keep(receive(0)[1]):
                    is_open, (result,) = False, iter(link.get_result, None)
                    break
            yield data.getvalue()
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)


def _parsed(data: bytes, kinds: dict[str, str]) -> pl.DataFrame:
    schema = {name: _PARSED.get(kind, pl.String) for name, kind in kinds.items()}
    rows = pl.read_csv(data, has_header=False, schema=schema, raise_if_empty=False)
    return rows.with_columns(
        _OF_PARTS[kind](rows[name]) for name, kind in kinds.items() if kind in _OF_PARTS
    )


def _bytes(cells: pl.Series) -> pl.Series:
    return cells.str.slice(2).str.decode("hex")


def _counted(cells: pl.Series, width: Any, per_day: int, dtype: pl.DataType) -> pl.Series:
    """'infinity' is no time."""
    count = pl.first().bin.reinterpret(dtype=width, endianness="big")
    finite = count.is_between(width.min(), width.max(), closed="none")
    since_1970 = pl.when(finite).then(count + _DAYS_TO_2000 * per_day)
    return _bytes(cells).to_frame().select(since_1970.cast(dtype)).to_series()


def _numeric(cells: pl.Series) -> pl.Series:
    """Exact where 38 digits can be, since ids are often NUMERIC. Longer whole numbers stay text."""
    length, point = cells.str.len_bytes(), cells.str.find(".", literal=True)
    scale: Any = (length - point - 1).max() or 0
    whole: Any = point.fill_null(length).max() or 0
    if whole + scale > _MOST_DIGITS:
        return cells.cast(pl.Float64) if scale else cells
    return cells.cast(pl.Decimal(_MOST_DIGITS, scale), strict=False)  # NaN becomes empty


def _lists(cells: pl.Series) -> pl.Series:
    """JSON arrays of plain values. Records stay text, which the reader opens if it needs them."""
    if cells.str.contains(r"^([^\[]|\[\s*[\[{])").any():
        return cells
    with suppress(pl.exceptions.PolarsError):
        has_text = cells.str.contains(r'[".a-z]').any()
        return cells.str.json_decode(pl.List(pl.String if has_text else pl.Int64))
    return cells


_instants = partial(_counted, width=pl.Int64, per_day=86_400 * 10**6)
_OF_PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "timestamptz": partial(_instants, dtype=pl.Datetime("us", "UTC")),
    "timestamp": partial(_instants, dtype=pl.Datetime("us")),
    "date": partial(_counted, width=pl.Int32, per_day=1, dtype=pl.Date()),
    "bool": lambda cells: cells == "t",
    "bytea": _bytes,
}
# These choose a type from all of a column's cells.
_OF_WHOLE = {
    "numeric": _numeric,
    "money": _numeric,
    "array": _lists,
    "json": _lists,
    "jsonb": _lists,
}
