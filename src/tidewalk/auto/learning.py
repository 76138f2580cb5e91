"""Learn from cut-offs inside the log: the past's candidates, labelled by what followed."""

from collections.abc import Iterable

import numpy as np

from tidewalk.auto.blend import Blend, part_masks, prior_ranker
from tidewalk.auto.candidates import CANDIDATES, Finder
from tidewalk.auto.choices import Choices, Trails
from tidewalk.auto.cutoff import Cutoff
from tidewalk.auto.history import Histories
from tidewalk.auto.index import Index
from tidewalk.auto.ranker import Ranker
from tidewalk.auto.training import Examples, train
from tidewalk.data.grouping import Ragged
from tidewalk.ranking.scoring import in_blocks
from tidewalk.runtime.jit import Array, Number, kernel
from tidewalk.runtime.progress import progress
from tidewalk.runtime.threads import checkpoint, in_parallel

_FEWEST_CASES = 50
_CASES = 6000
_NEWEST_CUT, _OLDEST_CUT = 0.5, 3.5
_ALL_KEPT, _ONE_IN = 32, 4  # the best candidates are all learnt from, and the others sampled
_LIST_LENGTH = 10


def learn(
    choices: Choices, repeats: bool, seed: int, signals: Iterable[str]
) -> tuple[Blend, Index]:
    """The blend, and the whole log's index, which is made alongside."""
    cuts, signals = cut_offs(choices), list(signals)

    def at(number: int) -> Index | list[Examples]:
        if number < 0:
            return Index(Cutoff(choices, 0, repeats), signals)
        return _examples(
            choices,
            cuts[number],
            repeats,
            [seed, number],
            _CASES // len(cuts),
            signals,
        )

    parts: list[Examples] = []
    with progress("Learning", len(cuts) + 1) as advance:
        for found in in_parallel(at, range(-1, len(cuts)), 4):
            if isinstance(found, Index):
                index = found
            else:
                parts += found
            advance(1)
    cases, ranker = sum(len(part.starts) - 1 for part in parts), prior_ranker(index.names)
    if cases < _FEWEST_CASES:
        return Blend(choices.horizon, repeats, seed, cases, {}, ranker), index
    starts = Ragged.from_lengths(
        np.concatenate([np.diff(part.starts) for part in parts]), np.empty(0)
    ).starts
    examples = Examples(starts, *(np.concatenate([part[k] for part in parts]) for k in (1, 2, 3)))
    ranker = train(examples, ranker, seed)
    return Blend(
        choices.horizon, repeats, seed, cases, _importance(ranker, examples), ranker
    ), index


def cut_offs(choices: Choices) -> list[float]:
    """Ages, newest first. Small logs get more, since each gives few cases and costs little."""
    count = int(np.clip(3e5 / len(choices.is_first), 3, 12))
    newest, oldest = (
        min(_NEWEST_CUT, choices.span / 4),
        min(_OLDEST_CUT, 0.7 * choices.span),
    )
    return sorted({float(np.float32(age)) for age in np.linspace(newest, oldest, count)} - {0.0})


def _examples(
    choices: Choices, cut: float, repeats: bool, seed: list[int], most: int, signals: list[str]
) -> list[Examples]:
    relevant = _relevant_counts(
        choices.trails, choices.is_first, choices.born, np.float32(cut), repeats
    )
    users = (
        np.random.default_rng(seed).permutation(np.flatnonzero(relevant))[:most].astype(np.int32)
    )
    if not len(users):
        return []
    finder, found = Finder(Index(Cutoff(choices, cut, repeats), signals)), []
    for block in in_blocks(users, 64):
        checkpoint()
        histories = Histories.of_log(choices.trails, cut, block)
        item, rough, features, _ = finder.find(histories)
        place = np.argsort(np.argsort(-rough, axis=1, kind="stable"), axis=1)
        hit = _hits(histories, item)
        # A hit is worth what it would add to the case's NDCG.
        worth = 1 / np.sqrt(
            np.minimum(relevant[block], _LIST_LENGTH) * np.maximum(hit.sum(axis=1), 1)
        )
        sampled, every = _ALL_KEPT, _ONE_IN
        is_sampled = (place >= sampled) & ~hit
        kept = (
            (item >= 0)
            & hit.any(axis=1, keepdims=True)
            & (~is_sampled | ((item + block[:, None]) % every == 0))
        )
        starts = Ragged.from_lengths(kept.sum(axis=1)[hit.any(axis=1)], item).starts
        target, stands_for = (hit * worth[:, None])[kept], np.where(is_sampled, every, 1)[kept]
        found.append(
            Examples(
                starts, features[kept], target.astype(np.float32), stands_for.astype(np.float32)
            )
        )
    return found


def _importance(ranker: Ranker, examples: Examples) -> dict[str, float]:
    starts = examples.starts[:301]
    features, case = examples.features[: starts[-1]], Ragged(starts, starts).keys

    def case_mean(values: Array) -> Array:
        return (np.add.reduceat(values, starts[:-1]).T / np.diff(starts)).T[case].astype(np.float32)

    usual, logits, spread = case_mean(features), ranker(features), {}
    for name, mask in part_masks(ranker.names).items():
        lost = logits - ranker(np.where(mask, usual, features))
        spread[name] = float(np.sqrt(case_mean((lost - case_mean(lost)) ** 2)).mean())
    whole = sum(spread.values()) or 1
    return {
        name: round(spread[name] / whole, 3)
        for name in sorted(spread, key=lambda name: -spread[name])
    }


@kernel
def _relevant_counts(
    trails: Trails, is_first: Array, born: Array, cut: Number, repeats: bool
) -> Array:
    """For users with earlier choices, how many known items they chose in the horizon after ``cut``.

    Choices of age 0 are passed over, since strays have that age.
    """
    starts, items, ages, _ = trails
    counts, met_by = np.zeros(len(starts) - 1, np.int32), np.full(len(born), -1, np.int32)
    for user in range(len(counts)):
        if ages[starts[user]] >= cut:
            for at in range(starts[user], starts[user + 1]):
                item = items[at]
                if max(cut - 1, 0) < ages[at] < cut <= born[item] and (repeats or is_first[at]):
                    counts[user], met_by[item] = counts[user] + (met_by[item] != user), user
    return counts


@kernel
def _hits(histories: Histories, candidates: Array) -> Array:
    (starts, items, ages, _), cut = histories.log, histories.cut
    hit = np.zeros(candidates.shape, np.bool_)
    for query, user in enumerate(histories.user):
        for at in range(starts[user], starts[user + 1]):
            if max(cut - 1, 0) < ages[at] < cut:
                for place in range(CANDIDATES):
                    hit[query, place] |= candidates[query, place] == items[at]
    return hit
