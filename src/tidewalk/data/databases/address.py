"""A database's URL, which may hold a password. Nothing here needs a database's libraries."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeGuard
from urllib.parse import quote, unquote

from tidewalk.errors import SettingError

_SCHEME = r"(?:jdbc:)?[A-Za-z][\w+]+://"
_HOST = r"(?:\[[\w:.%]+\]|[\w.%-]*)(?::\d*)?"
_SECRET = r"\w*(?:pass|pwd|secret|token)\w*"
_BACKENDS = {"postgres": "postgresql", "mariadb": "mysql"}
_IN_FILES = ("sqlite", "duckdb")
_ENDINGS = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and re.match(_SCHEME, source) is not None


def backend_in(start: bytes) -> str | None:
    """The database whose files begin with these 16 bytes."""
    if start == b"SQLite format 3\0":
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and start.endswith(b"\0\0\0") else None


def without_passwords(text: str) -> str:
    """For text that may echo whatever was typed.

    >>> without_passwords("No postgresql://ann:p@ss@db/shop, nor host=db password='a b'.")
    'No postgresql://ann:***@db/shop, nor host=db password=***.'
    """
    text = re.sub(r"(?i)\b(\w*password|passwd|pwd)=('[^']*'|[^\s&]+)", r"\1=***", text)
    return re.sub(r"(?i)\b((?:postgres|mysql|mariadb)[\w+]*:/+[^\s:/]*):\S*@", r"\1:***@", text)


@dataclass(frozen=True, repr=False)
class Database:
    """A table or a query in a database, to give wherever a file can be given. It prints no password.

    Attributes:
        url: Such as ``sqlite:///shop.db``. It may name the table itself, as in ``?table=orders``.
        table: A table or a view, as ``orders`` or ``sales.orders``.
        query: One SELECT, in place of a table.
    """

    url: str
    table: str | None = None
    query: str | None = None

    def __post_init__(self) -> None:
        if not is_url(self.url):
            raise SettingError("A database's URL looks like sqlite:///shop.db or postgresql://…")
        if self.table is None and self.query is None:
            object.__setattr__(self, "table", dict(self.parameters).get("table"))
        if self.table is not None and self.query is not None:
            raise SettingError(f"Give {self} a table or a query, not both.")

    @classmethod
    def at(cls, path: Path, or_new: bool = False) -> "Database | None":
        """The database that a file is, by its content; with ``or_new``, by its ending too."""
        backend = _ENDINGS.get(path.suffix.lower()) if or_new else None
        with suppress(OSError):
            if path.is_file():
                with path.open("rb") as file:
                    backend = backend_in(file.read(16)) or backend
        return cls(f"{backend}:///{quote(str(path))}") if backend else None

    def __str__(self) -> str:
        scheme, user, password, place = self.parts
        if self.backend not in _IN_FILES and not re.fullmatch(f"{_HOST}(,{_HOST})*(/.*)?", place):
            return f"{scheme}://…"  # there is no telling which part is the password
        return f"{scheme}://{user}{':***' * bool(password)}{'@' * bool(user or password)}{place}"

    def __repr__(self) -> str:
        return f"<{self.described}>"

    @property
    def described(self) -> str:
        """A query is not shown, as it may hold secrets too."""
        return f"the query on {self}" if self.table is None else f"table {self.table!r} of {self}"

    @property
    def backend(self) -> str:
        name = re.split(r"[+:]", self.url.lower().removeprefix("jdbc:"))[0]
        return _BACKENDS.get(name, name)

    @property
    def parts(self) -> tuple[str, str, str, str]:
        """Scheme, user, password and the rest, as typed. People leave @ and / in passwords as is."""
        scheme, _, rest = self._halves[0].partition("://")
        login, _, place = ("", "", rest) if self.backend in _IN_FILES else rest.rpartition("@")
        user, _, password = login.partition(":")
        return scheme, user, password, place

    @property
    def parameters(self) -> list[tuple[str, str]]:
        pairs = (pair.partition("=") for pair in self._halves[1].split("&") if pair)
        return [
            (key, unquote(value.replace("+", " ") if key == "options" else value))
            for key, _, value in pairs
        ]

    @property
    def file(self) -> Path | None:
        if self.backend not in _IN_FILES:
            return None
        return Path(unquote(self.parts[3]).removeprefix("/").removeprefix("file:")).expanduser()

    def or_else(self, table: str | None, query: str | None) -> "Database":
        """With this table or query, unless it has one."""
        is_whole = self.table is not None or self.query is not None
        return self if is_whole else replace(self, table=table, query=query)

    @property
    def place(self) -> object:
        return self.file.resolve() if self.file else self.parts[3].replace(":5432/", "/")

    @property
    def identity(self) -> tuple[object, str]:
        """Equal for the usual spellings of one table."""
        name = (self.table or "").replace('"', "").lower()
        return self.place, name.removeprefix("public.").removeprefix("main.")

    def is_among(self, others: "list[Database]") -> bool:
        return self.identity in [other.identity for other in others]

    def scrubbed(self, text: str) -> str:
        """A driver's message, less this URL's secrets."""
        secrets = [self.parts[2], unquote(self.parts[2])]
        secrets += [value for key, value in self.parameters if re.match(_SECRET, key)]
        for secret in filter(None, secrets):
            text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return text

    @property
    def _halves(self) -> list[str]:
        return [*re.split(r"\?(?=\w+=)", self.url, maxsplit=1), ""]


@dataclass(frozen=True)
class TableTarget:
    """``may_replace`` is the user's word that a table which Tidewalk did not make may go."""

    database: Database
    may_replace: bool = False

    def __post_init__(self) -> None:
        if self.database.table is None:
            raise SettingError(
                f"Say which table of {self.database} to write: give -o a --to-table, or end the "
                "URL in ?table=NAME."
            )

    def __str__(self) -> str:
        return self.database.described

    def beside(self, ending: str) -> "TableTarget":
        """The table whose name is this one's and then ``ending``. The user has said nothing of it."""
        table = str(self.database.table)
        stem = table.removesuffix('"')
        name = stem + ending + table.removeprefix(stem)
        return TableTarget(Database(self.database.url, name))


def file_of(source: str) -> Path | None:
    """What a source is on disk. A server is nothing."""
    return Database(source).file if is_url(source) else Path(source)


def target_of(
    output: str | os.PathLike[str] | Database, table: str | None, may_replace: bool
) -> Path | TableTarget:
    """Where results go. A database's file may stand for its URL."""
    database = Database(output) if is_url(output) else output
    if not isinstance(database, Database):
        if table is None:
            return Path(database)
        if (found := Database.at(Path(database), or_new=True)) is None:
            raise SettingError("--to-table needs a database, as in -o sqlite:///shop.db.")
        database = found
    return TableTarget(database if table is None else Database(database.url, table), may_replace)
