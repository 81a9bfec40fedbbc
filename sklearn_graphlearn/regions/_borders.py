"""Move the nodes along the borders between regions."""

from typing import NamedTuple

import numpy as np

from .._grouping import connect
from .._kernel import inline, kernel
from .._typing import Bools, Floats, Ints
from ..graph import Graph
from ..losses import SmoothLoss
from ._rows import SortedRows, node_loss

_MAX_VISITS = 20  # a node, on average
_SETTLED = 0.03  # a smaller change in a node's doubt does not wake its neighbours


class Adjacency(NamedTuple):
    """A graph's edges, as a list and by node, in units of the mean node's total weight."""

    edges: Ints
    weights: Floats
    starts: Ints
    neighbors: Ints
    strengths: Floats

    @classmethod
    def of(cls, graph: Graph) -> "Adjacency":
        matrix, unit = graph.to_adjacency(), 2 * graph.weights.sum() / graph.n_nodes or 1.0
        starts, neighbors = matrix.indptr.astype(np.intp), matrix.indices.astype(np.uint32)
        edges = graph.edges.astype(np.uint32)
        return cls(edges, graph.weights / unit, starts, neighbors, matrix.data / unit)


def connected_pieces(adjacency: Adjacency, labels: Ints) -> Ints:
    """Give each connected piece of a region a label of its own."""
    return connect(
        adjacency.edges, np.flatnonzero(~find_cut(adjacency.edges, labels)), len(labels)
    )[0]


@kernel
def find_cut(edges: Ints, labels: Ints) -> Bools:
    """Mark the edges whose ends have different labels."""
    cut = np.empty(len(edges), np.bool_)
    for edge in range(len(edges)):
        cut[edge] = labels[edges[edge, 0]] != labels[edges[edge, 1]]
    return cut


@kernel
def move_nodes(
    sample: SortedRows,
    loss: SmoothLoss,
    adjacency: Adjacency,
    labels: Ints,
    models: Floats,
    noises: Floats,
    coupling: float,
    least_size: float,
    keep_connected: bool,
) -> Ints:
    """Give each node on a border its likeliest region under a Potts prior, by mean-field updates.

    A node in doubt between two regions pulls its neighbours towards both, which lets a border pass
    obstacles that single moves would stop at. Losses count over the largest of the ``noises`` of
    the regions in question. Ahead of all that comes the sum of the squares of what regions lack of
    ``least_size``, so one that is too small grows, if need be through a chain of others. With
    ``keep_connected`` there is no doubt, and no move cuts a region in two.
    """
    n_nodes, labels = len(labels), labels.copy()
    runners_up, doubts = labels.copy(), np.zeros(n_nodes)
    sizes, pulls, lacks = np.zeros(len(models)), np.zeros(len(models)), np.zeros(len(models))
    near = np.empty(len(models) + 1, np.intp)
    queue, queued = np.arange(n_nodes), np.ones(n_nodes, np.bool_)
    reached, frontier = np.zeros(n_nodes, np.bool_), np.empty(n_nodes, np.intp)
    for node in range(n_nodes):
        sizes[labels[node]] += sample.sizes[node]
    head, tail = 0, n_nodes
    while head < min(tail, _MAX_VISITS * n_nodes):
        node = queue[head % n_nodes]
        head, queued[node] = head + 1, False
        own, size = labels[node], sample.sizes[node]
        is_inside = doubts[node] == 0
        for link in range(adjacency.starts[node], adjacency.starts[node + 1]):
            is_inside &= labels[adjacency.neighbors[link]] == own
        if is_inside:
            continue

        near[0], pulls[own], count = own, 1e-300, 1  # it may always stay
        for link in range(adjacency.starts[node], adjacency.starts[node + 1]):
            other = adjacency.neighbors[link]
            for region, share in (
                (labels[other], 1 - doubts[other]),
                (runners_up[other], doubts[other]),
            ):
                near[count] = region
                count += pulls[region] == 0 and share * adjacency.strengths[link] > 0
                pulls[region] += share * adjacency.strengths[link]
        noise = least_lack = 0.0
        for region in near[:count]:
            noise = max(noise, noises[region])
            lacks[region] = _added_lack(sizes, own, region, size, least_size)
            least_lack = min(least_lack, lacks[region])
        best, runner_up, best_cost, runner_up_cost = own, own, np.inf, np.inf
        for region in near[:count]:
            if lacks[region] == least_lack:
                cost = node_loss(sample, loss, node, models, region) / noise
                cost -= coupling * pulls[region]
                if cost < best_cost:
                    best, runner_up, best_cost, runner_up_cost = region, best, cost, best_cost
                elif cost < runner_up_cost:
                    runner_up, runner_up_cost = region, cost
            pulls[region] = 0.0

        doubt = 1 / (1 + np.exp(runner_up_cost - best_cost)) if runner_up_cost < np.inf else 0.0
        if keep_connected:
            if best == own or _is_cut_node(adjacency, labels, node, reached, frontier):
                continue
            doubt = 0.0
        if best != own or abs(doubt - doubts[node]) > _SETTLED:
            for link in range(adjacency.starts[node], adjacency.starts[node + 1]):
                other = adjacency.neighbors[link]
                if not queued[other]:
                    queue[tail % n_nodes], queued[other] = other, True
                    tail += 1
        labels[node], runners_up[node], doubts[node] = best, runner_up, doubt
        sizes[own] -= size
        sizes[best] += size
    return labels


@inline
def _added_lack(sizes: Floats, source: int, target: int, size: float, least_size: float) -> float:
    """How the move of a node of ``size`` changes the summed squares of what regions lack."""
    if source == target:
        return 0.0
    giver, taker = least_size - sizes[source], least_size - sizes[target]
    after = max(giver + size, 0.0) ** 2 + max(taker - size, 0.0) ** 2
    return after - max(giver, 0.0) ** 2 - max(taker, 0.0) ** 2


@inline
def _is_cut_node(
    adjacency: Adjacency, labels: Ints, node: int, reached: Bools, frontier: Ints
) -> bool:
    """Say whether the node's region would fall apart without it. ``reached`` is left all false."""
    starts, neighbors = adjacency.starts, adjacency.neighbors
    frontier[0], reached[node] = node, True
    head = tail = 1
    n_searches = 0
    for link in range(starts[node], starts[node + 1]):
        sought = neighbors[link]
        if labels[sought] != labels[node]:
            continue
        # One breadth-first search goes on until it has found each of the neighbours.
        while not reached[sought] and head < tail:
            for onward in range(starts[frontier[head]], starts[frontier[head] + 1]):
                other = neighbors[onward]
                if labels[other] == labels[node] and not reached[other]:
                    frontier[tail], reached[other] = other, True
                    tail += 1
            head += 1
        if not reached[sought]:
            frontier[tail], reached[sought] = sought, True
            tail, n_searches = tail + 1, n_searches + 1
    for place in range(tail):
        reached[frontier[place]] = False
    return n_searches > 1
