"""What `RegularizationPath` gets from a network lasso estimator: warm fits on prepared rows."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from ._problem import LinearProblem


class LinearPathFitter:
    """Fits at any alpha on rows that are checked, scaled and placed on their graph just once."""

    def __init__(self, template: Any, problem: LinearProblem) -> None:
        self._template, self._problem = template, problem

    @cached_property
    def alpha_critical(self) -> float:
        """The alpha from which on every component is in consensus."""
        return self._critical_alpha(self._template.penalty)

    def alpha_range(self) -> tuple[float, float]:
        """Return the alphas of nearly separate models, and of consensus."""
        low = self._problem.typical_pull() / 20
        if self._template.penalty == "laplacian":  # never quite there, but close
            high = 1000 * self._critical_alpha("l2")
        else:
            high = self.alpha_critical
        return (min(low, high / 100), high) if high > 0 else (low, 100 * low)

    def _critical_alpha(self, penalty: str) -> float:
        """Round the estimate up to a fixed ladder, so that its noise does not shift the grid."""
        estimate = self._problem.critical_alpha(penalty, self._template.n_jobs)
        return float(2 ** (np.ceil(4 * np.log2(estimate)) / 4)) if estimate else 0.0

    def hold_out(self, X: Any) -> None:
        """Place rows that every fit will be scored on, and that will not change, just once."""
        self._template._held_out = (X, *self._template._place(X))

    def fit(self, alpha: float, init: Any = None) -> Any:
        """Return a new fitted estimator, solved from the primal and dual of an earlier one."""
        estimator = copy(self._template)
        estimator.alpha = alpha
        estimator._results = estimator._solve(
            self._problem, None if init is None else init._results
        )
        return estimator
