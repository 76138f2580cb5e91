"""Work out each row's role from its kind of event, its order's status, its quantity and its rating."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.ids import Coded, id_text
from tidewalk.data.kinds import LOW_RATING, NEGATIVE_QUANTITY, Role
from tidewalk.errors import DataError, SettingError, counted, quoted
from tidewalk.io.events.ambiguous_kinds import (
    LENDING,
    is_about_loans,
    is_lending,
    is_of_delivery,
    is_owed,
    loan_roles,
    status_roles,
)
from tidewalk.io.events.flags import Flag, read_flags
from tidewalk.io.events.kind_columns import find_kind_columns, is_status_name, known_role
from tidewalk.io.events.ratings import low_ratings
from tidewalk.io.events.rows import Rows
from tidewalk.io.events.unused_flags import doubtful_columns
from tidewalk.io.options import ReadOptions, each, entries
from tidewalk.io.parsing.numbers import lenient_numbers
from tidewalk.io.schema.flags import flag_of
from tidewalk.io.schema.vocabulary import plain
from tidewalk.runtime.jit import Array

_MOST_NOTED = 30
# Statuses that are goals by default, and rightly so.
_UNDER_WAY = {
    "processing",
    "wcprocessing",
    "open",
    "confirmed",
    "authorized",
    "unfulfilled",
    "active",
    "inprogress",
    "unshipped",
    "succeeded",
}


class Kinds(NamedTuple):
    """Each row's kind of event, role and quantity.

    ``roles`` has each word's role, and ``noted`` says so, with its count, in words.
    ``undone`` marks the lines that a status or a quantity of 0 undoes. ``statuses`` is as in `Reading`.
    """

    column: Coded | None
    role: Array | None
    quantity: Array | None
    roles: dict[str, str]
    noted: list[str]
    undone: Array | None = None
    statuses: Literal["kind", "other"] | None = None


def read_kinds(rows: Rows, options: ReadOptions, earlier: Events | None) -> Kinds:
    """Give each row its role and quantity, and drop the rows that are to be ignored."""
    chosen = {} if earlier is None else parse_roles(earlier.read_with.get("kinds"))
    chosen |= parse_roles(options.get("kinds"))
    given = chosen if earlier is None else earlier.roles | chosen
    if may_guess := "kind_col" not in options:
        find_kind_columns(rows, options, given)
    flags = [name.casefold() for name in rows.spare_columns() if may_guess and flag_of(name)]
    named = sorted({name for columns in rows.columns for name in columns})
    found = {name: rows.words(name) for name in named if name.startswith(("kind", "status"))}
    unspelled = {NEGATIVE_QUANTITY, LOW_RATING, *flags}
    if not found and earlier is None and given.keys() - unspelled:
        raise DataError("`kinds=` needs a column of kinds of event. Name it with `kind_col=`.")
    roles = {word: role for word, role in given.items() if word not in unspelled}
    if earlier is None and is_lending(rows, found):
        rows.inferred[LENDING] = "yes"
        roles = (
            roles if found else loan_roles([], False) | roles
        )  # for events that come with a kind
    if not (found or flags or rows.has("quantity") or rows.has("rating")):
        _note_doubts(rows, options, [])
        return Kinds(None, None, None, roles, [])

    assigner = _RoleAssigner(rows, given, roles)
    for name, words in found.items():
        assigner.by_words(name, words, chosen)
    rows.drop(assigner.role == Role.IGNORE, "ignored kind")
    quantity = _quantities(rows, options)
    understood = []
    for flag in read_flags(rows, quantity) if flags else ():
        assigner.by_flag(flag)
        understood += [flag.name] * flag.is_clear
    _note_doubts(rows, options, understood)
    quantity = assigner.by_quantity(quantity)
    if (low := low_ratings(rows, options, earlier is None)) is not None:
        assigner.overrule(low & (assigner.role <= Role.INTEREST), LOW_RATING, Role.AGAINST)
    return Kinds(
        next(iter(found.values()), None),
        assigner.role if assigner.role.any() else None,
        quantity,
        assigner.roles,
        assigner.noted,
        assigner.cancelled | assigner.refunded,
        "kind"
        if next(iter(found), None) in assigner.statuses
        else "other"
        if assigner.statuses or flags
        else None,
    )


class _RoleAssigner:
    """Builds up the rows' roles, applying each column that bears on them in turn."""

    def __init__(self, rows: Rows, given: dict[str, str], roles: dict[str, str]) -> None:
        self.rows, self.given, self.roles = rows, given, roles
        self.role = np.zeros(len(rows.kept), np.int8)
        self.cancelled, self.refunded, self.unpaid = np.zeros((3, len(self.role)), bool)
        self.is_said_goal = self.is_said_interest = np.zeros((), bool)
        self.noted: list[str] = []
        self.statuses: list[str] = []

    @property
    def is_order(self) -> Array:
        """Marks the rows that can be cancelled or refunded, as a mere view cannot."""
        return (self.role == Role.GOAL) | (self.unpaid & (self.role == Role.INTEREST))

    def by_words(self, name: str, words: Coded, chosen: Mapping[str, str]) -> None:
        """Apply a column of kinds or of statuses. ``chosen`` has the roles that ``kinds`` gave."""
        column = next(columns[name] for columns in self.rows.columns if name in columns)
        is_status = name != "kind" or is_status_name(column)
        local = status_roles(words, self.given) if is_status and not is_of_delivery(column) else {}
        if LENDING in self.rows.inferred:
            local |= loan_roles(words.ids.text.to_list(), is_status)
        known = [known_role(word, local | self.given, is_status) for word in words.ids.text]
        unknown = Role.GOAL if is_status else Role.INTEREST
        of_word = [unknown if one is None else one for one in known]
        own = {w.casefold(): str(r) for w, r in zip(words.ids.text, of_word, strict=True)}
        if is_status and is_of_delivery(column):  # which may be on hold although the order is paid
            of_word = [Role.GOAL if one is Role.INTEREST else one for one in of_word]
            own = {word: role for word, role in own.items() if role != str(Role.INTEREST)}
        for place, word in enumerate(words.ids.text) if is_status else ():
            if word.casefold() not in chosen and is_owed(column, word):
                known[place] = of_word[place] = Role.INTEREST
                # It is not remembered, since an order's own status may be the same word.
                own.pop(word.casefold(), None)
                local.pop(word.casefold(), None)
        self.roles = local | self.roles | own
        said = np.array([*of_word, Role.GOAL], np.int8)[words.codes]
        # An unpaid order stays so whatever another column says, unless that calls it off.
        applies = (self.role == Role.GOAL) | (self.is_order & (said > Role.INTEREST))
        self.role = np.where(applies, said, self.role)
        self.noted += _counted(words, of_word, known, self.rows.kept & applies)
        if is_status:
            self.statuses.append(name)
            self.cancelled |= applies & (said == Role.IGNORE)
            self.refunded |= applies & (said == Role.RETURN)
            self.unpaid |= applies & (said == Role.INTEREST)
        if not self.is_said_goal.ndim:
            self.is_said_goal, self.is_said_interest = (
                np.array([one is role for one in known] + [False])[words.codes]
                for role in (Role.GOAL, Role.INTEREST)
            )

    def by_flag(self, flag: Flag) -> None:
        if LENDING in self.rows.inferred and is_about_loans(flag.name, flag.role):
            return
        if flag.role is Role.AGAINST:
            applies = (self.role <= Role.INTEREST) | (self.role == Role.SHOWN)
        elif flag.role is Role.SHOWN:
            applies = (self.role <= Role.INTEREST) & ~self.is_said_goal
            self.role[(self.role == Role.SHOWN) & flag.denied] = Role.INTEREST
        else:
            applies = self.is_order
        marked = flag.marked & applies
        label = f"{flag.label} in {quoted(flag.name)}"
        self.overrule(marked, flag.name.casefold(), flag.role, label)
        self.cancelled |= marked & (self.role == Role.IGNORE)
        if not flag.is_own_event:
            self.refunded |= marked & (self.role == Role.RETURN)

    def by_quantity(self, quantity: Array | None) -> Array | None:
        """Make returns of negative quantities, drop sales of 0, and return the units with no sign."""
        if self.refunded.any():
            # Such a line is a purchase and its return at once, so it takes nothing else back.
            quantity = np.full(len(self.role), np.nan, np.float32) if quantity is None else quantity
            quantity[self.refunded & ~(quantity < 0)] = 0
        if quantity is None:
            return None
        self.cancelled |= (is_empty := (quantity == 0) & (self.role == Role.GOAL))
        self.rows.drop(is_empty, "quantity of 0")
        self.rows.drop((quantity < 0) & self.is_said_interest, "ignored kind")  # as out of a cart
        self.overrule((quantity < 0) & (self.role <= Role.INTEREST), NEGATIVE_QUANTITY, Role.RETURN)
        return np.abs(quantity)

    def overrule(self, marked: Array, word: str, usual: Role, label: str = "") -> None:
        """Give the marked rows the role that ``kinds`` has for ``word``, or else the ``usual`` one."""
        if count := np.count_nonzero(marked & self.rows.kept):
            self.role[marked] = new = Role[self.given.get(word, usual.name).upper()]
            self.noted.append(f"{label or word} is {new} ({count:,})")
            self.rows.drop(marked & (new == Role.IGNORE), label or word)


