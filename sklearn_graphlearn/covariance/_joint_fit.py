"""From rows on nodes to a mean and a precision matrix at each node."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Bools, Floats, Ints
from ..graph import Graph
from ._joint import JointProblem, Strengths
from ._joint_selection import JointChoice, choose_strengths
from ._matrices import floor_variances
from ._node_rows import NodeRows, coarsen_nodes, estimate_means

_OWN_MEAN, _OWN_MEAN_TO_CHOOSE = 2, 10  # the fewest rows from which a node takes its own mean
_SMALL = 2000  # entries; with fewer, the solver judges its excess more roughly, so tol is lowered
_ROUNDING = 1e-13  # of a column's largest value: less spread than this is none


class JointSettings(NamedTuple):
    """The estimator's parameters; a strength of None is to be chosen."""

    alpha: float | None
    fusion: float | None
    penalty: str
    standardize: bool
    assume_centered: bool
    refit: bool
    tol: float
    max_iter: int
    n_jobs: int | None
    verbose: int


class NodeModels(NamedTuple):
    """Each node's normal distribution in the rows' units, and how it was fitted."""

    means: Floats
    precisions: Floats
    strengths: Strengths
    is_refit: bool
    n_iter: int


def fit_nodes(rows: NodeRows, graph: Graph, settings: JointSettings) -> NodeModels:
    """Fit every node of ``graph``, which may have one more than ``rows`` know of: a hub."""
    n_listed, rows = rows.n_nodes, rows._replace(n_nodes=graph.n_nodes)
    is_chosen = settings.alpha is None or settings.fusion is None
    is_own = rows.counts() >= (_OWN_MEAN_TO_CHOOSE if is_chosen else _OWN_MEAN)
    noise = _ROUNDING * np.abs(rows.values).max(axis=0)
    if settings.assume_centered:
        means, is_own = np.zeros((graph.n_nodes, len(noise))), np.zeros_like(is_own)
    else:
        centre = rows.values[0] + np.average(rows.values - rows.values[0], 0, rows.weights)
        spreads = _deviations(rows.values - centre, rows.weights, noise)[0]
        standard = rows._replace(values=(rows.values - centre) / spreads)
        means = centre + spreads * estimate_means(standard, graph, is_own)

    residuals = rows.values - means[rows.nodes]
    deviations, varies = _deviations(residuals, rows.weights, noise)
    # Only the ℓ1 norm can weigh each entry, so under the others all variables share one unit.
    unit, ratios = 1.0, np.ones(len(deviations))
    if not settings.standardize and varies.any():
        unit = float(np.exp(np.log(deviations[varies]).mean()))
        if settings.penalty == "l1":
            ratios[varies] = unit / deviations[varies]
        else:
            deviations[varies] = unit
    rows = rows._replace(values=residuals * varies / deviations)

    coarse_nodes: Ints = np.arange(graph.n_nodes)
    coarseness = 1.0
    if settings.fusion is None:
        coarse_nodes, graph = coarsen_nodes(graph, rows.counts())
        if (coarseness := len(coarse_nodes) / graph.n_nodes) > 1:
            rows = rows._replace(nodes=coarse_nodes[rows.nodes], n_nodes=graph.n_nodes)
            is_own = np.zeros(graph.n_nodes, bool)
    mean_size = rows.weights.sum() / n_listed * coarseness
    moments = rows.scatters() / mean_size, rows.sizes() / mean_size
    problem = JointProblem(graph, *moments, settings.penalty, np.outer(ratios, ratios))
    power = 4 if settings.penalty == "laplacian" else 2
    factors = Strengths(unit**2, unit**power * coarseness)
    models = _fit_problem(problem, rows, is_own, factors, settings)
    precisions = (models.precisions / np.outer(deviations, deviations))[coarse_nodes[:n_listed]]
    return models._replace(means=means[:n_listed], precisions=precisions)


def _fit_problem(
    problem: JointProblem,
    rows: NodeRows,
    is_own: Bools,
    factors: Strengths,
    settings: JointSettings,
) -> NodeModels:
    """Choose what is not given, and solve. The user's strengths are ``factors`` times these."""
    alpha = None if settings.alpha is None else settings.alpha / factors.alpha
    fusion = None if settings.fusion is None else settings.fusion / factors.fusion
    options: dict[str, Any] = {"n_jobs": settings.n_jobs, "verbose": settings.verbose}
    if alpha is None or fusion is None:
        choice = choose_strengths(problem, rows, is_own, (alpha, fusion), settings.refit, **options)
    else:
        choice = JointChoice(Strengths(alpha, fusion), None)
    options["max_iter"] = settings.max_iter
    strengths, refit = choice
    tol = settings.tol * min(problem.scatters.size / _SMALL, 1)
    fit = problem.solve(strengths, tol, **options)
    if refit:
        fit = problem.solve(refit.raise_alpha(strengths), tol, refit.discount(fit), fit, **options)
    strengths = Strengths(*np.multiply(strengths, factors).tolist())
    n_iter = fit.result.n_iter if fit.result else 1
    return NodeModels(np.empty(0), fit.precisions, strengths, refit is not None, n_iter)


def _deviations(centered: Floats, weights: Floats, noise: Floats) -> tuple[Floats, Bools]:
    """Return each column's standard deviation, tiny for a constant, and whether it varies."""
    with np.errstate(over="ignore"):
        deviations = np.sqrt(np.average(centered**2, 0, weights))
    if not np.isfinite(deviations).all():
        raise ValueError("X holds a value too large to square. Drop those rows, or rescale.")
    varies = deviations > noise
    return np.maximum(np.sqrt(floor_variances(varies * deviations**2)), noise), varies
