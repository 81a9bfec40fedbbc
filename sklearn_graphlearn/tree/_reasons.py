"""What most clearly parts each leaf from its sibling: its mean, its scale or its graph."""

import numpy as np

from .._typing import Floats, Ints
from ..covariance import ridge_inverse
from ..tables import standardize
from ._tree import Tree

_MOST_ROWS = 2000  # of each side


def split_reasons(tree: Tree, rows: Floats, cells: list[Ints]) -> list[str]:
    """A reason for each leaf; an empty one for a root that was not split."""
    reasons = dict.fromkeys(tree.leaves.tolist(), "")
    for _, _, *children in tree.branches():
        if leaves := reasons.keys() & children:
            members = (np.flatnonzero(tree.leaves_under[child]) for child in children)
            sides = [np.sort(np.concatenate([cells[k] for k in some])) for some in members]
            reason = _clearest(*(rows[side[:_MOST_ROWS]] for side in sides))
            reasons |= dict.fromkeys(leaves, reason)
    return list(reasons.values())


def _clearest(left: Floats, right: Floats) -> str:
    """Compare three χ² statistics, each by its standard deviations above chance."""
    p, size = left.shape[1], len(left) * len(right) / (len(left) + len(right))
    sides = np.split(standardize(np.vstack([left, right])), [len(left)])
    variances = np.array([side.var(axis=0) for side in sides]) + 1e-12
    step = (sides[0].mean(axis=0) - sides[1].mean(axis=0)) / np.sqrt(variances.mean(axis=0))
    a, b = map(standardize, sides)
    metric = ridge_inverse(np.vstack([a, b]))
    change = metric @ (a.T @ a / len(a) - b.T @ b / len(b))
    statistics = {
        "mean": (step @ metric @ step, p),
        "scale": (np.sum(np.log(variances[0] / variances[1]) ** 2) / 2, p),
        "graph": (np.vdot(change, change.T) / 2, max(p * (p - 1) / 2, 1)),
    }
    scores = {
        name: (size * it - count) / np.sqrt(count) for name, (it, count) in statistics.items()
    }
    return max(scores, key=scores.__getitem__)
