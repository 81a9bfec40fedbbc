"""The clusterings of some points as alpha grows."""

from collections.abc import Generator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._grouping import weighted_means
from .._typing import Floats, Ints
from ..admm import NetworkLassoResult, solve_network_lasso
from ..graph import Graph, components, contract
from ..losses import SquaredDistance
from ..selection import Scale
from ..tables import center_and_spread

_STEP = np.sqrt(2)  # between the alphas of a walk
_MAX_STEPS = 400
_REACH = 5  # standard deviations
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

    ``is_map`` says that the graph tells where rows are, and not which of them are alike.
    """

    def __init__(
        self,
        graph: Graph,
        points: Floats,
        weights: Floats,
        nodes: Ints,
        is_map: bool,
        options: dict[str, Any],
    ) -> None:
        self.graph, self.is_map, self._options = graph, is_map, options
        self.masses = np.bincount(nodes, weights, graph.n_nodes).astype(float)
        self.targets = weighted_means(points, weights, nodes, graph.n_nodes)
        self._scatter = float(weights @ np.square(points - self.targets[nodes]).sum(axis=1)) / 2
        self._loss = SquaredDistance(self.targets, weights=self.masses)
        self._last: NetworkLassoResult | None = None
        self.n_components = len(np.unique(components(graph.edges, graph.n_nodes)[nodes]))
        self.n_points = int(np.count_nonzero(self.masses))
        self.typical_repeats = float(np.median(np.unique(nodes, return_counts=True)[1]))
        self.typical_mass = float(np.median(self.masses[self.masses > 0]))

    @cached_property
    def tame_targets(self) -> Floats:
        """The targets with their wild values drawn in, which would rule any sum of distances."""
        has_rows = self.masses > 0
        center, spread = center_and_spread(self.targets[has_rows], self.masses[has_rows])
        return np.clip(self.targets, center - _REACH * spread, center + _REACH * spread)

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
        ties = ties_between(self.graph, stage.labels, count)
        means = weighted_means(self.targets, self.masses, stage.labels, count)
        loss = SquaredDistance(means, weights=np.bincount(stage.labels, self.masses))
        options: dict[str, Any] = self._options | {"backend": "threads"}
        result = solve_network_lasso(loss, ties, alpha, **options)
        return self._stage(alpha, result, result.clusters[stage.labels], np.nan)

    def walk(self, most: float | None = None) -> Generator[Stage, None, None]:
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
                n_steps = 4 if excess > 20 else 2 if excess > 4 else 1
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
        lengths = np.linalg.norm(self.targets[edges[:, 0]] - self.targets[edges[:, 1]], axis=1)
        if not lengths.any():
            return 1.0
        pull = 2 * self.graph.weights.sum() / self.masses.sum()
        return float(np.median(lengths[lengths > 0]) / pull / 2)


def ties_between(graph: Graph, labels: Ints, count: int) -> sparse.csr_array:
    """Return the symmetric matrix of the weight of the edges between different clusters."""
    pairs, weights = contract(graph.edges, graph.weights, labels)
    ties = sparse.csr_array((weights, tuple(pairs.T)), shape=(count, count))
    return ties + ties.T


def heaviest_first(labels: Ints, masses: Floats) -> tuple[Ints, Floats]:
    """Renumber clusters by falling mass, and return the masses that are not zero too."""
    totals = np.bincount(labels, masses).astype(float)
    order = np.argsort(-totals, kind="stable")
    return np.argsort(order)[labels], totals[order[: np.count_nonzero(totals)]]
