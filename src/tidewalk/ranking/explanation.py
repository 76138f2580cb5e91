"""One person's scores, share by share."""

import numpy as np
import polars as pl

from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Id, pick
from tidewalk.errors import whole_number
from tidewalk.ranking.answer import Query, answer, listed_slots
from tidewalk.ranking.people import People
from tidewalk.ranking.reasons import share_rows
from tidewalk.ranking.scorer import Scorer


def explanation(
    scorer: Scorer, person: People, item: Id | None, n: int, top: int | None
) -> pl.DataFrame:
    """The shares of ``item``'s score, or of each of the ``n`` best."""
    items, titles = scorer.events.items, scorer.inventory.titles
    if item is None:
        wanted, scores = listed_slots(answer(scorer, Query(person, n)).lists)
    else:
        wanted = Ragged(np.arange(2), items.required_codes([item]))
        scores = scorer.scoring(person).scores(wanted)
    top = top if top is None else whole_number(top, "top")
    slot, shares = share_rows(scorer, person, wanted, scores, top)
    listed = wanted.values[slot]
    heading = [pick(items.values, listed).alias("item"), pl.Series("score", scores[slot])]
    if titles is not None:
        heading.insert(1, titles.gather(listed).alias("title"))
    return pl.DataFrame(heading + shares.get_columns())
