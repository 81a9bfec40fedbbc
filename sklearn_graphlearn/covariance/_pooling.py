"""What the rows say of each pair at each node of a graph, where nodes may have few rows.

The fused lasso is fitted to Gaussianized rows. For each pair, it parts the graph into stretches of
nodes that have the edge with one sign, or lack it. The rows of a stretch test it together.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial.distance import squareform

from .._grouping import sum_by
from .._process import one_blas_thread
from .._typing import Floats, Ints
from ..graph import Graph, components
from ._evidence import FEWEST_ROWS, EdgeEvidence, can_invert, edge_evidence, variance_inflation
from ._joint_fit import JointSettings, fit_nodes
from ._matrices import partial_correlations, symmetric_inverse
from ._missing import impute, tame
from ._node_rows import NodeRows, estimate_means, estimate_scales
from ._ranks import Latent, latent_rows

_ROWS_TO_RANK = 60  # with fewer, ranks lose more than a shared margin does
_OWN_MEAN = 10
# The fit chose the stretches from the same rows. Those around one node overlap, so that each
# doubling of their length is worth about so many chances for noise; measured on chains of noise.
_TRIES_A_DOUBLING = 4


@dataclass
class NodeEvidence:
    """Independent rows on the nodes of a graph. Nothing is computed until it is asked for."""

    rows: NodeRows
    graph: Graph
    settings: JointSettings
    groups: Ints | None = None

    def own(self, nodes: Ints) -> EdgeEvidence:
        """What the rows of these nodes say, with no help from any others."""
        here = np.isin(self.rows.nodes, nodes)
        latent = Latent(*(part[here] for part in self._latent))
        evidence = edge_evidence(latent, self.rows.weights[here])
        n_means = np.count_nonzero(self.rows.counts()[nodes] >= _OWN_MEAN)
        return evidence._replace(variance=evidence.variance * (1 + n_means / (here.sum() + 1)))

    def pooled(self, node: int) -> EdgeEvidence:
        """What the rows say of a node, with those of the nodes that are like it in each pair."""
        blocks, *by_pair, explained = self._stretches
        partial, variance, n_tries = (squareform(it[blocks[node]]) for it in by_pair)
        return EdgeEvidence(np.arctanh(partial), variance, explained[blocks[node]], n_tries)

    @cached_property
    def _latent(self) -> Latent:
        """Normal scores within each large node, and among the standardised rows of all others."""
        rows = self.rows._replace(values=tame(self.rows.values))
        pools, values = rows.pools(_ROWS_TO_RANK), rows.values
        if (rows.counts()[rows.nodes] < _ROWS_TO_RANK).any():
            filled = rows._replace(values=impute(values, draw=False))
            residuals = filled.values
            if not self.settings.assume_centered:
                residuals = estimate_means(filled, self.graph, rows.counts() >= _OWN_MEAN)[1]
            scales = estimate_scales(filled._replace(values=residuals), self.graph)
            values = np.where(np.isnan(values), np.nan, residuals) / scales[rows.nodes]
        scores, known = np.empty((2, *values.shape))
        for pool in pools:
            scores[pool], known[pool] = latent_rows(values[pool])
        return Latent(scores, known)

    @cached_property
    def _stretches(self) -> tuple[Ints, Floats, Floats, Floats, Floats]:
        """Each node's block; each block's estimates, variances and tries for all pairs; its R²."""
        rows, p = self.rows._replace(values=self._latent.values), self.rows.values.shape[1]
        settings = self.settings._replace(assume_centered=True, standardize=True, verbose=0)
        if settings.alpha is not None:  # the user's may leave no edges, or suit other units
            settings = settings._replace(alpha=np.sqrt(rows.n_nodes / len(rows.values)) / 2)
        with one_blas_thread():
            fit = fit_nodes(rows, self.graph, settings)
        blocks, (first, second) = fit.blocks, np.triu_indices(p, 1)
        rows = rows._replace(nodes=blocks[rows.nodes], n_nodes=blocks.max() + 1)
        pilots = fit.standard[np.unique(blocks, return_index=True)[1]]
        fitted, sizes = partial_correlations(pilots)[:, first, second], rows.sizes()
        counts = sizes**2 / (sum_by(rows.nodes, rows.weights**2, rows.n_nodes) + 1e-300)
        is_large = np.asarray(can_invert(counts, p))
        own = rows.scatters()[is_large] / sizes[is_large, None, None] + 1e-6 * np.eye(p)
        pilots[is_large] = symmetric_inverse(own)
        estimates, squares, inflation, explained = self._debias(rows, pilots)

        ends = blocks[self.graph.edges if fit.strengths.fusion else self.graph.edges[:0]]
        ends = np.unique(ends[ends[:, 0] != ends[:, 1]], axis=0).reshape(-1, 2)
        stretches, lengths = np.empty((2, *fitted.T.shape), np.intp)
        for pair, values in enumerate(fitted.T):
            stretches[pair] = labels = _find_stretches(values, ends, counts)
            lengths[pair] = np.bincount(labels)[labels]
        # Each edge that was fitted uses up a row of both its variables, somewhere in its stretch.
        n_fitted = 2 / p * np.sum((fitted.T != 0) / lengths, axis=0) + (counts >= _OWN_MEAN)
        spare = np.maximum(counts - np.where(is_large, p, n_fitted), 0)
        partial, variance = np.empty((2, *fitted.shape))
        for pair, (j, k, labels) in enumerate(zip(first, second, stretches, strict=True)):
            weights, values = spare / inflation[j, k], fitted[:, pair]
            totals = sum_by(labels, weights)[labels] + 1e-300
            level, residual, left, right = (
                sum_by(labels, weights * each)[labels] / totals
                for each in (values, estimates[:, j, k] - values, squares[:, j], squares[:, k])
            )
            # Over the residuals' own deviations, as a correlation is, or its tails would be heavy.
            partial[:, pair] = level + residual / (np.sqrt(left * right) + 1e-300)
            variance[:, pair] = np.where(totals < FEWEST_ROWS, np.inf, 1 / np.fmax(totals - 2, 1))

        parts, doublings = components(ends, len(fitted)), max(np.log2(len(fitted)), 1)
        n_stretches = min(2.0 ** min(len(fitted) - 1, 20), _TRIES_A_DOUBLING * doublings)
        n_tries = np.where(lengths == np.bincount(parts)[parts], 1, n_stretches).T
        return blocks, np.clip(partial, -0.999, 0.999), variance, n_tries, explained

    def _debias(self, rows: NodeRows, pilots: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """One Newton step from each pilot's partial correlations, which is linear in its rows.

        The residuals' mean squares, the factor on each pair's variance, and the R² follow it.
        """
        diagonals, residuals = pilots.diagonal(axis1=1, axis2=2), np.empty_like(rows.values)
        for members in rows.pools(1):
            node = rows.nodes[members[0]]
            residuals[members] = rows.values[members] @ pilots[node] / np.sqrt(diagonals[node])
        shares = rows.weights / rows.weights.sum()
        unexplained = shares @ residuals**2 + 1e-300
        residuals /= np.sqrt(unexplained)
        seen = rows._replace(values=residuals).scatters() / (rows.sizes() + 1e-300)[:, None, None]
        squares, partial = seen.diagonal(axis1=1, axis2=2), partial_correlations(pilots)
        estimates = seen + partial * (1 + (squares[:, :, None] + squares[:, None]) / 2)
        inflation = variance_inflation(residuals, self._latent.known, shares, self.groups)
        return estimates, squares, inflation, np.clip(1 - unexplained / diagonals, 0, 1)


def _find_stretches(values: Floats, ends: Ints, counts: Floats) -> Ints:
    """Join neighbours with one sign, unless their own rows could tell their fitted values apart."""
    (a, b), errors = values[ends].T, np.sqrt(np.sum(1 / np.maximum(counts[ends], 1), axis=1))
    return components(ends[(np.sign(a) == np.sign(b)) & (np.abs(a - b) <= errors)], len(values))
