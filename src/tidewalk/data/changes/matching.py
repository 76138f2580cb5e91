"""Decide which rows are the same event: a newer export's and a log's, or a posted event and an export's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tidewalk.data.hashing import mixed
from tidewalk.data.kinds import PURCHASE, Role, kind_group
from tidewalk.data.raw_rows import Record
from tidewalk.durations import DAY, UNITS
from tidewalk.runtime.jit import Array, kernel

WINDOW = 5 * UNITS["min"]
"""How far apart the site's and the export's times for one event may be."""
_FEWEST_REPEATS = 20
_MOST_LACKING, _MOST_LACKING_SHARE = 10, 0.05
_NAMES = ("user", "session", "basket", "item", "kind")

Key = str | Array
"""A column by name, or a number for each row."""


class Matcher:
    """Pairs off rows of one record, one to one. A row that has a partner is in no later pair."""

    def __init__(self, rows: Record) -> None:
        assert rows.role is not None
        self.rows, self.role = rows, rows.role
        self.partner = np.full(len(rows), -1, np.int32)

    def codes(self, name: str) -> Array:
        return self.rows.column(name).codes

    def pair(
        self, old: Array, new: Array, keys: Sequence[Key], after: Array | None = None
    ) -> tuple[Array, Array]:
        """Pair the rows of two masks that have equal keys, earliest first, and give both positions.

        With ``after``, a new row must be from `WINDOW` before the old one to that long after it.
        """
        later = np.flatnonzero(new & (self.partner < 0))
        if not len(later):
            return later, later
        old, time = old & (self.partner < 0), self.rows.time
        if after is not None or any(key == "time" for key in keys if isinstance(key, str)):
            old &= (time >= time[later].min() - DAY) & (time <= time[later].max() + WINDOW)
        earlier = np.flatnonzero(old)
        if not len(earlier):
            return earlier, earlier
        sides = []
        for rows in earlier, later:
            hashes = self.hashes(rows, keys)
            order = np.lexsort((time[rows], hashes))
            sides += [rows[order], hashes[order]]
        earlier, old_keys, later, new_keys = sides
        first, last = np.full(len(earlier), -(2**62)), np.full(len(earlier), 2**62)
        if after is not None:
            first, last = time[earlier] - WINDOW, time[earlier] + after[earlier]
        found = _pair_sorted(old_keys, first, last, new_keys, time[later])
        earlier, later = earlier[found >= 0], later[found[found >= 0]]
        self.partner[earlier], self.partner[later] = later, earlier
        return earlier, later

    def hashes(self, rows: Array, keys: Sequence[Key]) -> Array:
        """64 bits for each row, which are equal where all the keys are."""
        hashes = np.zeros(len(rows), np.uint64)
        for key in keys:
            if (values := self._values(key)) is not None:
                cells = values[rows]
                if cells.dtype.kind == "f":  # formats differ in a number's last digits
                    cells = np.nan_to_num(cells.astype(np.float32), nan=-1).view(np.int32)
                hashes = mixed(hashes, cells)
        return hashes

    def _values(self, key: Key) -> Array | None:
        if not isinstance(key, str):
            return key
        column = self.rows.columns.get(key)
        return getattr(self.rows, key, None) if column is None else column.codes

    @cached_property
    def is_undone(self) -> Array:
        """Marks cancelled and refunded lines. Those have no units: a return with some is an event."""
        has_none = self.rows.quantity is not None and self.rows.quantity == 0
        return (self.role == Role.IGNORE) | ((self.role == Role.RETURN) & has_none)

    @property
    def group(self) -> Array:
        """A number for each row's `kind_group`. An order line of any status has 0."""
        return self.groups[0]

    @cached_property
    def groups(self) -> tuple[Array, list[str]]:
        """`group`, and the name of each number."""
        words = [*self.rows.column("kind").ids.text, ""]
        numbers = {PURCHASE: 0}
        table = [[numbers.setdefault(kind_group(w, r), len(numbers)) for r in Role] for w in words]
        group = np.array(table, np.int32)[self.codes("kind"), self.role]
        return np.where(self.is_undone, 0, group), list(numbers)


