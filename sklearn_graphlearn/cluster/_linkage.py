"""Merge neighbouring clusters, the most strongly tied first, unless a valley parts them."""

import numpy as np

from .._grouping import connect, sum_by, weighted_means
from .._kernel import kernel
from .._typing import Floats, Ints
from ..graph import Graph, contract, edge_lengths
from ..regions import find_cut
from ._valleys import Cloud, has_valley

_FEW = 20  # clusters, from which on they merge one pair at a time
_BATCH = 0.3  # mergers at a time for each cluster, while there are more
_SMOOTHED = 60  # clusters, below which each node follows its neighbours after a merger ...
_SWEEPS = 2  # ... so many times


class Linkage:
    """A graph that joins points which are alike, and the mergers along its edges."""

    def __init__(self, graph: Graph, cloud: Cloud) -> None:
        self._cloud, self._lengths = cloud, edge_lengths(graph.edges, cloud.points)
        typical = np.median(self._lengths[self._lengths > 0]) if self._lengths.any() else 1.0
        # Weakening the long edges once more makes the borders between clusters plainer.
        self._weights = graph.weights / (self._lengths / typical + 0.5)
        self._edges = graph.edges.astype(np.uint32, order="C")
        self._volumes = sum_by(graph.edges.ravel(), self._weights.repeat(2), graph.n_nodes)

    def merge(self, labels: Ints, fewest: int, heed_valleys: bool) -> Ints:
        """Merge until ``fewest`` clusters are left, or none can join its closest."""
        while (count := labels.max() + 1) > fewest:
            cut = np.flatnonzero(find_cut(self._edges, labels))
            pairs = self._closest_pairs(labels, cut)
            size = min(int(_BATCH * count), count - fewest) if count > _FEW else 1
            batch = pairs[:size]
            if heed_valleys and not len(batch := self._unparted(labels, cut, batch)):
                batch = self._unparted(labels, cut, pairs[size:])[: count - fewest]
            if not len(batch):
                break
            labels = self._join(labels, batch)
        return labels

    def _closest_pairs(self, labels: Ints, cut: Ints) -> Ints:
        """Return each cluster with its closest, the closest pair first.

        Closeness is the weight of the edges between two, over the product of the weights of all
        their edges (Bonald and others, 2018). By that measure tiny clusters go first.
        """
        pairs, ties = contract(self._edges.take(cut, axis=0), self._weights[cut], labels)
        closeness = ties / sum_by(labels, self._volumes)[pairs].prod(axis=1)
        best = np.zeros(labels.max() + 1)
        np.maximum.at(best, pairs.ravel(), closeness.repeat(2))
        chosen = np.flatnonzero((closeness[:, None] == best[pairs]).any(axis=1))
        return pairs[chosen[np.argsort(-closeness[chosen], kind="stable")]]

    def _unparted(self, labels: Ints, cut: Ints, pairs: Ints) -> Ints:
        """Drop the pairs that a valley parts, testing as few as may be."""
        points, sizes, order = self._cloud.points, np.bincount(labels), np.arange(len(pairs))
        if len(sizes) > _FEW:
            means = weighted_means(points, np.ones(len(labels)), labels, len(sizes))
            variances = sum_by(labels, np.square(points - means[labels]).sum(axis=1)) / sizes
            overlaps = variances[pairs].sum(axis=1) / (edge_lengths(pairs, means) ** 2 + 1e-300)
            order = np.argsort(np.where(sizes[pairs].min(axis=1) > 1, overlaps, np.inf))
        for place, pair in enumerate(pairs[order]):
            in_first, in_second = labels == pair[0], labels == pair[1]
            across = cut[np.logical_and(*(in_first | in_second)[self._edges.take(cut, axis=0).T])]
            border = points[self._edges[across[self._lengths[across].argmin()]]].mean(axis=0)
            members = np.flatnonzero(in_first), np.flatnonzero(in_second)
            if not has_valley(self._cloud, *members, border, len(sizes)):
                # Among many clusters, the pairs that overlap more than this one need no test.
                return pairs[np.sort(order[place:])] if len(sizes) > _FEW else pair[None]
        return pairs[:0]

    def _join(self, labels: Ints, pairs: Ints) -> Ints:
        """Merge pairs, each cluster once at most, and smooth the borders if that empties none."""
        groups, count = connect(pairs, np.arange(len(pairs)), labels.max() + 1, max_size=2)
        labels = groups[labels]
        for _ in range(_SWEEPS if count < _SMOOTHED else 0):
            moved = _follow_neighbors(self._edges, self._weights, self._volumes, labels, count)
            if np.bincount(moved, minlength=count).all():
                labels = moved
        return labels


@kernel
def _follow_neighbors(
    edges: Ints, weights: Floats, volumes: Floats, labels: Ints, count: int
) -> Ints:
    """Give each node the label that pulls it hardest; ``volumes`` are the sums of all pulls."""
    pulls, own = np.zeros((len(labels), count), np.float32), volumes.copy()
    for edge, weight in enumerate(weights):
        first, second = edges[edge, 0], edges[edge, 1]
        if labels[first] != labels[second]:
            for node, other in (first, second), (second, first):
                pulls[node, labels[other]] += weight
                own[node] -= weight
    moved = labels.copy()
    for node in range(len(labels)):
        if 2 * own[node] < volumes[node] and pulls[node].max() > own[node]:
            moved[node] = pulls[node].argmax()
    return moved
