"""Local search over partitions, which moves single nodes and then ever larger pieces.

A pass is that of the Leiden algorithm (Traag, Waltman and van Eck 2019). It climbs modularity or
the map equation, which settle the number of groups, or a planted partition's likelihood, which
keeps it.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from .._grouping import group
from .._kernel import inline, kernel
from .._typing import Floats, Ints

_STALLED = 0.9  # pieces a node, at which a coarser level is not worth its work
_MERGED_A_ROUND = 0.2  # of the groups; a merge's gain goes stale as others are made
_MODULARITY, _LIKELIHOOD, _WALK = range(3)


class _Objective(NamedTuple):
    """What a pass climbs. Whichever it is, pieces of groups form by modularity."""

    kind: int
    resolution: float
    label_weight: float = 0.0


class GroupedGraph(NamedTuple):
    """A graph whose nodes stand for groups of nodes; a group's inner edges are its self-loop."""

    starts: Ints
    neighbors: Ints
    weights: Floats
    volumes: Floats  # sums of degrees
    sizes: Floats  # numbers of nodes

    @classmethod
    def of(cls, adjacency: csr_array) -> Self:
        """Each node as a group of its own."""
        indices = adjacency.indptr.astype(np.intp), adjacency.indices.astype(np.int32, copy=False)
        return cls(*indices, adjacency.data, adjacency.sum(axis=1), np.ones(adjacency.shape[0]))

    @property
    def n_groups(self) -> int:
        return len(self.sizes)

    def by(self, labels: Ints) -> "GroupedGraph":
        """Join the nodes that have the same label."""
        return GroupedGraph(*_aggregate(self, labels, *group(labels, labels.max() + 1)))

    def to_matrix(self) -> csr_array:
        return csr_array((self.weights, self.neighbors, self.starts), shape=(self.n_groups,) * 2)


def renumber(labels: Ints) -> Ints:
    """Number the labels from 0 with no gap."""
    return np.cumsum(np.bincount(labels) > 0)[labels] - 1


def find_modules(graph: GroupedGraph, resolution: float) -> Ints:
    """Labels of high modularity, of which there are the more, the higher the resolution."""
    objective = _Objective(_MODULARITY, resolution / graph.volumes.sum())
    return _leiden_pass(graph, np.arange(graph.n_groups), objective)


def improve(graph: GroupedGraph, labels: Ints, label_weight: float) -> Ints:
    """Raise the planted partition's likelihood, plus ``label_weight`` times that of the labels."""
    objective = _Objective(_LIKELIHOOD, _resolution_of(graph, labels), float(label_weight))
    return _leiden_pass(graph, labels.copy(), objective)


def shorten_walk(graph: GroupedGraph, labels: Ints) -> Ints:
    """Shorten the description of a random walk; groups may vanish, but none is born."""
    return _leiden_pass(graph, labels.copy(), _Objective(_WALK, _resolution_of(graph, labels)))


def merge(graph: GroupedGraph, labels: Ints, n_groups: int, label_weight: float) -> Ints:
    """Merge the groups that lose the least likelihood by it, until ``n_groups`` are left."""
    graph = graph.by(labels)
    merged: Ints = np.arange(graph.n_groups)
    while graph.n_groups > n_groups:
        n_merges = min(graph.n_groups - n_groups, max(int(_MERGED_A_ROUND * graph.n_groups), 1))
        totals = group_totals(graph, np.arange(graph.n_groups))
        partners, losses = _best_partners(graph, *totals, label_weight)
        step = renumber(_pair_off(partners, np.argsort(losses, kind="stable"), n_merges))
        graph, merged = graph.by(step), step[merged]
    return merged[labels]


def _resolution_of(graph: GroupedGraph, labels: Ints) -> float:
    """That at which modularity is the planted partition's likelihood (Newman 2016)."""
    _, volumes, _, insides, outside_rate = group_totals(graph, labels)
    inside_rate = max(insides.sum() / (volumes @ volumes), 1.01 * outside_rate)
    return (inside_rate - outside_rate) / np.log(inside_rate / outside_rate)


