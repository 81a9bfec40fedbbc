"""Place the thresholds of a grown tree again, now that the leaves on both sides are known.

A node's own search sees each side as a blend of its leaves, and blurs what parts them.
"""

import numpy as np

from .._typing import Floats, Ints
from ..covariance import Regularization, impute, log_density, rough_precision
from ..tables import standardize
from ._growth import Node, split_rows
from ._splits import SplitRules

_REACH = 0.25  # of the rows on either side
_MOST_ROWS = 500
_DOF = 20.0  # degrees of freedom, so that no outlier decides
_LEAST_GAIN = 1.0  # nats
_ROWS_AN_OUTPUT = 4  # a leaf with fewer would only vote for its own rows

_SPARSITY = Regularization(0.8, refit=True)

_Normal = tuple[Floats, Floats]


def refine_thresholds(root: Node, rules: SplitRules) -> None:
    """From the root down, move each threshold to where the leaves' models explain the rows best."""
    if root.split is None:
        return
    outputs = standardize(impute(rules.outputs, draw=False))
    models = {leaf: _fit_normal(outputs[leaf.rows]) for leaf in root.leaves()}
    for node in root.descendants():
        if node.split is None:
            continue
        if np.isfinite(node.split.threshold):
            _move(node, rules, outputs, models)
        for child, rows in zip(
            node.children, split_rows(rules.sample, node.split, node.rows), strict=True
        ):
            child.rows = rows


def _move(
    node: Node, rules: SplitRules, outputs: Floats, models: dict[Node, _Normal | None]
) -> None:
    assert node.split is not None
    old, values = node.split, rules.sample.coded[node.split.feature, node.rows]
    order = np.argsort(values)[: np.count_nonzero(values == values)]
    rows, values = node.rows[order], values[order]
    cut = int(values.searchsorted(old.threshold, "right"))
    first = max(cut - min(int(_REACH * cut), _MOST_ROWS), 1)
    last = min(cut + min(int(_REACH * (len(rows) - cut)), _MOST_ROWS), len(rows) - 1)
    allowed = rules.boundaries(values, first, last)
    if len(allowed) < 2 or cut not in allowed:
        return
    votes = np.zeros(len(outputs))
    for sign, child in zip((1, -1), node.children, strict=True):
        for leaf, members in _route(child, rows[first:last], rules):
            if (model := models[leaf]) is None:
                return
            votes[members] += sign * log_density(outputs[members] - model[0], model[1], _DOF)
    totals = np.concatenate([[0], np.cumsum(votes[rows[first:last]])])[allowed - first]
    best = allowed[np.argmax(totals + _LEAST_GAIN * (allowed == cut))]
    below, above = values[best - 1 : best + 1]
    threshold = rules.sample.covariates[old.feature].threshold_between(below, above)
    node.split = old._replace(threshold=threshold, margin=min(threshold - below, above - threshold))
    sizes = [len(members) for _, members in _route(node, node.rows, rules)]
    if len(sizes) < len(node.leaves()) or min(sizes) < rules.min_rows:
        node.split = old


def _fit_normal(rows: Floats) -> _Normal | None:
    (n, p), mean = rows.shape, rows.mean(axis=0)
    if n < _ROWS_AN_OUTPUT * p:
        return None
    covariance = (rows - mean).T @ (rows - mean) / n + 1e-9 * np.eye(p)
    return mean, rough_precision(covariance, _SPARSITY, n)


def _route(top: Node, rows: Ints, rules: SplitRules) -> list[tuple[Node, Ints]]:
    """The leaves under a node at which some of these rows arrive, with those rows."""
    found, waiting = [], [(top, rows)]
    while waiting:
        node, rows = waiting.pop()
        if len(rows) and node.split is None:
            found.append((node, rows))
        elif len(rows) and node.split is not None:
            waiting += zip(node.children, split_rows(rules.sample, node.split, rows), strict=True)
    return found
