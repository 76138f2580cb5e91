"""The one reader behind every command and function that takes events."""

import logging
from dataclasses import replace
from typing import Unpack, cast

import numpy as np
import polars as pl

from tidewalk.data.frames import library_of
from tidewalk.data.ids import Coded, as_text
from tidewalk.data.log import Events
from tidewalk.data.read.filters import below_user_mean, too_rare
from tidewalk.data.read.item_table import count_matches, item_table, open_item_table
from tidewalk.data.read.names import Roles, find_column
from tidewalk.data.read.numbers import is_blank, parse_numbers
from tidewalk.data.read.options import ReadOptions, each
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.sources import Source, open_tables
from tidewalk.data.read.strengths import read_strengths
from tidewalk.data.read.tags import split_tags
from tidewalk.data.read.times import absurd_times, parse_instant, parse_times
from tidewalk.data.read.where import rows_where
from tidewalk.durations import format_instant
from tidewalk.errors import DataError, SettingError, quoted, refuse_unknown
from tidewalk.runtime.jit import Array
from tidewalk.runtime.threads import in_parallel

logger = logging.getLogger("tidewalk")

WHOLE_LOG_FILTERS = ("above_user_mean", "min_user_events", "min_item_events")
_NOT_REMEMBERED = (
    *WHOLE_LOG_FILTERS,
    "at",
    "items",
    "item_columns",
    "encoding",
    "sheet",
    "skip_bad_rows",
)


def read(source: Source, **options: Unpack[ReadOptions]) -> Events:
    """Read a log of who chose what and when.

    Args:
        source: A path, a glob pattern, ``"-"`` for standard input, an open file, a pandas,
            Polars or Arrow table, or a list of these.
        **options: The command line's reading options, with ``_`` for ``-``.

    >>> read(pl.DataFrame({"user": ["ann"], "item": ["tea"], "time": ["2024-01-31"]}))
    <1 events, 1 users, 1 items, 2024-01-31 00:00:00 to 2024-01-31 00:00:00>
    """
    return read_events(source, options)


def read_events(
    source: Source, options: ReadOptions, baskets: bool = False, earlier: Events | None = None
) -> Events:
    """With ``baskets``, each basket stands as a user, so guests' rows are kept.

    With ``earlier``, the source continues that log: it is read the same way, and may be empty.
    """
    refuse_unknown(options, ReadOptions.__annotations__)
    options = cast(
        ReadOptions, {k: v for k, v in options.items() if v is not None and v is not False}
    )
    if isinstance(source, Events):
        if options:
            raise SettingError(f"{next(iter(options))} applies at reading; these events are read.")
        return source
    remembered = {} if earlier is None else dict(earlier.read_with)
    habits = remembered.pop("habits", None)
    soft = frozenset(remembered.keys() - options.keys())
    options = cast(ReadOptions, remembered | options)
    roles = Roles.of_log(options, baskets, soft | {"item_col"} if "items" in options else soft)
    skip_bad = options.get("skip_bad_rows", False)
    rows = Rows(open_tables(source, roles, options), roles, skip_bad, habits)
    item_rows = open_item_table(options)
    for role, name in roles.given.items():
        is_optional = name == "none" or (f"{role}_col" in soft and role != "strength")
        tables = rows.tables + (item_rows.tables if item_rows else [])
        if not is_optional and not any(find_column(name, table.frame.columns) for table in tables):
            raise roles.missing(role, rows.tables[0].frame.columns, rows.tables[0].name)

    events = _usable_events(rows, options, roles)
    if not events and earlier is None:
        name, causes = rows.tables[0].name, _causes(rows)
        raise DataError(
            f"No events are left in {name}. Skipped: {causes}."
            if causes
            else f"There are no events in {name}: it is empty."
        )
    notes = _notes(rows, events, roles)
    if item_rows:
        table = item_table(item_rows, options)
        known = events.items if earlier is None else earlier.merged(events).items
        matches = count_matches(table, known, item_rows.tables[0].name)
        notes.append(f"{_layout(item_rows, roles)} It has {matches:,} of the log's items.")
        events = replace(events, item_table=table)
    if options.get("title_tags") and earlier is None and events.catalogue.titles is None:
        raise SettingError("--title-tags needs titles: give --title-col or --items.")
    for note in notes:
        logger.info(note)
    first = source[0] if isinstance(source, list | tuple) else source
    return replace(
        events,
        title_tags=options.get("title_tags", False),
        library=library_of(first) or "polars",
        notes=tuple(notes),
        hindsight=tuple(name for name in WHOLE_LOG_FILTERS if name in options),
        read_with={name: value for name, value in options.items() if name not in _NOT_REMEMBERED}
        | ({"habits": dict(rows.habits)} if rows.habits else {}),
    )


