"""Read tables of (user, item) pairs, such as earlier lists."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tidewalk.data.ids import Coded, Id, Ids, as_list, id_text
from tidewalk.io.events.rows import Rows
from tidewalk.io.formats.folders import expand
from tidewalk.io.formats.sources import Source, open_tables
from tidewalk.io.schema.names import Roles
from tidewalk.io.write.formulas import without_guard
from tidewalk.runtime.jit import Array


@dataclass(frozen=True, eq=False)
class PairTable:
    user: Coded
    item: Coded


def read_pairs(source: Source | Mapping[Id, list[Id]]) -> PairTable:
    """Read pairs from files or frames with user and item columns, a dict of lists, or a list of tuples."""
    if isinstance(source, PairTable):
        return source
    if isinstance(source, Mapping):
        source = [(user, item) for user, items in source.items() for item in as_list(items)]
    if isinstance(source, list) and all(isinstance(pair, tuple) for pair in source):
        rows = [(id_text(user), id_text(item)) for user, item in source]
        source = pl.DataFrame(rows, {"user": pl.String, "item": pl.String}, orient="row")
    roles = Roles.of_ids("user", "item")
    table = Rows(open_tables(less_control_groups(source), roles, {}), roles, False)
    user, item = table.coded("user"), table.coded("item")
    whole = (user.codes >= 0) & (item.codes >= 0)
    return PairTable(user.take(whole), item.take(whole))


def less_control_groups(source: Source) -> list[Source]:
    """Expand a source, less the control groups that a pattern for earlier lists also matches."""
    return [
        one
        for one in expand(source)
        if not (isinstance(one, Path) and one.name.endswith(".holdout.csv"))
    ]


def codes_in(known: Ids, column: Coded) -> Array:
    """Each row's code among ``known``, or -1. Undoes the apostrophe that CSV output adds."""
    codes = known.codes(column.ids.values)
    if (codes < 0).any():
        missing = column.ids.text.filter(codes < 0)
        codes[codes < 0] = known.codes(pl.select(without_guard(pl.lit(missing))).to_series())
    return codes[column.codes]
