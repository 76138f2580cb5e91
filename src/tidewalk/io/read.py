"""Read a log into `Events`. Every command and function that takes events comes through here."""

import logging
from dataclasses import replace
from hashlib import sha256
from typing import Unpack, cast

import numpy as np
import polars as pl

from tidewalk.data.changes.aliases import Aliases
from tidewalk.data.events import Events
from tidewalk.data.frames import library_of
from tidewalk.data.ids import Coded, Ids, stack_ids
from tidewalk.data.kinds import Role
from tidewalk.data.origin import Origin
from tidewalk.data.raw_rows import Record
from tidewalk.data.reading import Reading
from tidewalk.data.sessions.visits import SESSION_GAP, owners, with_guests
from tidewalk.data.time_zones import is_fixed
from tidewalk.data.untimed import in_steps
from tidewalk.durations import format_instant, micros, parse_duration
from tidewalk.errors import DataError, SettingError, counted, quoted, refuse_unknown
from tidewalk.io.events.charges import Lines, find_charges
from tidewalk.io.events.child_lines import drop_child_lines
from tidewalk.io.events.credit_columns import list_column, value_column
from tidewalk.io.events.exported import exported_kinds, exported_options, is_exported, unguarded
from tidewalk.io.events.expressions import read_amounts, rows_where
from tidewalk.io.events.filters import too_rare
from tidewalk.io.events.identities import in_one_spelling, read_identities
from tidewalk.io.events.kinds import Kinds, read_kinds
from tidewalk.io.events.notes import are_all_faulty, causes, layout, reading_notes, source_name
from tidewalk.io.events.ratings import filter_ratings, rating_column
from tidewalk.io.events.rows import Rows
from tidewalk.io.events.stand_in_times import positions
from tidewalk.io.events.strengths import read_strengths
from tidewalk.io.formats.database import with_tables_named
from tidewalk.io.formats.sources import Source, open_tables
from tidewalk.io.formats.table import Table
from tidewalk.io.new_shop import blank_log, is_missing
from tidewalk.io.options import ReadOptions, each
from tidewalk.io.parsing.numbers import is_blank
from tidewalk.io.parsing.tags import split_tags
from tidewalk.io.parsing.times import absurd_times, parse_instant, parse_times, written_zone
from tidewalk.io.schema.names import Roles, find_column
from tidewalk.io.store.attaching import with_store
from tidewalk.io.tables.follows import read_follows
from tidewalk.io.tables.item_table import attribute_note, count_matches, item_table, open_item_table
from tidewalk.io.tables.user_table import read_users
from tidewalk.runtime.jit import Array

logger = logging.getLogger("tidewalk")

WHOLE_LOG_FILTERS = ("above_user_mean", "min_user_events", "min_item_events")
_OF_A_LINE = ("user", "session", "basket", "item", "kind", "source")
_NOT_REMEMBERED = (
    *WHOLE_LOG_FILTERS,
    "at",
    "store",
    "order_by",
    "items",
    "item_columns",
    "users",
    "user_columns",
    "follows",
    "follows_columns",
    "encoding",
    "sheet",
    "skip_bad_rows",
    "session_gap",
)


def read(source: Source = None, **options: Unpack[ReadOptions]) -> Events:
    """Read a log of who chose what and when.

    Args:
        source: A path, a glob pattern, ``"-"`` for standard input, a database's URL, an open
            file, a pandas, Polars or Arrow table, or a list of these. A new shop has none, and
            gives ``items`` and ``store``.
        **options: The command line's reading options, with ``_`` for ``-``.

    >>> read(pl.DataFrame({"user": ["ann"], "item": ["tea"], "time": ["2024-01-31"]}))
    <1 events, 1 users, 1 items, 2024-01-31 00:00:00 to 2024-01-31 00:00:00>
    """
    return read_events(source, options)


