"""Infer which column of a log plays which role, from its values as well as its name."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import permutations

import polars as pl

from tidewalk.data.inferred_schema import InferredSchema
from tidewalk.durations import DAY
from tidewalk.errors import DataError, quoted
from tidewalk.io.formats.table import Table
from tidewalk.io.parsing.times import parse_times
from tidewalk.io.schema.candidates import candidates
from tidewalk.io.schema.names import Roles, find_column
from tidewalk.io.schema.numbering import numbering, numbers_rows
from tidewalk.io.schema.sample import ENOUGH, Sample
from tidewalk.io.schema.vocabulary import (
    ANY_DEVICE,
    ANY_USER,
    EMAILS,
    ITEM_CODES,
    ITEM_NAMES,
    LOG,
    ORDER_MAKESHIFTS,
    ORDER_WORDS,
    REVIEW_TEXTS,
    VARIANTS,
    endings,
    is_called,
    plain,
    spellings,
)

_MEASURES = {
    "times": r"^\d{1,3}:\d\d(:\d\d(\.\d+)?)?$|^\d{4}-\d\d-\d\d[ T]\d\d:|^PT\d+[HMS]",
    "percentages": r"^\d+([.,]\d+)? ?%$",
    "only yes and no": r"(?i)^(true|false|yes|no)$",
}


class ColumnChooser:
    """Chooses each role's column from a table's names and first rows.

    Its decisions go into ``inferred``, and hold for later tables that have those columns.
    """

    def __init__(
        self, table: Table, roles: Roles, inferred: InferredSchema, notes: list[str]
    ) -> None:
        self.table, self.roles, self.inferred, self.notes = table, roles, inferred, notes
        self.sample = Sample(table)

    def guess(self, role: str, free: list[str], found: Mapping[str, str]) -> str | None:
        """The best of the ``free`` columns for a role, given the roles ``found`` so far."""
        known = find_column(self.inferred.get(f"{role} column", "\0"), free)
        if known and plain(known) + "id" not in map(plain, free):
            return known
        rejected = self.inferred.listed(f"not the {role}")
        groups = self._candidates(role, [name for name in free if name not in rejected])
        every = [name for group in groups for name in group]
        if not len(self.sample):
            return next(iter(every), None)
        for group in groups:
            if fitting := [name for name in group if self._fits(role, name, every, found)]:
                return fitting[0] if len(fitting) == 1 else self._best(role, fitting)
        if role == "title":
            beside = found["item"].rpartition(".")[0]
            if beside:
                return find_column(f"{beside}.name", free)
            return next((name for name in free if self._names_items(name, found["item"])), None)
        return None

    def _names_items(self, name: str, item: str) -> bool:
        """Whether a column holds the items' titles, as a till's ``Item`` does beside a SKU."""
        return (
            plain(name) in ("item", "product")
            and self._is_flat(name)
            and self._is_flat(item)
            and _mostly(self.sample[name].drop_nulls(), r"\p{Ll}{3}")
            and self.sample.determines(item, name, 0.9, ENOUGH)
        )

    def order_column(self, found: Mapping[str, str]) -> str | None:
        """Find order ids under a vague name such as ``Name``: each has one buyer and one time."""
        has_lines = plain(found["item"]).startswith("lineitem")
        for name in self.table.frame.columns:
            if name in found.values() or not self._is_flat(name) or {"user", "time"} - {*found}:
                continue
            is_likely = is_called(name, ORDER_MAKESHIFTS) or ORDER_WORDS.fullmatch(plain(name))
            if is_likely and not name.startswith(self.table.lists[-1:]):
                cells = self.sample[name].drop_nulls()
                repeats = len(cells) - cells.n_unique()
                is_marked = _mostly(cells, r"^#\w*\d")
                is_code = _mostly(cells, r"\d") and repeats >= (1 if has_lines else ENOUGH)
                if (is_marked or is_code) and all(
                    self.sample.determines(name, found[role], 0.98) for role in ("user", "time")
                ):
                    return name
        return None

    def stand_ins(self, role: str, column: str, found: Mapping[str, str]) -> list[str]:
        """The columns that name the same person or item where ``column`` does not."""
        taken = [name for r, name in found.items() if r in ("user", "item", "time")]
        free = [name for name in self.table.frame.columns if name not in taken]
        rejected = self.inferred.listed(f"not the {role}")
        others = [n for group in self._candidates(role, free) for n in group if n not in rejected]
        usual = ITEM_CODES | ITEM_NAMES if role == "item" else ANY_USER
        known = self.inferred.listed(f"{role} stand-ins")
        chosen = [
            name
            for name in others
            if is_called(name, usual) and self._is_flat(name)
            if name in known
            or is_called(name, EMAILS | ITEM_NAMES)
            or (
                self.sample.determines(name, column, 0.8)
                and not numbers_rows(self.sample, name, column)
            )
        ]
        self.inferred.add(f"not the {role}", [name for name in others if name not in chosen])
        # An e-mail tells people apart better than a name does.
        return sorted(chosen, key=lambda name: not is_called(name, EMAILS))

    def _candidates(self, role: str, names: list[str]) -> list[list[str]]:
        groups = candidates(role, self.roles.usual[role], names, self.table.partitions)
        if role != "tags":
            # In JSON, "cart" or "session" may well be a list, which is nobody's id.
            flat = [list(filter(self._is_flat, group)) for group in groups]
            groups = flat if any(flat) or role not in self.roles.required else groups
        if role == "time" and self.table.lists:  # an event's own time, before its visit's
            inner = f"{self.table.lists[-1]}."
            groups.sort(key=lambda group: not any(name.startswith(inner) for name in group))
        return groups

    def _is_flat(self, name: str) -> bool:
        return name in self.sample.names

    def _fits(self, role: str, name: str, every: list[str], found: Mapping[str, str]) -> bool:
        if not self._is_flat(name):
            return True
        others = [other for other in every if other != name and self._is_flat(other)]
        fault = None
        if role == "time" and not is_called(name, set().union(*self.roles.usual["time"])):
            return self._times(name).count() > len(self.sample) / 4
        if role == "time" and others:
            return self.table.frame[name].count() > 0
        if role == "item" and not is_called(name, ITEM_CODES) and (what := self._measures(name)):
            fault = f"holds {what}"
        elif role in ("user", "item"):
            fault = numbering(self.sample, role, name, others, found, self._order_keys(found))
            if role == "item" and not fault and self._are_headlines(name):
                raise DataError(
                    f"{self.table.name}: {quoted(name)} seems to hold the reviews' headlines. Name "
                    "the column of items with `item_col=`, even if it is that one."
                )
        elif role == "tags" and self._are_order_tags(name, found):
            fault = "holds the order's tags"
        elif role == "title" and self._is_headline(name, found):
            fault = "does not hold the items' titles"
        if fault:
            self.inferred.add(f"not the {role}", [name])
            self.notes.append(
                f"{quoted(name)} {fault}, so it is not used. `{role}_col=` overrules that."
            )
        return fault is None

    def _measures(self, name: str) -> str | None:
        """What a column holds, if that is nothing to recommend, such as a position in a film."""
        cells = self.sample.written(name).drop_nulls()
        for what, pattern in _MEASURES.items() if len(cells) else ():
            if cells.str.contains(pattern).sum() >= 0.9 * len(cells):
                return what
        return None

    def check_item_column(self, found: Mapping[str, str]) -> None:
        """Raise if the titles do not go with the item column, and might be the items themselves."""
        item, sample = found["item"], self.sample
        is_settled = "item" in self.roles.given or "item column" in self.inferred
        if is_settled or self.roles.column_names or not self._is_flat(item):
            return
        is_review = "rating" in found or any(is_called(n, REVIEW_TEXTS) for n in sample.names)
        is_code = is_called(item, ITEM_CODES | {"url", "upc", "ean"})
        for title in sample.names:
            is_items = is_called(title, ITEM_NAMES)
            is_any = is_called(title, {"title"}) or (not is_code and "title" in endings(title))
            if title in (item, found.get("user")) or not (is_items or (is_any and not is_review)):
                continue
            items, titles = sample.distinct(item, title)
            if titles < ENOUGH or sample.agreement(title, item)[1] < 2 * ENOUGH:
                continue  # too few to be items, or they do not recur
            tells_item, tells_title = (
                sample.determines(title, item, 0.5),
                sample.determines(item, title, 0.5),
            )
            if is_code:  # which may have variants under several titles, or episodes under one
                is_doubtful = not (tells_item or tells_title) and (is_items or titles > items)
            else:
                is_doubtful = not tells_title or titles < items / 4
            if is_doubtful:
                raise DataError(
                    f"{self.table.name}: the titles in {quoted(title)} do not go with the ids in "
                    f"{quoted(item)}, so either could be the item. Choose with `item_col=`."
                )
            if tells_item and tells_title:
                return

    def _order_keys(self, found: Mapping[str, str]) -> list[str]:
        """The columns that tell one order from another."""
        if "basket" in found or "user" not in found:
            return [found["basket"]] if "basket" in found else []
        times = self._candidates("time", self.table.frame.columns)
        return [found["user"], *(times[0][:1] if times else [])]

    def _are_order_tags(self, name: str, found: Mapping[str, str]) -> bool:
        if not is_called(name, LOG["tags"][0]) or not self._is_flat(found["item"]):
            return False
        of_lines = ("lineitem", *map(plain, self.table.lists[-1:]))
        if plain(found["item"]).startswith(of_lines):
            return not plain(name).startswith(of_lines)
        order = found.get("basket") or self.order_column(found)
        return (
            order is not None
            and self.sample.determines(order, name, 1)
            and not self.sample.determines(found["item"], name, 0.8)
        )

    def _are_headlines(self, name: str) -> bool:
        """Whether a supposed item column holds reviews' headlines, which hardly ever recur."""
        if plain(name) != "title" or not any(is_called(n, REVIEW_TEXTS) for n in self.sample.names):
            return False
        is_rated = any(
            is_called(n, set().union(*self.roles.usual["rating"])) for n in self.sample.names
        )
        return is_rated and self.sample[name].n_unique() > max(4 * ENOUGH, 0.95 * len(self.sample))

    def _is_headline(self, name: str, found: Mapping[str, str]) -> bool:
        """Whether supposed titles are reviews' headlines: an item has one title, which few share."""
        if (
            spellings(name)[-1] != "title"
            or is_called(name, ITEM_NAMES)
            or not self._is_flat(found["item"])
        ):
            return False
        items, titles = self.sample.distinct(found["item"], name)
        if items >= 2 * ENOUGH and titles < items / 4:
            return True
        agreeing, repeats = self.sample.agreement(found["item"], name)
        if "rating" in found and any(is_called(n, REVIEW_TEXTS) for n in self.table.frame.columns):
            return not repeats or agreeing < 0.8 * repeats or titles < items / 2
        return repeats >= 2 * ENOUGH and agreeing < repeats / 2

    def _best(self, role: str, names: list[str]) -> str:
        """Of columns with equally likely names, the one that their values single out."""
        sample = self.sample
        if not all(map(self._is_flat, names)):
            raise self.roles.doubtful(role, names, self.table.name)
        names = [name for name in names if sample.filled(name)] or names
        if len(names) == 1:
            return names[0]
        if role == "session" or (role == "basket" and not self.roles.baskets):
            # An order's id and its number group the rows alike; a transaction may be one line.
            return max(
                names,
                key=lambda n: (sample.filled(n), -sample[n].n_unique(), plain(n).endswith("id")),
            )
        if role == "title" or (
            role in ("tags", "quantity") and not set(map(plain, names)) <= set().union(*LOG[role])
        ):
            return max(names, key=lambda name: (is_called(name, ITEM_NAMES), sample.filled(name)))
        if role == "time" and self._agree_in_time(names):
            return max(names, key=lambda name: (sample.filled(name), sample[name].n_unique()))
        if role in ("user", "item", "basket"):
            finer = ANY_DEVICE if role == "user" else VARIANTS
            names.sort(
                key=lambda n: (is_called(n, finer), plain(n) == "item", not plain(n).endswith("id"))
            )
            for name in names:
                if all(self._covers(name, other, finer) for other in names if other != name):
                    return name
        raise self.roles.doubtful(role, names, self.table.name)

    def _covers(self, name: str, other: str, finer: set[str]) -> bool:
        """Whether ``other`` names the same things, or else their variants or devices."""
        if not is_called(other, finer):
            return all(
                self.sample.determines(a, b, 0.95, ENOUGH) for a, b in permutations((name, other))
            )
        if is_called(name, finer) and not self.sample.determines(name, other, 0.95):
            return self.sample.determines(other, name, 0.95, ENOUGH)
        is_apart = len(self.sample) >= 2 * ENOUGH and not self.sample.pairs(name, other).size
        return is_apart or self.sample.determines(
            other, name, 0.8, min(ENOUGH, 1 + len(self.sample) // 20)
        )

    def _agree_in_time(self, names: list[str]) -> bool:
        first, *rest = map(self._times, names)
        gaps = [(first - other).abs().drop_nulls() for other in rest]
        return all(len(gap) >= ENOUGH and (gap <= DAY).sum() >= 0.95 * len(gap) for gap in gaps)

    def _times(self, name: str) -> pl.Series:
        """The first rows as times, or null. Which of day and month is first does not matter here."""
        cells = self.table.frame[name].head(len(self.sample))
        with suppress(DataError):
            return parse_times(cells, {}, InferredSchema({"date order": "dmy"} | self.inferred))
        return pl.repeat(None, len(cells), dtype=pl.Int64, eager=True)


def _mostly(cells: pl.Series, pattern: str) -> bool:
    """Whether over 70% of the cells match, which allows for a row of totals."""
    return cells.str.contains(pattern).sum() > 0.7 * len(cells)
