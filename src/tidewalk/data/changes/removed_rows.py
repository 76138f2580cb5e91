"""Hash the events that were removed by name, so that a log knows them again without keeping them."""

import numpy as np
import polars as pl

from tidewalk.data.changes.aliases import Aliases, alias_keys
from tidewalk.data.changes.matching import Matcher
from tidewalk.data.hashing import mixed
from tidewalk.data.ids import Coded
from tidewalk.data.raw_rows import Record
from tidewalk.runtime.jit import Array


def removal_hashes(rows: Record, user: Coded) -> Array:
    """The hashes of some rows under their user, session and order, since an export may lack any two."""
    names = _names(rows, user)
    return np.unique(_hashes(rows, names, by_order=True)["hash"].to_numpy())


def are_removed(
    rows: Record, user: Coded, removed: Array, aliases: Aliases, by_order: bool
) -> Array:
    """Mark the rows that `removal_hashes` gave ``removed`` for.

    With ``by_order``, an order line may have another time, as when it is dated by its latest status.
    """
    names = _names(rows, user).unique("row", keep="first")
    known = aliases.of("user")  # a guest may have been given an id since
    others = known.select(name=alias_keys(known["id"]), other="key")
    names = pl.concat([names, names.join(others, "name").select("row", name="other")])
    hashes, marks = _hashes(rows, names, by_order), np.zeros(len(rows), bool)
    marks[hashes["row"].to_numpy()[np.isin(hashes["hash"].to_numpy(), removed)]] = True
    return marks


def _names(rows: Record, user: Coded) -> pl.DataFrame:
    """Each ``row`` with the hashed ``name`` of its user, then of its session, then of its order."""
    columns = {"": user, "\0session": rows.column("session"), "\0order": rows.column("basket")}
    return pl.concat(
        pl.DataFrame({"row": np.arange(len(rows)), "name": _keys(column, prefix)}).filter(
            column.codes >= 0
        )
        for prefix, column in columns.items()
    )


def _hashes(rows: Record, names: pl.DataFrame, by_order: bool) -> pl.DataFrame:
    """A ``hash`` of each name with its row's item, kind and time, and for an order line, its order."""
    matcher, order = Matcher(rows), rows.column("basket")
    row, name = names["row"].to_numpy(), names["name"].to_numpy()
    kind = alias_keys(pl.Series(matcher.groups[1])).to_numpy()[matcher.group]
    what = mixed(mixed(name, _keys(rows.columns["item"])[row]), kind[row])
    timed = pl.DataFrame({"row": row, "hash": mixed(what, rows.time[row])})
    lines = pl.DataFrame({"row": row, "hash": mixed(what, _keys(order)[row])})
    return pl.concat(
        [timed, lines.filter(((order.codes >= 0) & (matcher.group == 0))[row] & by_order)]
    )


def _keys(column: Coded, prefix: str = "") -> Array:
    return np.append(alias_keys(prefix + column.ids.text).to_numpy(), np.uint64(0))[column.codes]