def _note_doubts(rows: Rows, options: ReadOptions, understood: list[str]) -> None:
    """Note the columns that may mark cancellations, and that neither reader nor user has dealt with."""
    if options.get("kind_col") == "none":
        return
    conditions = plain(" ".join(each(options.get("where", []))))
    settled = [
        name
        for name in rows.spare_columns()
        if (conditions and plain(name) in conditions)
        or (LENDING in rows.inferred and "return" in plain(name))
    ]
    if note := doubtful_columns(rows, understood + settled):
        rows.notes.append(note)


def parse_roles(given: str | Mapping[str, str] | None) -> dict[str, str]:
    """Parse ``kinds``, such as ``view=interest,purchase=goal``, into each word's role."""
    if given is None:
        return {}
    pairs = [(id_text(word).casefold(), str(role).strip().lower()) for word, role in entries(given)]
    names = [str(role) for role in Role]
    if not all(word and role in names for word, role in pairs):
        raise SettingError(
            f"`kinds=` must look like view=interest,purchase=goal, not {quoted(given)}. "
            f"The roles are {', '.join(names)}."
        )
    if len(set(pairs)) > len(dict(pairs)):
        raise SettingError(f"`kinds=` gives one kind two roles: {quoted(given)}.")
    return dict(pairs)


def _quantities(rows: Rows, options: ReadOptions) -> Array | None:
    if not rows.has("quantity"):
        return None
    cells = rows.cells("quantity")
    quantity = lenient_numbers(cells, options.get("decimal"))
    rows.refuse_unread("quantity", cells, quantity, " To ignore it, pass `quantity_col='none'`.")
    return quantity.clip(-1e30, 1e30).cast(pl.Float32).to_numpy(writable=True)


def _counted(words: Coded, roles: list[Role], known: list[Role | None], among: Array) -> list[str]:
    counts = Coded(words.codes[among], words.ids).counts
    order = [int(word) for word in np.argsort(-counts, stable=True) if counts[word]]
    noted = [
        f"{quoted(words.ids.text[k])} is {roles[k]} ({counts[k]:,})"
        + " but is not a known word"
        * (known[k] is None and plain(words.ids.text[k]) not in _UNDER_WAY)
        for k in order
    ]
    rest = len(noted) - _MOST_NOTED
    return noted[:_MOST_NOTED] + [counted(rest, "rarer word")] * (rest > 0)
