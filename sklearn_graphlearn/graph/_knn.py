"""A graph built from the rows' own coordinates."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from .._memory import check_memory
from .._typing import Floats, Ints
from .._validation import check_count, check_flags, check_option
from ..tables import center_and_spread, distinct_rows, read_numbers
from ._coordinates import CoordinateSystem
from ._graph import Graph
from ._mapper import Column, Placement, RowMapper
from ._rounding import find_sites, tie_tolerance
from ._search import NeighborEdges, NeighborSearch, canonical_edges
from ._sphere import check_not_scaled, chord_to_kilometres, to_unit_sphere

_NORMS = {"euclidean": 2, "haversine": 2, "cosine": 2, "manhattan": 1, "chebyshev": np.inf}
# How far from every node, in diagonals of the training rows' box, a row is probably misplaced. A
# single axis is mostly time, along which rows are meant to lie ahead.
_OFF_A_MAP, _OFF_A_LINE = 0.5, 5


@dataclass(eq=False, repr=False)
class KNNGraph(RowMapper):
    """Make each distinct location a node, joined to its nearest neighbours.

    Two nodes are joined if either is among the other's nearest, and neighbours that tie for the
    last place all count. Locations that differ only by rounding are one. A new row takes its model
    from its ``n_neighbors`` nearest nodes. A fitted estimator lists the nodes in the order in which
    their locations first appear in X.

    Parameters
    ----------
    columns : sequence of str or int, default=None
        The columns of X, index levels or positions that hold coordinates: numbers, dates or
        durations, which count in days, or GeoPandas geometries. They are not features, and
        are used as they are, so give them like units.
        With None, every column is a feature and, standardised, a coordinate too.
    n_neighbors : int, default=10
        The number of neighbours, or all the other locations where there are fewer.
    metric : {"euclidean", "haversine", "manhattan", "chebyshev", "cosine"}, default="euclidean"
        ``"haversine"`` reads (latitude, longitude) in degrees, and measures kilometres on a
        sphere of radius 6371. A geometry with a geographic CRS is always measured so.
    weights : {"distance", "uniform"} or callable, default="distance"
        The weight of an edge, and of a node in a new row's model. ``"distance"`` is free of units:
        ``1 / (d / median_d + 0.5)`` for an edge, and its square for a new row. A function maps an
        array of distances to an array of weights, and serves both.
    connect : bool, default=True
        Whether to add the shortest edges that make the graph connected.

    Examples
    --------
    >>> from sklearn_graphlearn import KNNGraph, NetworkLassoRegressor
    >>> from sklearn_graphlearn.datasets import make_city
    >>> X, y = make_city(300, random_state=0)
    >>> graph = KNNGraph(["lat", "lon"], metric="haversine", n_neighbors=5)
    >>> model = NetworkLassoRegressor(graph=graph).fit(X, y)
    >>> model.graph_.n_nodes, model.node_coordinates_.columns.tolist()
    (300, ['lat', 'lon'])
    """

    columns: Sequence[Hashable] | None = None
    _: KW_ONLY
    n_neighbors: int = 10
    metric: str = "euclidean"
    weights: str | Callable[[Floats], Floats] = "distance"
    connect: bool = True

    def build(self, keys: Floats, n_jobs: int | None = None, n_unknowns: int = 1) -> Ints:
        """Join the distinct locations among ``keys``, and return each row's node."""
        check_count(self.n_neighbors, "n_neighbors")
        check_flags(self, "connect")
        if not callable(self.weights) and self.weights not in ("distance", "uniform"):
            raise ValueError(
                f"weights must be 'distance', 'uniform' or a function; got {self.weights!r}."
            )
        if self.metric_ == "haversine":
            check_not_scaled(keys)
        if self.columns is not None or self.metric_ == "haversine":
            self._system.warn_of_misplaced_rows(keys)
        nodes, first_rows = distinct_rows(keys)
        count = len(first_rows)
        # Three in four of the pairs are distinct edges, or take as much room on their way there.
        check_memory(count, count * min(self.n_neighbors, count - 1) * 3 // 4, n_unknowns)
        if self.columns is None:
            self._center, self._spread = center_and_spread(keys[first_rows])
        neighbors = self._find_neighbors(keys[first_rows], n_jobs)
        if self.metric_ != "cosine":  # under which places far apart may have no distance
            is_exact = self._system.is_time or not (self._locations % 1).any()
            sites = find_sites(neighbors, is_exact)
            if sites.max() + 1 < count:
                locations = self._locations[np.unique(sites, return_index=True)[1]]
                neighbors = self._find_neighbors(locations, n_jobs)
                nodes = sites[nodes]
                first_rows = np.unique(nodes, return_index=True)[1]
        self.listing_ = np.argsort(first_rows)
        self.graph_ = self._weigh_edges(*(neighbors.bridged if self.connect else neighbors.nearest))
        self.__dict__.pop("listed_graph", None)
        return nodes

    def place(self, keys: Floats, n_jobs: int | None = None) -> Placement:
        """Find each row's nearest nodes, and their shares in its model."""
        search, points, count = self._search, self._embed(keys), self.graph_.n_nodes
        k = min(self.n_neighbors, count)
        found = search.query(points, min(k + 1, count), n_jobs)
        lengths, nodes = search.add_ties(points, found, k, self._tie_tolerance, n_jobs)
        self._warn_of_far_rows(keys, lengths[:, 0])
        weights, is_near = np.zeros(lengths.shape), np.isfinite(lengths)
        weights[is_near] = self._weigh(self._distances(lengths[is_near]))
        if self.weights == "distance":
            weights **= 2  # on a map, the number of nodes at a distance grows as fast as 1/d falls
        elif callable(self.weights):
            # 1 / d is infinite on a training location, and a kernel may vanish far from all.
            on_top = np.isinf(weights)
            weights = np.where(on_top.any(axis=1, keepdims=True), on_top, weights)
            weights[~weights.any(axis=1), 0] = 1
        return Placement(nodes, weights / weights.sum(axis=1, keepdims=True))

    def place_nodes(self) -> Placement:
        """Likewise for a row at each node's location."""
        return self.place(self._locations)

    @cached_property
    def listed_graph(self) -> Graph:
        """``graph_`` with its nodes in the order in which the rows first visit them."""
        ends = np.sort(np.argsort(np.asarray(self.listing_))[self.graph_.edges], axis=1)
        order = np.argsort(ends[:, 0] * self.graph_.n_nodes + ends[:, 1])
        return Graph(self.graph_.n_nodes, ends[order], self.graph_.weights[order])

    @property
    def coordinates_(self) -> pd.DataFrame:
        """Each node's location, in the user's units and column names, ordered as ``listing_``."""
        return self._system.tabulate(self._locations[self.listing_])

    def centers(self, labels: Ints) -> pd.DataFrame:
        """Return the median location of the nodes of ``graph_`` that have each label."""
        return self._system.medians(self._locations, labels)

    def _key_names(self) -> list[Hashable]:
        if self.columns is None:
            return []
        keys: list[Any] = [self.columns] if np.isscalar(self.columns) else list(self.columns)
        if not keys or len(set(keys)) < len(keys):
            raise ValueError(f"columns must name distinct columns, or be None; got {keys}.")
        return keys

    def _read_keys(self, columns: list[Column]) -> Floats:
        check_option(self.metric, "metric", _NORMS)
        if not columns:
            raise ValueError("X has no columns to take coordinates from.")
        if not hasattr(self, "graph_"):
            self._system = CoordinateSystem(columns, self.metric == "haversine")
            self.metric_ = "haversine" if self._system.in_degrees else self.metric
        if self.columns is None:  # they are features too, so they must be plain numbers
            if self.metric != "haversine":
                return read_numbers(columns, len(columns[0][1]))
            read_numbers(columns, len(columns[0][1]), cure=None)
        return self._system.read(columns)

    def _find_neighbors(self, locations: Floats, n_jobs: int | None) -> NeighborEdges:
        """Make ``locations`` the nodes, and return the edges to their nearest."""
        self._locations, count = locations, len(locations)
        self._search = search = NeighborSearch(self._embed(locations), _NORMS[self.metric_])
        self._diagonal = np.linalg.norm(np.ptp(search.points, axis=0), search.norm)
        points, k = search.points[search.order], min(self.n_neighbors + 1, count)  # with itself
        found = search.query_own(min(k + 1, count), n_jobs)
        self._tie_tolerance = tie_tolerance(found[0], k)
        _, nearest = search.add_ties(points, found, k, self._tie_tolerance, n_jobs)
        return NeighborEdges(search, canonical_edges(search.order[:, None], nearest, count))

    def _weigh_edges(self, edges: Ints, lengths: Floats) -> Graph:
        distances = self._distances(lengths)
        self._typical = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        weights = self._weigh(distances)
        if np.isinf(weights).any():
            raise ValueError("The weights function returned infinity. Add a constant to d in it.")
        return Graph(len(self._locations), edges, weights)

    def _warn_of_far_rows(self, keys: Floats, lengths: Floats) -> None:
        if self.columns is None or not self._diagonal:
            return
        reach = self._diagonal * (_OFF_A_MAP if keys.shape[1] > 1 else _OFF_A_LINE)
        if len(far := np.flatnonzero(lengths > reach)):
            place = self._system.tabulate(keys[far[:1]]).to_dict("records")[0]
            warnings.warn(
                f"{len(far)} of the rows lie far outside the training rows' map, first row "
                f"{far[0]} at {place}. They take the models of the nearest nodes. If such a "
                "place stands for an unknown one, drop or geocode those rows.",
                stacklevel=2,
            )

    def _embed(self, coordinates: Floats) -> Floats:
        """Move locations to a space in which a plain norm ranks neighbours as the metric does."""
        if self.metric_ == "haversine":
            return to_unit_sphere(coordinates)
        if self.columns is None:
            # Rounded, so that a change of units cannot break a tie between neighbours another way.
            coordinates = np.round((coordinates - self._center) / self._spread * 2**32) / 2**32
        return normalize(coordinates) if self.metric_ == "cosine" else coordinates

    def _distances(self, lengths: Floats) -> Floats:
        if self.metric_ == "haversine":
            return chord_to_kilometres(lengths)
        return lengths**2 / 2 if self.metric_ == "cosine" else lengths

    def _weigh(self, distances: Floats) -> Floats:
        if not callable(self.weights):
            uniform = self.weights == "uniform"
            return np.ones_like(distances) if uniform else 1 / (distances / self._typical + 0.5)
        with np.errstate(divide="ignore"):
            weights = np.array(self.weights(distances.ravel()), dtype=float)
        if weights.shape != (distances.size,) or not (weights >= 0).all():
            raise ValueError(
                "The weights function must return a weight for each distance, none of them "
                "negative or NaN."
            )
        return weights.reshape(distances.shape)
