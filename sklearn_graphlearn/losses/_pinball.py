"""The loss of a quantile regression at each node."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from .._typing import Floats
from ._scale import Scale
from ._smooth import LossKind, SmoothLoss, expand
from ._target import TargetLoss, dual_step

_KINK_STEP = 0.45  # a row's step, in units of the usual force over its distance from the kink
_KINK_WIDTH = 0.35  # the least such distance, in units of the spread and the solver's nearness
_FAR = 3.0  # spreads


class PinballRule(NamedTuple):
    """Selects the pinball loss's step on a dual."""

    quantile: float


class KinkedLoss(TargetLoss):
    """ℓ = max(q·e, (q − 1)·e), where e is the target less the score."""

    rule: PinballRule
    has_kink = True
    temperatures = tuple(0.25 ** np.arange(16))

    def split_steps(self, copies: Floats, nearness: float) -> Floats:
        distances = np.abs(copies - self._targets) / self._spread + _KINK_WIDTH * nearness
        # A row off its kink is straight, and should not keep the models from sliding. But a wild
        # target's step must stay in proportion to its distance, or a move would overshoot it.
        softness = 1 + np.minimum(distances, _FAR)
        return _KINK_STEP * self._usual_pulls() / (self._spread * distances * softness)

    def _unit_loss(self, scores: Floats, targets: Floats) -> Floats:
        errors = targets - scores
        return np.maximum(self.rule.quantile * errors, (self.rule.quantile - 1) * errors)

    def _unit_gap(self, scores: Floats, targets: Floats, shares: Floats) -> Floats:
        errors = targets - scores
        return np.abs((self.rule.quantile - (errors < 0) - shares) * errors)

    def _smoothed(self, scores: Floats, targets: Floats, temperature: float) -> Floats:
        return expand(self.smooth._replace(bandwidth=temperature), scores, targets)[0]


class Pinball(KinkedLoss):
    """The pinball loss on each node's rows, whose minimiser is a quantile q of their targets.

    .. math:: f_i(x) = \\sum_{r \\text{ at } i} s_r \\max(q \\, e_r, (q - 1) \\, e_r)
        + \\sum_k \\text{ridge}_k x_k^2, \\qquad e_r = y_r - a_r \\cdot x

    The parameters are those of :class:`LeastSquares`, and ``quantile``, between 0 and 1.

    Examples
    --------
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.Pinball([[1.0]] * 3, [1, 1000, 2], nodes=[0, 1, 2], n_nodes=3, quantile=0.5)
    >>> solve_network_lasso(loss, Graph.chain(3), alpha=1.0).x.round(2).ravel()
    array([2., 2., 2.])
    """

    def __init__(
        self,
        design: Any,
        targets: Any,
        nodes: Any,
        n_nodes: int,
        *,
        quantile: float = 0.5,
        weights: Any = None,
        ridge: Any = 0.0,
    ) -> None:
        if not 0 < quantile < 1:
            raise ValueError(f"quantile must lie strictly between 0 and 1; got {quantile}.")
        self.rule = PinballRule(float(quantile))
        self.smooth = SmoothLoss(LossKind.PINBALL.value, float(quantile))
        super().__init__(design, targets, nodes, n_nodes, weights=weights, ridge=ridge)

    def _measure(self) -> tuple[float, float]:
        return median_and_spread(self._targets, self._weights)

    @cached_property
    def scale(self) -> Scale:
        scale = super().scale  # whose distance is what moves a score by the spread
        return scale._replace(
            extent=scale.distance * np.abs(self._targets).max(initial=0) / self._spread
        )

    def _row_curvatures(self) -> Floats:
        # The density of logistic errors at their quantile.
        return self._weights * self.rule.quantile * (1 - self.rule.quantile) / self._spread


def median_and_spread(values: Floats, weights: Floats) -> tuple[float, float]:
    """Return the weighted median, and the median distance from it of the values that differ."""
    median = float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
    distances, weights = np.abs(values - median), weights * (values != median)
    if not weights.any():
        return median, abs(median) or 1.0
    return median, float(np.quantile(distances, 0.5, weights=weights, method="inverted_cdf"))


@overload(dual_step, jit_options={"forceinline": True, "error_model": "numpy"})
def _pinball_step(rule: Any, dual: Any, score: Any, leverage: Any, target: Any, weight: Any) -> Any:
    def step(rule: Any, dual: Any, score: Any, leverage: Any, target: Any, weight: Any) -> Any:
        most = rule.quantile * weight
        return min(max(dual + (target - score) / leverage, most - weight), most)

    return step if rule.instance_class is PinballRule else None
