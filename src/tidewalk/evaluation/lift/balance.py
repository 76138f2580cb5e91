"""Balance checks: test whether the two groups differed by more than chance before the start."""

from math import sqrt

import numpy as np
from scipy import stats

from tidewalk.effects.comparisons import skewed_tail
from tidewalk.effects.wording import amount
from tidewalk.evaluation.lift.outcomes import Ledger
from tidewalk.evaluation.summary.wording import words_for
from tidewalk.runtime.jit import Array

FALSE_ALARMS = 0.001


def unlike_before(before: Ledger, start: int, length: int) -> str | None:
    """Say how the groups differed before the start, if by more than chance."""
    words, occasions = words_for(before.events), before.occasions.faded(start, length)
    traits = {
        "share of users with any event": before.is_known,
        f"number of {words.choice}s per user": before.goals.sums,
        "value per user": before.value.sums,
        "recent activity per user": occasions[:, 0],
    }
    return _most_unlike(traits, before.groups.is_treated)


def unlike_lists(before: Ledger) -> str | None:
    """How the two groups' lists differ, if by more than chance."""
    pairs, events, users = before.groups.pairs, before.events, len(before.groups.users)
    if pairs is None:
        return None
    user = pairs["user"].to_numpy()
    lengths = np.bincount(user, minlength=users)
    choosers = np.append(events.users_per_item, 0)[before.listed_items]
    traits = {
        "number of listed items per user": lengths,
        "number of earlier users per listed item": np.bincount(user, choosers, users)
        / lengths.clip(1),
    }
    return _most_unlike(traits, before.groups.is_treated)


def _most_unlike(traits: dict[str, Array], is_treated: Array) -> str | None:
    """Describe the first trait that differs, by ranks so that a few big customers prove nothing."""
    chances = {name: _rank_sum_test(one, is_treated) for name, one in traits.items()}
    name = next((name for name in traits if chances[name] < FALSE_ALARMS / len(traits)), None)
    if name is None:
        return None
    treated, control = (amount(traits[name][group].mean()) for group in (is_treated, ~is_treated))
    return f"the {name} was {treated} with lists and {control} in the control group"


def _rank_sum_test(trait: Array, is_treated: Array) -> float:
    """Wilcoxon's p-value. It allows for skew, which is large where nearly all users tie."""
    ranks, users = stats.rankdata(trait), len(trait)
    if users < 3 or not ranks.std():
        return 1.0
    ranks = stats.zscore(ranks)
    treated, control = sizes = np.bincount(~is_treated)
    scale = sqrt((users - 1) / (treated * control))
    skew = (ranks**3).mean() * scale * (control - treated) / (users - 2)
    return 2 * skewed_tail(ranks[is_treated].sum() * scale, skew, sizes)
