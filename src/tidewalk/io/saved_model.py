"""Save and load a fitted model, as a zip of JSON and Parquet. Nothing in it is code."""

import io
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tidewalk.data.changes.aliases import Aliases
from tidewalk.data.changes.erasure import Erasure
from tidewalk.data.events import Events
from tidewalk.data.follows import Follows
from tidewalk.data.ids import Coded, Ids
from tidewalk.data.items.item_table import (
    HIDDEN,
    ITEM_TABLE_TYPES,
    Feed,
    attributes_of,
    with_attributes,
)
from tidewalk.data.kinds import NEGATIVE_QUANTITY, Role
from tidewalk.data.raw_rows import Record
from tidewalk.data.reading import Reading
from tidewalk.data.sessions.visits import SESSION_GAP
from tidewalk.errors import DataError, TidewalkError
from tidewalk.io.write.existing import Content
from tidewalk.io.write.overwrite import check_file, output_file
from tidewalk.runtime.files import PathLike, check_ending, is_url_as_path, refuse_url
from tidewalk.runtime.memory import require_memory
from tidewalk.runtime.threads import in_parallel

FORMAT_VERSION = 3
MANIFEST = "tidewalk.json"
_INACTIVE = "inactive/"
_NUMBERS = {"strength": pl.Float64, "quantity": pl.Float32, "role": pl.Int8}


def is_saved_model(path: PathLike) -> bool:
    """Whether a file is a saved model, by its name or its first member, even if it is cut off."""
    if is_url_as_path(path) or not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        return Path(path).suffix == ".tidewalk" or file.read(64)[30:].startswith(MANIFEST.encode())


def check_target(path: PathLike) -> None:
    """Refuse a path that a model may not be saved to."""
    if not is_saved_model(path):
        check_ending(path, "a saved model", ".tidewalk", ".zip")
    check_file(path, Content.MODEL)


def reading_of(path: PathLike) -> dict[str, Any]:
    """A saved model's `Events.read_with`, without loading its events. Empty if it is damaged."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # `read` says what is wrong
        return dict(json.loads(archive.read(MANIFEST))["read_with"])
    return {}


def has_erasures(path: PathLike) -> bool:
    """Whether a file is a saved model from which users were removed."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return bool(json.loads(archive.read(MANIFEST))["erasures"])
    return False


def write(path: PathLike, spec: str, events: Events, learnt: Any) -> None:
    """Save a model to a path that has passed `check_target`."""
    manifest = {
        "format": FORMAT_VERSION,
        "model": spec,
        "learnt": learnt,
        "title_tags": events.title_tags,
        "has_items": events.item_table is not None,
        "library": events.library,
        "hindsight": events.hindsight,
        "read_with": events.read_with,
        "session_gap": events.session_gap,
        "roles": events.roles,
        "source": events.reading.source,
        "item_feeds": events.reading.item_feeds,
        "user_feeds": events.reading.user_feeds,
        "erasures": [(one.id_hash, one.until, sorted(one.ahead)) for one in events.erasures],
    }
    rows = events.rows
    tables = _tables_of(rows, "") | (
        _tables_of(events.inactive, _INACTIVE) if events.inactive else {}
    )
    if events.item_table is not None:
        tables["items"] = events.item_table
    if events.user_table is not None:
        tables["users"] = events.user_table
    if events.follows is not None:
        tables["follows"] = events.follows.table
    if events.removed is not None:
        tables["removed"] = pl.DataFrame({"hash": events.removed})
    if aliases := events.reading.aliases.among(rows.columns):
        tables["aliases"] = aliases.table
    with output_file(path, Content.MODEL) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest, default=_plain))
        for name, data in zip(tables, in_parallel(_as_parquet, [*tables.values()]), strict=True):
            archive.writestr(zipfile.ZipInfo(f"{name}.parquet"), data)


def _as_parquet(table: pl.DataFrame) -> memoryview:
    parquet = io.BytesIO()
    table.write_parquet(parquet, compression="lz4", statistics=False)
    return parquet.getbuffer()


def read(path: PathLike) -> tuple[str, Events, Any]:
    """Load a saved model's spec, its events, and what it learnt."""
    refuse_url(path)
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            require_memory(2 * size, f"Loading {path}", "Use a larger machine.")
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] > FORMAT_VERSION:
                raise DataError(
                    f"{path} has format {manifest['format']}, and this Tidewalk reads up to "
                    f"{FORMAT_VERSION}. Upgrade Tidewalk to open it."
                )
            return manifest["model"], _events(archive, _migrated(manifest)), manifest["learnt"]
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except TidewalkError:
        raise
    except Exception as error:  # damage can surface as nearly any error of zip, JSON or Parquet
        raise DataError(
            f"{path} is damaged, or is not a saved Tidewalk model ({error})."
        ) from error


