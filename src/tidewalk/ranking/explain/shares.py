"""What `Scorer.explain` gives: the shares of each score, and the parts of the model behind them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tidewalk.ranking.explain.wording import Reason
from tidewalk.runtime.jit import Array


@dataclass(frozen=True)
class Part:
    """The part of a model that gave a share, such as one of ``auto``'s signals.

    Attributes:
        kind: What `explain` calls a share that came through nothing of the user's.
        reason: What a list says of such a share. With none, it goes by the item's sales.
        note: What `explain` adds to the words for any share of this part.
    """

    name: str = ""
    kind: str = "trend"
    reason: Reason | None = None
    note: str = ""


_WHOLE = Part()  # of a model that has no parts


class Shares(NamedTuple):
    """How much of each score came through each item or tag, by slot and then largest first.

    Attributes:
        slot: Which of the wanted (query, item) pairs.
        thing: The user's item; or the number of items plus their tag; or -1 for neither.
        time: When the user last chose it.
        part: A `Part`.
        start: Where the share's strongest path starts. Only `Attribution.paths` reads it.
    """

    slot: Array
    thing: Array
    share: Array
    time: Array
    part: Array
    start: Array

    @classmethod
    def of(
        cls, slot: Array, thing: Any, share: Any, time: Any, part: Any = _WHOLE, start: Any = -1
    ) -> "Shares":
        """Make shares from columns, of which any but ``slot`` may be one value for all rows."""
        return cls(slot, *(np.full(len(slot), one) for one in (thing, share, time, part, start)))

    @classmethod
    def joined(cls, blocks: list["Shares"]) -> "Shares":
        """All these shares in order: by slot, and then the largest first."""
        merged = cls(*map(np.concatenate, zip(NO_SHARES, *blocks, strict=True)))
        return merged.take(np.lexsort((merged.thing, -merged.share, merged.slot)))

    def take(self, rows: Array) -> "Shares":
        return Shares(*[column[rows] for column in self])

    @property
    def rank(self) -> Array:
        """0 for each slot's largest share, 1 for the next, and so on."""
        return np.arange(len(self.slot)) - self.slot.searchsorted(self.slot)


NO_SHARES = Shares(*[np.empty(0, dtype) for dtype in "qidqOi"])


class Stop(NamedTuple):
    """A node on an explanation's path: a user, an item or a tag, and its code if it is a single one."""

    stands_for: str
    owner: int | None = None


class Attribution(NamedTuple):
    """A scorer's account of some scores.

    Attributes:
        paths: For some of the shares of one item's score, what the strongest path of each passes.
        gains: In a model of several parts, what each one, by name, adds to each slot's log odds.
        about: What explanations call each of those parts.
    """

    shares: Shares = NO_SHARES
    paths: Callable[[Shares, int], list[list[Stop]]] | None = None
    gains: Mapping[str, Array] = {}
    about: Mapping[str, str] = {}
