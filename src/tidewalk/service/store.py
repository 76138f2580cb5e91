"""One durable, ordered stream of changes, in SQLite or PostgreSQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from itertools import chain
from typing import Any, NamedTuple

import sqlalchemy as sql
from filelock import FileLock, Timeout

from tidewalk.errors import DataError, SettingError, TidewalkError

SCHEMA_VERSION = 1
EVENT, ITEM, ERASURE = 0, 1, 2

_TIMEOUT_SECONDS = 5
_SET_UP_LOCK = 0x7469_6465
_SQLITE_PRAGMAS = "journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"

_tables = sql.MetaData()
_head = sql.Table(
    "tidewalk_head",
    _tables,
    sql.Column("version", sql.Integer, nullable=False),
    sql.Column("seq", sql.BigInteger, nullable=False),
)
_changes = sql.Table(
    "tidewalk_changes",
    _tables,
    sql.Column(
        "seq",
        sql.BigInteger().with_variant(sql.Integer, "sqlite"),
        primary_key=True,
        autoincrement=False,
    ),
    sql.Column("kind", sql.SmallInteger, nullable=False),
    sql.Column("user_id", sql.Text),
    sql.Column("item_id", sql.Text),
    sql.Column("time_us", sql.BigInteger),
    sql.Column("detail", sql.Text),
    sql.Column("variant", sql.BigInteger),
    # An event is stored once however often it is sent. Other changes have a null here.
    sql.UniqueConstraint("user_id", "item_id", "time_us", "variant"),
)


class StoreUnavailableError(TidewalkError):
    """The database cannot be reached or written now."""


class Change(NamedTuple):
    """An event; an item's new attributes; or an erasure, whose ``user`` is a `fingerprint`.

    ``detail`` is JSON, and ``variant`` tells apart events that differ only in it.
    """

    seq: int
    kind: int
    user: str | None
    item: str | None
    time: int | None
    detail: str | None
    variant: int | None


def fingerprint(text: str) -> str:
    return sha256(text.encode()).hexdigest()


class Store:
    def __init__(self, url: str | sql.URL) -> None:
        try:
            address = sql.make_url(url)
        except (sql.exc.ArgumentError, ValueError) as error:
            raise SettingError(
                "--store must be a file, or a sqlite:// or postgresql:// URL."
            ) from error
        self.is_shared = address.get_backend_name() in ("postgres", "postgresql")
        if not self.is_shared and (
            address.get_backend_name() != "sqlite" or address.database in (None, "", ":memory:")
        ):
            raise SettingError("--store must be a file, or a sqlite:// or postgresql:// URL.")
        self.name = (
            address.set(query={}).render_as_string() if self.is_shared else str(address.database)
        )
        self._engine = _postgresql(address) if self.is_shared else _sqlite(address)
        self._since = (
            sql.select(_changes)
            .where(_changes.c.seq > sql.bindparam("seq"))
            .order_by(_changes.c.seq)
        )
        self._set_up()

    def append(
        self, rows: Sequence[tuple[Any, ...]], erased: str | None = None
    ) -> tuple[list[Change], int]:
        """Store all of the rows, which are `Change` fields after ``seq``, or none.

        Gives the rows as numbered, and how many were new. ``erased``'s events are deleted first.
        """
        with self._transaction() as connection:
            self._take_turn(connection)
            # The head stays locked until the commit, so numbers become visible in order, and a
            # reader that has seen one has seen all before it.
            last = connection.scalar(
                sql.update(_head).values(seq=_head.c.seq + len(rows)).returning(_head.c.seq)
            )
            if erased is not None:
                connection.execute(
                    sql.delete(_changes).where(
                        _changes.c.user_id == erased, _changes.c.kind == EVENT
                    )
                )
            changes = [Change(seq, *row) for seq, row in enumerate(rows, last - len(rows) + 1)]
            stored = self._insert(connection, changes)
        if erased is not None and not self.is_shared:
            with self._transaction() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")  # it holds old pages
        return changes, stored

    def since(self, seq: int) -> list[Change]:
        with self._transaction() as connection:
            return [Change(*row) for row in connection.execute(self._since, {"seq": seq})]

    def close(self) -> None:
        self._engine.dispose()

    def _take_turn(self, connection: Any) -> None:
        """SQLite has no queue: a busy writer takes the lock again while the others sleep."""
        if not self.is_shared:
            with FileLock(f"{self.name}-turn").acquire(6 * _TIMEOUT_SECONDS, 0.002):
                connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _insert(self, connection: Any, rows: Sequence[Change]) -> int:
        """Many rows a statement: after each statement the driver waits for Python's lock."""
        marks, stored = f"({','.join(['%s' if self.is_shared else '?'] * len(Change._fields))})", 0
        for start in range(0, len(rows), 1000):
            some = rows[start : start + 1000]
            stored += connection.exec_driver_sql(
                f"INSERT INTO {_changes.name} VALUES {','.join([marks] * len(some))} ON CONFLICT DO NOTHING",
                tuple(chain.from_iterable(some)),
            ).rowcount
        return stored

    def _set_up(self) -> None:
        with self._transaction() as connection:
            # Replicas may all start at once.
            self._take_turn(connection)
            if self.is_shared:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_SET_UP_LOCK})")
            _head.create(connection, checkfirst=True)
            version = connection.scalar(sql.select(_head.c.version))
            if version is None:
                _changes.create(connection)
                connection.execute(sql.insert(_head).values(version=SCHEMA_VERSION, seq=0))
            elif version > SCHEMA_VERSION:
                raise DataError(
                    f"{self.name} has schema {version}, and this Tidewalk knows up to "
                    f"{SCHEMA_VERSION}. Upgrade Tidewalk to open it."
                )

    @contextmanager
    def _transaction(self) -> Iterator[Any]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except (sql.exc.SQLAlchemyError, Timeout) as error:
            reason = str(getattr(error, "orig", error)).splitlines()[0]
            raise StoreUnavailableError(
                f"The store {self.name} is not available: {reason}"
            ) from error


def _sqlite(address: sql.URL) -> sql.Engine:
    engine = sql.create_engine(address, connect_args={"timeout": _TIMEOUT_SECONDS})

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql(address: sql.URL) -> sql.Engine:
    milliseconds = 1000 * _TIMEOUT_SECONDS
    timeouts = {"connect_timeout": _TIMEOUT_SECONDS, "tcp_user_timeout": milliseconds}
    engine = sql.create_engine(
        address.set(drivername="postgresql+psycopg"),
        connect_args={key: value for key, value in timeouts.items() if key not in address.query},
        paramstyle="format",
        pool_timeout=_TIMEOUT_SECONDS,
    )

    @sql.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        # A replica that hangs while it holds the head must not stop the others.
        connection.execute(
            f"SET lock_timeout = {milliseconds}; SET idle_in_transaction_session_timeout = {2 * milliseconds}"
        )
        connection.execute("SET synchronous_commit = on")
        connection.commit()

    return engine