def read_events(
    source: Source,
    options: ReadOptions,
    baskets: bool = False,
    earlier: Events | None = None,
    amount: str | None = None,
    needs_rows: bool = False,
    may_be_empty: bool = False,
) -> Events:
    """Read a log as `read` does, with further arguments for Tidewalk's own callers.

    With ``baskets``, a column of orders stands for that of users, so none of those is needed.
    With ``earlier``, the source continues that log: it is read the same way, and may be empty.
    With ``amount``, an SQL expression, the rows get a column of that name.
    With ``needs_rows``, a source whose rows are all faulty is refused, though an empty one is not.
    With ``may_be_empty``, a new shop need have no events yet.
    """
    refuse_unknown(options, ReadOptions.__annotations__)
    options = cast(
        ReadOptions, {k: v for k, v in options.items() if v is not None and v is not False}
    )
    if isinstance(source, Events):
        if options:
            raise SettingError(f"{next(iter(options))} applies at reading; these events are read.")
        return source
    as_given = source, options
    if "keep" in options:  # it is saved, so as text
        options["keep"] = f"{micros(parse_duration(options['keep'], '`keep=`'))}us"
    has_source = earlier is not None or not is_missing(source)
    source, options = with_tables_named(source if has_source else blank_log(options), options)
    remembered = {} if earlier is None else dict(earlier.read_with)
    inferred = remembered.pop("habits", None)
    soft = frozenset(remembered.keys() - options.keys())
    if "charges" in remembered and "none" not in each(options.get("charges", [])):
        options["charges"] = [*each(remembered["charges"]), *each(options.get("charges", []))]
    if earlier is not None and earlier.has_times and "order_by" in options:
        raise SettingError("This log has times, so more of it needs them too, and not `order_by=`.")
    if "order" in (inferred or {}):
        remembered["order_by"] = inferred["order"]
    options = cast(ReadOptions, remembered | options)
    by_values = "columns by name" not in (inferred or {})
    roles = Roles.of_log(
        options, baskets, soft | {"item_col"} if "items" in options else soft, by_values
    )
    skip_bad, conditions = options.get("skip_bad_rows", False), each(options.get("where", []))
    tables, lasting = open_tables(source, roles, options), options
    if is_exported(tables):
        tables = list(map(unguarded, tables))
        options = cast(ReadOptions, options | exported_options(tables))
        roles, inferred = Roles.of_log(options, baskets, frozenset(), False), None
    is_new_shop = earlier is None and "items" in options and not any(len(t.frame) for t in tables)
    sources = [_source_label(table) for table in tables]
    rows = Rows(tables, roles, skip_bad, inferred, " ".join(conditions))
    item_rows = open_item_table(lasting, rows.columns[0]["item"], lambda: _item_ids(rows, earlier))
    for role, name in roles.given.items():
        is_optional = name == "none" or (f"{role}_col" in soft and role != "strength")
        tables = rows.tables + (item_rows.tables if item_rows else [])
        if not is_optional and not any(find_column(name, table.frame.columns) for table in tables):
            raise roles.missing(role, rows.tables[0].frame.columns, rows.tables[0].name)

    gap = SESSION_GAP if earlier is None else earlier.session_gap
    if "session_gap" in options:
        gap = micros(parse_duration(options["session_gap"], "`session_gap=`"))
    record, cancelled, kinds, aliases = _usable_rows(rows, options, roles, earlier, amount, sources)
    table = item_table(item_rows, lasting) if item_rows else None
    charges, charge_notes = _charges(record, rows, table, options, earlier)
    rows.inferred.put("charges", charges)
    if is_new_shop:
        rows.inferred["log"] = "none"
    events = Events(
        record.time,
        record.columns,
        session_gap=gap,
        reading=Reading(
            {name: value for name, value in lasting.items() if name not in _NOT_REMEMBERED}
            | ({"habits": dict(rows.inferred)} if rows.inferred else {}),
            kinds.roles,
            aliases,
            tuple(name for name in WHOLE_LOG_FILTERS if name in options),
            statuses=kinds.statuses,
            source=sources[0],
        ),
        inactive=cancelled if rows.has("time") else None,
    )
    record = _without_rare(record.in_time_order(), rows, options, events)
    if not events.has_times:
        record = in_steps(record, None if earlier is None else int(earlier.rows.time[-1]))
    events = events.with_rows(record)
    if needs_rows and not events.rows and are_all_faulty(rows):
        raise DataError(f"No row of {source_name(rows)} can be used. Skipped: {causes(rows)}.")
    if not events and earlier is None and not is_new_shop:
        raise DataError(_why_empty(rows, kinds, charge_notes))
    notes = [] if is_new_shop else reading_notes(rows, events, roles, kinds) + charge_notes
    if item_rows and table is not None:
        known = events.rows.columns["item"].ids
        if earlier is not None:
            known = Ids(stack_ids(earlier.rows.columns["item"].ids.values, known.values).unique())
        has = f"{counted(len(table), 'item')}, and there is no log yet"
        if not is_new_shop:
            has = f"{count_matches(table, known, item_rows.tables[0].name):,} of the log's items"
        notes.append(f"{layout(item_rows, roles)} It has {has}." + attribute_note(table, item_rows))
        events = replace(events, item_table=table)
    if options.get("title_tags") and earlier is None and events.catalogue.titles is None:
        raise SettingError("`title_tags=` needs titles: give `title_col=` or `items=`.")
    first = source[0] if isinstance(source, list | tuple) else source
    events = replace(
        events,
        title_tags=options.get("title_tags", False),
        library=library_of(first) or "polars",
        origin=Origin.of(source_name(rows), *as_given),
    )
    if "users" in options:
        users, note = read_users(events, options, must_match=earlier is None)
        events, notes = events.with_user_table(users), [*notes, note]
    if "follows" in options:
        follows, note = read_follows(options["follows"], events, options, earlier is None)
        events, notes = replace(events, follows=follows), [*notes, note]
    for note in notes:
        logger.info(note)
    events = events.with_reading(notes=tuple(notes))
    if earlier is not None:
        return events
    at = parse_instant(options["at"], "`at=`", events.read_with) if "at" in options else None
    events = with_store(events, source, options.get("store"), read, at)
    if not events and not may_be_empty:
        raise DataError(
            _why_empty(rows, kinds, charge_notes)
            if has_source
            else "There are no events: no log is named, and no `store=` that has any."
        )
    return events


