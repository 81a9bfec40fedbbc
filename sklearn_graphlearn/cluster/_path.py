"""The clusterings of some points as alpha grows."""

from typing import Any, NamedTuple

import numpy as np

from .._grouping import weighted_means
from .._typing import Floats, Ints
from ..admm import NetworkLassoResult, solve_network_lasso
from ..graph import Graph, components, contract, edge_lengths
from ..losses import SquaredDistance
from ..selection import Scale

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
    """Centred, weighted rows on a graph's nodes; each solve starts from the one before."""

    def __init__(
        self, graph: Graph, points: Floats, weights: Floats, nodes: Ints, options: dict[str, Any]
    ) -> None:
        self.graph, self._options = graph, options
        self.points, self.weights, self.nodes = points, weights, nodes
        self.masses = np.bincount(nodes, weights, graph.n_nodes).astype(float)
        self.targets = weighted_means(points, weights, nodes, graph.n_nodes)
        self._scatter = float(weights @ np.square(points - self.targets[nodes]).sum(axis=1)) / 2
        self._loss = SquaredDistance(self.targets, weights=self.masses)
        self._last: NetworkLassoResult | None = None
        parts = components(graph.edges, graph.n_nodes)
        self._n_components = len(np.unique(parts[nodes]))
        self.is_deserted = ~np.isin(parts, parts[nodes])  # in a component without rows

    def solve(self, alpha: float) -> Stage:
        """Return the clustering at ``alpha``."""
        result = solve_network_lasso(
            self._loss, self.graph, alpha, init=self._last, **self._options
        )
        self._last = result
        return self._stage(alpha, result, result.clusters, result.objective)

    def _merge(self, stage: Stage, alpha: float) -> Stage:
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

    def walk(self, most: float | None = None) -> list[Stage]:
        """Raise alpha until every component is one cluster.

        With ``most``, only scout: let no cluster split, and take longer strides except while the
        clusters are a few times that many, which is where the pieces form.
        """
        stages = [self.solve(first := self._first_alpha())]
        alphas = Scale(_STEP, first, first * _STEP**_MAX_STEPS).walk(first, 1)
        while alphas and stages[-1].n_clusters > self._n_components:
            excess = stages[-1].n_clusters / most if most else 2
            n_steps = 4 if excess > 20 else 1 if 1 < excess <= 4 else 2
            alpha, alphas = alphas[:n_steps][-1], alphas[n_steps:]
            stages.append(self._merge(stages[-1], alpha) if most else self.solve(alpha))
        return stages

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


def heaviest_first(labels: Ints, masses: Floats) -> tuple[Ints, Floats]:
    """Renumber clusters by falling mass, and return the masses that are not zero too."""
    totals = np.bincount(labels, masses).astype(float)
    order = np.argsort(-totals, kind="stable")
    return np.argsort(order)[labels], totals[order[: np.count_nonzero(totals)]]
