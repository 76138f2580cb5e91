"""Approximate PageRank whose cost for a query does not grow with the graph.

Popular items collect a little from everywhere, which no local method sees. So their scores are
solved once, backwards, for every item and tag that a walk can enter (the *head*). The other items
only reach a list through strong, short paths, which a bounded push from the seeds finds.
"""

from typing import NamedTuple

import numpy as np

from tidewalk.graphs.solvers.push import FALL, REMAINDER
from tidewalk.graphs.solvers.queries import SMALLEST_SCORE, UNIT, Goal, Seeds, width_for
from tidewalk.graphs.solvers.workspace import WIDEST, Workspace
from tidewalk.graphs.transitions import Matrix
from tidewalk.runtime.jit import Array, Number, helper, kernel
from tidewalk.runtime.threads import checkpoint

_MOST_ARCS = 200_000  # for one query
_FIRST_THRESHOLD = 1e-4 * UNIT
_COARSE = 12
_TOUCHED = np.float32(1e-20)  # stands for 0 on a node that is on the list already


class Head(NamedTuple):
    """Precomputed scores of the most popular items.

    ``scores[v, k]`` is what a seed of 1 on item or tag node v gives ``items[k]``.

    Some users' nodes have rows after those. ``row`` is each node's, or -1.
    """

    items: Array
    scores: Array
    row: Array

    def with_rows_for(self, nodes: Array, matrix: Matrix) -> "Head":
        """A copy with rows for these users' nodes too, since many queries start from them."""
        scores = np.concatenate([self.scores, np.zeros((len(nodes), len(self.items)), np.float32)])
        _fill_rows(self, matrix, nodes, scores[len(self.scores) :])
        row = self.row.copy()
        row[nodes] = np.arange(len(self.scores), len(scores))
        return Head(self.items, scores, row)


class _Scratch(NamedTuple):
    left: Array
    nodes: Array
    gain: Array
    items: Array


class Local:
    """Approximate PageRank: the head's precomputed scores, and a bounded push for other items."""

    dtype: type = np.float32
    lanes = WIDEST
    is_local = True

    def __init__(
        self,
        matrix: Matrix,
        item_of_node: Array,
        head: Head | None,
        damping: float,
        scattered: bool,
    ) -> None:
        self._matrix, self._item_of_node = matrix, item_of_node
        self._damping, self._head = damping, head
        size, items = len(matrix.starts) - 1, int(item_of_node.max()) + 1
        self._in_head = np.zeros(items, bool)
        self._in_head[head.items if head else []] = True
        # The threshold for a push, for each arc, as a share of the lowest listed score.
        self._fine = (0.03 if head else 0.012) * (1 - damping) ** 2
        self._fine /= FALL if scattered and not head else 1  # such lists are full of near ties
        self._scores = Workspace(np.float32, items)
        self._scratch = Workspace(np.float32, size, items)
        self.workspace_bytes = 4 * size + 4 * items * WIDEST

    def solve(self, seeds: Seeds, goal: Goal) -> Array:
        width = width_for(seeds.size, self.lanes)
        (scores,), (left, gain) = self._scores.borrow(width), self._scratch.borrow(1)
        # Only the rows that the thread's last block wrote are cleared, never the whole catalogue.
        scores[self._scores.written.get(width, [])] = 0
        is_written = self._scores.written[width] = self._in_head.copy()
        nodes, items = np.empty((2, _MOST_ARCS + len(seeds.node) + 1), np.int32)
        scratch = _Scratch(left[:, 0], nodes, gain[:, 0], items)
        weighted = seeds._replace(weight=seeds.weight * (1 - self._damping) * UNIT)

        def push(threshold: Array, lowest: Array) -> Array:
            checkpoint()
            least = lowest / 2 * goal.needs_only_the_top
            _push_each(
                self._matrix,
                self._item_of_node,
                self._in_head,
                weighted,
                threshold,
                least,
                scratch,
                scores,
                is_written,
            )
            return np.maximum(goal.least(scores, np.flatnonzero(is_written)), SMALLEST_SCORE * UNIT)

        if self._head is None:
            lowest = push(np.full(width, _FIRST_THRESHOLD), np.zeros(width))
            push(self._fine * lowest, lowest)
        else:
            _add_head(self._head, self._matrix, seeds, scores)
            lowest = np.maximum(goal.least(scores, self._head.items), SMALLEST_SCORE * UNIT)
            raised = push(_COARSE * self._fine * lowest, lowest)
            # Most lists are all head. Only those that other items have entered are worth more work.
            is_open = (raised > lowest) | (lowest <= SMALLEST_SCORE * UNIT)
            if is_open.any():
                push(np.where(is_open, self._fine * raised, np.inf), raised)
        self._scores.give_back([scores])
        self._scratch.give_back([left, gain])
        return scores


