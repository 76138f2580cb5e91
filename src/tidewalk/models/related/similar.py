"""List similar items, by the model's scores or, for items with no events, by content."""

from dataclasses import replace

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id
from tidewalk.data.items.unknown import unknown_item
from tidewalk.ranking.answer import Answer
from tidewalk.ranking.inventory import Inventory
from tidewalk.ranking.people import People
from tidewalk.ranking.pipeline import inventory_for, ranked
from tidewalk.ranking.query import Query
from tidewalk.ranking.score_matrix import Scored
from tidewalk.ranking.scorer import Scorer
from tidewalk.ranking.scoring import SparseScoring
from tidewalk.runtime.jit import Array

_BESTSELLER_DISCOUNT = 0.8
_FEWEST_PEOPLE = 3


def bestseller_discount(popularity: Array, one: float = 1) -> Array:
    """What to multiply scores by, so that being near everything is no merit. At most 1.

    ``one`` is the popularity that a single user or basket gives.
    """
    few = max(2 * one, 0.3 * popularity.mean())  # keeps rare items from topping lists by chance
    return (few / (popularity + few)) ** _BESTSELLER_DISCOUNT


def similar(
    scorer: Scorer, items: list[Id], query: Query, described: Inventory | None = None
) -> Answer:
    """A list for each item, under the query's rules. None lists itself.

    Items with no events are looked up in ``described``, or else in the item table.
    """
    code, query = scorer.similar_codes(items), query.on(scorer.events)
    if scorer.events.is_new_shop:  # its first few visitors say less than the item table does
        code[np.append(scorer.events.users_per_item, 0)[code] < _FEWEST_PEOPLE] = -1
    old, new = np.flatnonzero(code >= 0), np.flatnonzero(code < 0)
    if not len(new):
        return similar_to_known(scorer, code, query)
    described, rows = described_in(scorer, [items[k] for k in new], described)
    listed = inventory_for(scorer, query.rules)
    known = listed.ids.codes(described.ids.values.gather(rows))
    among = described.content[described.ids.codes(listed.ids.values)].T.tocsr()
    scoring = SparseScoring(
        len(new),
        len(listed.ids),
        lambda some: Scored.of_sparse(described.content[rows[some]] @ among),
    )
    itself = Ragged.of_padded(known[:, None])
    found = ranked(scorer, scoring, replace(query, people=People.nobody(len(new))), itself)
    if not len(old):
        return found
    return Answer.joined([similar_to_known(scorer, code[old], query), found], [old, new])


def similar_to_known(scorer: Scorer, items: Array, query: Query) -> Answer:
    """Like `similar`, for the codes of items that are in the log."""
    scoring, query = scorer.from_items(items), query.on(scorer.events)
    if query.rules.get("new_items"):
        scoring = scoring.extended(scorer.inventory.with_new_items.extend)
    query = replace(query, people=People.nobody(len(items)))
    return ranked(scorer, scoring, query, Ragged(np.arange(len(items) + 1), items))


def described_in(
    scorer: Scorer, items: list[Id], given: Inventory | None
) -> tuple[Inventory, Array]:
    """An inventory that has these items, which have no events, and their codes in it."""
    has_table = scorer.events.item_table is not None
    inventory = given or scorer.inventory.widest
    codes = inventory.ids.codes(items)
    if (codes < 0).any():
        raise unknown_item(scorer.events, items[int(codes.argmin())], has_table)
    return inventory, codes
