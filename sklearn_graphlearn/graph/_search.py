"""Nearest neighbours, and the edges to them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from sklearn.utils import gen_batches

from .._process import one_blas_thread, one_openmp_thread
from .._threads import Threads, count_threads
from .._typing import Floats, Ints
from ._batched import BoxTree
from ._bridges import shortest_bridges
from ._contraction import components, edge_lengths

_MAX_TREE_DIMENSIONS = 12  # above this a tree prunes too little to beat matrix products
_LONGEST_LIST = 64  # neighbours; beyond it a heap is quicker than a sorted list
_BATCH = 2**16  # queries between two chances for Ctrl-C, in a plane
_COMPARISONS = 2**31  # of two coordinates, likewise, where every point is compared

Neighbors = tuple[Floats, Ints]  # distances and positions, a row for each query, nearest first


class NeighborSearch:
    """Find the nearest of ``points`` in the Minkowski ``norm`` (1, 2 or infinity)."""

    def __init__(self, points: Floats, norm: float) -> None:
        self.points, self.norm = points, norm
        self._tree = None
        if points.shape[1] <= _MAX_TREE_DIMENSIONS:
            self._tree = KDTree(points, leafsize=24, balanced_tree=False)

    def query(self, queries: Floats, k: int, n_jobs: int | None) -> Neighbors:
        """Return distances and positions, nearest first."""
        distances, nearest = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)
        # A tree's time nearly doubles with each dimension.
        step = max(_BATCH >> max(self.points.shape[1] - 3, 0), _COMPARISONS // self.points.size, 64)
        step = min(step, _BATCH)
        for start in range(0, len(queries), step):
            batch = slice(start, start + step)
            distances[batch], nearest[batch] = self._query(queries[batch], k, n_jobs)
        return distances, nearest

    def query_own(self, k: int, n_jobs: int | None) -> Neighbors:
        """Return the same for the search's own points, in ``order``."""
        points = self.points[self.order]
        if self._tree is None or self.norm != 2 or k > _LONGEST_LIST:
            return self.query(points, k, n_jobs)
        boxes = BoxTree(points)
        distances, places = np.empty((len(points), k)), np.empty((len(points), k), dtype=np.intp)
        batches = list(gen_batches(len(points), _BATCH >> max(points.shape[1] - 3, 3)))
        with Threads(n_jobs) as threads:
            threads.map(lambda rows: boxes.find(rows.start, distances[rows], places[rows]), batches)
        return distances, self.order.take(places)

    def add_ties(
        self, queries: Floats, found: Neighbors, k: int, tolerance: float, n_jobs: int | None
    ) -> Neighbors:
        """Cut ``found`` to the nearest k, and add all that are as near as the k-th.

        Which of those a search returns is up to rounding. ``found`` needs k + 1 columns to show a
        tie. Shorter rows are filled up with their first point, at an infinite distance.
        """
        distances, nearest = found
        limits = distances[:, k - 1 : k] * (1 + tolerance)
        tied = np.flatnonzero((distances[:, k:] <= limits).any(axis=1))
        if not len(tied):
            return distances[:, :k], nearest[:, :k]
        count = min(2 * k + 6, len(self.points))  # enough for a lattice in three dimensions
        far, others = self.query(queries[tied], count, n_jobs)
        is_kept = far <= limits[tied]
        if count < len(self.points):  # ties without end, as among dummies, would fill the graph
            is_kept[is_kept[:, -1], k:] = False
        width = is_kept.sum(axis=1).max()
        distances = np.pad(distances[:, :k], [(0, 0), (0, width - k)], constant_values=np.inf)
        nearest = np.c_[nearest[:, :k], nearest[:, :1].repeat(width - k, axis=1)]
        distances[tied] = np.where(is_kept, far, np.inf)[:, :width]
        nearest[tied] = np.where(is_kept, others, others[:, :1])[:, :width]
        return distances, nearest

    @property
    def order(self) -> Ints:
        """The points' positions, such that a query finds in the cache what the last one left."""
        return np.arange(len(self.points)) if self._tree is None else self._tree.indices

    def bridge(self, labels: Ints) -> Ints:
        """Return the edges of least total length that join the components ``labels``."""
        order, in_boxes = self.order, self._tree is not None
        return order[shortest_bridges(self.points[order], self.norm, labels[order], in_boxes)]

    def lengths(self, edges: Ints) -> Floats:
        """Return the distance between the two ends of each edge."""
        return edge_lengths(edges, self.points, self.norm)

    def _query(self, queries: Floats, k: int, n_jobs: int | None) -> Neighbors:
        if self._tree is None:
            return self._compare_with_all(queries, k, n_jobs)
        workers = count_threads(n_jobs) if len(queries) > 2000 else 1
        return self._tree.query(queries, range(1, k + 1), p=self.norm, workers=workers)

    def _compare_with_all(self, queries: Floats, k: int, n_jobs: int | None) -> Neighbors:
        """Search on our own threads: scikit-learn's ignore ``n_jobs``, and hang after a fork."""
        search, origin = self._exhaustive

        def find(start: int, stop: int) -> Neighbors:
            with one_openmp_thread():
                return search.kneighbors(queries[start:stop] - origin, k)

        n_threads = min(count_threads(n_jobs), 1 + len(queries) // 256)
        with one_blas_thread(), Threads(n_threads) as threads:
            distances, nearest = zip(*threads.over_ranges(find, len(queries)), strict=True)
        return np.vstack(distances), np.vstack(nearest)

    @cached_property
    def _exhaustive(self) -> tuple[Any, Floats]:
        from sklearn.neighbors import NearestNeighbors  # slow to import, and maps never need it

        origin = self.points.mean(axis=0)  # products of far-off points would lose digits
        return NearestNeighbors(algorithm="brute", p=self.norm).fit(self.points - origin), origin


class NeighborEdges:
    """Edges among a search's points, with their lengths: ``nearest`` as given, or `bridged`."""

    def __init__(self, search: NeighborSearch, edges: Ints) -> None:
        self.search = search
        self.nearest = edges, search.lengths(edges)

    @cached_property
    def bridged(self) -> tuple[Ints, Floats]:
        """The same, and in their order the shortest edges that connect the graph."""
        (edges, lengths), count = self.nearest, len(self.search.points)
        if not (labels := components(edges, count)).any():
            return self.nearest
        bridges = self.search.bridge(labels)
        bridges = canonical_edges(bridges[:, 0], bridges[:, 1], count)
        places = np.searchsorted(edges[:, 0] * count + edges[:, 1], bridges @ [count, 1])
        # Flat, since inserting rows takes several times as long.
        ends = np.insert(edges.ravel(), 2 * places.repeat(2), bridges.ravel())
        return ends.reshape(-1, 2), np.insert(lengths, places, self.search.lengths(bridges))


def canonical_edges(first: Ints, second: Ints, n_nodes: int) -> Ints:
    """List pairs as `Graph` wants them: the smaller end first, sorted, no repeat and no loop."""
    narrow = np.int32 if n_nodes**2 < 2**31 else np.int64  # which takes half the time
    first, second = first.astype(narrow, copy=False), second.astype(narrow, copy=False)
    codes = (np.minimum(first, second) * n_nodes + np.maximum(first, second))[first != second]
    codes.sort()
    codes = codes.compress(np.diff(codes, prepend=narrow(-1)) != 0)
    smaller = codes // n_nodes
    return np.stack([smaller, codes - smaller * n_nodes], axis=1, dtype=np.intp)
