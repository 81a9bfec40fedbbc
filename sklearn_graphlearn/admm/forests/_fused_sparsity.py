"""The ℓ1 norms of all rows and of their differences along a forest, as one node penalty."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._typing import Floats, Ints
from ...graph import Graph
from ..penalties import Map, NodePenalty, Sparsity
from ._forest import root_forest, solve_forest


@dataclass(frozen=True, eq=False)
class FusedSparsity(NodePenalty):
    """Σ_k strength_k·|x_ik| at each node, and Σ_k radius_ek·|x_jk − x_lk| on each edge of a forest.

    Its prox is exact: each column's total variation is solved, and then soft-thresholded (Friedman,
    Hastie, Höfling and Tibshirani, 2007). So one iteration crosses a fused run of any length, which
    pays where the loss's prox is costly and the rows too wide ever to fuse whole. Solve with
    ``alpha=0`` on threads, and with a loss whose curvature is near 1.
    """

    nodes: Ints
    """The nodes in an order in which each comes before its parent."""
    parents: Ints
    """For each column in turn, each node's parent, as a position in that order."""
    radii: Floats
    """A row a column: the radius of each node's edge to its parent."""
    strengths: Floats

    @classmethod
    def on(cls, graph: Graph, column_radii: Floats, strengths: Floats) -> Self | None:
        """Return the penalty whose radii are these times the edges' weights, or None if cyclic."""
        if (rooted := root_forest(graph.edges, graph.n_nodes)) is None:
            return None
        nodes, parents, edges = rooted
        offsets = graph.n_nodes * np.arange(len(strengths), dtype=np.uint32)
        radii = np.outer(column_radii, np.append(graph.weights, 0)[edges])
        return cls(nodes, (offsets[:, None] + parents).ravel(), radii, strengths)

    def check(self, p: int) -> None:
        Sparsity(tuple(self.strengths.tolist())).check(p)

    def value(self, x: Floats) -> Floats:
        columns, values = self._columns(x), np.empty(len(x))
        changes = np.abs(columns - columns[:, self.parents[: len(x)]])
        values[self.nodes] = self.strengths @ np.abs(columns) + (self.radii * changes).sum(axis=0)
        return values

    def project(self, dual: Floats, masses: Floats, weights: Floats, total: Map) -> None:
        dual -= self._prox(dual)

    def snap(self, x: Floats, dual: Floats, masses: Floats, average: Map, total: Map) -> None:
        x[:] = self._prox(x + dual)

    def _prox(self, rows: Floats) -> Floats:
        targets = self._columns(rows).ravel()
        levels = solve_forest(self.parents, self.radii.ravel(), targets, np.ones(len(targets)))[0]
        levels, limits = levels.reshape(self.radii.shape), self.strengths[:, None]
        levels -= np.maximum(np.minimum(levels, limits), -limits)
        result = np.zeros_like(rows)
        result[self.nodes, : len(levels)] = levels.T
        return result

    def _columns(self, rows: Floats) -> Floats:
        return rows[self.nodes, : len(self.strengths)].T
