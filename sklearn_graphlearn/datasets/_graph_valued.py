"""Simulations in which the outputs' dependence graph changes with the covariates."""

from itertools import product
from numbers import Integral, Real

import numpy as np
from sklearn.utils import Bunch, check_random_state, check_scalar

from .._typing import Bools, Floats, Ints
from .._validation import check_count

_MAX_DEGREE = 4
_STRENGTH = 0.245  # under 1 / _MAX_DEGREE, so that every precision matrix is diagonally dominant


def make_graph_regions(
    n_samples: int = 20_000,
    *,
    n_features: int = 10,
    n_outputs: int = 20,
    n_edges: int = 10,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate 22 square regions of three sizes, each with its own Gaussian graph.

    X is uniform on the unit cube, and only its first two columns matter. In a region with
    adjacency matrix A, of degree at most 4, Y is normal with mean zero and precision
    I + 0.245·A. This is the first simulation of Liu, Chen, Lafferty and Wasserman (2010).

    Parameters
    ----------
    n_samples : int, default=20_000
        The number of rows.
    n_features : int, default=10
        The number of covariates; at least 2.
    n_outputs : int, default=20
        The number of outputs, which are the graphs' nodes.
    n_edges : int, default=10
        The number of edges in each graph.
    random_state : int, RandomState or None, default=None
        The seed.

    Returns
    -------
    bunch : Bunch
        ``data`` (X) and ``target`` (Y); ``labels``, each row's region; ``precisions``, of shape
        (22, n_outputs, n_outputs); and ``bounds``, of shape (22, 2, 2), the low and high end of
        each region on the first two covariates. Regions are ordered from large to small.

    Examples
    --------
    >>> from sklearn_graphlearn.datasets import make_graph_regions
    >>> regions = make_graph_regions(1000, random_state=0)
    >>> regions.data.shape, regions.target.shape, regions.precisions.shape
    ((1000, 10), (1000, 20), (22, 20, 20))
    """
    check_count(n_samples, "n_samples")
    check_count(n_features, "n_features", least=2)
    random = check_random_state(random_state)
    # (cells a side, column, row): those off the diagonal of each diagonal block, then the rest.
    cells = [(2, 0, 1), (2, 1, 0), (4, 0, 1), (4, 1, 0), (4, 2, 3), (4, 3, 2)]
    cells += [(8, i, j) for i, j in product(range(8), repeat=2) if i // 2 == j // 2]
    bounds = np.array([[[i, i + 1], [j, j + 1]] for _, i, j in cells], dtype=float)
    bounds /= np.array(cells)[:, :1, np.newaxis]

    X = random.uniform(size=(n_samples, n_features))
    place = X[:, np.newaxis, :2]
    labels = ((bounds[..., 0] <= place) & (place < bounds[..., 1])).all(axis=2).argmax(axis=1)
    graphs = [_random_graph(n_outputs, n_edges, n_edges, random) for _ in cells]
    Y, precisions = _draw(graphs, labels, random)
    return Bunch(data=X, target=Y, labels=labels, precisions=precisions, bounds=bounds)


def make_drifting_graphs(
    n_samples: int = 10_000,
    *,
    n_outputs: int = 20,
    edge_range: tuple[int, int] = (5, 15),
    change_probability: float = 0.05,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate a chain of points along which a Gaussian graph gains and loses single edges.

    X is evenly spaced on [0, 1]. At each step the graph loses a random edge with one probability
    and gains one with the same, within ``edge_range`` and a degree of 4. With adjacency matrix A,
    Y is normal with mean zero and precision I + 0.245·A.

    Parameters
    ----------
    n_samples : int, default=10_000
        The number of rows.
    n_outputs : int, default=20
        The number of outputs, which are the graphs' nodes.
    edge_range : (int, int), default=(5, 15)
        The fewest and the most edges. The chain starts halfway between them.
    change_probability : float, default=0.05
        The chance of a loss, and that of a gain, at each step.
    random_state : int, RandomState or None, default=None
        The seed.

    Returns
    -------
    bunch : Bunch
        ``data`` (X, one column) and ``target`` (Y); ``precisions``, one matrix for each stretch
        of the chain; and ``labels``, each row's stretch.

    Examples
    --------
    >>> from sklearn_graphlearn.datasets import make_drifting_graphs
    >>> chain = make_drifting_graphs(500, random_state=0)
    >>> chain.precisions[chain.labels].shape
    (500, 20, 20)
    """
    check_count(n_samples, "n_samples")
    check_scalar(change_probability, "change_probability", Real, min_val=0, max_val=1)
    fewest, most = edge_range
    check_scalar(fewest, "edge_range[0]", Integral, min_val=0, max_val=most)
    random = check_random_state(random_state)
    events = random.uniform(size=(n_samples, 2)) < change_probability
    events[0] = False
    graphs = [_random_graph(n_outputs, (fewest + most) // 2, most, random)]
    for loses, gains in events[events.any(axis=1)]:
        graph = graphs[-1].copy()
        if loses and graph.sum() > 2 * fewest:
            _flip_one(graph, graph, random)
        if gains and graph.sum() < 2 * most:
            _flip_one(graph, _free_pairs(graph), random)
        graphs.append(graph)
    labels = np.cumsum(events.any(axis=1))
    Y, precisions = _draw(graphs, labels, random)
    X = np.linspace(0, 1, n_samples)[:, np.newaxis]
    return Bunch(data=X, target=Y, labels=labels, precisions=precisions)


def _random_graph(n_nodes: int, n_edges: int, most: int, random: np.random.RandomState) -> Bools:
    check_count(n_nodes, "n_outputs")
    # Up to this many edges, some pair is always free to take the next one.
    room = n_nodes * (n_nodes - 1) // 2 if n_nodes <= _MAX_DEGREE + 1 else 2 * n_nodes - 3
    if not 0 <= most <= room:
        raise ValueError(f"{n_nodes} outputs have room for 0 to {room} edges, not {most}.")
    graph = np.zeros((n_nodes, n_nodes), bool)
    for _ in range(n_edges):
        _flip_one(graph, _free_pairs(graph), random)
    return graph


def _free_pairs(graph: Bools) -> Bools:
    has_room = graph.sum(axis=1) < _MAX_DEGREE
    return ~graph & np.outer(has_room, has_room)


def _flip_one(graph: Bools, candidates: Bools, random: np.random.RandomState) -> None:
    pairs = np.argwhere(np.triu(candidates, 1))
    j, k = pairs[random.randint(len(pairs))]
    graph[j, k] = graph[k, j] = not graph[j, k]


def _draw(
    graphs: list[Bools], labels: Ints, random: np.random.RandomState
) -> tuple[Floats, Floats]:
    """A row of outputs for each label, and each graph's precision matrix."""
    precisions = np.eye(len(graphs[0])) + _STRENGTH * np.array(graphs)
    factors = np.linalg.inv(np.linalg.cholesky(precisions))
    Y = random.normal(size=(len(labels), len(graphs[0])))
    ends = np.cumsum(np.bincount(labels, minlength=len(graphs)))
    for factor, rows in zip(factors, np.split(np.argsort(labels), ends[:-1]), strict=True):
        Y[rows] = Y[rows] @ factor
    return Y, precisions
