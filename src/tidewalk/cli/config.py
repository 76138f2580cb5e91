"""Read commands' options from a TOML file."""

import tomllib
from collections.abc import Collection
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tidewalk.data.database_url import is_url
from tidewalk.errors import DataError, SettingError, refuse_unknown

_PARAMETERS = {"for": "for_users", "m": "model", "o": "output", "range": "ranges"}
NAMED = ("placements", "experiments")
"""The tables of a config file that hold a table for each name."""


@dataclass(frozen=True)
class Config:
    """The options in a config file.

    Top-level keys serve every command that has the option; a ``[command]`` table overrules them.
    """

    shared: dict[str, Any]
    sections: dict[str, dict[str, Any]]
    flags: dict[str, list[str]]
    """The options that each command has."""
    named: dict[str, dict[str, Any]]
    """Those of `NAMED` that the file has."""

    @classmethod
    def read(cls, path: Path, flags: dict[str, list[str]]) -> "Config":
        from tidewalk.io.formats.content import decode, read_file

        try:
            content = tomllib.loads(decode(read_file(path), str(path))[0][:].decode())
        except tomllib.TOMLDecodeError as error:
            raise DataError(f"{path} is not valid TOML: {error}.") from error
        _refuse_singular(path, content)
        named = {kind: content.pop(kind) for kind in NAMED if kind in content}
        for kind, tables in named.items():
            if not isinstance(tables, dict) or not all(
                isinstance(t, dict) for t in tables.values()
            ):
                raise SettingError(
                    f"In {path}, each of {kind} needs a table, as [{kind}.NAME] starts."
                )
        sections = {
            key: _renamed(value)
            for key, value in content.items()
            if key in flags and isinstance(value, dict)
        }
        shared = _renamed({key: value for key, value in content.items() if key not in sections})
        refuse_unknown(
            shared,
            {flag for some in flags.values() for flag in some} | {*flags, *NAMED},
            f"option in {path}:",
        )
        for name, section in sections.items():
            refuse_unknown(section, flags[name], f"option of {name} in {path}:")
        return cls(shared, sections, flags, named)

    def options_of(self, command: str) -> dict[str, Any]:
        """The options that apply to one command."""
        shared, own = dict(self.shared), self.sections.get(command, {})
        # The usual log is in the model already, unless it is a database, which goes on growing.
        if command == "update" and not is_url(shared.get("source")):
            shared.pop("source", None)
        # The service makes its store, so the other commands may come before there is one.
        store = str(shared.get("store", "none"))
        if (
            command not in ("serve", "backup", "restore")
            and store != "none"
            and not is_url(store)
            and not Path(store).exists()
        ):
            del shared["store"]
        if command == "remove":  # the log's own table is not what to take out
            shared = {key: value for key, value in shared.items() if key not in ("table", "query")}
        for prefix in "", "items_", "users_":
            if (pair := {prefix + "table", prefix + "query"}) & own.keys():  # either overrules both
                shared = {key: value for key, value in shared.items() if key not in pair}
        return {key: value for key, value in (shared | own).items() if key in self.flags[command]}

    def flags_of(self, command: str, repeatable: list[Any]) -> dict[str, Any]:
        """A command's options as they would have been typed."""
        options = self.options_of(command)
        return {key: _as_flag(key, value, key in repeatable) for key, value in options.items()}


class InUse(NamedTuple):
    """The running command's config file, and the options that it gave since no flag did."""

    config: Config | None = None
    options: Collection[str] = ()


in_use: ContextVar[InUse] = ContextVar("config", default=InUse())  # noqa: B039 (it never changes)


def named_in_config(kind: str) -> dict[str, Any]:
    """The tables of one of `NAMED` in the running command's config file."""
    config = in_use.get().config
    return config.named.get(kind, {}) if config else {}


def _refuse_singular(path: Path, content: dict[str, Any]) -> None:
    """Raise for a table such as [placement.home], which would otherwise pass for an option."""
    for kind in NAMED:
        if isinstance(tables := content.get(kind[:-1]), dict):
            for name, table in tables.items():
                if isinstance(table, dict) and (kind == "placements" or "arms" in table):
                    raise SettingError(f"In {path}, [{kind[:-1]}.{name}] must be [{kind}.{name}].")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _renamed(table: dict[str, Any]) -> dict[str, Any]:
    keys: dict[str, str] = {}
    for key in table:
        if (first := keys.setdefault(_PARAMETERS.get(key, key.replace("-", "_")), key)) != key:
            raise SettingError(f"The config file gives one option twice, as {first} and as {key}.")
    return {name: table[key] for name, key in keys.items()}


def _as_flag(key: str, value: Any, is_repeatable: bool) -> Any:
    """The value as it would have been typed."""
    if isinstance(value, dict):
        value = [f"{name}={part}" for name, part in value.items()]
    if is_repeatable:
        return [str(part) for part in _listed(value)]
    if not isinstance(value, list):
        return value if isinstance(value, bool) else str(value)
    if len(value) > 1 and not key.endswith(("columns", "strengths")):
        raise SettingError(
            f"This command takes one value for {key}, and the config file gives {len(value)}."
        )
    return ",".join(map(str, value))
