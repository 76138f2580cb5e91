"""The flags that name a database's tables, to read or to write."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, TypedDict

from tidewalk.data.databases.address import Database, TableTarget, is_url, target_of
from tidewalk.errors import SettingError

Destination = Path | TableTarget


class TableOptions(TypedDict, total=False):
    to_table: Annotated[str, "With -o URL: the table whose rows to replace, in one transaction."]
    replace_table: Annotated[bool, "Replace it even if Tidewalk did not make it."]


def drop_overruled(given: dict[str, Any], configured: Collection[str]) -> None:
    """A config file's table gives way to a flag's query, and to a file in place of the database."""
    sources = [given.get(name) for name in ("source", "newer", "events")]
    for prefix, read in ("", sources), ("items_", [given.get("items") or given.get("source")]):
        pair = {prefix + "table", prefix + "query"}
        is_typed = any(given.get(name) is not None for name in pair.difference(configured))
        if (own := pair.intersection(configured)) and (is_typed or not _has_database(read)):
            given.update(dict.fromkeys(own))
    if "to_table" in configured and not _has_database([given.get("output")], writing=True):
        given["to_table"] = None


def with_destinations(given: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """``names`` are the flags that say where a table of results goes."""
    for name, value in given.items():
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path) and re.match(r"[A-Za-z][\w+]+:/", path.as_posix()):
                flag = "MODEL" if name == "saved" else "--" + name.replace("_", "-")
                raise SettingError(f"{flag} takes a file here, and not a URL.")
    if given.get("to_table") is not None and given.get("output") is None:
        raise SettingError("--to-table needs a database, as in -o sqlite:///shop.db.")
    may_replace = bool(given.get("replace_table"))
    return given | {
        name: target_of(given[name], given["to_table"] if name == "output" else None, may_replace)
        for name in names
        if given[name] is not None
    }


def tables_read(given: dict[str, Any], databases: list[Database]) -> list[Database]:
    """Each table that the command may read from these databases."""
    tables = [given.get(name) for name in ("table", "items_table", "lists_table", "control_table")]
    return [one.or_else(table, None) for one in databases for table in tables]


def _has_database(values: list[Any], writing: bool = False) -> bool:
    singles = [one for value in values for one in (value if isinstance(value, list) else [value])]
    return any(is_url(one) or Database.at(Path(one), writing) for one in singles if one)
