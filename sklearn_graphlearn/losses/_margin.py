"""Losses of a margin, which is a row's score times its class: the hinge, and the logistic loss."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from scipy.special import entr

from .._typing import Floats
from ._pinball import KinkedLoss, PinballRule
from ._smooth import LossKind, SmoothLoss
from ._target import TargetLoss, dual_step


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


class LogisticRule(NamedTuple):
    """Selects the logistic loss's step on a dual."""

    unused: int = 0


class Logistic(MarginLoss):
    """The logistic loss on each node's rows.

    .. math:: f_i(x) = \\sum_{r \\text{ at } i} s_r \\log(1 + \\exp(-y_r \\, a_r \\cdot x))
        + \\sum_k \\text{ridge}_k x_k^2

    The parameters are those of :class:`LeastSquares`, with ``signs`` y_r = ±1 for its targets.

    Examples
    --------
    Three of the four rows are positive, so the fused score is log 3:

    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.Logistic([[1.0]] * 4, [1, 1, 1, -1], nodes=[0, 0, 1, 1], n_nodes=2)
    >>> solve_network_lasso(loss, Graph.chain(2), alpha=1.0).x.round(2).ravel()
    array([1.1, 1.1])
    """

    smooth = SmoothLoss(LossKind.LOGISTIC.value)
    rule = LogisticRule()

    def _unit_gap(self, scores: Floats, targets: Floats, shares: Floats) -> Floats:
        shares = shares.clip(0, 1)
        return self._unit_loss(scores, targets) + shares * scores - entr(shares) - entr(1 - shares)


@overload(dual_step, jit_options={"forceinline": True, "error_model": "numpy"})
def _logistic_step(
    rule: Any, dual: Any, score: Any, leverage: Any, target: Any, weight: Any
) -> Any:
    def step(rule: Any, dual: Any, score: Any, leverage: Any, target: Any, weight: Any) -> Any:
        # Newton's method for the margin m = rest + leverage · weight · sigmoid(−m). It converges
        # from zero, where the sigmoid changes its bend, so a step that would cross zero ends there.
        rest = score - leverage * dual
        for _ in range(50):
            share = 1 / (1 + np.exp(score))
            slope = weight * share * (1 - share)
            change = (rest + leverage * weight * share - score) / (1 + leverage * slope)
            dual = weight * share - slope * change
            if abs(change) < 0.03:
                break
            score = 0.0 if score * (score + change) < 0 else score + change
        return min(max(dual, 0.0), weight)

    return step if rule.instance_class is LogisticRule else None