def _source_label(table: Table) -> str:
    """Name a table by its columns and its name in a database, so that a later export of it is known."""
    columns = "\0".join(sorted(name.casefold() for name in table.frame.columns))
    return f"{sha256(columns.encode()).hexdigest()[:12]}:{table.table}"


def _usable_rows(
    rows: Rows,
    options: ReadOptions,
    roles: Roles,
    earlier: Events | None,
    amount: str | None,
    sources: list[str],
) -> tuple[Record, Record | None, Kinds, Aliases]:
    """Parse each role's column, and drop the rows that are faulty or filtered out.

    The second record has the cancelled order lines, if there are any.
    """
    if has_times := rows.has("time"):
        time_cells = rows.cells("time")
        times = parse_times(time_cells, options, rows.inferred)
        if "time_format" in roles.soft and times.is_null().all():
            times = parse_times(time_cells, {}, rows.inferred)
        zone, known = written_zone(time_cells, times), rows.inferred.get("time zone", "UTC")
        if zone != "UTC" and (known == "UTC" or (is_fixed(known) and not is_fixed(zone))):
            rows.inferred["time zone"] = zone
    elif "at" in options:
        raise SettingError("`at=` needs times, and this log has only an order.")
    else:
        times = positions(rows, options.get("decimal"))
        time_cells = pl.repeat(None, len(times), dtype=pl.String, eager=True)
    time, is_past = times.fill_null(0).to_numpy(writable=True), None
    if "at" in options:
        is_past = time <= parse_instant(
            options["at"], "`at=`", {**options, "habits": rows.inferred}
        )
    columns, aliases = read_identities(rows, options, earlier, is_past)
    user, item = columns["user"], columns["item"]
    nobody = user.codes < 0
    if "session" in columns:
        nobody &= columns["session"].codes < 0
    if (unnamed := nobody & (item.codes < 0)).any():
        unnamed[unnamed] = is_blank(time_cells.filter(unnamed)).to_numpy()
        rows.kept &= ~unnamed  # empty rows are no loss, so they are not counted
    rows.drop_faulty(nobody, f"no {roles.word_for_user(rows.columns[0])}")
    if rows.has("basket"):
        rows.aside = nobody & (columns["basket"].codes >= 0)
    if not (is_own_export := is_exported(rows.tables)):
        rows.drop_faulty(item.codes < 0, "no item")
    advice = (
        "It does not fit `time_format=`."
        if "time_format" in options
        else "If it is one, give `time_format=`."
    )
    rows.refuse_unread("time", time_cells, times, f" {advice}")
    if times.has_nulls():
        rows.drop_faulty(times.is_null().to_numpy(), "no time" if has_times else "no position")

    if is_past is not None:
        rows.drop(~is_past, "after `at=`")
    drop_child_lines(rows, " ".join(each(options.get("where", []))))
    is_readable = rows.used
    for condition in each(options.get("where", [])):
        rows.drop(~rows_where(condition, rows, times, options.get("decimal")), "`where=`")
    kinds = (
        exported_kinds(rows, columns, options.get("decimal"))
        if is_own_export
        else read_kinds(rows, options, earlier)
    )
    strength = read_strengths(rows, options, kinds.role)
    if has_times and not options.get("keep_odd_times"):
        _refuse_absurd(rows, time, time_cells)
    filter_ratings(rows, user, options)

    columns |= rating_column(rows, options)
    if not is_own_export:
        columns |= value_column(rows, options, "value" in roles.soft)
    columns |= list_column(rows)
    if amount is not None:
        columns["amount"] = read_amounts(amount, rows, options.get("decimal"))
    if kinds.column is not None:
        columns["kind"] = kinds.column
    if rows.has("tags"):
        columns["tags"] = split_tags(rows.coded("tags"), options)
    for role in filter(rows.has, ("title", "group")):
        columns[role] = rows.words(role)
    if len(set(sources)) > 1:
        labels = pl.Series([None if one == sources[0] else one for one in sources], dtype=pl.String)
        table = np.arange(len(sources), dtype=np.int32).repeat(np.diff(rows.ends, prepend=0))
        columns["source"] = Coded.from_labels(table, labels)
    record, cancelled = Record(time, columns, strength, kinds.quantity, kinds.role), None
    if kinds.undone is not None and (is_cancelled := kinds.undone & is_readable & ~rows.used).any():
        named = {name: one for name, one in columns.items() if name in _OF_A_LINE}
        ignored = np.full(len(time), Role.IGNORE, np.int8)
        cancelled = Record(time, named, role=ignored).take(is_cancelled).in_time_order()
    return (record if rows.kept.all() else record.take(rows.used)), cancelled, kinds, aliases


