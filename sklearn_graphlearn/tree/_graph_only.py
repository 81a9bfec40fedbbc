"""What it takes to split on correlations alone."""

import numpy as np

from .._threads import Threads
from .._typing import Floats
from ..covariance import impute, is_coarse, latent_rows, observed_mean
from ..tables import standardize
from ._growth import ByTest, Node, freeze, grow
from ._splits import SplitRules
from ._trend import fit_trend

_NUISANCE_LEVEL = 0.05  # lax, since a needless cut only costs a mean and a variance an output
_NUISANCE_ROWS = 20
_FEW_LEAVES, _LEAST_SHARE = 16, 1 / 30
_RIDGE = 0.05  # so that a gain is one of correlations, not of a nearly exact relation's rounding


def standardize_locally(rules: SplitRules, threads: Threads) -> Floats:
    """Take off every change of mean and of variance that the covariates explain.

    A linear trend goes first, and then the means and deviations in the leaves of a finer tree.
    Answers on a short scale are less correlated where they crowd at one end of it. So they are
    replaced by normal values that could have given them, in each of those leaves.
    """
    sample, has_ties = rules.sample, is_coarse(rules.outputs)
    outputs = rules.outputs - fit_trend(sample, rules.outputs)(sample.coded) * ~has_ties
    finer = rules._replace(outputs=outputs, dyadic=False, min_rows=_NUISANCE_ROWS)
    criterion, standard = ByTest(finer, _NUISANCE_LEVEL), np.zeros_like(outputs)
    grow(root := Node(sample.evidence), sample, criterion, None, threads, None)
    for cell in (cells := freeze(root, sample).partition(sample.coded)):
        centered = outputs[cell] - observed_mean(outputs[cell])
        variances = observed_mean(centered**2)
        standard[cell] = centered / np.sqrt(np.where(variances > 0, variances, 1))
    return np.where(has_ties, latent_rows(outputs, cells).values, standard)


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