@dataclass(frozen=True, eq=False)
class Export:
    """A batch of exported rows, as masks over the record that also holds the log's.

    Attributes:
        is_own: The log's rows that came from the batch's source.
        is_replaceable: Those of them whose every column the batch has.
        is_adoptable: The rows of other sources whose every column the batch has.
        names: The columns that both have, ``quantity`` and ``strength`` among them.
        statuses: As in `Reading`.
        is_current: Whether it was read from a database, so that no export of its length is newer.
    """

    old: Array
    new: Array
    is_own: Array
    is_replaceable: Array
    is_adoptable: Array
    names: list[str]
    statuses: str | None
    is_current: bool


class Outcome(NamedTuple):
    """What a batch does to a log.

    Attributes:
        dropped: The rows of either that give way to the other's.
        repeated: The batch's rows that change nothing.
        changed: How many of the log's rows it changes.
        lacking: The log's rows that a re-export should have had, and has not.
        covered: How many it should have had; 0 if it is no re-export.
        doubtful: How many added rows may be corrections, though no order id says so.
    """

    dropped: Array
    repeated: Array
    changed: int
    lacking: Array
    covered: int
    doubtful: int

    @property
    def lacks_too_many(self) -> bool:
        """Whether so many rows are lacking that the export may well be cut off."""
        return int(self.lacking.sum()) > max(_MOST_LACKING, _MOST_LACKING_SHARE * self.covered)


def match_export(rows: Record, export: Export) -> Outcome:
    """Match a batch to a log: repeats, lines with a new status or quantity, and a re-export's edits."""
    matcher, time = Matcher(rows), rows.time
    old, new, role = export.old, export.new, matcher.role
    names = [name for name in _NAMES if name in export.names]
    same = ["time", "role", *names, *{"quantity"} & {*export.names}]
    identical, _ = matcher.pair(old, new, ["time", "role", *export.names])
    is_plain = not (role.any() or rows.quantity is not None or "kind" in rows.columns)
    if export.statuses or not is_plain:  # else a row may add a tag or a strength
        matcher.pair(old, new, same)
    else:
        matcher.pair(old, new, [*same, *{"tags", "strength"} & {*export.names}])
    for blank in {"session"}, {"user"}, {"session", "user"}:  # a posted event may have filled them
        if blank <= {*names}:
            is_blank = np.all([matcher.codes(name) < 0 for name in blank], axis=0)
            matcher.pair(old, new & is_blank, [name for name in same if name not in blank])
    is_repeat = matcher.partner >= 0

    first, last = time[new].min(), time[new].max()
    own = export.is_own & _has_kind_of(matcher, new, export.statuses == "kind")
    is_within = (first < time) & (time < last) & (role != Role.IGNORE)
    covered = own & is_within
    is_reexport = _is_repeated(np.count_nonzero(covered & is_repeat), np.count_nonzero(covered))
    end = time[export.is_own if export.is_own.any() else old].max(initial=-(2**62))
    is_older = last < end or (last == end and not export.is_current)
    is_protected = old & (matcher.is_undone | (role == Role.RETURN)) & is_older

    _pair_changed_lines(matcher, export, names, bool(is_repeat.any()))
    if is_reexport:
        editable = own & ~(is_protected & ~matcher.is_undone)
        _pair_corrections(matcher, editable, new, (first <= time) & (time <= last), time <= end)

    earlier = np.flatnonzero(old & (matcher.partner >= 0))
    later = matcher.partner[earlier]
    is_changed = ~is_repeat[earlier] | (is_reexport & own[earlier] & ~np.isin(earlier, identical))
    is_changed &= ~is_protected[earlier] | matcher.is_undone[later] | is_repeat[earlier]
    # Taking the re-export's copy of each row keeps its order within an instant.
    yields = is_changed | (is_reexport & is_repeat[earlier] & export.is_replaceable[earlier])
    if export.is_adoptable.any():
        # An export that has gained a column takes its rows over, so that the next can correct them.
        source, others = matcher.codes("source") + 1, export.is_adoptable & is_within
        counts = (np.bincount(source, marks) for marks in (others & is_repeat, others))
        yields |= (_is_repeated(*counts)[source] & export.is_adoptable & is_repeat)[earlier]
    dropped, repeated = np.zeros((2, len(rows)), bool)
    dropped[np.where(yields, earlier, later)] = repeated[later[~is_changed]] = True
    covered &= is_reexport
    lacking = covered & (matcher.partner < 0) & ~is_protected
    alike, _ = matcher.pair(old & ~lacking, new & ("basket" not in names), ["time", "role", *names])
    changed = int(is_changed.sum())
    return Outcome(dropped, repeated, changed, lacking, int(covered.sum()), len(alike))


