"""Each row's role, from its kind of event, its order's status, its quantity and its rating."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from tidewalk.data.ids import Coded, as_text, id_text
from tidewalk.data.kinds import LOW_RATING, NEGATIVE_QUANTITY, Role
from tidewalk.data.log import Events
from tidewalk.data.read.flags import flag_of, flagged
from tidewalk.data.read.kind_columns import find_kind_columns, known_role
from tidewalk.data.read.numbers import either_way
from tidewalk.data.read.options import ReadOptions
from tidewalk.data.read.ratings import low_ratings
from tidewalk.data.read.rows import Rows
from tidewalk.data.read.vocabulary import plain
from tidewalk.errors import DataError, SettingError, counted, quoted
from tidewalk.runtime.jit import Array

_MOST_NOTED = 30


class Kinds(NamedTuple):
    """``roles`` has each word's role, and ``noted`` says so, with its count, in words.

    Where lines have a status, ``undone`` marks those that it cancels or refunds.
    """

    column: Coded | None
    role: Array | None
    quantity: Array | None
    roles: dict[str, str]
    noted: list[str]
    undone: Array | None = None
    are_statuses: bool = False


def read_kinds(rows: Rows, options: ReadOptions, earlier: Events | None) -> Kinds:
    """Rows to be ignored are dropped."""
    given = {} if earlier is None else earlier.roles | parse_roles(earlier.read_with.get("kinds"))
    given |= parse_roles(options.get("kinds"))
    flags = []
    if "kind_col" not in options:
        find_kind_columns(rows, options, given)
        flags = [n.casefold() for table in rows.tables for n in table.frame.columns if flag_of(n)]
    named = sorted({name for columns in rows.columns for name in columns})
    found = [name for name in named if name.startswith(("kind", "status"))]
    unspelled = {NEGATIVE_QUANTITY, LOW_RATING, *flags}
    if not found and earlier is None and given.keys() - unspelled:
        raise DataError("--kinds needs a column of kinds of event. Name it with --kind-col.")
    roles = {word: role for word, role in given.items() if word not in unspelled}
    if not (found or flags or rows.has("quantity") or rows.has("rating")):
        return Kinds(None, None, None, roles, [])

    role, noted = np.zeros(len(rows.kept), np.int8), []
    column, refunded, is_known_interest = None, np.zeros(len(role), bool), np.False_
    cancelled, statuses = np.zeros(len(role), bool), []
    for name in found:
        words = rows.coded(name)
        words = Coded.from_labels(words.codes, as_text(words.ids.values))
        is_status = name != "kind" or plain(rows.cells(name).name).endswith(("status", "state"))
        known = [known_role(word, given, is_status) for word in words.ids.text]
        unknown = Role.GOAL if is_status else Role.INTEREST
        of_word = [unknown if one is None else one for one in known]
        roles |= {w.casefold(): str(r) for w, r in zip(words.ids.text, of_word, strict=True)}
        applies = role == Role.GOAL  # a status says nothing of a mere view
        role = np.where(applies, np.array([*of_word, Role.GOAL], np.int8)[words.codes], role)
        noted += _counted(words, of_word, rows.kept & applies)
        if is_status:
            statuses.append(name)
            cancelled |= applies & (role == Role.IGNORE)
            refunded |= applies & (role == Role.RETURN)
        if column is None:
            column = words
            is_known_interest = np.array([*known, None], object) == Role.INTEREST
            is_known_interest = is_known_interest[words.codes]
    rows.drop(role == Role.IGNORE, "ignored kind")

    def overrule(marked: Array, word: str, usual: Role, label: str = "") -> None:
        if count := np.count_nonzero(marked & rows.kept):
            role[marked] = new = Role[given.get(word, usual.name).upper()]
            noted.append(f"{label or word} is {new} ({count:,})")
            rows.drop(marked & (new == Role.IGNORE), label or word)

    quantity = _quantities(rows, options)
    for name, usual, marked in flagged(rows, quantity) if flags else ():
        marked = marked & (role <= (Role.INTEREST if usual == Role.AGAINST else Role.GOAL))
        overrule(
            marked,
            name.casefold(),
            usual,
            f"{'a no' if usual == Role.AGAINST else 'an entry'} in {quoted(name)}",
        )
        refunded |= marked & (role == Role.RETURN)
        cancelled |= marked & (role == Role.IGNORE)
    if refunded.any():
        # Such a line is a purchase and its return at once, so it takes nothing else back.
        quantity = np.full(len(role), np.nan, np.float32) if quantity is None else quantity
        quantity[refunded & ~(quantity < 0)] = 0
    if quantity is not None:
        rows.drop((quantity == 0) & (role == Role.GOAL), "quantity of 0")
        rows.drop((quantity < 0) & is_known_interest, "ignored kind")  # as out of a cart
        overrule((quantity < 0) & (role <= Role.INTEREST), NEGATIVE_QUANTITY, Role.RETURN)
        quantity = np.abs(quantity)
    if (low := low_ratings(rows, options, earlier is None)) is not None:
        overrule(low & (role <= Role.INTEREST), LOW_RATING, Role.AGAINST)
    undone = cancelled | refunded if statuses or flags else None
    are_statuses = bool(found) and found[0] in statuses
    return Kinds(column, role if role.any() else None, quantity, roles, noted, undone, are_statuses)


def parse_roles(given: str | Mapping[str, str] | None) -> dict[str, str]:
    if given is None:
        return {}
    entries = (
        list(given.items())
        if isinstance(given, Mapping)
        else [entry.rpartition("=")[::2] for entry in str(given).split(",")]
    )
    pairs = [(id_text(word).casefold(), str(role).strip().lower()) for word, role in entries]
    names = [str(role) for role in Role]
    if not all(word and role in names for word, role in pairs):
        raise SettingError(
            f"--kinds must look like view=interest,purchase=goal, not {quoted(given)}. "
            f"The roles are {', '.join(names)}."
        )
    if len(set(pairs)) > len(dict(pairs)):
        raise SettingError(f"--kinds gives one kind two roles: {quoted(given)}.")
    return dict(pairs)


def _quantities(rows: Rows, options: ReadOptions) -> Array | None:
    if not rows.has("quantity"):
        return None
    cells = rows.cells("quantity")
    quantity = either_way(cells, options.get("decimal"))
    rows.refuse_unread("quantity", cells, quantity, " To ignore it, pass --quantity-col none.")
    return quantity.clip(-1e30, 1e30).cast(pl.Float32).to_numpy(writable=True)


def _counted(words: Coded, roles: list[Role], among: Array) -> list[str]:
    counts = Coded(words.codes[among], words.ids).counts
    order = [int(word) for word in np.argsort(-counts, stable=True) if counts[word]]
    noted = [f"{quoted(words.ids.text[k])} is {roles[k]} ({counts[k]:,})" for k in order]
    rest = len(noted) - _MOST_NOTED
    return noted[:_MOST_NOTED] + [counted(rest, "rarer word")] * (rest > 0)