@helper
def _add_seed(head: Head, matrix: Matrix, node: int, weight: Number, total: Array) -> None:
    if head.row[node] >= 0:
        row = head.scores[head.row[node]]
        for k in range(len(total)):
            total[k] += weight * row[k]
        return
    for arc in range(matrix.starts[node], matrix.starts[node + 1]):
        row, share = head.scores[matrix.column[arc]], weight * matrix.value[arc]
        for k in range(len(total)):
            total[k] += share * row[k]


@kernel
def _fill_rows(head: Head, matrix: Matrix, nodes: Array, rows: Array) -> None:
    for index, node in enumerate(nodes):
        _add_seed(head, matrix, node, np.float32(1), rows[index])


@kernel
def _add_head(head: Head, matrix: Matrix, seeds: Seeds, scores: Array) -> None:
    total = np.empty(len(head.items), np.float32)
    for lane in range(len(seeds.starts) - 1):
        total[:] = 0
        for entry in range(seeds.starts[lane], seeds.starts[lane + 1]):
            _add_seed(head, matrix, seeds.node[entry], np.float32(seeds.weight[entry]), total)
        for k, item in enumerate(head.items):
            scores[item, lane] = total[k]


@kernel
def _push_each(
    matrix: Matrix,
    item_of_node: Array,
    in_head: Array,
    seeds: Seeds,
    threshold: Array,
    least: Array,
    scratch: _Scratch,
    scores: Array,
    is_written: Array,
) -> None:
    """Write each lane's scores of at least ``least`` for the items outside the head."""
    starts, column, share = matrix
    left, nodes, gain, items = scratch
    for lane in range(len(seeds.starts) - 1):
        if threshold[lane] == np.inf:
            continue
        reached, scored, work = 0, 0, np.int64(0)
        for entry in range(seeds.starts[lane], seeds.starts[lane + 1]):
            node = seeds.node[entry]
            nodes[reached] = node
            reached += left[node] == 0
            left[node] += seeds.weight[entry] + _TOUCHED
            if node < len(item_of_node):
                items[scored] = item_of_node[node]
                scored += gain[item_of_node[node]] == 0
                gain[item_of_node[node]] += seeds.weight[entry] + _TOUCHED
        # Falling by steps spends the budget on the largest amounts first.
        level = threshold[lane] * FALL
        while level * FALL <= _FIRST_THRESHOLD:
            level *= FALL
        is_last = False
        while not is_last:
            is_last = bool(level < 2 * threshold[lane] or work > _MOST_ARCS // 4)
            weight = np.float32(1 + REMAINDER * is_last)
            before = np.int64(-1)
            while work > before:
                before, position = work, 0
                while position < reached:
                    node = nodes[position]
                    position += 1
                    amount = left[node]
                    if amount <= level:
                        continue
                    degree = np.int64(starts[node + 1] - starts[node])
                    if amount <= level * degree or work + degree > _MOST_ARCS:
                        continue
                    work, left[node] = work + degree, _TOUCHED
                    for arc in range(starts[node], starts[node + 1]):
                        target, arriving = column[arc], amount * share[arc] + _TOUCHED
                        nodes[reached] = target
                        reached += left[target] == 0
                        left[target] += arriving
                        if target < len(item_of_node):
                            item = item_of_node[target]
                            items[scored] = item
                            scored += gain[item] == 0
                            gain[item] += weight * arriving
            level /= FALL
        for node in nodes[:reached]:
            left[node] = 0
        for item in items[:scored]:
            if gain[item] > least[lane] and not in_head[item]:
                scores[item, lane], is_written[item] = gain[item], True
            gain[item] = 0
