"""PageRank on two layers of chains in time, such as LSG's, for walks that reach most of the graph.

A walk along one user's or item's chain is a tridiagonal system, which is solved exactly by a sweep
back in time and a sweep forward. So only the steps between the layers are iterated. Users' chains
use the Thomas algorithm. An item node's value is what reaches it from earlier nodes plus what
reaches it from later ones. Each sweep carries one of the two along, in a row for each item, and
hands it straight on to users, so item nodes are never stored.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tidewalk.graphs.graph import Graph, Layer, Link
from tidewalk.graphs.solvers.bits import ONE, has_bit
from tidewalk.graphs.solvers.queries import NEGLIGIBLE, UNIT
from tidewalk.graphs.solvers.workspace import Workspace
from tidewalk.graphs.transitions import Transitions
from tidewalk.runtime.jit import Array, helper, kernel
from tidewalk.runtime.threads import checkpoint
from tidewalk.runtime.vectors import Lanes, filled, rows_of

_FLOOR = 1e-4 * NEGLIGIBLE * UNIT  # on every node, which keeps them all clear of slow denormals


class _Users(NamedTuple):
    """For each user node, the Thomas algorithm's factors of its own input and its neighbours."""

    owner: Array
    own: Array
    before: Array
    after: Array


class _Arcs(NamedTuple):
    """The arcs between the layers, in rows by user node. One entry serves both directions."""

    starts: Array
    item: Array
    first_of: Array
    """The item node that this is the first arc of, or -1."""
    to_item: Array
    to_user: Array
    """The arc's share, times how often a walk along the chain is at the item node for each arrival."""
    from_before: Array
    """The share that reaches this arc of what reached the item's arc before."""
    from_after: Array
    worth: Array
    """What a unit on the item node adds to the item's score, all along its chain."""


class _Rows(NamedTuple):
    """Working arrays, with a row for each item node, user node, user or item."""

    left_on_items: Array
    arriving_at_users: Array
    user_values: Array
    of_user: Array
    of_item: Array


def is_chained(graph: Graph) -> bool:
    """Whether `Chains` applies: one item layer and one user layer, cut into the same slices."""
    match [layer.key for layer in graph.layers]:
        case [(_, "item", items_slices), (_, "user", users_slices)] if items_slices == users_slices:
            within = [link for link in graph.links if link.left_layer is link.right_layer]
            is_in_order = all((link.left < link.right).all() for link in within)
            return is_in_order and len(within) < len(graph.links)
    return False


def cost_of_chains(graph: Graph, damping: float) -> float:
    """About how many arcs could be pushed in the time that `Chains` take for a block of walks."""
    arcs = sum(len(link.left) for link in graph.links if link.left_layer is not link.right_layer)
    passes = 2 + 1 / (1 - damping)
    return passes * (arcs / 4 + 2 * graph.layers[1].size)


class Chains:
    """Finishes PageRank walks on a chained graph, by sweeps back and forward in time."""

    def __init__(self, transitions: Transitions, damping: float, dtype: type) -> None:
        self._largest_ratio = damping**2
        items, users = transitions.graph.layers
        from_before, from_after = _neighbours_shares(transitions, users)
        own = _own_factors(users.owner, from_after, from_before, False)
        factors = own, own * from_before, own * from_after
        self._users = _Users(users.owner.view(np.uint32), *(one.astype(dtype) for one in factors))
        self._arcs = _arcs(transitions, dtype)
        self._workspace = Workspace(dtype, users.size, users.owner.max() + 1, items.owner.max() + 1)

    def passes(self, left: Array, touched: Array, gain: Array) -> Iterator[None]:
        """Carry on the walks from what is ``left`` on the ``touched`` nodes, for ever.

        Users' rows are overwritten. Before each yield, ``gain`` gets the change in each item's
        estimated score. Passes gain nearly in a geometric series, so an estimate counts the rest of
        that series too.
        """
        rest, before = np.zeros_like(gain), np.full(gain.shape[1], np.inf, gain.dtype)
        for _ in self._plain_passes(left, touched, gain):
            total = np.maximum(gain.sum(axis=0), _FLOOR)
            ratio, before = np.minimum(total / before, self._largest_ratio), total
            earlier, rest = rest, gain * (ratio / (1 - ratio))
            gain += rest - earlier
            yield

    def _plain_passes(self, left: Array, touched: Array, gain: Array) -> Iterator[None]:
        lanes = (0,) * left.shape[1]
        arrays = value, of_user, of_item = self._workspace.borrow(len(lanes))
        self._workspace.give_back(arrays)  # nothing that they hold matters to the next walk
        value.fill(0)
        rows = _Rows(left[: -len(value)], left[-len(value) :], value, of_user, of_item)
        _forward(self._users, self._arcs, rows, touched, gain, lanes)
        while True:
            checkpoint()
            _back(self._users, self._arcs, rows, touched, lanes)
            touched = touched[:0]  # what was left on items is used up
            _forward(self._users, self._arcs, rows, touched, gain, lanes)
            yield


def _neighbours_shares(transitions: Transitions, layer: Layer) -> tuple[Array, Array]:
    """The share that each node gets of the node before it in its chain, and of the one after."""
    from_before, from_after = np.zeros((2, layer.size))
    for link in transitions.graph.links:
        if link.left_layer is layer is link.right_layer:
            from_before[link.right] += transitions.values(link)
            from_after[link.left] += transitions.values(link.flipped())
    return from_before, from_after