def _item_ids(rows: Rows, earlier: Events | None) -> Ids:
    ids = in_one_spelling(rows.coded("item"), "item", earlier).ids.text
    return Ids(ids if earlier is None else pl.concat([ids, earlier.items.text]).unique())


def _charges(
    record: Record,
    rows: Rows,
    table: pl.DataFrame | None,
    options: ReadOptions,
    earlier: Events | None,
) -> tuple[list[str], list[str]]:
    names = [name for one in rows.tables for name in one.frame.columns]
    if earlier is None:
        return find_charges(Lines(record, table, None, names), options, ())
    table = earlier.item_table if table is None else table
    lines = Lines(record, table, earlier.items.text, names)
    return find_charges(lines, options, earlier.charges)


def _without_rare(record: Record, rows: Rows, options: ReadOptions, like: Events) -> Record:
    """Drop users and items with too few events. Only the events that count are counted."""
    least = options.get("min_user_events", 0), options.get("min_item_events", 0)
    if not record or not ("min_user_events" in options or "min_item_events" in options):
        return record
    user = Coded(owners(record, like.session_gap), record.columns["user"].ids)
    session, has_person = record.column("session"), record.has_person
    (person, people), item = with_guests(user, session), record.columns["item"].codes
    counts = has_person if record.role is None else has_person & (record.role <= Role.INTEREST)
    counts = counts & like.is_choice(record)
    kept = counts.copy()
    kept[counts] = ~too_rare(record.time[counts], person[counts], item[counts], *least)
    is_common = np.bincount(person[kept], minlength=people + 1)[person] > 0
    kept |= (
        ~counts
        & (is_common | ~has_person | (not least[0]))
        & (np.isin(item, item[kept]) | (not least[1]))
    )
    if dropped := np.count_nonzero(~kept & has_person):
        rows.dropped["too few events of their user or item"] += int(dropped)
    return record.take(kept)


def _why_empty(rows: Rows, kinds: Kinds, charge_notes: list[str]) -> str:
    name, skipped = rows.tables[0].name, causes(rows)
    if rows.kept.any() and charge_notes and not kinds.noted:
        return f"No events count in {name}. {charge_notes[0]}"
    if rows.kept.any() and kinds.noted:
        return f"No events count in {name}: {', '.join(kinds.noted)}. `kinds=` overrules a role."
    if skipped:
        return f"No events are left in {name}. Skipped: {skipped}."
    return f"There are no events in {name}: it is empty."


def _refuse_absurd(rows: Rows, time: Array, cells: pl.Series) -> None:
    kept = slice(None) if rows.kept.all() else rows.used
    if not (among_kept := absurd_times(time[kept])).any():
        return
    absurd = np.zeros(len(time), bool)
    absurd[kept] = among_kept

    def complaint(row: int) -> str:
        usual = time[rows.kept & ~absurd]
        return (
            f"the time {quoted(cells[row])} ({format_instant(time[row])}) is decades away from the "
            f"rest, which run from {format_instant(usual.min())} to {format_instant(usual.max())}. "
            "It would distort windows and decay; if it is right, pass `keep_odd_times=True`."
        )

    rows.refuse(absurd, "time decades away from the rest", complaint)
