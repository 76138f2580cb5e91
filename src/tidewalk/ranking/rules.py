"""Turn rules into who gets a list and what it may hold."""

import warnings
from hashlib import blake2b

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Ids, as_list, as_text
from tidewalk.data.log import Events
from tidewalk.data.read.pairs import codes_in, read_pairs
from tidewalk.durations import micros, parse_duration
from tidewalk.errors import SettingError, TidewalkWarning, nearest, quoted, whole_number
from tidewalk.ranking.alike import cap_alike
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.options import Rules, UserRules
from tidewalk.ranking.ranking import Eligibility
from tidewalk.runtime.jit import Array


def eligibility(
    inventory: Inventory, rules: Rules, seen: Ragged, users: pl.Series | None
) -> Eligibility:
    """``seen`` has a row for each query, and ``users`` an id for each, if they have ids."""
    denied = Ragged.empty(seen.size) if rules.get("repeats") else seen
    if rules.get("without_pairs") is not None and users is not None:
        pairs = read_pairs(rules["without_pairs"])
        query, item = codes_in(Ids(users), pairs.user), codes_in(inventory.ids, pairs.item)
        known = (query >= 0) & (item >= 0)
        denied = denied.joined(Ragged.from_keys(query[known], item[known], seen.size))
    thinning = None
    if rules.get("max_alike") is not None:
        if inventory.words is None:
            raise SettingError(
                "--max-alike needs groups or titles: give --group-col or --title-col."
            )
        thinning = cap_alike(inventory.words, whole_number(rules["max_alike"], "--max-alike"))
    return Eligibility(inventory.ranked.order, _allowed(inventory, rules), denied, thinning)


def chosen_users(
    events: Events, codes: Array, ids: pl.Series, rules: UserRules, has_newer: Array | None = None
) -> Array:
    """Mark the users who get a list. Those with events newer than the log are active."""
    chosen = np.ones(len(codes), bool)
    if rules.get("active_within") is not None:
        since = _since(events, rules["active_within"], "--active-within")
        chosen = (codes >= 0) & (events.user_last_time[codes] >= since)
        chosen |= False if has_newer is None else has_newer
    if rules.get("holdout") is not None:
        chosen &= ~in_control_group(ids, rules["holdout"], rules.get("holdout_seed") or 0)
    return chosen


def in_control_group(ids: pl.Series, size: str | float, seed: int) -> Array:
    """Depends on the id and seed alone, so a user stays in it whoever else comes or goes."""
    try:
        share = (
            float(size[:-1]) / 100 if isinstance(size, str) and size.endswith("%") else float(size)
        )
    except (TypeError, ValueError):
        share = -1
    if not 0 <= share < 1:
        raise SettingError(
            f"--holdout must be a share under 100%, such as 10%, not {quoted(size)}."
        )
    digests = (blake2b(f"{seed}:{text}".encode(), digest_size=8).digest() for text in as_text(ids))
    return np.frombuffer(b"".join(digests), ">u8") < share * 2.0**64


def _since(events: Events, duration: object, name: str) -> int:
    return events.now - micros(parse_duration(duration, name))


def _allowed(inventory: Inventory, rules: Rules) -> Array:
    # One spare slot at the end takes the code -1 of unknown items.
    allowed = np.full(len(inventory.ids) + 1, rules.get("only") is None)
    if rules.get("only") is not None:
        allowed[inventory.ids.codes(as_list(rules["only"]))] = True
    if rules.get("without") is not None:
        allowed[inventory.ids.codes(as_list(rules["without"]))] = False
    allowed = allowed[:-1]
    if rules.get("sold_within") is not None:
        events = inventory.events
        is_selling = events.item_last_time >= _since(events, rules["sold_within"], "--sold-within")
        allowed[: len(is_selling)] &= is_selling
    if rules.get("tagged") is not None and (wanted := as_list(rules["tagged"])):
        allowed &= _tagged(inventory, wanted, bool(rules.get("all_tags")))
    return allowed


def _tagged(inventory: Inventory, wanted: list[object], need_all: bool) -> Array:
    tags, of_item = inventory.tagging
    if not len(tags):
        raise SettingError("--tagged needs tags: give --tags-col, --items or --title-tags.")
    codes = tags.codes(wanted)
    if (codes < 0).any():
        unknown = str(wanted[int(codes.argmin())])
        hint = quoted(nearest(unknown, tags.text.head(5000)))
        message = f"No item has the tag {quoted(unknown)}. Did you mean {hint}?"
        warnings.warn(message, TidewalkWarning, stacklevel=2)
    has = np.zeros((len(codes), of_item.size), bool)
    for row, code in enumerate(codes):
        has[
            row, of_item.starts.searchsorted(np.flatnonzero(of_item.values == code), "right") - 1
        ] = True
    return has.sum(axis=0) >= (len(codes) if need_all else 1)
