"""Choose the small groups of fused nodes that a coarser level merges, and make their graph.

In a step of Borůvka's algorithm each group joins its neighbour along the edge with most slack. So
groups end where the duals are nearest their limits, which is where a cluster would split.
"""

from typing import NamedTuple

import numpy as np

from ..._kernel import kernel
from ..._typing import Floats, Ints
from .._topology import Topology, link

_TABLE_BITS = 16  # so that it stays in a near cache
_EDGE_BITS, _LOT_BITS = np.uint64(32), np.uint64(18)
_EDGE_MASK = np.uint64(2**32 - 1)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Groups(NamedTuple):
    """Sets of nodes, and trees that span them."""

    labels: Ints
    n_groups: int
    forest: Ints
    """The edges of the trees."""


class Images(NamedTuple):
    """What becomes of the edges between groups."""

    sources: Ints
    """Those edges."""
    targets: Ints
    """For each, 2e if it is now part of the edge e, or 2e + 1 if reversed."""


class Quotient(NamedTuple):
    """The graph of merged nodes."""

    topology: Topology
    images: Images
    weights: Floats
    """The summed weights of each new edge."""


def find_groups(ends: Ints, slack: Floats, n_nodes: int, n_steps: int) -> Groups:
    """Join nodes along edges with slack. A step makes groups of about four."""
    labels, forest, count = np.arange(n_nodes), np.empty(n_nodes + 1, np.uint32), n_nodes
    for _ in range(n_steps):
        count = _join(ends, slack, labels, count, forest[n_nodes - count :])
    return Groups(labels, count, forest[: n_nodes - count])


def quotient(old_ends: Ints, weights: Floats, labels: Ints, n_labels: int, n_own: int) -> Quotient:
    """Merge the nodes that share a label, and most of the edges that then run side by side."""
    sources = np.empty(len(weights) + 1, np.uint32)
    sources = sources[: _find_crossing(old_ends, labels, sources)]
    ends, sums = np.empty((len(sources) + 1, 2), np.uint32), np.empty(len(sources) + 1)
    targets = np.empty_like(sources)
    count = _merge_edges(old_ends, weights, labels, n_own, sources, ends, sums, targets)
    topology, totals, places = link(ends[:count], sums[:count], n_labels, n_own)
    _follow(targets, places)
    return Quotient(topology, Images(sources, targets), totals)


@kernel
def _join(ends: Ints, slack: Floats, labels: Ints, n_groups: int, forest: Ints) -> int:
    # Lots decide among edges of about equal slack, or a smooth slope would make one long group.
    best = np.zeros(n_groups, np.uint64)
    for edge in range(len(ends)):
        j, k = np.uintp(labels[ends[edge, 0]]), np.uintp(labels[ends[edge, 1]])
        lot = np.uint64(edge) * _GOLDEN
        lot = (lot ^ (lot >> _EDGE_BITS)) * _GOLDEN >> (np.uint64(64) - _LOT_BITS)
        rough = np.float64(slack[edge]).view(np.uint64) >> (_EDGE_BITS + _LOT_BITS)
        key = (rough << _LOT_BITS | lot) << _EDGE_BITS | np.uint64(edge)
        key *= np.uint64((slack[edge] > 0) & (j != k))
        best[j], best[k] = max(best[j], key), max(best[k], key)
    parents, numbers, count = np.empty(n_groups, np.uint32), np.empty(n_groups, np.uint32), 0
    for group in range(n_groups):
        edge, is_joined = best[group] & _EDGE_MASK, best[group] > 0
        step = labels[ends[edge, 0]] + labels[ends[edge, 1]] - 2 * group
        other = np.uintp(group + step * is_joined)
        is_root = (best[other] == best[group]) & (group <= other)  # the two chose each other
        parents[group], numbers[group] = group + step * (not is_root), count
        forest[group - count] = edge
        count += is_root
    for group in range(n_groups):
        root = parents[parents[parents[parents[group]]]]
        while parents[root] != root:
            root = parents[root]
        parents[group] = root
    for node in range(len(labels)):
        labels[node] = numbers[parents[np.uintp(labels[node])]]
    return count


@kernel
def _follow(targets: Ints, places: Ints) -> None:
    for edge, target in enumerate(targets):
        targets[edge] = 2 * places[np.uintp(target >> 1)] + (target & 1)


@kernel
def _find_crossing(ends: Ints, labels: Ints, crossing: Ints) -> int:
    count = 0
    for edge in range(len(ends)):
        crossing[np.uintp(count)] = edge
        count += labels[ends[edge, 0]] != labels[ends[edge, 1]]
    return count


@kernel
def _merge_edges(
    ends: Ints,
    weights: Floats,
    labels: Ints,
    n_own: int,
    sources: Ints,
    new_ends: Ints,
    sums: Floats,
    targets: Ints,
) -> int:
    # A hash table without probing needs no branch. It misses a few twins, which does no harm.
    bits = min(int(np.log2(len(sources) + 1)) + 2, _TABLE_BITS)
    pairs, numbers, count = np.zeros(1 << bits, np.uint64), np.empty(1 << bits, np.uint32), 0
    for place, edge in enumerate(sources):
        j, k = np.uint64(labels[ends[edge, 0]]), np.uint64(labels[ends[edge, 1]])
        pair = min(j, k) << np.uint64(32) | max(j, k)
        slot = pair * _GOLDEN >> np.uint64(64 - bits)
        # Edges to another part stay apart, since that part must have the very same ones.
        is_new, free = (pairs[slot] != pair) | (max(j, k) >= n_own), np.uintp(count)
        new_ends[free, 0], new_ends[free, 1], sums[free] = min(j, k), max(j, k), 0.0
        number = np.uintp(numbers[slot] + (count - numbers[slot]) * is_new)
        pairs[slot], numbers[slot], targets[place] = pair, number, 2 * np.intp(number) + (j > k)
        sums[number] += weights[edge]
        count += is_new
    return count
