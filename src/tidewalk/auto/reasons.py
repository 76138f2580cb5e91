"""Explain ``auto``'s scores: which part counted most, and through which of the user's items.

A *part* is a signal, or "own" for the user's own events on the listed item.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tidewalk.auto.attribution import FACTS, OWN_EVENTS, Preferences, sources_of, split_scores
from tidewalk.auto.descriptions import described
from tidewalk.auto.features.history import SEEN, VIEWS, Person
from tidewalk.auto.features.item_facts import NOTABLE_LIFT
from tidewalk.auto.features.queries import Queries
from tidewalk.auto.jobs import Pipeline
from tidewalk.auto.retrieval.candidates import Finder
from tidewalk.auto.retrieval.index import Index
from tidewalk.auto.signal import SIGNALS
from tidewalk.auto.training.blend import part_masks
from tidewalk.data.events import Events
from tidewalk.data.grouping import Ragged
from tidewalk.ranking.explain.shares import Attribution, Part, Shares, Stop
from tidewalk.ranking.explain.wording import Reason
from tidewalk.ranking.people import People
from tidewalk.runtime.jit import Array

_FAIR_SHARE = 0.3


class _Parts(NamedTuple):
    """One pipeline's parts, with a row for each in every field.

    Attributes:
        features: Marks the part's own features.
        walk, views: As in `Preferences`.
        is_generic: Whether it is the same for everyone, and has no reason of its own.
        cycles: The features of which one must be notable for its reason to be true, if any.
        told: Its `Part`: as a rule, where a generic part counted more, and where it is generic itself.
    """

    names: list[str]
    features: Array
    walk: Array
    views: Array
    is_generic: Array
    cycles: list[list[int]]
    told: Array

    @classmethod
    def of(cls, index: Index) -> "_Parts":
        masks, walks = part_masks(index.names), list(index.walks)
        walk = [
            walks.index(n) if n in walks else FACTS if n in SIGNALS else OWN_EVENTS for n in masks
        ]
        views = np.zeros((len(masks), SEEN + 1))
        for row, name in enumerate(masks):
            views[row, [VIEWS.index(view) for one, view in index.lanes if one == name] or SEEN] = 1
        has_reason = np.array([name in SIGNALS and bool(SIGNALS[name].reason) for name in masks])
        cycles = [
            [index.names.index(one) for one in index.cycles if one.startswith(f"{name}/")] * has
            for name, has in zip(masks, has_reason.tolist(), strict=True)
        ]
        told = [
            [_part(name, False), _part(name, True), replace(_part(name, False), reason=None)]
            for name in masks
        ]
        is_generic = (np.array(walk) == FACTS) & ~has_reason
        features = np.array(list(masks.values()))
        return cls(list(masks), features, np.array(walk), views, is_generic, cycles, np.array(told))


_PARTS: WeakKeyDictionary[Finder, _Parts] = WeakKeyDictionary()


def explain(
    pipeline: Pipeline,
    who: People,
    wanted: Ragged,
    scores: Array,
    is_bestseller: Array,
    only_largest: bool,
) -> Attribution:
    """`Scorer.explain` for one pipeline."""
    if pipeline.finder not in _PARTS:
        _PARTS[pipeline.finder] = _Parts.of(pipeline.finder.index)
    parts = _PARTS[pipeline.finder]
    slots = np.flatnonzero(scores > 0)
    if len(slots) < len(scores):
        wanted = wanted.where(scores > 0)
    gains = np.zeros((len(parts.names), len(scores)), np.float32)
    shares, gains[:, slots] = _attributed(
        pipeline, parts, who, wanted, is_bestseller[wanted.values], only_largest
    )
    return Attribution(
        Shares.joined([shares._replace(slot=slots[shares.slot])]),
        partial(_paths, pipeline.finder.index.log.events),
        dict(zip(parts.names, gains, strict=True)),
        {name: _about(name) for name in parts.names},
    )


def _about(part: str) -> str:
    return SIGNALS[part].about if part in SIGNALS else "the user's own earlier events on it"


def _part(name: str, is_second: bool) -> Part:
    """Describe a part. It ``is_second`` where one that is the same for everyone counted more."""
    about, text = _about(name), SIGNALS[name].reason if name in SIGNALS else ""
    note = f"(approximate: what counted most{', besides the trend,' * is_second} was {about})"
    return Part(name, reason=Reason(text, name) if text else None, note=note)


def _paths(events: Events, shares: Shares, item: int) -> list[list[Stop]]:
    """Tags lead through the rarest one that the two items share, and other walks through people."""

    def path(part: Part, source: int) -> list[Stop]:
        if part.name not in ("tags", "rarest_tag"):
            return [] if part.name == "own" else [Stop("user")]
        tags = np.intersect1d(
            events.catalogue.item_tags.row(source), events.catalogue.item_tags.row(item)
        )
        return (
            [Stop("tag", int(tags[events.items_by_tag.lengths[tags].argmin()]))]
            if len(tags)
            else []
        )

    return list(map(path, shares.part, shares.start))


def _attributed(
    pipeline: Pipeline,
    parts: _Parts,
    who: People,
    wanted: Ragged,
    is_bestseller: Array,
    only_largest: bool,
) -> tuple[Shares, Array]:
    """Attribute each slot to the part that counted most of those that bear on it. Also gives the gains.

    A generic part yields to any personal one that raised the score, or for a bestseller to one
    that did a fair share of it.
    """
    index = pipeline.finder.index
    events, queries = index.log.events, Queries.of_people(index.log.choices, who)
    features, mean = described(pipeline.finder, who, wanted)
    # A part's gain is what the logit loses when its features are the mean candidate's.
    without = pipeline.ranker(np.where(parts.features[:, None], mean, features))
    gain = pipeline.ranker(features) - without
    is_generic = parts.is_generic[:, None].repeat(len(features), axis=1)
    for number, cycles in enumerate(parts.cycles):
        if cycles:
            is_generic[number] = features[:, cycles].max(axis=1) < np.log(NOTABLE_LIFT)
    merit = np.where(is_generic, np.maximum(gain, 0) * (1e-6 + _FAIR_SHARE * is_bestseller), gain)
    sources, time = sources_of(events, who)
    slot, part, row, share = split_scores(
        index.log_state,
        index.tables,
        queries,
        Person.of(index.log.items, len(index.log.choices.kinds)),
        sources,
        wanted,
        Preferences(np.argsort(-merit, axis=0, kind="stable"), parts.walk, parts.views),
        only_largest,
    )
    form = np.where(is_generic[part, slot], 2, is_generic[gain.argmax(axis=0)[slot], slot])
    thing, item = sources.thing[row], sources.item[row]
    return Shares(slot, thing, share, time[row], parts.told[part, form], item), gain
