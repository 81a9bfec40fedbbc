"""Merge neighbouring clusters, the most strongly tied first, unless a valley parts them."""

from functools import partial

import numpy as np

from .._grouping import connect, sum_by
from .._kernel import kernel
from .._typing import Floats, Ints
from ..graph import Graph, contract
from ..regions import find_cut
from ._path import edge_lengths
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

    def merge_to_valleys(self, labels: Ints, fewest: int) -> Ints:
        """Merge until a valley parts each cluster from its closest, or ``fewest`` are left."""
        while (count := labels.max() + 1) > fewest:
            cut, pairs = self._closest_pairs(labels)
            are_parted = partial(self._are_parted, labels, cut)
            # If the loosest pair of a batch is one cloud, the closer ones are taken to be.
            size = min(_batch_size(count, fewest), len(pairs))
            while size and are_parted(pairs[size - 1]):
                size //= 2
            pairs = pairs[:size] if size else pairs[1:][[not are_parted(p) for p in pairs[1:]]]
            if not len(pairs):
                break
            labels = self._join(labels, pairs[: count - fewest])
        return labels

    def merge_to_count(self, labels: Ints, fewest: int) -> Ints:
        """Merge across valleys too, until ``fewest`` clusters or only components are left."""
        while (count := labels.max() + 1) > fewest and len(pairs := self._closest_pairs(labels)[1]):
            labels = self._join(labels, pairs[: _batch_size(count, fewest)])
        return labels

    def _closest_pairs(self, labels: Ints) -> tuple[Ints, Ints]:
        """Return the edges between clusters, and each cluster with its closest, in that order.

        Closeness is the weight of the edges between two, over the product of the weights of all
        their edges (Bonald and others, 2018). By that measure strays are closest, and go first.
        """
        cut = np.flatnonzero(find_cut(self._edges, labels))
        pairs, ties = contract(self._edges.take(cut, axis=0), self._weights[cut], labels)
        closeness = ties / sum_by(labels, self._volumes)[pairs].prod(axis=1)
        best = np.zeros(labels.max() + 1)
        np.maximum.at(best, pairs.ravel(), closeness.repeat(2))
        chosen = np.flatnonzero((closeness[:, None] == best[pairs]).any(axis=1))
        return cut, pairs[chosen[np.argsort(-closeness[chosen], kind="stable")]]

    def _are_parted(self, labels: Ints, cut: Ints, pair: Ints) -> bool:
        in_first, in_second = labels == pair[0], labels == pair[1]
        across = cut[np.logical_and(*(in_first | in_second).take(self._edges.take(cut, axis=0).T))]
        shortest = self._edges[across[self._lengths[across].argmin()]]
        border = self._cloud.points[shortest].mean(axis=0)
        members = np.flatnonzero(in_first), np.flatnonzero(in_second)
        return has_valley(self._cloud, *members, border, labels.max() + 1)

    def _join(self, labels: Ints, pairs: Ints) -> Ints:
        """Merge pairs, each cluster once at most, and smooth the borders if that empties none."""
        groups, count = connect(pairs, np.arange(len(pairs)), labels.max() + 1, max_size=2)
        labels = groups[labels]
        for _ in range(_SWEEPS if count < _SMOOTHED else 0):
            moved = _follow_neighbors(self._edges, self._weights, self._volumes, labels, count)
            if np.bincount(moved, minlength=count).all():
                labels = moved
        return labels


def _batch_size(count: int, fewest: int) -> int:
    return min(int(_BATCH * count), count - fewest) if count > _FEW else 1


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
