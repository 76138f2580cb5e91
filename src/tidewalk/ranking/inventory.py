"""The items that lists are drawn from, with what rules and output need to know of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged, distinct_pairs
from tidewalk.data.ids import Coded, Id, Ids, as_text, stack_ids
from tidewalk.data.items.item_table import attributes_of
from tidewalk.data.items.tags import Tags, coded_lists, title_words
from tidewalk.errors import SettingError
from tidewalk.ranking.content import as_traits, content_vectors
from tidewalk.ranking.explain.cooccurrence import Cooccurrence
from tidewalk.ranking.explain.item_stats import ItemStats
from tidewalk.ranking.popularity import Popularity
from tidewalk.ranking.rules.attributes import Attributes
from tidewalk.ranking.rules.repurchase import Repurchases
from tidewalk.runtime.jit import Array

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class _Statistics:
    """What takes a pass over a log to work out, and is shared by all of its inventories."""

    events: Events

    @cached_property
    def repurchases(self) -> Repurchases:
        return Repurchases(self.events)

    @cached_property
    def item_stats(self) -> ItemStats:
        return ItemStats(self.events)

    @cached_property
    def cooccurrence(self) -> Cooccurrence:
        return Cooccurrence.of(self.events)


@dataclass(frozen=True, eq=False)
class Inventory:
    """The items that can be listed: the log's, and after them any ``new`` rows of the item table.

    Attributes:
        gained: How many people each item has gained since the log, if some are `Rising`.
        is_listed: Marks the items that lists may hold, where that is not all.
    """

    events: Events
    popularity: Popularity
    new: pl.DataFrame | None = None
    _shared: _Statistics | None = None
    gained: Array | None = None
    is_listed: Array | None = None
    _last_mask: list[tuple[frozenset[str], Array]] = field(default_factory=list, init=False)

    @cached_property
    def ids(self) -> Ids:
        items = self.events.items
        return items if self.new is None else Ids(stack_ids(items.values, self.new["item"]))

    @cached_property
    def titles(self) -> pl.Series | None:
        return self._extended(self.events.catalogue.titles, "title")

    @cached_property
    def words(self) -> Ragged | None:
        """What ``max_alike`` compares items by: their group as one word, or else their title's words."""
        if self.groups is not None:
            return as_traits(self.groups)
        return None if self.titles is None else coded_lists(title_words(self.titles))[1]

    @cached_property
    def groups(self) -> pl.Series | None:
        return self._extended(self.events.catalogue.groups, "group")

    @cached_property
    def attributes(self) -> Attributes:
        columns, new = self.events.catalogue.attributes, attributes_of(self.new)
        if self.new is not None:
            columns = {name: pl.concat([cells, new[name]]) for name, cells in columns.items()}
        roles = {"item": self.ids.values, "title": self.titles, "group": self.groups}
        columns = columns | {name: cells for name, cells in roles.items() if cells is not None}
        return Attributes(columns, self.ranked, self.events)

    @cached_property
    def content(self) -> "csr_array":
        from scipy.sparse import csr_array

        starts, trait, weight = content_vectors(self.item_tags, self.attributes.columns)
        vectors = csr_array((weight, trait, starts), (len(self.ids), trait.max(initial=0) + 1))
        vectors.eliminate_zeros()
        return vectors

    @cached_property
    def groups_or_tags(self) -> tuple[Ragged, Ragged, Array]:
        """Each item's group, or else its tags; the items of each; and the items of none."""
        of_item = self.item_tags if self.groups is None else self.words
        assert of_item is not None
        members = of_item.transposed(of_item.values.max(initial=0) + 1)
        return of_item, members, np.flatnonzero(of_item.lengths == 0)

    @cached_property
    def _statistics(self) -> _Statistics:
        return self._shared or _Statistics(self.events)

    @property
    def repurchases(self) -> Repurchases:
        return self._statistics.repurchases

    @property
    def item_stats(self) -> ItemStats:
        return self._statistics.item_stats

    @property
    def cooccurrence(self) -> Cooccurrence:
        return self._statistics.cooccurrence

    @cached_property
    def as_lists(self) -> tuple[list[Id], list[str | None] | None]:
        """The ids and titles, for looking up a few at a time."""
        return self.ids.values.to_list(), None if self.titles is None else self.titles.to_list()

    @cached_property
    def cited(self) -> tuple[Array, Array]:
        """Each item's id, and what reasons call it, as arrays of objects."""
        names = self.ids.text if self.titles is None else self.titles.fill_null(self.ids.text)
        return np.array(self.as_lists[0], object), names.to_numpy()

    @cached_property
    def tag_names(self) -> Array:
        return self.tags.text.to_numpy()

    @cached_property
    def is_public_tag(self) -> Array:
        """`ItemStats.is_public_tag`, and then new items' tags, which are from the item table."""
        known = self.item_stats.is_public_tag
        return np.append(known, np.ones(len(self.tags) - len(known), bool))

    @property
    def tags(self) -> Tags:
        return self._tagging[0]

    @property
    def item_tags(self) -> Ragged:
        return self._tagging[1]

    def marked(self, items: list[Id]) -> Array:
        """A mask of these items. Unknown ones are passed over."""
        mask = np.zeros(len(self.ids) + 1, bool)
        mask[self.ids.codes(items)] = True
        return mask[:-1]

    def all_but(self, hidden: frozenset[str] | None) -> Array:
        """A mask of all items but the ``hidden``, which the caller may change.

        None stands for the items that the item table hides. It is quick for the same set as last
        time.
        """
        hidden = self.events.catalogue.hidden if hidden is None else hidden
        for known, mask in self._last_mask[:]:
            if known is hidden:
                return mask.copy()
        mask = ~self.marked(list(hidden)) & (self.is_listed is None or self.is_listed)
        self._last_mask[:] = [(hidden, mask)]
        return mask.copy()

    def tag_counts(self, tags: Array) -> Array:
        """How many of these tags each item has."""
        return np.bincount(self.items_by_tag.take(tags).values, minlength=len(self.ids))

    @cached_property
    def items_by_tag(self) -> Ragged:
        return self.item_tags.transposed(len(self.tags))

    @cached_property
    def _tagging(self) -> tuple[Tags, Ragged]:
        """All tags, and each item's."""
        catalogue = self.events.catalogue
        known, of_old = catalogue.tagging.tags, catalogue.item_tags
        if self.new is None:
            return known, of_old
        lists = catalogue.with_title_words(self.new["tags"], self.new["title"]).fill_null([])
        others, of_new = Tags.of(lists, np.ones(len(lists)))
        code = known.codes(others.values)
        tags = Tags(pl.concat([known.values, others.values.filter(code < 0)]))
        code[code < 0] = np.arange(len(known), len(tags))
        item = np.append(of_old.keys, of_old.size + of_new.keys).astype(np.int32)
        pairs = distinct_pairs(item, np.append(of_old.values, code[of_new.values]))
        return tags, Ragged.from_keys(pairs.left, pairs.right, len(self.ids))

    @cached_property
    def extend(self) -> Callable[[Array], Array]:
        """A function that appends the new items' scores to those of the log's items.

        A new item gets the mean, over its tags, of the tag's mean score.
        """
        from scipy.sparse import csr_array

        tags, of_item = self._tagging
        old = len(self.events.items)
        ones = np.ones(len(of_item.values))
        has = csr_array((ones, of_item.values, of_item.starts), (of_item.size, len(tags)))
        carriers = has[:old].sum(axis=0)
        to_tag = csr_array(has[:old].T / np.maximum(carriers, 1)[:, None])
        to_new = csr_array(has[old:] / np.maximum(has[old:] @ (carriers > 0), 1)[:, None])
        return partial(_with_means, to_tag, to_new)

    @cached_property
    def ranked(self) -> Popularity:
        """Popularity over the whole inventory, with estimates for the new items."""
        return self._with_estimates(self.popularity)

    def ranked_by(self, popularity: Popularity | None) -> Popularity:
        """As `ranked`, from any popularity of the log's items."""
        if popularity is None or popularity is self.popularity:
            return self.ranked
        return self._with_estimates(popularity)

    def _with_estimates(self, popularity: Popularity) -> Popularity:
        if self.new is None:
            return popularity
        score = self.extend(popularity.score)
        with np.errstate(divide="ignore"):
            log2 = np.round(np.log2(score[len(self.events.items) :]), 11)
        if self.events.is_new_shop and np.isfinite(log2.max(initial=-np.inf)):
            # Estimates from a few events must not pass the items that have those.
            lead = log2.max() - popularity.log2.min() + 1
            log2, score[len(self.events.items) :] = log2 - lead, np.exp2(log2 - lead)
        estimated = Popularity(score, np.append(popularity.log2, log2))
        return (
            estimated if self.gained is None else estimated.plus(Popularity.of_people(self.gained))
        )

    @cached_property
    def with_new_items(self) -> "Inventory":
        """This inventory, plus the items that are only in the item table."""
        table = self.events.item_table
        if table is None:
            raise SettingError("New items come from an item table: give one with `items=`.")
        if self.new is not None:
            return replace(self, is_listed=None)
        is_charge = as_text(table["item"]).is_in(self.events.charges).to_numpy()
        new = table.filter((self.events.items.codes(table["item"]) < 0) & ~is_charge)
        by_text = Coded.of(new["item"]).codes.argsort()
        return Inventory(self.events, self.popularity, new[by_text], self._statistics)

    def with_rising(self, rows: pl.DataFrame, people: Array) -> "Inventory":
        """This inventory, with the items of some rows listed and so many more ``people`` for each.

        All items keep the codes that they have in `with_new_items`, so what is known by those holds.
        """
        widest, items = self.widest, rows["item"].to_list()
        known = self.tags.text.implode()  # any other may be one that a person made up
        tags = pl.col("tags").list.filter(pl.element().is_in(known))
        new = rows.filter(widest.ids.codes(items) < 0).with_columns(tags)
        if widest.new is not None:
            ids = stack_ids(widest.new["item"], new["item"])
            parts = widest.new.drop("item"), new.drop("item")
            new = pl.concat(parts, how="diagonal").with_columns(item=ids)
        code = Inventory(self.events, self.popularity, new).ids.codes(items)
        gained = np.bincount(code, people, len(self.ids) + len(new))
        is_listed = np.arange(len(gained)) < len(self.ids)
        is_listed[code] = True
        return Inventory(self.events, self.popularity, new, self._statistics, gained, is_listed)

    @property
    def widest(self) -> "Inventory":
        """Every item, also those with no events. The log's items have their usual codes in it."""
        return self if self.events.item_table is None else self.with_new_items

    def _extended(self, old: pl.Series | None, name: str) -> pl.Series | None:
        return old if old is None or self.new is None else pl.concat([old, self.new[name]])


def _with_means(to_tag: "csr_array", to_new: "csr_array", scores: Array) -> Array:
    return np.concatenate([scores, to_new @ (to_tag @ scores)], dtype=scores.dtype)