def _usable_events(rows: Rows, options: ReadOptions, roles: Roles) -> Events:
    user, item = in_parallel(rows.coded, ("user", "item"), None if len(rows.kept) > 100_000 else 1)
    time_cells = rows.cells("time")
    if (unnamed := (user.codes < 0) & (item.codes < 0)).any():
        unnamed[unnamed] = is_blank(time_cells.filter(unnamed)).to_numpy()
        rows.kept &= ~unnamed  # empty rows are no loss, so they are not counted
    rows.drop(user.codes < 0, f"no {roles.user_flag[2:-4]}")
    rows.drop(item.codes < 0, "no item")
    times = parse_times(time_cells, options, rows.habits)
    if "time_format" in roles.soft and times.is_null().all():
        times = parse_times(time_cells, {}, rows.habits)
    advice = (
        "It does not fit --time-format."
        if "time_format" in options
        else "If it is one, give --time-format."
    )
    rows.refuse_unread("time", time_cells, times, f" {advice}")
    if times.has_nulls():
        rows.drop(times.is_null().to_numpy(), "no time")
    time = times.fill_null(0).to_numpy(writable=True)

    if rows.has("quantity"):
        rows.drop(_returns(rows, options), "quantity of 0 or less")
    strength = read_strengths(rows, options)
    if "at" in options:
        at = parse_instant(options["at"], "--at", {**options, "habits": rows.habits})
        rows.drop(time > at, "after --at")
    for condition in each(options.get("where", [])):
        rows.drop(~rows_where(condition, rows, times, options.get("decimal")), "--where")
    if not options.get("keep_odd_times"):
        _refuse_absurd(rows, time, time_cells)
    _filter_ratings(rows, user, options)
    if rows.kept.any() and ("min_user_events" in options or "min_item_events" in options):
        rare, kept = np.zeros(len(time), bool), rows.kept
        least = options.get("min_user_events", 0), options.get("min_item_events", 0)
        rare[kept] = too_rare(time[kept], user.codes[kept], item.codes[kept], *least)
        rows.drop(rare, "too few events of their user or item")

    columns = {"user": user, "item": item}
    if rows.has("tags"):
        columns["tags"] = split_tags(rows.coded("tags"), options)
    for role in filter(rows.has, ("title", "group")):
        coded = rows.coded(role)
        columns[role] = Coded.from_labels(coded.codes, as_text(coded.ids.values))
    events = Events(time, columns, strength)
    return (events if rows.kept.all() else events.take(rows.kept)).in_time_order()


def _returns(rows: Rows, options: ReadOptions) -> Array:
    cells = rows.cells("quantity")
    # Only the sign matters, and that is the same whichever mark is the decimal one.
    quantity = parse_numbers(cells, ".").fill_null(parse_numbers(cells, ","))
    rows.refuse_unread("quantity", cells, quantity, " To ignore it, pass --quantity-col none.")
    return quantity.to_numpy() <= 0


def _refuse_absurd(rows: Rows, time: Array, cells: pl.Series) -> None:
    absurd = np.zeros(len(time), bool)
    kept = slice(None) if rows.kept.all() else rows.kept
    absurd[kept] = absurd_times(time[kept])

    def complaint(row: int) -> str:
        usual = time[rows.kept & ~absurd]
        return (
            f"the time {quoted(cells[row])} ({format_instant(time[row])}) is decades away from the "
            f"rest, which run from {format_instant(usual.min())} to {format_instant(usual.max())}. "
            "It would distort windows and decay; if it is right, pass --keep-odd-times."
        )

    rows.refuse(absurd, "time decades away from the rest", complaint)


def _filter_ratings(rows: Rows, user: Coded, options: ReadOptions) -> None:
    if "min_rating" not in options and "above_user_mean" not in options:
        return
    if not rows.has("rating"):
        raise DataError("The rating filters need a column of ratings. Name it with --rating-col.")
    cells = rows.cells("rating")
    parsed = parse_numbers(cells, options.get("decimal"), rows.habits)
    rows.refuse_unread("rating", cells, parsed, "")
    rating, before = parsed.to_numpy(), rows.kept.copy()
    if "min_rating" in options:
        rows.drop(~(rating >= options["min_rating"] - 1e-9), "below --min-rating")
    if "above_user_mean" in options:
        rows.drop(below_user_mean(rating, user, before), "below their user's mean rating")


def _causes(rows: Rows) -> str:
    overlong = sum(table.malformed_rows for table in rows.tables)
    counts = {"malformed": overlong, **rows.dropped}
    return ", ".join(f"{count:,} ({cause})" for cause, count in counts.items() if count)


def _layout(rows: Rows, roles: Roles) -> str:
    table, others = rows.tables[0], len(rows.tables) - 1
    words = {"user": roles.user_flag[2:-4]}
    columns = ", ".join(
        f"{words.get(role, role)}={quoted(name)}" for role, name in rows.columns[0].items()
    )
    return (
        f"Read {table.name}{f' and {others} more' if others else ''} ({table.format}): {columns}."
    )


def _notes(rows: Rows, events: Events, roles: Roles) -> list[str]:
    span = " to ".join(map(format_instant, events.time[[0, -1]] if events else []))
    used = f"Used {len(events):,} row{'s' * (len(events) != 1)}" + (
        f", from {span} UTC." if span else "."
    )
    notes = [_layout(rows, roles), used + (f" Skipped {_causes(rows)}." if _causes(rows) else "")]
    for role, ids in ("user", events.users), ("item", events.items):
        if len(rounded := ids.text.filter(ids.text.str.contains(r"^\d([.,]\d+)?E\+\d\d$"))):
            notes.append(
                f"A spreadsheet seems to have rounded {role} ids such as {quoted(rounded[0])}, so "
                "distinct ones may have merged. Export that column as text."
            )
        if len(ids) and ids.text[0].endswith(".0") and ids.text.str.ends_with(".0").all():
            notes.append(
                f"Every {role} id ends in .0, as {quoted(ids.text[0])} does, and matches only as "
                "written. pandas does that to integers with gaps; export the column as Int64."
            )
    if events and events.time[-1] > events.now:
        notes.append(
            f"The log ends at {format_instant(events.now)}, but for {(events.time > events.now).sum():,} "
            "stray events long after. They count as happening then."
        )
    return notes
