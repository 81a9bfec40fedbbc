"""The way from a network lasso's prepared rows to the search for regions, and back."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from .._grouping import sum_by
from .._proportions import are_proportions
from .._typing import Floats, Ints
from ..losses import LossKind
from ..regions import RegionModels, Regions, sort_rows
from ._base import BaseNetworkLasso
from ._problem import LinearProblem
from ._scaling import standardize_design


def pose_regions(
    lasso: BaseNetworkLasso, problem: LinearProblem, X: Any, y: Any, weights: Floats
) -> tuple[RegionModels, Floats]:
    """Return a fitter for the rows, and the matrix that takes its models to the solver's."""
    repeats = np.ones(len(problem.nodes), np.intp) if problem.repeats is None else problem.repeats
    each, loss = problem.weights / repeats, problem.smooth_loss
    if loss.kind == LossKind.LOGISTIC and are_proportions(y):
        # The solver has successes and failures apart, but a row's trials are not independent.
        shares, trials = lasso._encode_target(y, weights)
        rows, nodes = _place(lasso, X, trials)
        responses, weights = 2 * shares[trials > 0, None] - 1, trials[trials > 0]
        weights = weights * problem.weights.sum() / weights.sum()
    else:
        merged: tuple[np.ndarray, ...] = problem.design, problem.responses, each, problem.nodes
        rows, responses, weights, nodes = (part.repeat(repeats, axis=0) for part in merged)

    design, basis = standardize_design(rows, weights, lasso.fit_intercept)
    sample = sort_rows(design, responses, weights, nodes, problem.graph.n_nodes)
    ridge = problem.ridge * np.diag(basis) ** 2
    least_dispersion = np.average(each, weights=problem.weights) if loss.is_margin else 0.0
    return RegionModels(sample, ridge, problem.varies, float(least_dispersion)), basis


def weight_by_node(lasso: BaseNetworkLasso, X: Any, weights: Floats) -> Floats:
    """Return the sum of the user's weights at each node."""
    nodes = _place(lasso, X, weights)[1]
    return sum_by(nodes + 1, weights[weights > 0], lasso.mapper_.graph_.n_nodes + 1)[1:]


def standard_errors(lasso: BaseNetworkLasso, regions: Regions, basis: Floats) -> Floats:
    """Return those of each region's coefficients and intercept, in the user's units."""
    slopes = np.column_stack(lasso._scaling.user_changes(basis.T))
    variances = np.einsum("ij,ctik,kj->ctj", slopes, regions.covariances, slopes, optimize=True)
    return np.sqrt(np.maximum(variances, 0))


def _place(lasso: BaseNetworkLasso, X: Any, weights: Floats) -> tuple[Floats, Ints]:
    """Return the design and the node of each training row that has a weight."""
    design, placement = lasso._place(_safe_indexing(X, np.flatnonzero(weights)))
    return design, placement.nodes[:, 0]
