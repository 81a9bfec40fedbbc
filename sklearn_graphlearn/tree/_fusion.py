"""Fit the graphs of small leaves together, each borrowing from those that it touches."""

import numpy as np
import pandas as pd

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
    residuals = leaves.rows - leaves.moments.means[regions]
    rows = NodeRows(residuals, leaves.weights, labels, graph.n_nodes)
    with one_blas_thread():
        fit = fit_nodes(rows, graph, settings)
    # Student's weights give a scatter, which is less than the covariance.
    precisions = fit.precisions / leaves.widening
    alpha = fit.strengths.alpha
    graphs = [
        CoreGraph(alpha, np.where(it != 0, alpha, np.inf), Estimate(it, inverse, np.nan, np.nan, 1))
        for it, inverse in zip(precisions, symmetric_inverse(precisions), strict=True)
    ]
    centres = pd.DataFrame(tested).groupby(regions).transform("mean").to_numpy()
    tested_rows = rows._replace(values=tested - centres, weights=sample.weights)
    evidence = NodeEvidence(tested_rows, graph, settings, sample.groups)
    return graphs, list(map(evidence.pooled, range(graph.n_nodes)))
