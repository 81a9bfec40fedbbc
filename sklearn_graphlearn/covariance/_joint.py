"""The graphical lassos of all nodes as one network lasso."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._typing import Bools, Floats, Ints
from ..admm import FusedSparsity, NetworkLassoResult, penalties, solve_network_lasso
from ..graph import Graph, components
from ..losses import LogDeterminant
from ._matrices import VARIANCE_FLOOR, to_correlation
from ._solver import solve_graphical_lasso

_PROX_SHARE = 0.1  # of tol, that an inexact prox may use up
_SINGULAR, _FLAT = 1e-10, 0.01  # eigenvalues of a correlation matrix


class Strengths(NamedTuple):
    """The two penalties of the objective."""

    alpha: float
    fusion: float


class JointFit(NamedTuple):
    """A precision matrix for each node, and the solver's result if it ran."""

    precisions: Floats
    result: NetworkLassoResult | None


class _Likelihood(LogDeterminant):
    """One that is never polished far beyond ``tol``, which its inexact prox could not reach."""

    def _is_cheap(self) -> bool:
        return False


@dataclass(frozen=True)
class JointProblem:
    """Minimise Σ w·(tr(S·Ω) − log det Ω) + alpha·Σ|U∘Ω|_off + fusion·Σ weight·φ(U∘(Ω_j − Ω_k))."""

    graph: Graph
    scatters: Floats
    """Each node's w·S."""
    weights: Floats
    penalty: str
    units: Floats
    """U, which lets the solver see standardised variables; all ones unless φ is the ℓ1 norm."""

    def solve(
        self,
        strengths: Strengths,
        tol: float,
        discount: Floats | None = None,
        init: JointFit | None = None,
        **options: Any,
    ) -> JointFit:
        """Solve to ``tol``; ``options`` go to the network lasso.

        ``discount`` is the share of alpha that each entry is spared, signed as the entry is
        expected to be. That is a linear term, so it only shifts each S.
        """
        alpha, fusion = strengths
        if not (fusion and self.graph.n_edges):
            return JointFit(self._solve_apart(alpha, tol, discount), None)
        if not alpha:
            self._check_bounded()
        # A trace of the pooled rows keeps an empty node positive definite, and breaks its ties.
        weights = np.where(self.weights > 0, self.weights, tol)
        covariances = self._covariances
        if discount is not None:
            covariances = covariances - alpha * self.units * discount / weights[:, None, None]
        # What alpha adds to the least eigenvalues of the covariances.
        least = alpha if discount is None else alpha * (1 - np.abs(discount).max())
        ridge = float(np.clip(2 * least, _SINGULAR, 0.1))
        guess = self._pooled + ridge * np.diag(self._pooled.diagonal())
        loss = _Likelihood(covariances, weights, _PROX_SHARE * tol, guess)
        if discount is None and self._least_variance + ridge < _FLAT:
            init = None  # along a collinear direction, a new guess is nearer than an earlier fit
        result = solve_network_lasso(
            loss,
            self.graph,
            **self._penalties(strengths),
            tol=tol,
            init=init.result if init else None,
            **options,
        )
        precisions = loss.unpack(result.x)
        if not self._is_informed.all():
            precisions[~self._is_informed] = self.solve_pooled(alpha, tol)
        return JointFit(precisions, result)

    def solve_pooled(self, alpha: float, tol: float) -> Floats:
        """Return the one matrix that the nodes with rows would share."""
        share = np.count_nonzero(self.weights) / self.weights.sum()
        return solve_graphical_lasso(self._pooled, alpha * share * self.units, tol=tol).precision

    def _penalties(self, strengths: Strengths) -> dict[str, Any]:
        """Return the arguments that state both penalties to the solver."""
        (alpha, fusion), entries = strengths, LogDeterminant.pack(self.units)
        sparse = alpha * LogDeterminant.pack(self.units * (1 - np.eye(len(self.units))))
        is_l1 = self.penalty == "l1"
        if is_l1 and (both := FusedSparsity.on(self.graph, fusion * entries, sparse)):
            return {"alpha": 0.0, "node_penalty": both}
        return {
            "alpha": fusion,
            "penalty": penalties.L1(tuple(entries.tolist())) if is_l1 else self.penalty,
            "node_penalty": penalties.Sparsity(tuple(sparse.tolist())) if alpha else None,
        }

    def _solve_apart(self, alpha: float, tol: float, discount: Floats | None) -> Floats:
        precisions = np.empty_like(self.scatters)
        if not self.weights.all():
            precisions[self.weights == 0] = self.solve_pooled(alpha, tol)
        shares = np.ones(len(precisions)) if discount is None else 1 - np.abs(discount)
        for node in np.flatnonzero(self.weights):
            covariance = _floored(self.scatters[node] / self.weights[node], self._pooled)
            penalty = alpha / self.weights[node] * self.units * shares[node]
            precisions[node] = solve_graphical_lasso(covariance, penalty, tol=tol / 10).precision
        return precisions

    def _check_bounded(self) -> None:
        sums = self._sum_components(self._covariances * self.weights[:, None, None])
        correlations = to_correlation(sums[np.unique(self._components[self._is_informed])])[0]
        if np.linalg.eigvalsh(correlations).min() < _SINGULAR:
            raise ValueError(
                "With alpha=0 there is no solution, since the variables are collinear or "
                "outnumber the rows. Give alpha a positive value, or 'auto'."
            )

    @cached_property
    def _covariances(self) -> Floats:
        """Each S. A component takes the pooled variance for a zero, or Ω would be infinite."""
        has_rows, p = self.weights > 0, len(self.units)
        covariances = self.scatters / np.where(has_rows, self.weights, 1)[:, None, None]
        covariances[~has_rows] = self._pooled
        variances = covariances.reshape(-1, p * p)[:, :: p + 1]  # a view
        totals = self._sum_components(self.scatters.diagonal(axis1=1, axis2=2))[self._components]
        is_flat = totals <= VARIANCE_FLOOR * self._pooled.diagonal()
        variances[:] = np.where(is_flat, self._pooled.diagonal(), variances)
        return covariances

    @cached_property
    def _pooled(self) -> Floats:
        pooled = self.scatters.sum(axis=0) / self.weights.sum()
        np.fill_diagonal(pooled, np.where(pooled.diagonal() > 1e-20, pooled.diagonal(), 1.0))
        return pooled

    @cached_property
    def _least_variance(self) -> float:
        return float(np.linalg.eigvalsh(self._pooled)[0])

    @cached_property
    def _components(self) -> Ints:
        return components(self.graph.edges, self.graph.n_nodes)

    @cached_property
    def _is_informed(self) -> Bools:
        """Whether each node's component has rows."""
        return np.bincount(self._components, self.weights)[self._components] > 0

    def _sum_components(self, values: Floats) -> Floats:
        sums = np.zeros((self._components.max() + 1, *values.shape[1:]))
        np.add.at(sums, self._components, values)
        return sums


def _floored(covariance: Floats, pooled: Floats) -> Floats:
    floors = VARIANCE_FLOOR * pooled.diagonal()
    return covariance + np.diag((floors - covariance.diagonal()).clip(0))
