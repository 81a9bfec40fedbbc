"""Fit the graphs of small leaves together, each borrowing from those that it touches."""

import numpy as np

from .._process import one_blas_thread
from .._typing import Floats, Ints
from ..covariance import (
    EdgeEvidence,
    Estimate,
    JointSettings,
    NodeEvidence,
    NodeRows,
    fit_nodes,
    symmetric_inverse,
)
from ..graph import Graph
from ._graphs import CoreGraph
from ._leaves import Leaves
from ._sample import Sample
from ._tree import Tree

_UNIT_ROWS = 120  # a leaf of this size has weight 1 against a given fusion


def fit_fused(
    tree: Tree,
    sample: Sample,
    regions: Ints,
    leaves: Leaves,
    tested: Floats,
    settings: JointSettings,
) -> tuple[list[CoreGraph], list[EdgeEvidence]]:
    """The graphs, and what the rows ``tested`` say of them. ``leaves`` are the rows' regions."""
    graph, labels = Graph(len(tree.leaves), tree.touching()), tree.apply(sample.coded)
    if settings.fusion is not None:
        per_leaf = len(labels) / graph.n_nodes
        settings = settings._replace(fusion=settings.fusion * _UNIT_ROWS / per_leaf)
    _, means, covariances = leaves.moments
    deviations = np.sqrt(covariances.diagonal(axis1=1, axis2=2))[regions]
    rows = NodeRows(
        (leaves.rows - means[regions]) / deviations, leaves.weights, labels, len(graph.nodes)
    )
    with one_blas_thread():
        fit = fit_nodes(rows, graph, settings._replace(assume_centered=True))
    # Student's weights shrink a scatter, so the regions' deviations are put back whole.
    pooled = np.sqrt(np.average(rows.values**2, 0, rows.weights))
    scales = deviations[np.unique(labels, return_index=True)[1]] / np.where(pooled > 0, pooled, 1)
    precisions, alpha = fit.precisions / (scales[:, :, None] * scales[:, None]), fit.strengths.alpha
    graphs = [
        CoreGraph(alpha, np.where(it != 0, alpha, np.inf), Estimate(it, inverse, np.nan, np.nan, 1))
        for it, inverse in zip(precisions, symmetric_inverse(precisions), strict=True)
    ]
    tested_rows = rows._replace(values=tested, weights=sample.weights)
    evidence = NodeEvidence(tested_rows, graph, settings, sample.groups)
    return graphs, list(map(evidence.pooled, range(graph.n_nodes)))
