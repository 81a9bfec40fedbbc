"""The one definition of each row loss: its value, slope and curvature at a row's score.

`expand` takes arrays in NumPy, as the solver and the path call it, and numbers in a kernel, as the
search for regions does. To add a loss, give it a member of `LossKind` and a branch there.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

_LARGEST_SCORE = 300.0  # its exponential can still be weighted, squared and summed
_in_kernels_too = register_jitable(forceinline=True, error_model="numpy")


class LossKind(IntEnum):
    """The losses of the linear estimators."""

    SQUARED = 0
    LOGISTIC = 1  # the responses are ±1 ...
    HINGE = 2  # ... and here too
    POISSON = 3
    PINBALL = 4


class SmoothLoss(NamedTuple):
    """A row's loss, with any kink rounded off so that Newton's method and its intervals apply."""

    kind: int  # the value of a `LossKind`; Numba takes long to type an enum, at every call
    quantile: float = 0.5
    bandwidth: float = 1.0  # of the logistic kernel that rounds a kink

    @property
    def is_margin(self) -> bool:
        """Whether the responses are classes, whose noise is known and whose scores have no unit."""
        return self.kind in (LossKind.LOGISTIC, LossKind.HINGE)

    @property
    def saturates(self) -> bool:
        """Whether the curvature vanishes where a model fits best, as for a class or no count."""
        return self.is_margin or self.kind == LossKind.POISSON


@_in_kernels_too
def expand(loss: SmoothLoss, score: Any, response: Any) -> tuple[Any, Any, Any]:
    """Return the loss of a row of weight 1, up to a constant, and its first two derivatives."""
    if loss.kind == LossKind.SQUARED:
        return (score - response) ** 2, 2 * (score - response), 2.0
    if loss.kind == LossKind.POISSON:
        rate = np.exp(np.minimum(score, _LARGEST_SCORE))
        return 2 * (rate - response * score), 2 * (rate - response), 2 * rate
    if loss.kind == LossKind.PINBALL:
        value, slope, curvature = _softplus(score - response, loss.bandwidth)
        return value + loss.quantile * (response - score), slope - loss.quantile, curvature
    knee, bandwidth = (1.0, loss.bandwidth) if loss.kind == LossKind.HINGE else (0.0, 1.0)
    value, slope, curvature = _softplus(knee - response * score, bandwidth)
    return value, -response * slope, curvature


@_in_kernels_too
def _softplus(excess: Any, bandwidth: float) -> tuple[Any, Any, Any]:
    """A smooth max(excess, 0), and its first two derivatives."""
    tail = np.exp(-np.abs(excess) / bandwidth)
    lesser = tail / (1 + tail)
    value = np.maximum(excess, 0.0) + bandwidth * np.log1p(tail)
    return value, np.abs((excess > 0) - lesser), lesser * (1 - lesser) / bandwidth
