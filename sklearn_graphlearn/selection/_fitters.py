"""Fit one estimator on one set of rows at many alphas, as cheaply as the estimator allows."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ._wrappers import fit_wrappers, innermost, rewrap


class PathFitter:
    """Does the work that all alphas share: the wrappers', and the estimator's ``prepare_path``.

    What that returns has ``alpha_range()`` and ``fit(alpha, init)``, and may have ``hold_out(X)``.
    A network lasso's has an attribute ``alpha_critical``, and takes an infinite alpha.

    Attributes
    ----------
    template : estimator
        A clone of the estimator, whose transformers are fitted.
    """

    def __init__(self, estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        self.template = clone(estimator)
        X, y, fit_params = fit_wrappers(self.template, X, y, fit_params)
        inner = innermost(self.template)
        if hasattr(inner, "prepare_path"):
            self._inner = inner.prepare_path(X, y, **fit_params)
        else:
            self._inner = _Refitter(inner, X, y, fit_params)

    @property
    def alpha_critical(self) -> float:
        """The alpha from which on a network lasso is in consensus; NaN for other estimators."""
        return getattr(self._inner, "alpha_critical", np.nan)

    def alpha_range(self) -> tuple[float, float]:
        """Return the smallest and the largest alpha worth trying."""
        return self._inner.alpha_range()

    def hold_out(self, X: Any) -> None:
        """Tell an estimator that gets them unchanged the rows on which its fits will be scored."""
        if hasattr(self._inner, "hold_out") and innermost(self.template) is self.template:
            self._inner.hold_out(X)

    def fit(self, alpha: float, init: Any = None) -> Any:
        """Return a new fitted estimator; ``init`` is one that this method returned before."""
        return rewrap(self.template, self._inner.fit(alpha, innermost(init)))


class _Refitter:
    """Clone and fit at each alpha, for an estimator that has no ``prepare_path``."""

    def __init__(self, estimator: Any, X: Any, y: Any, fit_params: dict[str, Any]) -> None:
        self._estimator, self._data, self._fit_params = estimator, (X, y), fit_params

    def alpha_range(self) -> tuple[float, float]:
        if not hasattr(self._estimator, "alpha_range"):
            raise TypeError(
                f"{type(self._estimator).__name__} has no alpha_range(X, y) method to say which "
                "alphas are worth trying. Pass a list of them as alphas=."
            )
        return self._estimator.alpha_range(*self._data, **self._fit_params)

    def fit(self, alpha: float, init: Any = None) -> Any:
        return clone(self._estimator).set_params(alpha=alpha).fit(*self._data, **self._fit_params)
