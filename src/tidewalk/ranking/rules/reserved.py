"""Read and check the rules ``pin`` and ``quota``."""

import re
import warnings
from collections.abc import Iterable

import numpy as np

from tidewalk.errors import SettingError, TidewalkWarning, quoted
from tidewalk.io.expressions.program import user_names
from tidewalk.ranking.eligibility import Eligibility
from tidewalk.ranking.rule import quota_of
from tidewalk.ranking.selection import Reserved
from tidewalk.runtime.jit import Array

_PIN = re.compile(r"\s*(\S.*?)\s*=\s*0*([1-9][0-9]{0,17})\s*", re.DOTALL)
_MOST_NOTES = 5


def reserved_slots(eligible: Eligibility) -> Reserved | None:
    """The slots that a query's rules reserve, if any."""
    pins, quotas = eligible.rules.get("pin", ()), eligible.rules.get("quota", ())
    if not pins and not quotas:
        return None
    item_at = _items_by_rank(pins)
    codes = eligible.inventory.ids.codes(list(item_at.values()))
    if (codes < 0).any():
        warnings.warn(str(note_on_pins(eligible)), TidewalkWarning, 2)
    ranks = np.array(list(item_at), np.int64)
    return Reserved(codes[codes >= 0], ranks[codes >= 0], *_quotas(eligible))


def note_on_pins(eligible: Eligibility) -> str | None:
    """Say why each pinned item is in nobody's list, if any is."""
    inventory, item_at = eligible.inventory, _items_by_rank(eligible.rules["pin"])
    is_shown, notes = inventory.all_but(eligible.query.edits.hidden), []
    for item, code in zip(item_at.values(), inventory.ids.codes(item_at.values()), strict=True):
        if code >= 0 and eligible.allowed[code]:
            continue
        if code >= 0:
            why = "is left out by another rule" if is_shown[code] else "is hidden"
        elif (
            inventory.events.item_table is not None
            and inventory.with_new_items.ids.codes([item]) >= 0
        ):
            why = "has no events, and such items need `new_items=True`"
        else:
            why = "is no known item"
        notes.append(f"The pinned {quoted(item)} is in no list: it {why}.")
    return " ".join(notes[:_MOST_NOTES]) or None


def _items_by_rank(given: Iterable[object]) -> dict[int, str]:
    """Check pins, and put them in order."""
    rank_of, item_at = dict[str, int](), dict[int, str]()
    for pin in given:
        if not isinstance(pin, str) or not (found := _PIN.fullmatch(pin)):
            raise SettingError(
                f"`pin=` takes an item and its rank from 1, as in P101=1, not {quoted(pin)}."
            )
        item, rank = found[1], int(found[2])
        if rank_of.setdefault(item, rank) != rank:
            raise SettingError(
                f"`pin=` puts {quoted(item)} at both rank {rank_of[item]} and rank {rank}."
            )
        if item_at.setdefault(rank, item) != item:
            raise SettingError(
                f"`pin=` puts both {quoted(item_at[rank])} and {quoted(item)} at rank {rank}."
            )
    return dict(sorted(item_at.items()))


def quota_masks(eligible: Eligibility, profiles: Iterable[int] = (0,)) -> Array:
    """Which items meet each quota: for each of these profiles, or once for all.

    If the quotas ask for more slots than a list has, a first one is added of items that meet two.
    """
    quotas = list(map(quota_of, eligible.rules.get("quota", ())))
    masks = [eligible.meeting(condition, "`quota=`", profiles) for _, condition in quotas]
    if not masks:
        return np.empty((1, 0, len(eligible.allowed)), bool)
    masks = list(np.broadcast_arrays(*masks))
    if sum(_least(eligible)) > eligible.query.n:
        masks.insert(0, np.sum(masks, axis=0) > 1)
    return np.stack(masks, axis=1)


def _least(eligible: Eligibility) -> list[int]:
    slots = (quota_of(one)[0] for one in eligible.rules.get("quota", ()))
    return [min(one, len(eligible.allowed)) for one in slots]


def _quotas(eligible: Eligibility) -> tuple[Array, Array]:
    """The `quota_masks`, and how many slots each asks for."""
    query, n = eligible.query, eligible.query.n
    quotas = list(map(quota_of, query.rules.get("quota", ())))
    for slots, _ in quotas:
        if slots > n:
            raise SettingError(f"`quota=` asks for {slots} slots, and a list has only n = {n}.")
        if query.offset % n:
            raise SettingError(f"With `quota=`, `offset=` must be a multiple of n, which is {n}.")
    masks, least = quota_masks(eligible), _least(eligible)
    if (excess := sum(least) - n) > 0:
        if not masks[0, 0].any() and not any(user_names(sql) for _, sql in quotas):
            raise SettingError(
                f"`quota=` asks for {sum(least)} slots in all, a list has only n = {n}, and no item "
                "meets two of the conditions."
            )
        least = [excess, *least]
    return masks, np.array(least, np.int64)
