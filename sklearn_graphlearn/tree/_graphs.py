"""Each leaf's model for prediction: a graphical lasso, fused ones, or the user's estimator.

Fused leaves are small, and each borrows from those that it touches.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._process import one_blas_thread
from .._threads import Threads
from .._typing import Floats, Ints
from ..covariance import (
    EdgeEvidence,
    Estimate,
    JointSettings,
    NodeEvidence,
    NodeRows,
    Prepared,
    Redundancy,
    as_estimator,
    fit_nodes,
    partial_correlations,
    select_and_refit,
    symmetric_inverse,
    to_correlation,
)
from ..graph import Graph
from ._leaves import Leaves
from ._sample import Sample
from ._tree import Tree

_UNIT_ROWS = 120  # a leaf of this size has weight 1 against a given fusion


class CoreGraph(NamedTuple):
    """A leaf's graph among the outputs that are not redundant, in their units."""

    alpha: float
    penalty: Floats
    estimate: Estimate


class LeafModel(NamedTuple):
    """A leaf's fitted covariance estimator, alpha and partial correlations."""

    estimator: Any
    alpha: float
    partial: Floats


def fit_graphs(
    leaves: Leaves, alpha: float | None, refit: bool, n_jobs: int | None
) -> list[CoreGraph]:
    """A graphical lasso for each leaf, at ``alpha`` or at the one that held-out rows favour."""
    (sizes, _, covariances), choice = leaves.moments, leaves.regularization

    def fit(leaf: int) -> CoreGraph:
        correlation, units = to_correlation(covariances[leaf])
        own = choice.alpha(len(units), sizes[leaf]) if alpha is None else alpha
        frees = choice.refit if alpha is None else refit
        penalty, fit = select_and_refit(correlation, own, frees, sizes[leaf])
        objective = fit.objective + np.log(units.diagonal()).sum()
        estimate = Estimate(fit.precision / units, fit.covariance * units, objective, *fit[3:])
        return CoreGraph(own, penalty * units, estimate)

    with Threads(n_jobs) as threads:
        return threads.in_waves(fit, range(len(sizes)))


def as_model(mean: Floats, graph: CoreGraph, redundancy: Redundancy, n_rows: int) -> LeafModel:
    """The leaf's model of all outputs."""
    estimate = graph.estimate
    precision, partial = redundancy.attach(estimate.covariance, estimate.precision, n_rows)
    penalty = redundancy.pad(graph.penalty, np.inf)
    penalty[np.isinf(penalty) & (precision != 0)] = 0
    estimate = estimate._replace(precision=precision, covariance=symmetric_inverse(precision))
    mean = redundancy.expand(mean[np.newaxis])[0]
    return LeafModel(as_estimator(mean, penalty, estimate), graph.alpha, partial)


def fit_given_estimator(template: Any, outputs: Floats, leaf_rows: list[Ints]) -> list[LeafModel]:
    """A clone of the user's estimator fitted to each leaf's rows as they are."""
    models = []
    for leaf, rows in enumerate(leaf_rows):
        try:
            fit = clone(template).fit(outputs[rows])
        except (FloatingPointError, ValueError) as error:
            error.add_note(
                f"leaf_estimator failed on leaf {leaf}, of {len(rows)} rows. Raise its alpha or "
                "min_samples_leaf, or leave leaf_estimator=None."
            )
            raise
        alpha = getattr(fit, "alpha_", getattr(fit, "alpha", np.nan))
        partial = partial_correlations(fit.get_precision())
        models.append(LeafModel(fit, alpha if np.ndim(alpha) == 0 else np.nan, partial))
    return models


def fit_fused(
    tree: Tree,
    sample: Sample,
    regions: Ints,
    leaves: Leaves,
    tested: Prepared,
    settings: JointSettings,
) -> tuple[list[CoreGraph], list[EdgeEvidence]]:
    """The graphs, and what the rows ``tested`` say of them. ``leaves`` are the rows' regions."""
    graph, labels = Graph(len(tree.leaves), tree.touching()), tree.apply(sample.coded)
    if settings.fusion is not None:
        per_leaf = len(labels) / graph.n_nodes
        settings = settings._replace(fusion=settings.fusion * _UNIT_ROWS / per_leaf)
    residuals = leaves.rows - leaves.moments.means[regions]
    rows = NodeRows(residuals, leaves.weights, labels, graph.n_nodes)
    with one_blas_thread():
        fit = fit_nodes(rows._replace(turns=tested.turns), graph, settings)
    # Student's weights give a scatter, which is less than the covariance.
    precisions = fit.precisions / leaves.widening
    alpha = fit.strengths.alpha
    graphs = [
        CoreGraph(alpha, np.where(it != 0, alpha, np.inf), Estimate(it, inverse, np.nan, np.nan, 1))
        for it, inverse in zip(precisions, symmetric_inverse(precisions), strict=True)
    ]
    centres = pd.DataFrame(tested.values).groupby(regions).transform("mean").to_numpy()
    tested_rows = rows._replace(values=tested.values - centres, weights=sample.weights)
    evidence = NodeEvidence(tested_rows, graph, settings, sample.groups)
    return graphs, list(map(evidence.pooled, range(graph.n_nodes)))
