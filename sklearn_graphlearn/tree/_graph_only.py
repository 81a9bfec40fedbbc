"""What it takes to split on correlations alone."""

import numpy as np

from .._threads import Threads
from .._typing import Floats
from ..tables import standardize
from ._gaps import impute, observed_mean
from ._growth import ByTest, Node, grow
from ._sample import Sample
from ._splits import SplitRules
from ._trend import fit_trend

_NUISANCE_LEVEL = 0.05  # lax, since a needless cut only costs a mean and a variance an output
_NUISANCE_ROWS = 20
_FEW_LEAVES, _LEAST_SHARE = 16, 1 / 30
_RIDGE = 0.05  # so that a gain is one of correlations, not of a nearly exact relation's rounding


def standardize_locally(sample: Sample, outputs: Floats, threads: Threads) -> Floats:
    """Take off every change of mean and of variance that the covariates explain.

    A linear trend goes first, and then the means and deviations in the leaves of a finer tree.
    """
    trend = fit_trend(sample.coded, sample.covariates, outputs, sample.weights)
    outputs, standard = outputs - trend(sample.coded), np.zeros_like(outputs)
    criterion = ByTest(SplitRules(sample, outputs, False, _NUISANCE_ROWS), _NUISANCE_LEVEL)
    grow(root := Node(sample.evidence), sample, criterion, None, threads, None)
    for cell in root.leaves():
        centered = outputs[cell.rows] - observed_mean(outputs[cell.rows])
        variances = observed_mean(centered**2)
        standard[cell.rows] = centered / np.sqrt(np.where(variances > 0, variances, 1))
    return standard


def prune_slight_changes(root: Node, outputs: Floats) -> None:
    """Cut a large tree back, weakest twig first, to the splits that gain a share of the best one's.

    With enough rows any two places differ significantly, and every place would have its own graph.
    """
    nodes, outputs = root.descendants(), impute(outputs, draw=False)

    def deviance(node: Node) -> float:
        rows = standardize(outputs[node.rows])
        correlation = rows.T @ rows / len(rows) + _RIDGE * np.eye(rows.shape[1])
        return len(rows) * np.linalg.slogdet(correlation)[1]

    if len(nodes) < 2 * _FEW_LEAVES:
        return
    deviances = {node: deviance(node) for node in nodes}
    gains = {
        node: deviances[node] - sum(map(deviances.__getitem__, node.children))
        for node in nodes
        if node.children
    }
    least = _LEAST_SHARE * max(gains.values())
    while len(gains) >= _FEW_LEAVES:
        twigs = (node for node in gains if not any(child in gains for child in node.children))
        if gains[weakest := min(twigs, key=gains.__getitem__)] >= least:
            return
        weakest.split, weakest.children = None, []
        del gains[weakest]
