"""What the classifiers' losses share: each row carries its sign, and its score is a margin."""

from typing import Any

import numpy as np

from .._typing import Floats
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