def _is_repeated(repeats: Any, rows: Any) -> Any:
    """Whether so many repeats, of so many rows, make a batch a re-export of them."""
    return (repeats >= _FEWEST_REPEATS) & (2 * repeats >= rows)


def _has_kind_of(matcher: Matcher, new: Array, are_statuses: bool) -> Array:
    """Marks the rows of the kinds that the batch has. Statuses, or ratings, are all of one kind."""
    words, role = matcher.codes("kind"), matcher.role
    is_line = (role == Role.GOAL) | (role == Role.AGAINST) | matcher.is_undone
    if are_statuses:
        kind = np.where(is_line | (role == Role.INTEREST), 0, role)
        kind[(role == Role.INTEREST) & (matcher.group != 0) & (matcher.codes("basket") < 0)] += 1
    else:
        kind = np.where(words < 0, np.where(is_line, 0, role), len(Role) + words)
    return np.bincount(kind[new], minlength=kind.max() + 1)[kind] > 0


def _pair_changed_lines(
    matcher: Matcher, export: Export, names: list[str], has_repeats: bool
) -> None:
    """Pair the order lines that come again with another quantity or status."""
    old, new, rows = export.old, export.new, matcher.rows
    line: list[Key] = [name for name in names if name != "session"]
    if "session" in names:  # a user's line is theirs in whichever session
        line.append(np.where(matcher.codes("user") < 0, matcher.codes("session"), -1))
    # With no orders, only a table that is read again shows that a row is the same line.
    if "quantity" in export.names and ("basket" in names or has_repeats):
        matcher.pair(old, new, ["time", "role", *line])
    if export.statuses == "kind":
        line = [key for key in line if not (isinstance(key, str) and key == "kind")]
    is_line = (matcher.role <= Role.INTEREST) | matcher.is_undone
    if export.statuses is None:  # a quantity of 0 is all that can undo a line
        matcher.pair(old & is_line, new & matcher.is_undone, ["time", *line])
        matcher.pair(old & matcher.is_undone, new & is_line, ["time", *line])
        return
    matcher.pair(old & is_line, new & is_line, ["time", *line])
    if "basket" in names:  # an export may date a line by its latest change
        is_line &= rows.columns["basket"].codes >= 0
        earlier, later = matcher.pair(old & is_line, new & is_line, line)
        status = ["role", *{"kind"} & {*names}]
        is_further = matcher.hashes(earlier, status) == matcher.hashes(later, status)
        matcher.partner[earlier[is_further]] = matcher.partner[later[is_further]] = -1


def _pair_corrections(
    matcher: Matcher, old: Array, new: Array, is_covered: Array, is_past: Array
) -> None:
    """Pair a re-export's remaining rows with the log's that differ in value, item, user or time."""
    has_order, user = matcher.codes("basket") >= 0, matcher.codes("user")
    who = np.where(user < 0, -2 - matcher.codes("session"), user)
    matcher.pair(old, new, ["time", who, "item"])
    matcher.pair(old & has_order, new, ["basket", who, "item"])
    old = old & is_covered
    for keys in ["basket", "item"], ["basket", "time"]:
        matcher.pair(old & has_order, new, keys)
    likenesses: list[list[Key]] = [["time", who], ["time", "item"], [who, "item"]]
    for alike in likenesses:
        matcher.pair(old & ~has_order, new & ~has_order & is_past, [*alike, "kind"])


