"""Losses of a margin, which is a row's score times its class: their base, and the SVM's hinge."""

from typing import Any

import numpy as np

from .._typing import Floats
from ._pinball import KinkedLoss, PinballRule
from ._smooth import LossKind, SmoothLoss
from ._target import TargetLoss


class MarginLoss(TargetLoss):
    """A loss of the margin ``sign · row · x``. The rows take in their signs, which become 1."""

    def __init__(
        self,
        design: Any,
        signs: Any,
        nodes: Any,
        n_nodes: int,
        *,
        weights: Any = None,
        ridge: Any = 0.0,
    ) -> None:
        super().__init__(design, signs, nodes, n_nodes, weights=weights, ridge=ridge)
        if (np.abs(self._targets) != 1).any():
            raise ValueError("signs must be -1 or +1.")
        self._design *= self._targets[:, None]
        self._targets[:] = 1

    def _measure(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _row_curvatures(self) -> Floats:
        return self._weights / 4


class Hinge(MarginLoss, KinkedLoss):
    """The hinge loss on each node's rows.

    .. math:: f_i(x) = \\sum_{r \\text{ at } i} s_r \\max(0, 1 - y_r \\, a_r \\cdot x)
        + \\sum_k \\text{ridge}_k x_k^2

    The parameters are those of :class:`LeastSquares`, with ``signs`` y_r = ±1 for its targets.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.Hinge([[2.0], [-4.0]], [1, -1], nodes=[0, 1], n_nodes=2, ridge=0.1)
    >>> solve_network_lasso(loss, Graph.chain(2), alpha=1.0).x.round(2).ravel()
    array([0.5, 0.5])
    """

    smooth = SmoothLoss(LossKind.HINGE.value)
    rule = PinballRule(1.0)  # a margin pays for falling short of 1, and not for passing it
