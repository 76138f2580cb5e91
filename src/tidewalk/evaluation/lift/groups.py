"""Read the treated and control groups, and what was or would have been listed for each user."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.ids import Coded, Ids
from tidewalk.errors import DataError, quoted
from tidewalk.io.events.notes import source_name
from tidewalk.io.events.rows import Rows
from tidewalk.io.formats.sources import Source, open_tables
from tidewalk.io.schema.names import Roles
from tidewalk.io.tables.pairs import codes_in, less_control_groups
from tidewalk.runtime.jit import Array

_ENOUGH_TO_MISS = 20  # users, of whom the log would know some


@dataclass(frozen=True, eq=False)
class LiftGroups:
    """The users of both groups, with ids spelt as the log spells them.

    Attributes:
        pairs: ``user``, a position in ``users``, and ``item``, as text. None unless both groups
            have lists.
        overlap: The users who were in both groups, and so count in neither.
        names: Those of the lists' source and the control group's.
    """

    users: Ids
    is_treated: Array
    pairs: pl.DataFrame | None
    overlap: pl.Series
    names: tuple[str, str]

    @property
    def sizes(self) -> tuple[int, int]:
        treated = int(self.is_treated.sum())
        return treated, len(self.users) - treated

    def positions(self, events: Events) -> Array:
        """For each of a log's people, and then for nobody, their place here or -1."""
        guests = np.full(events.people - len(events.users) + 1, -1, np.int32)
        return np.append(self.users.codes(events.users.text), guests)


def read_groups(events: Events, lists: Source, control: Source) -> LiftGroups:
    """Read both groups, match their ids to the log's, and set aside users who are in both."""
    (treated, lists_name), (held, control_name) = (
        _read(events, "`lists=`", less_control_groups(lists)),
        _read(events, "`control=`", control),
    )
    first, second = treated["user"].unique(), held["user"].unique()
    _refuse_unknown_ids(events, {"`lists=`": first, "`control=`": second})
    overlap = first.filter(first.is_in(second.implode())).sort()
    if len(overlap) in (len(first), len(second)):
        raise DataError(
            f"The groups overlap: every user of {'`control=`' if len(overlap) == len(second) else '`lists=`'} "
            f"is in both, such as {quoted(overlap[0])}. Give the two files of one run of recommend with `holdout=`."
        )
    everyone = pl.concat([first, second])
    users = Ids(everyone.filter(~everyone.is_in(overlap.implode())).sort())
    is_treated = users.text.is_in(first.implode()).to_numpy()
    pairs = None
    if "item" in treated and "item" in held:
        both = pl.concat([treated, held]).drop_nulls()
        pairs = both.with_columns(user=users.codes(both["user"])).filter(pl.col("user") >= 0)
        pairs = pairs.unique()
    return LiftGroups(users, is_treated, pairs, overlap, (lists_name, control_name))


def _read(events: Events, flag: str, source: Source) -> tuple[pl.DataFrame, str]:
    roles = Roles.of_ids("user")
    roles = replace(
        roles, usual={**roles.usual, "item": Roles.of_ids("user", "item").usual["item"]}
    )
    rows = Rows(open_tables(source, roles, {}), roles, False)
    known = {"user": events.users, "item": events.rows.columns["item"].ids}
    table = pl.DataFrame(
        {role: _spelt(rows.coded(role), known[role]) for role in known if rows.has(role)}
    ).drop_nulls("user")
    if table.is_empty():
        raise DataError(f"{flag} names no user: {source_name(rows)} is empty.")
    has_items = "item" in table and table["item"].count()
    return table if has_items else table.select("user"), source_name(rows)


def _spelt(column: Coded, known: Ids) -> pl.Series:
    """A column's ids as text, spelt as the log spells them where it has them."""
    code = codes_in(known, Coded(np.arange(len(column.ids)), column.ids))
    # A spreadsheet adds .0 to whole numbers, or drops it.
    whole = column.ids.text.str.replace(r"^(-?\d+)[.,]0+$", "${1}")
    for spelling in whole, whole + ".0":
        if (code < 0).any():
            code[code < 0] = known.codes(spelling.filter(code < 0))
    text = Coded(code, Ids(known.text)).decoded().fill_null(whole)
    return Coded(column.codes, Ids(text)).decoded()


def _refuse_unknown_ids(events: Events, groups: dict[str, pl.Series]) -> None:
    """Refuse a group with no user in the log.

    Users with no events count as zeros, but ids in another form would pass for such.
    """
    known = {flag: float((events.users.codes(ids) >= 0).mean()) for flag, ids in groups.items()}
    for flag, ids in groups.items():
        expected = len(ids) * max(known.values())
        if not known[flag] and (not expected or expected >= _ENOUGH_TO_MISS):
            example = (
                f", whose ids look like {quoted(events.users.text[0])}" if events.users else ""
            )
            raise DataError(
                f"No user of {flag}, such as {quoted(ids.min())}, is in the log{example}. "
                "Check that this is the right log, and that no spreadsheet has changed the ids."
            )