def _leiden_pass(graph: GroupedGraph, labels: Ints, objective: _Objective) -> Ints:
    """Move nodes, then pieces of their groups, level upon level."""
    _move_nodes(graph, labels, *group_totals(graph, labels), *objective)
    pieces = renumber(_refine_partition(graph, labels, objective.resolution))
    if pieces.max() < _STALLED * (graph.n_groups - 1):
        coarse = np.empty(pieces.max() + 1, np.intp)
        coarse[pieces] = labels
        labels = _leiden_pass(graph.by(pieces), renumber(coarse), objective)[pieces]
        _move_nodes(graph, labels, *group_totals(graph, labels), *objective)
    return renumber(labels)


@kernel
def group_totals(graph: GroupedGraph, labels: Ints) -> tuple[int, Floats, Floats, Floats, float]:
    """The count of groups; their volumes, sizes and inner weights; the rate between groups."""
    n_groups = labels.max() + 1
    volumes, sizes, insides = np.zeros(n_groups), np.zeros(n_groups), np.zeros(n_groups)
    total = cut = squares = 0.0
    for i, label in enumerate(labels):
        inside = 0.0
        for entry in range(graph.starts[i], graph.starts[i + 1]):
            inside += graph.weights[entry] * (labels[graph.neighbors[entry]] == label)
        squares += graph.volumes[i] * (2 * volumes[label] + graph.volumes[i])
        total += graph.volumes[i]
        cut += graph.volumes[i] - inside
        volumes[label] += graph.volumes[i]
        sizes[label] += graph.sizes[i]
        insides[label] += inside
    return n_groups, volumes, sizes, insides, (cut + 1) / (total**2 - squares + total)


@inline
def _group_gain(
    inside: float, volume: float, size: float, rate: float, label_weight: float
) -> float:
    """Twice what a group adds to the log-likelihood by having its own, higher rate of edges."""
    expected = rate * volume * volume + 1e-12
    edges = inside * np.log(inside / expected) - inside + expected if inside > expected else 0.0
    return edges + 2 * label_weight * size * np.log(max(size, 1.0))


@inline
def _walk_gain(inside: float, volume: float, all_exits: float) -> float:
    """What a group takes off the map equation, to first order in the weight of all exits."""
    exits = max(volume - inside, 1e-12)
    steps = max(volume, 0.0) + exits
    return exits * (2 * np.log(exits) - np.log(all_exits) - 1) - steps * np.log(steps)


@kernel
def _move_nodes(
    graph: GroupedGraph, labels: Ints,
    n_groups: int, volumes: Floats, sizes: Floats, insides: Floats, rate: float,
    kind: int, resolution: float, label_weight: float,
) -> None:  # fmt: skip
    """Move each node to its best neighbouring group, and revisit the neighbours that it left."""
    n_nodes = len(labels)
    queue, is_queued = np.arange(n_nodes), np.ones(n_nodes, np.bool_)
    links, linked = np.zeros(n_groups), np.empty(n_groups + 1, np.intp)
    head, n_queued, all_exits = 0, n_nodes, max(volumes.sum() - insides.sum(), 1.0)
    while n_queued:
        i = queue[head]
        head, n_queued, is_queued[i] = (head + 1) % n_nodes, n_queued - 1, False
        own, volume, size = labels[i], graph.volumes[i], graph.sizes[i]
        if sizes[own] == size and kind == _LIKELIHOOD:
            continue
        linked[0], n_linked, loop = own, 1, 0.0
        for entry in range(graph.starts[i], graph.starts[i + 1]):
            j = graph.neighbors[entry]
            if j == i:
                loop = graph.weights[entry]
            else:
                linked[n_linked] = labels[j]
                n_linked += (links[labels[j]] == 0) & (labels[j] != own)
                links[labels[j]] += graph.weights[entry] + 1e-300
        best, best_gain, best_inside = own, -np.inf, 0.0
        volumes[own] -= volume
        sizes[own] -= size
        insides[own] -= 2 * links[own] + loop
        for label in linked[:n_linked]:
            inside = 2 * links[label] + loop
            if kind == _MODULARITY or n_linked == 1:
                gain = links[label] - resolution * volume * volumes[label]
            elif kind == _WALK:
                gain = _walk_gain(insides[label] + inside, volumes[label] + volume, all_exits)
                gain -= _walk_gain(insides[label], volumes[label], all_exits)
            else:
                before = insides[label], volumes[label], sizes[label]
                gain = _group_gain(
                    before[0] + inside, before[1] + volume, before[2] + size, rate, label_weight
                ) - _group_gain(*before, rate, label_weight)
            gain += 1e-6 * volume * (label == own)  # or rounding could move a node for ever
            if gain > best_gain or (gain == best_gain and label < best):
                best, best_gain, best_inside = label, gain, inside
            links[label] = 0
        labels[i] = best
        volumes[best] += volume
        sizes[best] += size
        insides[best] += best_inside
        if best != own:
            for j in graph.neighbors[graph.starts[i] : graph.starts[i + 1]]:
                if not is_queued[j] and labels[j] != best:
                    queue[(head + n_queued) % n_nodes], is_queued[j] = j, True
                    n_queued += 1


