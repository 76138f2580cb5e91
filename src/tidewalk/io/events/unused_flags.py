"""Warn of unused columns that may mark rows as cancelled or returned, in any language."""

import re
from collections.abc import Collection
from functools import cache

import numpy as np
import polars as pl

from tidewalk.data.ids import as_text
from tidewalk.data.kinds import Role, status_role
from tidewalk.errors import quoted
from tidewalk.io.events.rows import Rows
from tidewalk.io.parsing.numbers import is_blank
from tidewalk.io.schema.vocabulary import STATUS_NAMES, is_called, plain

_REVERSAL = re.compile(
    r"cancel|void|refund|return(?!ing)|delet|revers|chargeback|reject|dispute|restock|creditnote"
    r"|^(is)?(paid|valid|test)$|supplemental|storn|retour|erstatt|an+ul|rembours|rimbors|reembols"
    r"|devol|devuel|zwrot|отмен|возврат|キャンセル|返品|取消|退|취소|반품"
)
_STATUS = re.compile(r"status|statut|stato$|state$|estado|etat|статус|状态|状態|상태")
# What describes a person, a place, a product, a payment or a play, and so undoes nothing.
_HARMLESS = re.compile(
    r"country|city|region|province|zip|post(al)?code|address|billing|location|store|branch|shop"
    r"|currency|price|cost|total|tax|discount|coupon|promo|method|tender|carrier|channel|source"
    r"|medium|campaign|device|platform|browser|agent|language|locale|gender|sex|^age|marital"
    r"|segment|brand|vendor|supplier|categor|genre|group|department|colou?r|size|weight|variant"
    r"|year|month|day|hour|week|season|name|email|phone|cashier|server|staff|table|rank|position"
    r"|salesperson|salesrep|employee|^user$|vendeur|vendedor|verkaufer"
    r"|tags?$|title|text|comment|notes?$|description|^(time|date)$|option|risk|renew"
    r"|rating|score|vote|verified|helpful|marketing|requires|like|follow|view|duration|shuffle"
    r"|^(line|item|row)?(no|number|index)?$|^column\d+$|(?<!stat)(?<!status)id$|^shipping(?!status)"
    r"|^(tidewalk)?list$"
)
_NOTHING = r"(?i)^(0+([.,]0+)?|false|no?|0000-00-00.*)?$"
_SAMPLE, _MOST_VALUES, _SHOWN_VALUES, _MOST_COLUMNS = 5000, 8, 6, 6


def doubtful_columns(rows: Rows, understood: Collection[str]) -> str | None:
    """A note that lists such columns, or None.

    Those with a suggestive name or value come first. Any other must look like a status or a flag.
    """
    if not rows.spare_columns():
        return None
    likely: list[pl.Series] = []
    others: list[pl.Series] = []
    used = np.flatnonzero(rows.used)
    spread = used[:: max(1, len(used) // _SAMPLE)]

    @cache
    def events() -> pl.DataFrame:
        roles = filter(rows.has, ("user", "item", "time", "status"))
        cells = {role: rows.cells(role).gather(spread) for role in roles}
        return pl.DataFrame({"time": spread} | cells)  # with no times, each row has its own

    for name in rows.spare_columns():
        spelled = plain(name)
        is_named = bool(_REVERSAL.search(spelled)) or is_called(name, set(STATUS_NAMES))
        if name in understood or (_HARMLESS.search(spelled) and not is_named):
            continue
        if (cells := rows.named(name)) is None:
            continue
        if _REVERSAL.search(spelled):
            # A refund in a million rows is still one, so no sample will do.
            if not _text(cells.gather(used).unique()).str.contains(_NOTHING).all():
                likely.append(cells)
            continue
        sample = _text(cells.gather(spread))
        values = sample.str.replace(_NOTHING, "").unique()
        is_few = 1 < len(values) <= _MOST_VALUES * (1 + is_named)
        if is_few and any(status_role(one) in (Role.RETURN, Role.IGNORE) for one in values):
            likely.append(cells)
        elif (is_few or _is_sparse(sample)) and not (
            _dates_most_orders(rows, cells) or _describes(events(), sample)
        ):
            (likely if _STATUS.search(spelled) else others).append(cells)
    if not (doubtful := (likely + others)[:_MOST_COLUMNS]):
        return None
    return (
        "Not used, though they may mark rows as cancelled, returned or unpaid: "
        + "; ".join(f"{quoted(cells.name)} has {_values(cells.gather(used))}" for cells in doubtful)
        + ". If one does, leave its rows out with `where=`, or name it with `kind_col=` and give its "
        "values roles with `kinds=`."
    )


def _text(cells: pl.Series) -> pl.Series:
    """Cells as text, with "" for empty ones, however they are spelled."""
    text = cells.cast(pl.String) if cells.dtype.is_temporal() else as_text(cells)
    return text.str.strip_chars().set(is_blank(text), "")


def _is_sparse(sample: pl.Series) -> bool:
    """Whether few cells are filled, and none with words, as with the date of a cancellation."""
    filled = sample.filter(~sample.str.contains(_NOTHING))
    return 0 < len(filled) < 0.3 * len(sample) and not filled.str.contains(r"\p{L}{4}").any()


def _dates_most_orders(rows: Rows, cells: pl.Series) -> bool:
    """Whether most orders have a time here, if only on their first line, as with `Paid at`."""
    if not rows.has("basket"):
        return False
    orders = rows.cells("basket").head(_SAMPLE)
    is_dated = _text(cells.head(_SAMPLE)).str.contains(r"\d:\d\d|\d{4}-\d\d-\d\d")
    return 2 * orders.filter(is_dated).n_unique() > orders.n_unique()


def _describes(events: pl.DataFrame, sample: pl.Series) -> bool:
    """Whether the rarer values keep to their users or items, as a country does; or repeat the status."""
    value, usual = pl.col("value"), sample.mode().min()
    if "status" in events and sample.equals(_text(events["status"])):
        return True
    for role in filter(events.__contains__, ("user", "item")):
        seen = events.select("time", key=role, value=sample)
        keys = (
            seen.drop_nulls("key")
            .group_by("key")
            .agg(
                times=pl.n_unique("time"), is_one=value.n_unique() == 1, rare=(value != usual).any()
            )
            .filter("rare", pl.col("times") > 1)
        )
        if len(keys) >= 3 and keys["is_one"].sum() >= 0.9 * len(keys):
            return True
    return False


def _values(cells: pl.Series) -> str:
    counts = cells.alias("value").value_counts()
    counts = counts.with_columns(_text(counts["value"])).group_by("value").agg(pl.sum("count"))
    first = counts.sort("count", "value", descending=[True, False]).head(_SHOWN_VALUES)
    listed = [
        f"{quoted(value) if value else 'nothing'} ({count:,})" for value, count in first.rows()
    ]
    return ", ".join(listed) + " and more" * (len(counts) > len(first))
