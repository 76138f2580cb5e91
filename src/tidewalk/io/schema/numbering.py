"""Detect columns that only number rows, lines or orders, though named like users or items."""

from collections.abc import Mapping

import polars as pl

from tidewalk.errors import DataError, quoted
from tidewalk.io.schema.sample import ENOUGH, Sample
from tidewalk.io.schema.vocabulary import (
    ANY_DEVICE,
    ANY_USER,
    FULL_NAMES,
    ITEM_CODES,
    ITEM_NAMES,
    is_called,
    plain,
)

_CROSS_CHECK_NAMES = {"item": ITEM_CODES | ITEM_NAMES, "user": ANY_USER - ANY_DEVICE - FULL_NAMES}


def numbering(
    sample: Sample,
    role: str,
    name: str,
    others: list[str],
    found: Mapping[str, str],
    order: list[str],
) -> str | None:
    """What the column numbers, in words, or None. ``others`` might play its role too."""
    others = [
        one for one in others if is_called(one, _CROSS_CHECK_NAMES[role]) and sample.filled(one)
    ]
    if any(numbers_rows(sample, name, other) for other in others):
        return "numbers the rows"
    if role == "user":
        is_per_order = "basket" in found and any(
            _is_per_order(sample, name, found["basket"], other) for other in others
        )
        return "is new for each order" if is_per_order else None
    is_number = name.rstrip().endswith("#") or plain(name).endswith(("no", "nr", "num", "number"))
    runs = _runs(sample, name, order) if order else 0
    if others:
        return "numbers an order's lines" if _is_line(sample, name, others[0], runs) else None
    if runs >= ENOUGH and (is_number or "basket" in found or _has_rival(sample, name, order)):
        raise DataError(
            f"{sample.source}: {quoted(name)} runs 1, 2, 3 in each order, so it seems to number "
            "lines. Name the column of items with `item_col=`, even if it is that one."
        )
    return None


def numbers_rows(sample: Sample, name: str, other: str) -> bool:
    """Whether each row has its own value, while those of ``other`` recur."""
    own, theirs = sample.distinct(name, other)
    return (
        own == sample.pairs(name, other).shape[1]
        and own >= max(2 * ENOUGH, 1.4 * theirs)
        and theirs > 2
    )


def _is_per_order(sample: Sample, name: str, order: str, other: str) -> bool:
    own, theirs = sample.distinct(name, other)
    is_one_to_one = sample.determines(name, order, 1) and sample.determines(order, name, 1)
    return is_one_to_one and own >= max(2 * ENOUGH, 1.4 * theirs) and theirs > 2


def _is_line(sample: Sample, name: str, other: str, runs: int) -> bool:
    """Whether a column numbers an order's lines.

    With one line in each order, or rows out of order, only ``other`` gives it away.
    """
    if sample.determines(name, other, 0.8):
        return False
    cells = sample.written(name).drop_nulls()
    is_small = cells.str.contains(r"^\d{1,3}$").all() and cells.mode().is_in(["0", "1"]).any()
    has_variants = sample.determines(other, name, 0.8, 1) and cells.n_unique() > 1
    is_likely = runs > 0 or (is_small and sample.agreement(name, other)[1] >= 2 * ENOUGH)
    return runs >= ENOUGH or (is_likely and not has_variants)


def _has_rival(sample: Sample, name: str, order: list[str]) -> bool:
    """Whether some other column tells the lines of an order apart, and has more values."""
    most = sample[name].n_unique()
    return any(
        sample[other].n_unique() > most and not sample.determines(other, order[0])
        for other in sample.names
        if other not in order
    )


def _runs(sample: Sample, name: str, order: list[str]) -> int:
    """In how many orders of several lines the column runs 1, 2, 3, if it does in nearly all."""
    number = sample.written(name).cast(pl.Float64, strict=False)
    if number.null_count() > len(number) / 2 or number.min() not in (0, 1, 10):
        return 0
    step = 10 if number.min() == 10 else 1
    keys = [sample.written(key).forward_fill().alias(f"key {k}") for k, key in enumerate(order)]
    lines = pl.DataFrame([*keys, ((number - number.min()) / step).alias("line")]).drop_nulls()
    line = pl.col("line")
    orders = lines.group_by([key.name for key in keys]).agg(
        pl.len(), runs=(line.max() == pl.len() - 1) & (line.n_unique() == pl.len())
    )
    if orders["runs"].sum() < 0.9 * len(orders):
        return 0
    return int((orders["runs"] & (orders["len"] > 1)).sum())
