"""Nearest neighbours, and the shortest edges that join a graph's components."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial import KDTree
from sklearn.utils import gen_batches

from .._grouping import group
from .._process import one_blas_thread, one_openmp_thread
from .._threads import Threads, count_threads
from .._typing import Bools, Floats, Ints
from ._adjacency import to_matrix
from ._batched import BoxTree
from ._contraction import components, edge_lengths

_MAX_TREE_DIMENSIONS = 12  # above this a tree prunes too little to beat matrix products
_SMALL_COMPONENT = 64  # up to this size, asking for one neighbour more than the size is cheapest
_LONGEST_LIST = 64  # neighbours; beyond it a heap is quicker than a sorted list
_FEW_COMPONENTS = 200  # up to which bounding each pair's distance pays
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

    def query(
        self, queries: Floats, k: int, n_jobs: int | None, within: float = np.inf
    ) -> Neighbors:
        """Return distances and positions, nearest first; beyond ``within`` they may be infinite."""
        distances, nearest = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.intp)
        # A tree's time nearly doubles with each dimension.
        step = max(_BATCH >> max(self.points.shape[1] - 3, 0), _COMPARISONS // self.points.size, 64)
        step = min(step, _BATCH)
        for start in range(0, len(queries), step):
            batch = slice(start, start + step)
            distances[batch], nearest[batch] = self._query(queries[batch], k, n_jobs, within)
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

    def lengths(self, edges: Ints) -> Floats:
        """Return the distance between the two ends of each edge."""
        return edge_lengths(edges, self.points, self.norm)

    def _query(self, queries: Floats, k: int, n_jobs: int | None, within: float) -> Neighbors:
        if self._tree is None:
            return self._compare_with_all(queries, k, n_jobs)
        workers = count_threads(n_jobs) if len(queries) > 2000 else 1
        ranks = range(1, k + 1)
        return self._tree.query(
            queries, ranks, p=self.norm, distance_upper_bound=within, workers=workers
        )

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

    def __init__(self, search: NeighborSearch, edges: Ints, n_jobs: int | None) -> None:
        self.search, self._n_jobs = search, n_jobs
        self.nearest = edges, search.lengths(edges)

    @cached_property
    def bridged(self) -> tuple[Ints, Floats]:
        """The same, and in their order the shortest edges that connect the graph."""
        (edges, lengths), count = self.nearest, len(self.search.points)
        bridges = shortest_bridges(self.search, components(edges, count), self._n_jobs)
        if not len(bridges):
            return self.nearest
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


def shortest_bridges(search: NeighborSearch, labels: Ints, n_jobs: int | None) -> Ints:
    """Find the edges of least total length that join the components ``labels`` (Borůvka)."""
    bridges = [np.empty((0, 2), dtype=np.intp)]
    while count := labels.max():
        lengths, partners = _nearest_outsiders(search, labels, n_jobs)
        asked = np.flatnonzero(np.isfinite(lengths))
        asked = asked[np.argsort(lengths[asked], kind="stable")]
        ends = asked[np.sort(np.unique(labels[asked], return_index=True)[1])]
        found = np.column_stack([ends, partners[ends]])
        # Equal lengths can close a cycle. The forest's weights are ranks, to find its edges again.
        ranks = np.arange(1.0, len(found) + 1)
        links = to_matrix(labels[ends], labels[partners[ends]], ranks, count + 1)
        forest = minimum_spanning_tree(links)
        bridges.append(found[forest.data.astype(int) - 1])
        labels = connected_components(forest, directed=False)[1][labels]
    return np.concatenate(bridges)


def _nearest_outsiders(
    search: NeighborSearch, labels: Ints, n_jobs: int | None
) -> tuple[Floats, Ints]:
    """Find points' nearest points in other components, the best of each component among them.

    The largest component does not look: the others will find it.
    """
    points, sizes = search.points, np.bincount(labels)
    lengths, partners = np.full(len(points), np.inf), np.zeros(len(points), dtype=np.intp)
    sizes[sizes.argmax()] = 0
    size = sizes[labels]

    small = np.flatnonzero((size > 0) & (size <= _SMALL_COMPONENT))
    for batch in np.array_split(small, len(small) // _BATCH + 1) if len(small) else ():
        distances, nearest = search.query(points[batch], size[batch].max() + 1, n_jobs)
        first = np.arange(len(batch)), (labels[nearest] != labels[batch, None]).argmax(axis=1)
        lengths[batch], partners[batch] = distances[first], nearest[first]

    def look(askers: Bools, among: Bools) -> None:
        asking, targets = np.flatnonzero(askers), np.flatnonzero(among)
        others = NeighborSearch(points[targets], search.norm)
        # A sample bounds each component's answer, which spares most points a search.
        for batch in (asking[:: _SMALL_COMPONENT // 2], asking):
            best = np.full(len(sizes), np.inf)
            known = np.flatnonzero(np.isfinite(lengths))
            np.minimum.at(best, labels[known], lengths[known])
            batch = batch[floors[batch] <= best[labels[batch]]]
            if not len(batch):
                continue
            distances, nearest = others.query(points[batch], 1, n_jobs, best[labels[batch]].max())
            closer = distances[:, 0] < lengths[batch]
            lengths[batch[closer]] = distances[closer, 0]
            partners[batch[closer]] = targets[nearest[closer, 0]]

    large = size > _SMALL_COMPONENT
    if large.any():
        floors = _distance_floors(search, labels)
        # Any two large components differ in some bit of their numbers, and meet at that bit.
        numbers = (np.cumsum(sizes > _SMALL_COMPONENT) - 1)[labels]
        for bit in range(int(numbers.max()).bit_length()):
            ones = (numbers >> bit & 1).astype(bool)
            look(large & ones, large & ~ones)
            look(large & ~ones, large & ones)
        look(large, ~large)
    return lengths, partners


def _distance_floors(search: NeighborSearch, labels: Ints) -> Floats:
    """Bound each point's distance to other components, along the lines between their means.

    Beyond a few dimensions a tree hardly prunes for a query that lies far from all its points.
    """
    points, count = search.points - search.points.mean(axis=0), labels.max() + 1
    floors = np.zeros(len(points))
    if points.shape[1] <= 3 or count > _FEW_COMPONENTS:
        return floors
    starts, order = group(labels, count)
    members = np.split(order, starts[1:-1])
    means = np.array([points[rows].mean(axis=0) for rows in members])
    dual = {1: np.inf, 2: 2, np.inf: 1}[search.norm]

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