@kernel
def _refine_partition(graph: GroupedGraph, labels: Ints, resolution: float) -> Ints:
    """Let each node that is still alone join the piece of its own group that suits it best."""
    n_nodes = len(labels)
    pieces, volumes, is_alone = np.arange(n_nodes), graph.volumes.copy(), np.ones(n_nodes, np.bool_)
    links = np.zeros(n_nodes)
    for i in range(n_nodes):
        if not is_alone[i]:
            continue
        neighbors = graph.neighbors[graph.starts[i] : graph.starts[i + 1]]
        best, best_gain = i, 0.0
        for entry, j in enumerate(neighbors):
            if j != i and labels[j] == labels[i]:
                piece = pieces[j]
                links[piece] += graph.weights[graph.starts[i] + entry]
                gain = links[piece] - resolution * graph.volumes[i] * volumes[piece]
                if gain > best_gain or (gain == best_gain and piece < best):
                    best, best_gain = piece, gain
        for j in neighbors:
            links[pieces[j]] = 0
        if best != i:
            pieces[i], is_alone[i], is_alone[best] = best, False, False
            volumes[best] += graph.volumes[i]
    return pieces


@kernel
def _aggregate(
    graph: GroupedGraph, labels: Ints, firsts: Ints, members: Ints
) -> tuple[Ints, Ints, Floats, Floats, Floats]:
    n_groups = len(firsts) - 1
    starts, places = np.zeros(n_groups + 1, np.intp), np.full(n_groups, -1)
    neighbors, weights = np.empty_like(graph.neighbors), np.empty_like(graph.weights)
    volumes, sizes, count = np.zeros(n_groups), np.zeros(n_groups), 0
    for label in range(n_groups):
        for i in members[firsts[label] : firsts[label + 1]]:
            volumes[label] += graph.volumes[i]
            sizes[label] += graph.sizes[i]
            for entry in range(graph.starts[i], graph.starts[i + 1]):
                other = labels[graph.neighbors[entry]]
                if places[other] < starts[label]:
                    places[other], neighbors[count], weights[count] = count, other, 0.0
                    count += 1
                weights[places[other]] += graph.weights[entry]
        starts[label + 1] = count
    return starts, neighbors[:count], weights[:count], volumes, sizes


@kernel
def _best_partners(
    graph: GroupedGraph,
    n_groups: int, volumes: Floats, sizes: Floats, insides: Floats, rate: float,
    label_weight: float,
) -> tuple[Ints, Floats]:  # fmt: skip
    """Each group's cheapest merge with a neighbour; whole components pair off as a last resort."""
    partners, losses = (np.arange(n_groups) + 1) % n_groups, np.full(n_groups, np.inf)
    for a in range(n_groups):
        alone = _group_gain(insides[a], volumes[a], sizes[a], rate, label_weight)
        for entry in range(graph.starts[a], graph.starts[a + 1]):
            b = graph.neighbors[entry]
            inside = insides[a] + insides[b] + 2 * graph.weights[entry]
            loss = alone + _group_gain(insides[b], volumes[b], sizes[b], rate, label_weight)
            loss -= _group_gain(
                inside, volumes[a] + volumes[b], sizes[a] + sizes[b], rate, label_weight
            )
            if b != a and (loss < losses[a] or (loss == losses[a] and b < partners[a])):
                partners[a], losses[a] = b, loss
    return partners, losses


@kernel
def _pair_off(partners: Ints, order: Ints, n_merges: int) -> Ints:
    """Try the first groups of ``order``: each joins its partner, unless that would form a chain."""
    labels, is_joined = np.arange(len(partners)), np.zeros(len(partners), np.bool_)
    for a in order[:n_merges]:
        b = partners[a]
        if not is_joined[a] and labels[b] == b:
            labels[a], is_joined[b] = b, True
    return labels
