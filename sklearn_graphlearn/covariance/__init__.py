"""Gaussian graphical models: the graphical lasso, and the choice of its penalty."""

from ._differences import EdgeEvidence, edge_differences, edge_evidence
from ._edges import edge_summary, to_networkx
from ._graphical_lasso import StableGraphicalLasso, as_estimator
from ._matrices import (
    floor_variances,
    matrices_of_rows,
    partial_correlations,
    symmetric_inverse,
    to_correlation,
)
from ._network import NetworkGraphicalLasso
from ._selection import (
    Folds,
    Regularization,
    chance_alpha,
    choose_regularization,
    edge_cost,
    refit_penalty,
    select_and_refit,
)
from ._solver import Estimate, solve_graphical_lasso

__all__ = [
    "EdgeEvidence",
    "Estimate",
    "Folds",
    "NetworkGraphicalLasso",
    "Regularization",
    "StableGraphicalLasso",
    "as_estimator",
    "chance_alpha",
    "choose_regularization",
    "edge_cost",
    "edge_differences",
    "edge_evidence",
    "edge_summary",
    "floor_variances",
    "matrices_of_rows",
    "partial_correlations",
    "refit_penalty",
    "select_and_refit",
    "solve_graphical_lasso",
    "symmetric_inverse",
    "to_correlation",
    "to_networkx",
]