def match_stored(rows: Record, old: Array, new: Array) -> Array:
    """Mark the posted events of a saved log that the store has its own copies of."""
    matcher = Matcher(rows)
    keys = ["time", "item", "session", "basket", "quantity"]
    matcher.pair(old, new, [*keys, "user", "kind"])
    matcher.pair(old, new, [*keys, "user"])  # a kind may have had another role then
    # A guest may have been given an id since.
    is_email = rows.columns["user"].ids.text.str.contains("@", literal=True).to_numpy()
    matcher.pair(old, new & np.append(is_email, False)[matcher.codes("user")], keys)
    return old & (matcher.partner >= 0)


def match_posted(rows: Record, exported: Array, posted: Array, owner: Array) -> Array:
    """For each posted event, the export's row that is the same event, or -1.

    They share the order and item, or else the person, item and kind within `WINDOW`. A cancelled or
    refunded line stands for a purchase and for its refund.
    """
    matcher, time = Matcher(rows), rows.time
    has_order = matcher.codes("basket") >= 0
    posted = posted & (has_order | (time < time[exported].max(initial=-(2**62)) + DAY))
    if not posted.any():
        return matcher.partner
    is_log_in = matcher.codes("item") < 0  # which only Tidewalk's own exports have
    matcher.pair(exported & is_log_in, posted & is_log_in, ["time", "user", "session"])
    source = matcher.codes("source") + 1
    is_daily = np.bincount(source[exported], time[exported] % DAY != 0, source.max() + 1) == 0
    after = np.where(is_daily, DAY - 1, WINDOW)[source]
    exported = exported & rows.columns["item"].has_code(matcher.codes("item")[posted])
    group, role = matcher.group, matcher.role
    is_plain = (matcher.codes("kind") < 0) & (role <= Role.INTEREST)
    is_return = posted & (role == Role.RETURN)

    def pair(old: Array, new: Array, kind: list[Key]) -> None:
        matcher.pair(old & has_order, new & has_order, ["basket", "item", *kind])
        for who in owner, matcher.codes("session"):
            matcher.pair(old, new & (who >= 0), ["time", who, "item", *kind])
            matcher.pair(old, new & (who >= 0), [who, "item", *kind], after)

    pair(exported, posted, [group])
    pair(exported & (role == Role.INTEREST) & has_order, posted & (group == 0), [])  # unpaid
    pair(exported & is_plain, posted, ["role"])
    pair(exported, posted & is_plain, ["role"])
    matcher.partner[exported & matcher.is_undone] = -1
    pair(exported & matcher.is_undone, is_return, [])
    return np.where(posted, matcher.partner, np.int32(-1))


def match_named(rows: Record, old: Array, named: Array, owner: Array) -> Array:
    """Mark every row that a ``named`` one describes: by time, item, any kind, and user, session or order."""
    matcher, found = Matcher(rows), np.zeros(len(rows), bool)
    what = ["time", "item", *["kind"] * bool((matcher.codes("kind")[named] >= 0).any())]
    earlier = np.flatnonzero(old)
    for who in owner, matcher.codes("session"), matcher.codes("basket"):
        wanted = matcher.hashes(np.flatnonzero(named & (who >= 0)), [*what, who])
        if len(wanted):
            found[earlier] |= np.isin(matcher.hashes(earlier, [*what, who]), wanted)
        named = named & (who < 0)
    return found


@kernel
def _pair_sorted(old: Array, first: Array, last: Array, new: Array, time: Array) -> Array:
    """For each old key, the first unused new one that equals it and has a time in range, or -1."""
    found, at = np.full(len(old), -1), 0
    for row in range(len(old)):
        while at < len(new) and (
            new[at] < old[row] or (new[at] == old[row] and time[at] < first[row])
        ):
            at += 1
        if at < len(new) and new[at] == old[row] and time[at] <= last[row]:
            found[row], at = at, at + 1
    return found
