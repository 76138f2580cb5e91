"""Give the reasons for items that are listed beside others, checked against the log."""

import numpy as np

from tidewalk.data.grouping import Ragged
from tidewalk.ranking.explain.cooccurrence import COOCCURRENCE_KINDS
from tidewalk.ranking.explain.reasons import Reasons
from tidewalk.ranking.people import People
from tidewalk.ranking.scorer import Scorer
from tidewalk.runtime.jit import Array

_FORMS = np.array([f"{kind}_item" for kind in (*COOCCURRENCE_KINDS, "like", "near")], object)
_TAG, _NOTHING = len(COOCCURRENCE_KINDS), len(COOCCURRENCE_KINDS) + 1


def related_reasons(
    scorer: Scorer, person: People, sources: Array, listed: Array, pull: Array, are_similar: bool
) -> Array:
    """Why each of ``listed`` goes with one of ``sources``. Both are codes in `Inventory.widest`.

    ``pull`` has a row for each listed item, with the score that each source gave it.
    """
    wanted = Ragged(np.array([0, len(listed)]), listed)
    finder = _RelatedReasons(scorer, scorer.inventory.widest, person, wanted)
    return finder.beside(sources, pull, are_similar)


class _RelatedReasons(Reasons):
    def beside(self, sources: Array, pull: Array, are_similar: bool) -> Array:
        """Cite the source with the most pull, of those that the log or else a tag ties the item to."""
        inventory, slots = self._inventory, np.arange(len(self._item))
        found = self.impersonal(slots)
        if not len(sources) or not len(slots):
            return found
        source, item = np.tile(sources, len(slots)), self._item.repeat(len(sources))
        tag = self._shared_tags(item, inventory.item_tags.take(source))
        tie = np.where(tag.astype(bool), _TAG, _NOTHING)
        if len(old := np.flatnonzero(np.maximum(source, item) < len(self._events.items))):
            asker = np.full(len(old), self._who.code[0])
            kind = inventory.cooccurrence.between(source[old], item[old], asker)
            tie[old] = np.where(kind >= 0, kind, tie[old])
        evidence = np.maximum(tie, _TAG - 1).reshape(pull.shape)
        best = slots * len(sources) + np.lexsort((-pull, evidence))[:, 0]
        weakest = _TAG - 1 if not are_similar else _NOTHING if len(sources) == 1 else _TAG
        at = np.flatnonzero(tie[best] <= weakest)
        ids, titles = (column[source[best[at]]] for column in inventory.cited)
        found[at] = self._say(_FORMS[tie[best[at]]], item=ids, title=titles, tag=tag[best[at]])
        return found
