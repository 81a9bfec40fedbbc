"""Minimise Σ ½·weight_i·(x_i − target_i)² + Σ radius_i·|x_i − x_parent(i)| exactly, on a forest.

Each node comes before its parent. A root is its own parent, with a radius of zero. Three methods
are tried, the fastest first: a scan of a chain, a dynamic programme, and a divide and conquer.
"""

import numpy as np

from ..._kernel import strict_kernel
from ..._typing import Floats, Ints
from ._chain import fill_runs, scan_runs
from ._knots import find_bounds, follow_parents
from ._level_sets import split_levels

_MAX_CONDITION = 1e6  # the factor by which running sums may magnify rounding errors
_SAMPLE_SIZE = 256
_SAFETY = 1 + 1e-6  # an edge that may be a tie is left to the solver
_TINY = float(np.finfo(float).tiny)


def root_forest(ends: Ints, n_nodes: int) -> tuple[Ints, Ints, Ints] | None:
    """Order the nodes; return them, their parents' places and the edges there, or None if cyclic.

    A root's edge is ``len(ends)``. Chains of consecutive nodes keep their order.
    """
    nodes, places = np.empty(n_nodes + 1, np.uint32), np.empty(n_nodes, np.uint32)
    if _are_consecutive(ends):
        nodes[:n_nodes] = places[:] = np.arange(n_nodes)
    elif not _peel_leaves(ends, nodes, places):
        return None
    parents, edges = np.arange(n_nodes, dtype=np.uint32), np.full(n_nodes, len(ends), np.uint32)
    _link(ends, places, parents, edges)
    return nodes[:n_nodes], parents, edges


