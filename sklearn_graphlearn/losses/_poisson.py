"""The loss of a Poisson regression at each node."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload
from scipy.special import xlogy

from .._typing import Floats
from ._smooth import LossKind, SmoothLoss, expand
from ._target import TargetLoss, dual_step


class PoissonRule(NamedTuple):
    """Selects the Poisson deviance's step on a dual."""

    unused: int = 0


class Poisson(TargetLoss):
    """The Poisson deviance of each node's rows, under a log link.

    .. math:: f_i(x) = \\sum_{r \\text{ at } i} 2 s_r (y_r \\log(y_r / \\mu_r) - y_r + \\mu_r)
        + \\sum_k \\text{ridge}_k x_k^2, \\qquad \\mu_r = \\exp(a_r \\cdot x)

    The parameters are those of :class:`LeastSquares`. The targets y_r ≥ 0 are rates, and the
    weights s_r their exposures.

    Examples
    --------
    Six events in three years, and none in one, fuse to a rate of 1.5:

    >>> import numpy as np
    >>> from sklearn_graphlearn import Graph, losses, solve_network_lasso
    >>> loss = losses.Poisson([[1.0], [1.0]], [2, 0], nodes=[0, 1], n_nodes=2, weights=[3, 1])
    >>> np.exp(solve_network_lasso(loss, Graph.chain(2), alpha=5.0).x).round(2).ravel()
    array([1.5, 1.5])
    """

    smooth = SmoothLoss(LossKind.POISSON.value)
    rule = PoissonRule()

    def _measure(self) -> tuple[float, float]:
        if (self._targets < 0).any():
            raise ValueError("targets must not be negative: they are counts or rates.")
        if not (events := self._weights @ self._targets):
            return 0.0, 1.0
        level = np.log(events / self._weights.sum())
        deviance = self._weights @ self._unit_loss(level, self._targets)
        return float(level), float(np.clip(np.sqrt(deviance / events), 1e-3, 1))

    def _unit_loss(self, scores: Floats, targets: Floats) -> Floats:
        least = 2 * (targets - xlogy(targets, targets))
        return np.maximum(expand(self.smooth, scores, targets)[0] - least, 0)

    def _unit_gap(self, scores: Floats, targets: Floats, shares: Floats) -> Floats:
        return self._unit_loss(scores, np.maximum(targets - shares / 2, 0))

    def _row_curvatures(self) -> Floats:
        return self._weights * (self._targets + np.exp(self._baseline))

    def _present_curvatures(self) -> Floats:
        return 2 * self._weights * self._targets - self.memory


@overload(dual_step, jit_options={"forceinline": True, "error_model": "numpy"})
def _poisson_step(rule: Any, dual: Any, score: Any, leverage: Any, target: Any, weight: Any) -> Any:
    def step(rule: Any, dual: Any, score: Any, leverage: Any, target: Any, weight: Any) -> Any:
        # Newton's method for the score z = rest + pull · (target − exp(z)).
        rest, pull = score - leverage * dual, 2 * leverage * weight
        if pull == 0:
            return 0.0
        for attempt in range(50):
            rate = np.exp(score)
            change = (rest + pull * (target - rate) - score) / (1 + pull * rate)
            if abs(change) < 0.03:
                break
            if attempt or abs(change) < 0.5:
                score += change
            else:  # from afar it would crawl or overflow: u = z + log(pull) solves u + exp(u) = sum
                total = rest + pull * target + np.log(pull)
                score = (total if total < 1 else np.log(total)) - np.log(pull)
        return 2 * weight * (target - rate * (1 + change))

    return step if rule.instance_class is PoissonRule else None
