"""A graph without cycles, in the place of the iteration for numbers under a squared distance."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..._kernel import kernel
from ..._typing import Floats, Ints
from ...graph import Graph
from .._convex import Checkpoint
from .._problem import Iterate
from .._stopping import Outcome
from ._forest import root_forest, solve_chain, solve_forest


class Chain(NamedTuple):
    """Nodes in a line, in the graph's order, and the weights of the edges between them."""

    weights: Floats

    def minimize(self, radii: Floats, targets: Floats, weights: Floats) -> tuple[Floats, float]:
        """Return x and the objective."""
        return solve_chain(radii, targets, weights)

    def lengths(self, x: Floats) -> Floats:
        """Return the distance from each node to the next."""
        return np.abs(np.diff(x[:, 0]))

    def read(self, x: Floats) -> tuple[Floats, Ints]:
        """Return x and its clusters."""
        _count_jumps(x[:, 0], clusters := np.empty(len(x), np.intp))
        return x, clusters


class Forest(NamedTuple):
    """The nodes in the solver's order, and for each the edge to its parent."""

    nodes: Ints
    parents: Ints
    weights: Floats

    def minimize(self, radii: Floats, targets: Floats, weights: Floats) -> tuple[Floats, float]:
        """Return x in the solver's order, and the objective."""
        return solve_forest(self.parents, radii, targets.take(self.nodes), weights.take(self.nodes))

    def lengths(self, x: Floats) -> Floats:
        """Return the distance from each node to its parent."""
        return np.abs(x[:, 0] - x[:, 0].take(self.parents))

    def read(self, x: Floats) -> tuple[Floats, Ints]:
        """Return x and its clusters in the graph's order."""
        values, clusters = _read_forest(self.nodes, self.parents, x[:, 0])
        return values[:, None], clusters


_forests: WeakKeyDictionary[Graph, Forest | None] = WeakKeyDictionary()


def forest_of(graph: Graph) -> Chain | Forest | None:
    """Root a graph, once, or return None if it has a cycle."""
    if graph.is_chain:
        return Chain(graph.weights)
    if graph not in _forests and graph.n_edges < graph.n_nodes:
        forest = None
        if rooted := root_forest(graph.edges, graph.n_nodes):
            nodes, parents, edges = rooted
            forest = Forest(nodes, parents, np.append(graph.weights, 0).take(edges))
        _forests[graph] = forest
    return _forests.get(graph)


def solve_exactly(
    forest: Chain | Forest,
    targets: Floats,
    weights: Floats,
    cap: float,
    _penalty: object,
    radii: Floats,
    _start: object,
) -> Checkpoint:
    """Stand in for `solve_convex`."""
    x, objective = forest.minimize(radii, targets, weights)
    point = Iterate(x[:, None], np.empty((0, 1)), np.empty((0, 1)))
    outcome = Outcome(objective, min(objective, cap), 1, 0.0)
    return Checkpoint(point, None, outcome)


@kernel
def _count_jumps(x: Floats, clusters: Ints) -> None:
    count, previous = 0, x[0]
    for node in range(len(x)):
        count += x[node] != previous
        clusters[node], previous = count, x[node]


@kernel
def _read_forest(nodes: Ints, parents: Ints, x: Floats) -> tuple[Floats, Ints]:
    n_nodes = len(nodes)
    values, clusters = np.empty(n_nodes), np.empty(n_nodes, np.intp)
    tops = np.empty(n_nodes, np.uint32)  # the last place of each place's cluster
    for step in range(n_nodes):
        place = np.uint32(n_nodes - 1 - step)
        tops[place] = place
        tops[place] = tops[
            place + (parents[place] - place) * np.uint32(x[place] == x[parents[place]])
        ]
        values[nodes[place]], clusters[nodes[place]] = x[place], tops[place]
    labels, count = np.full(n_nodes, n_nodes, np.uint32), 0  # they rise with their first nodes
    for node in range(n_nodes):
        top = np.uintp(clusters[node])
        clusters[node] = labels[top] = label = min(labels[top], count)
        count += label == count
    return values, clusters
