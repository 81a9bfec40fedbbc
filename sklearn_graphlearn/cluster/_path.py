"""The clusterings of some points as alpha grows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .._grouping import weighted_means
from .._typing import Floats, Ints
from ..admm import NetworkLassoResult, solve_network_lasso
from ..graph import Graph, components, contract
from ..losses import SquaredDistance
from ..selection import Scale
from ..tables import find_originals, merge_copies

_STEP = np.sqrt(2)  # between the alphas of a walk
_MAX_STEPS = 400
_WORTH_MERGING = 0.8  # clusters for each node


class Stage(NamedTuple):
    """The solution at one alpha. Clusters that hold rows come first, the heaviest in front."""

    alpha: float
    labels: Ints  # of each node
    centroids: Floats  # of each cluster
    masses: Floats  # of each cluster that holds rows
    objective: float  # NaN for a stage that was only scouted
    n_iter: int

    @property
    def n_clusters(self) -> int:
        return len(self.masses)


class Path:
    """Weighted rows on a graph's nodes; each solve starts from the one before.

    The points are centred, and ``spread`` is each column's, without its wild values. ``is_map``
    says that the graph tells where rows are, and not which of them are alike.
    """

    def __init__(
        self,
        graph: Graph,
        points: Floats,
        spread: Floats,
        weights: Floats,
        nodes: Ints,
        is_map: bool,
        options: dict[str, Any],
    ) -> None:
        self.graph, self.is_map, self._options = graph, is_map, options
        self.masses = np.bincount(nodes, weights, graph.n_nodes).astype(float)
        self.targets = weighted_means(points, weights, nodes, graph.n_nodes)
        self.points, self.spread, self.weights, self.nodes = points, spread, weights, nodes
        self._scatter = float(weights @ np.square(points - self.targets[nodes]).sum(axis=1)) / 2
        self._loss = SquaredDistance(self.targets, weights=self.masses)
        self._last: NetworkLassoResult | None = None
        self.n_components = len(np.unique(components(graph.edges, graph.n_nodes)[nodes]))
        self.n_points = int(np.count_nonzero(self.masses))

    def tame(self, points: Floats, reach: float) -> Floats:
        """Draw values in to ``reach`` standard deviations, so that no wild one rules a mean."""
        return np.clip(points, -reach * self.spread, reach * self.spread)

    def independent_rows(self) -> tuple[Ints, Floats]:
        """Return the rows that are no copies, and the weight of each with its copies."""
        X, Y = (1.0 * self.nodes[:, None], self.points) if self.is_map else (self.points, None)
        return merge_copies(find_originals(X, Y), self.weights)

    def solve(self, alpha: float) -> Stage:
        """Return the clustering at ``alpha``."""
        result = solve_network_lasso(
            self._loss, self.graph, alpha, init=self._last, **self._options
        )
        self._last = result
        return self._stage(alpha, result, result.clusters, result.objective)

    def merge(self, stage: Stage, alpha: float) -> Stage:
        """Return the clustering at a larger ``alpha`` if none of those of ``stage`` may split.

        Few would, and a graph with a node for each cluster is solved far sooner.
        """
        count = len(stage.centroids)
        # The log penalty takes its ε from the graph, so it would be another on the smaller one.
        if count > _WORTH_MERGING * self.graph.n_nodes or self._options["penalty"] == "log":
            return self.solve(alpha)
        ties = Graph(count, *contract(self.graph.edges, self.graph.weights, stage.labels))
        means = weighted_means(self.targets, self.masses, stage.labels, count)
        loss = SquaredDistance(means, weights=np.bincount(stage.labels, self.masses))
        options: dict[str, Any] = self._options | {"backend": "threads"}
        result = solve_network_lasso(loss, ties, alpha, **options)
        return self._stage(alpha, result, result.clusters[stage.labels], np.nan)

    def walk(self, most: float | None = None) -> Iterator[Stage]:
        """Raise alpha until every component is one cluster.

        With ``most``, only scout: let no cluster split, and stride while many more are left.
        """
        stage = self.solve(first := self._first_alpha())
        alphas = Scale(_STEP, first, first * _STEP**_MAX_STEPS).walk(first, 1)
        yield stage
        while alphas and stage.n_clusters > self.n_components:
            if most is None:
                stage = self.solve(alphas.pop(0))
            else:
                excess = stage.n_clusters / most
                n_steps = 4 if excess > 20 else 2 if excess > 4 or excess <= 1 else 1
                stage, alphas = self.merge(stage, alphas[:n_steps][-1]), alphas[n_steps:]
            yield stage

    def _stage(
        self, alpha: float, result: NetworkLassoResult, clusters: Ints, objective: float
    ) -> Stage:
        labels, masses = heaviest_first(clusters, self.masses)
        centroids = np.empty((labels.max() + 1, result.x.shape[1]))
        members = np.empty(len(centroids), np.intp)
        members[result.clusters] = np.arange(len(result.x))
        centroids[labels] = result.x[members[clusters]]
        objective += self._scatter
        return Stage(float(alpha), labels, centroids, masses, objective, result.n_iter)

    def _first_alpha(self) -> float:
        """Return an alpha at which a typical node's edges move it part of the way along one."""
        edges = self.graph.edges[:: self.graph.n_edges // 10_000 + 1]
        lengths = edge_lengths(edges, self.targets)
        if not lengths.any():
            return 1.0
        pull = 2 * self.graph.weights.sum() / self.masses.sum()
        return float(np.median(lengths[lengths > 0]) / pull / 2)


def edge_lengths(edges: Ints, points: Floats) -> Floats:
    """Return the distance along each edge, with one column in memory at a time."""
    first, second = edges.T.astype(np.intp, order="C")
    return np.sqrt(sum(np.square(axis[first] - axis[second]) for axis in points.T.copy()))


def heaviest_first(labels: Ints, masses: Floats) -> tuple[Ints, Floats]:
    """Renumber clusters by falling mass, and return the masses that are not zero too."""
    totals = np.bincount(labels, masses).astype(float)
    order = np.argsort(-totals, kind="stable")
    return np.argsort(order)[labels], totals[order[: np.count_nonzero(totals)]]
