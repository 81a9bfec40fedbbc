"""From rows on nodes to a mean and a precision matrix at each node."""

from typing import Any, NamedTuple

import numpy as np

from .._typing import Bools, Floats, Ints
from ..graph import Graph
from ._joint import JointFit, JointProblem, Strengths
from ._joint_selection import JointChoice, choose_strengths
from ._matrices import floor_variances
from ._missing import impute
from ._node_rows import NodeRows, coarsen_nodes, estimate_means, estimate_scales

_OWN_MEAN, _OWN_MEAN_TO_CHOOSE = 2, 10  # the fewest rows from which a node takes its own mean
_ROWS_TO_FILL = 50  # the fewest from which a node fills its own missing values
_SMALL = 2000  # entries; with fewer, the solver judges its excess more roughly, so tol is lowered
_ROUNDING = 1e-13  # of a column's largest value: less spread than this is none


class JointSettings(NamedTuple):
    """The estimator's parameters; a strength of None is to be chosen."""

    alpha: float | None
    fusion: float | None
    penalty: str = "l1"
    standardize: bool = True
    assume_centered: bool = False
    refit: bool = True
    tol: float = 1e-4
    max_iter: int = 100_000
    n_jobs: int | None = None
    verbose: int = 0


class NodeModels(NamedTuple):
    """Each node's normal distribution in the rows' units, and how it was fitted.

    ``standard`` has the precision matrices that were fused, and ``blocks`` the nodes made one.
    """

    means: Floats
    precisions: Floats
    standard: Floats
    blocks: Ints
    strengths: Strengths
    is_refit: bool
    n_iter: int


def fit_nodes(rows: NodeRows, graph: Graph, settings: JointSettings) -> NodeModels:
    """Fit every node of ``graph``, which may have one more than ``rows`` know of: a hub."""
    n_listed, rows = rows.n_nodes, rows._replace(n_nodes=graph.n_nodes)
    if np.isnan(rows.values).any():
        filled = impute(rows.values, draw=True)
        for pool in rows.pools(_ROWS_TO_FILL):
            is_seen = ~np.isnan(rows.values[pool]).all(axis=0)
            filled[pool] = impute(np.where(is_seen, rows.values[pool], filled[pool]), draw=True)
        rows = rows._replace(values=filled)
    is_chosen = settings.alpha is None or settings.fusion is None
    is_own = rows.counts() >= (_OWN_MEAN_TO_CHOOSE if is_chosen else _OWN_MEAN)
    noise = _ROUNDING * np.abs(rows.values).max(axis=0)
    means: Floats
    if settings.assume_centered:
        means, residuals = np.zeros((graph.n_nodes, len(noise))), rows.values
        is_own = np.zeros_like(is_own)
    else:
        _deviations(rows.values - rows.values[0], rows.weights, noise)  # refuses huge values
        means, residuals = estimate_means(rows, graph, is_own)

    deviations, varies = _deviations(residuals, rows.weights, noise)
    # Only the ℓ1 norm can weigh each entry, so under the others all variables share one unit.
    unit, ratios = 1.0, np.ones(len(deviations))
    if not settings.standardize and settings.alpha is not None and varies.any():
        unit = float(np.exp(np.log(deviations[varies]).mean()))
        if settings.penalty == "l1":
            ratios[varies] = unit / deviations[varies]
        else:
            deviations[varies] = unit
    rows = rows._replace(values=residuals * varies / deviations)
    scales = np.tile(deviations, (graph.n_nodes, 1))
    if settings.alpha is None:  # so that a node which is only louder is fused like any other
        factors = np.where(varies, estimate_scales(rows, graph), 1)
        rows, scales = rows._replace(values=rows.values / factors[rows.nodes]), scales * factors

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
    units = Strengths(unit**2, unit**power * coarseness)
    fit, choice = _fit_problem(problem, rows, is_own, units, settings)
    blocks, scales = coarse_nodes[:n_listed], scales[:n_listed]
    return NodeModels(
        means[:n_listed],
        fit.precisions[blocks] / (scales[:, :, None] * scales[:, None]),
        fit.precisions[blocks],
        blocks,
        Strengths(*np.multiply(choice.strengths, units).tolist()),
        choice.refit is not None,
        fit.result.n_iter if fit.result else 1,
    )


def _fit_problem(
    problem: JointProblem,
    rows: NodeRows,
    is_own: Bools,
    factors: Strengths,
    settings: JointSettings,
) -> tuple[JointFit, JointChoice]:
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
    return fit, choice


def _deviations(centered: Floats, weights: Floats, noise: Floats) -> tuple[Floats, Bools]:
    """Return each column's standard deviation, tiny for a constant, and whether it varies."""
    with np.errstate(over="ignore"):
        deviations = np.sqrt(np.average(centered**2, 0, weights))
    if not np.isfinite(deviations).all():
        raise ValueError("X holds a value too large to square. Drop those rows, or rescale.")
    varies = deviations > noise
    return np.maximum(np.sqrt(floor_variances(varies * deviations**2)), noise), varies
