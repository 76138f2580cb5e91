"""Cap the look-alikes in a list."""

from functools import partial

import numpy as np
import polars as pl

from tidewalk.data.catalogue import title_words
from tidewalk.data.grouping import Ragged
from tidewalk.data.ids import Coded
from tidewalk.ranking.shortlist import Thinning
from tidewalk.runtime.jit import Array, helper, kernel


def likeness_words(groups: pl.Series | None, titles: pl.Series | None) -> Ragged | None:
    """What items are compared by: their group as one word, or else the words of their title."""
    if groups is not None:
        group = Coded.of(groups).codes
        return Ragged.from_lengths(group >= 0, group[group >= 0])
    if titles is None:
        return None
    words = title_words(titles)
    coded = Coded.of(words.explode(empty_as_null=False, keep_nulls=False))
    return Ragged.from_lengths(words.list.len().fill_null(0).to_numpy(), coded.codes)


def cap_alike(words: Ragged, most: int) -> Thinning:
    """Pass over an item once ``most`` listed ones look like it."""
    return partial(_thin, words, most)


@helper
def _are_alike(words: Ragged, first: int, second: int) -> bool:
    """Whether the words that they share are half of their words, on average."""
    shared = 0
    for a in range(words.starts[first], words.starts[first + 1]):
        for b in range(words.starts[second], words.starts[second + 1]):
            shared += words.values[a] == words.values[b]
    both = (
        words.starts[first + 1]
        - words.starts[first]
        + words.starts[second + 1]
        - words.starts[second]
    )
    return shared > 0 and 4 * shared >= both


@kernel
def _thin(words: Ragged, most: int, candidates: Array, length: int) -> Array:
    kept = np.full((len(candidates), length), -1, np.int64)
    for lane, items in enumerate(candidates):
        count = 0
        for position, item in enumerate(items):
            if item < 0 or count == length:
                break
            alike = 0
            for listed in kept[lane, :count]:
                alike += _are_alike(words, item, items[listed])
            if alike < most:
                kept[lane, count] = position
                count += 1
    return kept