def solve_chain(radii: Floats, targets: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return x and the objective, where ``radii[i]`` joins the nodes i and i + 1."""
    n_nodes = len(targets)
    if weights.max() < _MAX_CONDITION * weights.min():
        x, is_first = np.empty(n_nodes), np.zeros(n_nodes, bool)
        if scan_runs(radii, targets, weights, _detail(radii, targets, weights), x, is_first):
            return x, fill_runs(radii, targets, weights, x, is_first)
    parents = np.arange(1, n_nodes + 1, dtype=np.uint32)
    parents[-1] -= 1
    return _solve_trees(parents, np.append(radii[: n_nodes - 1], 0), targets, weights)


def solve_forest(
    parents: Ints, radii: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, float]:
    """Return x and the objective."""
    if parents[0] <= 1 and (parents - np.arange(len(parents), dtype=np.uint32)).max() <= 1:
        return solve_chain(radii, targets, weights)
    return _solve_trees(parents, radii, targets, weights)


def _solve_trees(
    parents: Ints, radii: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, float]:
    x, linked, kept_parents, sizes = _cut_sure_edges(parents, radii, targets, weights)
    if len(linked):
        nodes, *rest = _order_by_subtree(linked, kept_parents, sizes, radii, x, weights)
        _scatter(_solve_subtrees(*rest), nodes, x)
    return x, _objective(parents, radii, targets, weights, x)


def _solve_subtrees(parents: Ints, radii: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return x, where each subtree's nodes are consecutive."""
    low, high = np.empty(len(parents)), np.empty(len(parents))
    extremes = targets.min(), targets.max()
    detail = _detail(radii, targets, weights, *extremes)
    with np.errstate(all="ignore"):
        largest_term = (np.abs(extremes).max() * weights.max() + radii.max()) / weights.min()
    is_stable = largest_term < _MAX_CONDITION * detail
    if is_stable and find_bounds(parents, radii, targets, weights, low, high):
        follow_parents(parents, low, high, largest_term)
        return low
    x = split_levels(parents, radii, targets, weights)
    follow_parents(parents, x, x, detail)  # only ties move
    return x


def _detail(radii: Floats, targets: Floats, weights: Floats, *extremes: float) -> float:
    """Estimate the size of the differences in x that must survive rounding."""

    def typical(values: Floats) -> float:
        positive = np.sort(values[values > 0])
        return positive[len(positive) // 4] if len(positive) else 0.0

    sample = slice(0, len(radii), len(targets) // _SAMPLE_SIZE + 1)
    gaps = np.diff(np.sort(np.append(targets[:: sample.step], extremes)))
    with np.errstate(all="ignore"):
        return min(typical(gaps) * np.count_nonzero(gaps), typical(radii[sample] / weights[sample]))


@strict_kernel
def _are_consecutive(ends: Ints) -> bool:
    for edge in range(len(ends)):  # noqa: SIM110 - Numba compiles no generator
        if ends[edge, 0] + 1 != ends[edge, 1]:
            return False
    return True


@strict_kernel
def _peel_leaves(ends: Ints, queue: Ints, places: Ints) -> bool:
    """Queue each node once it is a leaf, and note its place; return False if a cycle is left."""
    n_nodes = len(places)
    degrees = np.zeros(n_nodes, np.int32)
    neighbours = np.zeros(n_nodes, np.uint32)  # their exclusive or, so the last is known
    for edge in range(len(ends)):
        j, k = np.uintp(ends[edge, 0]), np.uintp(ends[edge, 1])
        degrees[j], neighbours[j] = degrees[j] + 1, neighbours[j] ^ k
        degrees[k], neighbours[k] = degrees[k] + 1, neighbours[k] ^ j
    n_queued = 0
    for node in range(n_nodes):
        queue[n_queued], n_queued = node, n_queued + (degrees[node] <= 1)
    for place in range(n_nodes):
        if place == n_queued:
            return False
        leaf = queue[place]
        parent = neighbours[leaf] if degrees[leaf] else leaf
        places[leaf] = place
        degrees[parent] -= 1
        neighbours[parent] ^= leaf
        queue[n_queued], n_queued = parent, n_queued + (degrees[parent] == 1)
    return True


@strict_kernel
def _link(ends: Ints, places: Ints, parents: Ints, edges: Ints) -> None:
    for edge in range(len(ends)):
        j, k = places[np.uintp(ends[edge, 0])], places[np.uintp(ends[edge, 1])]
        parents[min(j, k)], edges[min(j, k)] = max(j, k), edge


@strict_kernel
def _cut_sure_edges(
    parents: Ints, radii: Floats, targets: Floats, weights: Floats
) -> tuple[Floats, Ints, Ints, Ints]:
    """Cut each edge whose ends cannot meet, though all their edges pull them together.

    Return the targets as those edges move them, the nodes that still have an edge, and each node's
    parent and size of subtree in what is left. Under light smoothing that is little.
    """
    n_nodes = len(parents)
    reaches, moved = np.zeros(n_nodes), np.zeros(n_nodes)
    for node in range(n_nodes):
        reaches[parents[node]] += radii[node]
        reaches[node] = _SAFETY * (reaches[node] + radii[node]) / weights[node]
    linked, n_linked = np.empty(n_nodes, np.uint32), 0
    kept_parents, sizes = np.empty(n_nodes, np.uint32), np.ones(n_nodes, np.uint32)
    for node in range(n_nodes):
        parent = parents[node]
        gap = targets[node] - targets[parent]
        is_cut = (abs(gap) > reaches[node] + reaches[parent]) | (parent == node)
        force = np.copysign(radii[node] * is_cut, gap)
        moved[parent] += force  # a sum of forces, until the parent's turn comes
        moved[node] = targets[node] + (moved[node] - force) / max(weights[node], _TINY)
        kept_parents[node] = node if is_cut else parent
        sizes[parent] += sizes[node] * (not is_cut)
        linked[n_linked], n_linked = node, n_linked + ((sizes[node] > 1) | (not is_cut))
    return moved, linked[:n_linked], kept_parents, sizes


@strict_kernel
def _order_by_subtree(
    linked: Ints, parents: Ints, sizes: Ints, radii: Floats, targets: Floats, weights: Floats
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    """Return the linked nodes with each subtree together, and their problem in that order.

    The tallest of siblings comes first, so that few subtrees wait for their parents at a time.
    """
    n_linked, n_nodes = len(linked), len(parents)
    nodes, new_parents = np.empty(n_linked, np.uint32), np.empty(n_linked, np.uint32)
    new_radii, new_targets, new_weights = np.empty(n_linked), np.empty(n_linked), np.empty(n_linked)
    places = np.empty(n_nodes, np.uint32)
    free = np.empty(n_nodes + 1, np.uint32)  # where a node's next subtree begins; last, a tree
    free[n_nodes] = 0
    for node in linked[::-1]:
        parent = parents[node]
        owner = parent if parent != node else np.uint32(n_nodes)
        free[node] = free[owner]
        free[owner] += sizes[node]
        places[node] = place = np.uint32(free[owner] - 1)
        nodes[place], new_parents[place] = node, places[parent]
    for index, node in enumerate(nodes):
        new_radii[index] = radii[node] if new_parents[index] != index else 0.0
        new_targets[index], new_weights[index] = targets[node], weights[node]
    return nodes, new_parents, new_radii, new_targets, new_weights


@strict_kernel
def _scatter(values: Floats, nodes: Ints, x: Floats) -> None:
    for place in range(len(nodes)):
        x[nodes[place]] = values[place]


@strict_kernel
def _objective(parents: Ints, radii: Floats, targets: Floats, weights: Floats, x: Floats) -> float:
    objective = 0.0
    for node in range(len(x)):
        loss = weights[node] / 2 * (x[node] - targets[node]) ** 2
        objective += loss + radii[node] * abs(x[node] - x[parents[node]])
    return objective