def _migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Bring the manifest of an older format up to date."""
    options = manifest["read_with"]
    if manifest["format"] == 1:  # it knew no kinds or visits, and later events are read as its own
        options |= dict.fromkeys(("kind_col", "session_col", "basket_col"), "none")
        options["kinds"] = f"{NEGATIVE_QUANTITY}=ignore"
    habits = options.setdefault("habits", {})
    if manifest["format"] < 3 and "item column" not in habits:  # format 1, perhaps saved again
        habits["columns by name"] = "yes"
        options |= {"missing": options.get("missing", "none"), "charges": "none"}
    return {
        "session_gap": SESSION_GAP,
        "roles": {},
        "erasures": [],
        "source": "",
        "item_feeds": [],
        "user_feeds": [],
    } | manifest


def _events(archive: zipfile.ZipFile, manifest: dict[str, Any]) -> Events:
    def table(name: str) -> pl.DataFrame:
        return pl.read_parquet(archive.read(f"{name}.parquet"))

    record, members = _record(table, ""), archive.namelist()
    if not _is_sound(record):
        raise ValueError("its events are inconsistent")
    item_table = None
    if manifest["has_items"]:
        item_table = table("items")
        item_table = with_attributes(
            item_table.select("item", *ITEM_TABLE_TYPES, *{HIDDEN} & {*item_table.columns}),
            attributes_of(item_table),
        )
    events = Events(
        record.time,
        record.columns,
        item_table=item_table,
        user_table=table("users") if "users.parquet" in members else None,
        follows=Follows.of(table("follows")) if "follows.parquet" in members else None,
        title_tags=manifest["title_tags"],
        library=manifest["library"],
        reading=Reading(
            manifest["read_with"],
            manifest["roles"],
            Aliases(table("aliases")) if "aliases.parquet" in members else Aliases(),
            tuple(manifest["hindsight"]),
            source=manifest["source"],
            item_feeds=tuple(Feed(*one) for one in manifest["item_feeds"]),
            user_feeds=tuple(Feed(*one) for one in manifest["user_feeds"]),
        ),
        inactive=_record(table, _INACTIVE) if f"{_INACTIVE}events.parquet" in members else None,
        removed=table("removed")["hash"].to_numpy() if "removed.parquet" in members else None,
        session_gap=int(manifest["session_gap"]),
        erasures=tuple(
            Erasure(key, int(until), frozenset(ahead)) for key, until, ahead in manifest["erasures"]
        ),
    ).with_rows(record)
    if not events:
        raise ValueError("none of its events count")
    return events


def _tables_of(rows: Record, folder: str) -> dict[str, pl.DataFrame]:
    columns = {"time": rows.time} | {name: column.codes for name, column in rows.columns.items()}
    columns |= {name: getattr(rows, name) for name in _NUMBERS if getattr(rows, name) is not None}
    ids = {f"{folder}ids/{name}": c.ids.values.to_frame("id") for name, c in rows.columns.items()}
    return {f"{folder}events": pl.DataFrame(columns)} | ids


def _record(table: Callable[[str], pl.DataFrame], folder: str) -> Record:
    rows = table(f"{folder}events")
    numbers = {
        name: rows[name].cast(dtype).to_numpy(writable=True)
        for name, dtype in _NUMBERS.items()
        if name in rows
    }
    columns = {
        name: Coded(
            rows[name].cast(pl.Int32).to_numpy(writable=True),
            Ids(table(f"{folder}ids/{name}")["id"]),
        )
        for name in rows.columns
        if name not in ("time", *_NUMBERS)
    }
    is_in_range = all(c.codes.min() >= -1 and c.codes.max() < len(c.ids) for c in columns.values())
    if any(rows.null_count().row(0)) or not is_in_range:
        raise ValueError("its events are inconsistent")
    return Record(rows["time"].cast(pl.Int64).to_numpy(), columns, **numbers)


def _is_sound(rows: Record) -> bool:
    """Whether loaded rows are in order and in range, since kernels do not check their indices."""
    if not rows or (rows.time[1:] < rows.time[:-1]).any():
        return False
    is_log_in = rows.columns["item"].codes < 0
    if is_log_in.any() and (rows.role is None or (rows.role[is_log_in] != Role.SHOWN).any()):
        return False
    for column in rows.columns["user"], rows.columns["item"]:
        is_used = np.zeros(len(column.ids) + 1, bool)  # with a last place for empty cells
        is_used[column.codes] = True
        if not is_used[:-1].all():
            return False
    return bool(
        ("basket" in rows.columns or rows.has_person.all())
        and (rows.strength is None or (np.isfinite(rows.strength) & (rows.strength > 0)).all())
        and (rows.quantity is None or not (rows.quantity < 0).any())
        and (rows.role is None or Role.GOAL <= rows.role.min() <= rows.role.max() < Role.IGNORE)
    )


def _plain(value: Any) -> Any:
    """Convert NumPy numbers and mappings among the reading options for JSON."""
    return value.tolist() if hasattr(value, "tolist") else dict(value)
