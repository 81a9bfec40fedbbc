"""The shortest edges that join a graph's components.

In each round, every component but the largest takes its shortest edge to another (Borůvka). In few
dimensions its points look for that in one tree of boxes, and pass over each box that holds only
their own component, or lies farther than the shortest edge that any of them has found.
"""

from functools import partial

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.metrics import pairwise_distances
from sklearn.utils import gen_batches

from .._grouping import group
from .._kernel import inline, kernel
from .._process import one_blas_thread
from .._typing import Floats, Ints
from ._adjacency import to_matrix
from ._batched import BoxTree

_METRICS = {1: "cityblock", 2: "euclidean", np.inf: "chebyshev"}
_FEW_COMPONENTS = 200  # up to which bounding each pair's distance pays
_BATCH = 4096  # points between two chances for Ctrl-C
_DISTANCES = 2**21  # that are held at once


def shortest_bridges(points: Floats, norm: float, labels: Ints, in_boxes: bool) -> Ints:
    """Find the edges of least total length that join the components ``labels``.

    ``in_boxes`` says that the points stand in a k-d tree's order.
    """
    search = partial(_search_boxes, BoxTree(points)) if in_boxes else partial(_search_all, points)
    bridges = []
    while count := labels.max():
        labels = labels.astype(np.intp)
        askers = np.flatnonzero(labels != np.bincount(labels).argmax())
        lengths, edges = np.full(count + 1, np.inf), np.zeros((count + 1, 2), np.intp)
        search(float(norm), labels, askers, lengths, edges)
        edges = edges[np.argsort(lengths, kind="stable")[:count]]
        # Equal lengths can close a cycle. The forest's weights are ranks, to find its edges again.
        ranks = np.arange(1.0, count + 1)
        own, others = labels[edges.T]
        forest = minimum_spanning_tree(to_matrix(own, others, ranks, count + 1))
        bridges.append(edges[forest.data.astype(int) - 1])
        labels = connected_components(forest, directed=False)[1][labels]
    return np.concatenate(bridges)


def _search_boxes(
    boxes: BoxTree, norm: float, labels: Ints, askers: Ints, lengths: Floats, edges: Ints
) -> None:
    """Write the shortest edge from each component's ``askers`` to another, and its length."""
    least, most = boxes.reduce(np.minimum, labels), boxes.reduce(np.maximum, labels)
    tree = boxes.points, boxes.starts, boxes.lows, boxes.highs, np.where(least == most, least, -1)
    for batch in gen_batches(len(askers), _BATCH):
        _walk(*tree, norm, labels, askers[batch], lengths, edges)


def _search_all(
    points: Floats, norm: float, labels: Ints, askers: Ints, lengths: Floats, edges: Ints
) -> None:
    """Do the same by comparing each asker that may yet do better with every point."""
    points = points - points.mean(axis=0)  # products of far-off points would lose digits
    floors = _distance_floors(points, norm, labels)
    askers, step = askers[np.argsort(floors[askers])], _DISTANCES // len(points) + 64
    while len(askers := askers[floors[askers] < lengths[labels[askers]]]):
        batch, askers = askers[:step], askers[step:]
        with one_blas_thread():
            distances = pairwise_distances(points[batch], points, _METRICS[norm])
        distances[labels[batch, None] == labels] = np.inf
        nearest = distances.argmin(axis=1)
        found = distances[np.arange(len(batch)), nearest]
        np.minimum.at(lengths, labels[batch], found)
        is_best = found == lengths[labels[batch]]
        edges[labels[batch[is_best]]] = np.c_[batch, nearest][is_best]


@kernel
def _walk(
    points: Floats,
    starts: Ints,
    lows: Floats,
    highs: Floats,
    owners: Ints,
    norm: float,
    labels: Ints,
    askers: Ints,
    lengths: Floats,
    edges: Ints,
) -> None:
    n_leaves, stack, bounds = len(starts) - 1, np.empty(64, np.intp), np.empty(64)
    for asker in askers:
        own, size = labels[asker], 1
        stack[0], bounds[0] = 1, 0.0
        while size:
            size -= 1
            box = stack[size]
            if bounds[size] >= lengths[own] or owners[box] == own:
                continue
            if box < n_leaves:
                left = _distance(points, asker, lows, highs, 2 * box, norm)
                right = _distance(points, asker, lows, highs, 2 * box + 1, norm)
                stack[size], bounds[size] = 2 * box + (left <= right), max(left, right)
                stack[size + 1], bounds[size + 1] = stack[size] ^ 1, min(left, right)
                size += 2
                continue
            for other in range(starts[box - n_leaves], starts[box - n_leaves + 1]):
                if labels[other] != own:
                    length = _distance(points, asker, points, points, other, norm)
                    if length < lengths[own]:
                        lengths[own], edges[own, 0], edges[own, 1] = length, asker, other


@inline
def _distance(
    points: Floats, point: int, lows: Floats, highs: Floats, box: int, norm: float
) -> float:
    """That from a point to a box."""
    total = 0.0
    for axis in range(points.shape[1]):
        value = points[point, axis]
        step = abs(value - min(max(value, lows[box, axis]), highs[box, axis]))
        total = max(total, step) if norm > 2 else total + (step * step if norm == 2 else step)
    return np.sqrt(total) if norm == 2 else total


def _distance_floors(points: Floats, norm: float, labels: Ints) -> Floats:
    """Bound each point's distance to other components, along the lines between their means."""
    floors, count = np.zeros(len(points)), labels.max() + 1
    if count > _FEW_COMPONENTS:
        return floors
    starts, order = group(labels, count)
    members = np.split(order, starts[1:-1])
    means = np.array([points[rows].mean(axis=0) for rows in members])
    dual = {1: np.inf, 2: 2, np.inf: 1}[norm]

    def advances(own: int) -> Floats:
        """How far each point of a component lies towards each of the others."""
        lines = means - means[own]
        sizes = np.linalg.norm(lines, dual, axis=1, keepdims=True)
        return points[members[own]] @ (lines / np.where(sizes, sizes, 1)).T

    fronts = np.array([advances(own).max(axis=0) for own in range(count)])
    np.fill_diagonal(fronts, -np.inf)
    for own in range(count):
        floors[members[own]] = (-fronts[:, own] - advances(own)).min(axis=1)
    return floors * (1 - 1e-9)
