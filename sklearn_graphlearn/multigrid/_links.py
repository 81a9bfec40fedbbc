"""A graph as lists of neighbours, and the smaller graph of groups of its nodes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._grouping import group
from .._kernel import kernel
from .._typing import Floats, Ints
from . import _constants as tuning


class Links(NamedTuple):
    """Each node's neighbours, and the weights of the edges to them.

    Those of node i that a sweep visits before it begin at ``starts[2 * i]``, and those that it
    visits later at ``starts[2 * i + 1]``.
    """

    starts: Ints
    neighbours: Ints
    weights: Floats

    @property
    def n_nodes(self) -> int:
        return len(self.starts) // 2


class Pattern:
    """A graph's lists of neighbours for any weights, and the order of a sweep over its nodes.

    The nodes come in ranges of the given sizes. Those with a neighbour in an earlier range are
    swept last, so that the rest of each range waits for no other, and can have a thread.
    """

    def __init__(self, ends: Ints, sizes: Sequence[int]) -> None:
        n_nodes, last = sum(sizes), len(sizes)
        ranges = np.repeat(np.arange(last, dtype=np.uint32), sizes)
        turns, keys = ranges.copy(), np.empty_like(ends)
        _sort_ends(ends, ranges, last, turns, keys)
        starts, order = group(turns, last + 1, np.uint32)
        *apart, between = np.split(order, starts[1:-1])
        self.phases: list[list[Ints]] = [apart, [between]] if len(between) else [apart]
        """The nodes of a sweep. The arrays of one list share no edge."""
        self._starts, places = group(keys.ravel(), 2 * n_nodes, np.uint32)
        self._neighbours, self._edges = ends.ravel().take(places ^ 1), places >> 1

    def weigh(self, weights: Floats) -> Links:
        """Return the links, given a weight for each edge."""
        return Links(self._starts, self._neighbours, weights.take(self._edges, mode="wrap"))


def least_weight(dtype: np.dtype) -> np.floating:
    """Return a weight that counts for nothing, but whose inverse can still be multiplied."""
    return np.finfo(dtype).tiny ** 0.8


def coarsen(links: Links) -> tuple[Ints, Links]:
    """Group strongly linked nodes; return each node's group, and the links between groups."""
    dtype, room = links.weights.dtype, len(links.weights) + 1
    labels = np.full(links.n_nodes, -1, np.int32)
    count = _aggregate(*links, tuning.STRENGTH, np.empty(links.n_nodes, dtype), labels)
    labels = labels.view(np.uint32)
    members = group(labels, count, np.uint32)
    work = np.zeros(count, dtype), np.empty(count + 1, np.uint32)
    starts = np.zeros(2 * count + 1, np.uint32)
    neighbours, weights = np.empty(room, np.uint32), np.empty(room, dtype)
    _contract(*links, labels, *members, *work, starts, neighbours, weights)
    return labels, Links(starts, neighbours[: starts[-1]], weights[: starts[-1]])


@kernel
def _sort_ends(ends: Ints, ranges: Ints, last: int, turns: Ints, keys: Ints) -> None:
    """Put off the nodes that wait for another range, and find the list of each edge's ends."""
    for edge in range(len(ends)):
        j, k = ends[edge, 0], ends[edge, 1]
        if ranges[j] != ranges[k]:
            turns[j if j > k else k] = last
    for edge in range(len(ends)):
        j, k = ends[edge, 0], ends[edge, 1]
        is_first = (turns[j] < turns[k]) | ((turns[j] == turns[k]) & (j < k))
        keys[edge, 0], keys[edge, 1] = 2 * j + is_first, 2 * k + 1 - is_first


@kernel
def _aggregate(
    starts: Ints, neighbours: Ints, weights: Floats, strength: float, bars: Floats, labels: Ints
) -> int:
    count = 0
    for node in range(len(labels)):
        largest = 0.0
        for link in range(np.uintp(starts[2 * node]), np.uintp(starts[2 * node + 2])):
            largest = weights[link] if weights[link] > largest else largest
        bars[node] = strength * largest
    # A free node takes its free strong neighbours, if they outweigh those that are taken.
    for node in range(len(labels)):
        if labels[node] >= 0:
            continue
        first, stop, balance = np.uintp(starts[2 * node]), np.uintp(starts[2 * node + 2]), 0.0
        for link in range(first, stop):
            other, weight = neighbours[link], weights[link]
            is_strong = (weight >= bars[node]) & (weight >= bars[other])
            balance += weight * is_strong * (2 * (labels[other] < 0) - 1)
        if balance > 0:
            for link in range(first, stop):
                other, weight = neighbours[link], weights[link]
                is_taken = (weight >= bars[node]) & (weight >= bars[other]) & (labels[other] < 0)
                labels[other] += (count + 1) * is_taken
            labels[node] = count
            count += 1
    # The others follow their strongest edge, so that every node with an edge gets company.
    for node in range(len(labels)):
        if labels[node] >= 0:
            continue
        leader, largest = np.uint32(node), 0.0
        for link in range(np.uintp(starts[2 * node]), np.uintp(starts[2 * node + 2])):
            if weights[link] > largest:
                leader, largest = neighbours[link], weights[link]
        if labels[leader] < 0:
            labels[leader] = count
            count += 1
        labels[node] = labels[leader]
    return count


@kernel
def _contract(
    starts: Ints,
    neighbours: Ints,
    weights: Floats,
    labels: Ints,
    member_starts: Ints,
    members: Ints,
    sums: Floats,
    seen: Ints,
    new_starts: Ints,
    new_neighbours: Ints,
    new_weights: Floats,
) -> None:
    # Each loop writes one place ahead, and then keeps it or not, which needs no branch.
    size = np.uintp(0)
    for own in range(len(sums)):
        count = np.uintp(0)
        for place in range(np.uintp(member_starts[own]), np.uintp(member_starts[own + 1])):
            node = members[place]
            for link in range(np.uintp(starts[2 * node]), np.uintp(starts[2 * node + 2])):
                other = seen[count] = labels[neighbours[link]]
                count += np.uintp(sums[other] == 0)
                sums[other] += weights[link]
        for place in range(count):
            other = new_neighbours[size] = seen[place]
            new_weights[size] = sums[other]
            size += np.uintp(other < own)
        new_starts[2 * own + 1] = size
        for place in range(count):
            other = new_neighbours[size] = seen[place]
            new_weights[size], sums[other] = sums[other], 0
            size += np.uintp(other > own)
        new_starts[2 * own + 2] = size
