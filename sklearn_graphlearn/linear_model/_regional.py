"""The way from a network lasso's prepared rows to the search for regions, and back."""

import numpy as np

from .._typing import Floats
from ..regions import RegionModels, Regions, sort_rows
from ._base import BaseNetworkLasso
from ._problem import LinearProblem
from ._scaling import Scaling, Units


def pose_regions(lasso: BaseNetworkLasso, problem: LinearProblem) -> tuple[RegionModels, Floats]:
    """Return a fitter for the problem's rows, and the matrix that takes its models to the solver's.

    The search's prior treats all coefficients alike, so its columns are standardised even where
    the estimator's are not.
    """
    has_intercept, width = lasso.fit_intercept, problem.design.shape[1]
    features = problem.design[:, : width - has_intercept]
    units = Units.measure(features, problem.weights, True, has_intercept)
    design = Scaling(units, units, 1.0 if has_intercept else None).design(features)
    basis = np.diag(1 / np.append(units.scale, problem.design[0, -1])[:width])
    if has_intercept:
        basis[:-1, -1] = -units.offset / units.scale / problem.design[0, -1]
    repeats = np.ones(len(design), np.intp) if problem.repeats is None else problem.repeats
    sample = sort_rows(
        design, problem.responses, problem.weights, repeats, problem.nodes, problem.graph.n_nodes
    )
    ridge = problem.ridge * np.diag(basis) ** 2
    return RegionModels(sample, ridge, problem.varies), basis


def standard_errors(lasso: BaseNetworkLasso, regions: Regions, basis: Floats) -> Floats:
    """Return those of each region's coefficients and intercept, in the user's units."""
    features, target, intercept = lasso._scaling
    linear = Scaling(features, target._replace(offset=0 * target.offset), intercept)
    slopes = np.column_stack(linear.user_models(basis))
    variances = np.einsum("ij,ctik,kj->ctj", slopes, regions.covariances, slopes, optimize=True)
    return np.sqrt(np.maximum(variances, 0))