def _arcs(transitions: Transitions, dtype: type) -> _Arcs:
    graph = transitions.graph
    items, users = graph.layers

    def crosses(side: Link) -> bool:
        return side.left_layer is users and side.right_layer is items

    rows = range(items.size, graph.size)
    starts, node, to_item = leaving = transitions.matrix(dtype, keep=crosses, rows=rows)
    to_user = transitions.matrix(dtype, incoming=True, keep=crosses, rows=rows, like=leaving).value
    shares = _neighbours_shares(transitions, items)
    owns = (
        _own_factors(items.owner, *shares, True),
        _own_factors(items.owner, *shares[::-1], False),
    )
    first_of = np.empty(len(node), np.int32)
    item = items.owner.view(np.uint32)[node]
    arcs = _Arcs(starts, item, first_of, to_item, to_user, *np.empty((3, len(node)), dtype))
    _fill_factors(arcs, node, *shares, *owns)
    return arcs


@kernel
def _own_factors(owner: Array, from_done: Array, from_rest: Array, is_forward: bool) -> Array:
    """How often a walk is at each node for each arrival, if it stays among the nodes swept so far."""
    own, returning = np.empty(len(owner)), np.zeros(owner.max() + 1)
    for step in range(len(owner)):
        node = step if is_forward else len(owner) - 1 - step
        own[node] = 1 / (1 - from_done[node] * returning[owner[node]])
        returning[owner[node]] = own[node] * from_rest[node]
    return own


@kernel
def _fill_factors(
    arcs: _Arcs, nodes: Array, before: Array, after: Array, own_before: Array, own_after: Array
) -> None:
    """Fill in the arcs' factors, from the inverse of each item's tridiagonal system.

    An entry of that inverse is the diagonal's, ``visits``, times a factor for each step from there.
    """
    _, items, first_of, _, to_user, from_before, from_after, arc_worth = arcs
    visits = 1 / (1 / own_before + 1 / own_after - 1)
    worth = visits.copy()
    for is_forward, shares, own, factor, onward, own_onward in (
        (True, before, own_before, from_before, after, own_after),
        (False, after, own_after, from_after, before, own_before),
    ):
        latest, behind = np.full(items.max() + 1, -1), np.zeros(items.max() + 1)
        for step in range(len(nodes)):
            arc = step if is_forward else len(nodes) - 1 - step
            node, item = np.int64(nodes[arc]), items[arc]
            previous, latest[item] = latest[item], node
            if is_forward:
                first_of[arc] = -1 if node == previous else node
            factor[arc] = 1 if node == previous else shares[node] * own[previous]
            if previous not in (node, -1):
                behind[item] += visits[previous]
                behind[item] *= onward[previous] * own_onward[node]
                worth[node] += behind[item]
    for arc, node in enumerate(nodes):
        to_user[arc] *= visits[node]
        arc_worth[arc] = worth[node]


@kernel
def _back(users: _Users, arcs: _Arcs, rows: _Rows, touched: Array, lanes: Lanes) -> None:
    """Add what users get from items' later nodes, and eliminate along users' chains."""
    owner, own, _, after = users
    starts, items, first_of, to_item, to_user, _, from_after, _ = arcs
    left, arriving = rows_of(rows.left_on_items, lanes), rows_of(rows.arriving_at_users, lanes)
    of_user, of_item = rows_of(rows.of_user, lanes), rows_of(rows.of_item, lanes)
    values = rows_of(rows.user_values, lanes)
    floor = filled(values[0], _FLOOR)
    for step in range(len(owner)):
        node = np.uint64(len(owner) - 1 - step)
        value, total, arc = values[node], arriving[node] + floor, starts[node + ONE]
        arriving[node] = filled(floor, 0)
        while arc > starts[node]:
            arc -= ONE
            carried = of_item[items[arc]] * from_after[arc] + floor
            total += carried * to_user[arc]
            if _has_input(touched, first_of, arc):
                carried += left[first_of[arc]]
            of_item[items[arc]] = carried + value * to_item[arc]
        user = owner[node]
        values[node] = of_user[user] = total * own[node] + of_user[user] * after[node]


@kernel
def _forward(
    users: _Users, arcs: _Arcs, rows: _Rows, touched: Array, gain: Array, lanes: Lanes
) -> None:
    """Finish users' values, hand them to items, and add what users get from items' earlier nodes.

    What is left on ``touched`` items was gained on arrival, so it is taken off the gain.
    """
    owner, _, before, _ = users
    starts, items, first_of, to_item, to_user, from_before, _, worth = arcs
    left, arriving = rows_of(rows.left_on_items, lanes), rows_of(rows.arriving_at_users, lanes)
    of_user, of_item = rows_of(rows.of_user, lanes), rows_of(rows.of_item, lanes)
    values, gains = rows_of(rows.user_values, lanes), rows_of(gain, lanes)
    floor = filled(values[0], _FLOOR)
    for node in range(len(owner)):
        user, total = owner[node], arriving[node]
        value = values[node] = of_user[user] = values[node] + of_user[user] * before[node]
        for arc in range(starts[node], starts[node + 1]):
            item, given = items[arc], value * to_item[arc] + floor
            if _has_input(touched, first_of, arc):
                given += left[first_of[arc]]
                gains[item] = gains[item] - left[first_of[arc]]
            gains[item] += given * worth[arc]
            carried = of_item[item] = of_item[item] * from_before[arc] + given
            total += carried * to_user[arc]
        arriving[node] = total


@helper
def _has_input(touched: Array, first_of: Array, arc: int) -> bool:
    return len(touched) > 0 and first_of[arc] >= 0 and has_bit(touched, first_of[arc])
