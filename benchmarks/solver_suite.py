"""Families of ordinary problems: each loss and penalty, on each shape of graph."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import networkx as nx
import numpy as np
from sklearn.datasets import make_moons
from sklearn.neighbors import kneighbors_graph

from sklearn_graphlearn import Graph, losses
from testbed.harsh_problems import Absolute


class Family(NamedTuple):
    """A loss and a graph, and the range from nearly separate models to a few clusters."""

    make: Callable
    alphas: tuple[float, float]
    penalty: str = "l2"
    is_large: bool = False
    tol: float = 1e-4
    is_swept: bool = False
    """Whether to solve rows by the sweeps all the same, as Dask does."""


@cache
def shape(name, n):
    """A graph, and a number at each node that neighbours tend to share."""
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, n, endpoint=False)
    if name == "map":
        places = rng.random((n, 2))
        return Graph.from_adjacency(kneighbors_graph(places, 5)), places.prod(axis=1) ** 0.5
    if name == "chain":
        return Graph.chain(n), ramp
    if name == "grid":
        side = round(n**0.5)
        return Graph.grid((side, side)), np.hypot(*np.indices((side, side))).ravel() / side / 1.42
    if name == "tree":
        parents = np.maximum(np.arange(n - 1) - rng.integers(20, size=n - 1), 0)
        return Graph(n, np.column_stack([parents, np.arange(1, n)])), ramp
    if name == "hubs":
        hubs = np.arange(n) // (n // 5) * (n // 5)
        spokes = np.column_stack([hubs, np.arange(n)])[hubs != np.arange(n)]
        return Graph(n, np.vstack([spokes, np.unique(hubs)[np.c_[:4, 1:5]]])), ramp
    odds = np.where(np.eye(5) > 0, 0.5, 0.02)
    return Graph.from_networkx(nx.stochastic_block_model([n // 5] * 5, odds, seed=0)), ramp


def levels(field, p, rng):
    return rng.normal(size=(5, p))[(5 * field).astype(int)]


def linear_rows(loss, name, n, p=5, rows=1, collinear=False, step=1):
    """The design, the targets, the rows' nodes and the ridge; every ``step``-th node has rows."""
    field, rng = shape(name, n)[1], np.random.default_rng(1)
    nodes = np.repeat(np.arange(0, n, step), rows)
    design = np.c_[rng.normal(size=(len(nodes), p - 1)), np.ones(len(nodes))]
    targets = (design * levels(field, p, rng)[nodes]).sum(axis=1) + rng.normal(size=len(nodes))
    design[:, -1] = 5
    if collinear:
        design[:, 1] = design[:, 0] + 1e-3 * design[:, 1]
    targets = targets / targets.std() if loss is losses.LeastSquares else np.sign(targets)
    return design, targets, nodes, np.append(np.full(p - 1, 0 if collinear else 1e-3), 0)


def linear(loss, name, n, **options):
    def make():
        *rows, ridge = linear_rows(loss, name, n, **options)
        return loss(*rows, n, ridge=ridge), shape(name, n)[0]

    return make


def located(name, n, p, loss=losses.SquaredDistance, n_huge=0):
    def make():
        (graph, field), rng = shape(name, n), np.random.default_rng(2)
        targets = levels(field, p, rng) + rng.normal(size=(n, p))
        targets[:n_huge] = -32768
        return loss(targets), graph

    return make


def moons():
    points = make_moons(10_000, noise=0.08, random_state=0)[0]
    return losses.SquaredDistance(points), Graph.from_adjacency(kneighbors_graph(points, 10))


def wide_weights():
    loss, graph = linear(SQUARES, "map", 1000)()
    weights = 10 ** np.random.default_rng(4).uniform(-3, 3, graph.n_edges)
    return loss, Graph(graph.n_nodes, graph.edges, weights)


def wide_rows():
    graph = Graph.from_networkx(nx.random_regular_graph(3, 2000, seed=0))
    return losses.SquaredDistance(np.random.default_rng(3).normal(size=(2000, 200))), graph


def own_loss(targets):
    return Absolute(targets, np.ones(len(targets)))


SQUARES, HINGE, LOGISTIC = losses.LeastSquares, losses.Hinge, losses.Logistic
FAMILIES = {
    "small map": Family(linear(SQUARES, "map", 500), (0.1, 100)),
    "map": Family(linear(SQUARES, "map", 5000, p=8), (0.1, 100)),
    "large map": Family(linear(SQUARES, "map", 100_000), (0.5, 30), is_large=True),
    "map, l1": Family(linear(SQUARES, "map", 2000), (0.1, 30), "l1"),
    "map, laplacian": Family(linear(SQUARES, "map", 2000), (0.1, 300), "laplacian"),
    "map, log": Family(linear(SQUARES, "map", 1000), (0.3, 30), "log"),
    "map, logistic": Family(linear(LOGISTIC, "map", 2000), (0.1, 30)),
    "map, hinge": Family(linear(HINGE, "map", 2000), (0.1, 30)),
    "map, collinear": Family(linear(SQUARES, "map", 2000, collinear=True), (1, 100)),
    "map, collinear, swept": Family(
        linear(SQUARES, "map", 2000, collinear=True), (1, 100), is_swept=True
    ),
    "map, hinge, l1": Family(linear(HINGE, "map", 1000), (0.1, 10), "l1"),
    "map, 20 unknowns": Family(linear(SQUARES, "map", 3000, p=20), (0.03, 3)),
    "chain": Family(located("chain", 20_000, 2), (1, 3000)),
    "signal": Family(located("chain", 20_000, 1), (1, 3000)),
    "chain with gaps": Family(linear(HINGE, "chain", 5000, p=4, rows=2, step=10), (0.1, 10), "l1"),
    "tree": Family(linear(SQUARES, "tree", 5000, p=3, rows=3), (0.3, 300)),
    "image": Family(located("grid", 300**2, 1), (0.3, 10), is_large=True),
    "image, light": Family(located("grid", 300**2, 1), (0.4, 0.7), is_large=True),
    "image, loose tol": Family(located("grid", 500**2, 1), (0.1, 0.6), is_large=True, tol=0.04),
    "grid, huge values": Family(located("grid", 100**2, 2, n_huge=300), (0.3, 30)),
    "grid, own loss": Family(located("grid", 40**2, 2, own_loss), (0.2, 10)),
    "hubs": Family(linear(SQUARES, "hubs", 3000, p=4), (3, 1000)),
    "hubs, hinge": Family(linear(HINGE, "hubs", 500, p=4), (0.3, 100)),
    "dense": Family(linear(LOGISTIC, "dense", 500, p=10, rows=10), (0.003, 3)),
    "wide weights": Family(wide_weights, (0.03, 30)),
    "moons": Family(moons, (0.003, 30)),
    "wide rows": Family(wide_rows, (0.1, 6)),
}
