"""Prediction intervals for rates and proportions, which narrow as the exposure grows.

With V the family's variance at the predicted mean and w the exposure, a new row's variance is
φ·V / w + κ·V². The first term is the chance of counting. The second is what no exposure removes:
the error of the mean, and the row's own effect, as in a negative binomial or beta-binomial model.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from .._typing import Floats, Ints
from .._validation import check_sample_weight
from ..posterior import BINOMIAL, POISSON
from ..selection import Events, look_up

_TINY = 1e-12


class EventErrors(NamedTuple):
    """φ and κ, for a model of ``events``."""

    events: Events
    counting: float
    lasting: float | None  # None where the posterior gives it, row by row

    @classmethod
    def of_split_events(cls, events: Events) -> Self:
        """Folds that split events say nothing of overdispersion, but the posterior does."""
        return cls(events, events.unit or 1.0, None)

    @classmethod
    def of_held_out_rows(cls, events: Events, rows: Ints, predicted: Floats) -> Self:
        """Match the squared errors of those rows. Whole events vary no less than by chance."""
        is_seen = events.exposures[rows] > 0
        rows, predicted = rows[is_seen], predicted[is_seen]
        slopes = _variances(events, predicted)
        squares = np.square(events.rates[rows] - predicted) + _TINY * slopes**2
        terms = np.column_stack([slopes / events.exposures[rows], slopes**2])
        alone = squares.sum() / terms.sum(axis=0)  # about what each would be without the other

        def normal_deviance(log_shares: Floats) -> float:
            variances = terms @ (alone * np.exp(log_shares))
            return float(np.mean(np.log(variances) + squares / variances))

        bounds = (np.log(events.unit / alone[0] if events.unit else _TINY), None), (-20, None)
        shares = np.exp(minimize(normal_deviance, [-1, -1], bounds=bounds).x)
        return cls(events, *(alone * shares).tolist())

    def interval(self, fitted: Any, X: Any, coverage: float, sample_weight: Any) -> Floats:
        """Return quantiles of a gamma or beta distribution with that variance, in whole events."""
        _, seen, is_binomial, unit = self.events
        means = expected_target(fitted, X)[:, None]
        given = np.median(seen[seen > 0]) if sample_weight is None else sample_weight
        exposures = check_sample_weight(given, len(means))[:, None]
        if not exposures.all():
            raise ValueError(f"Row {exposures.argmin()} has no exposure, and so no rate. Drop it.")
        lasting = look_up(fitted, "_new_row_variances")(X) if self.lasting is None else self.lasting
        slopes, levels = _variances(self.events, means), np.array([1 - coverage, 1 + coverage]) / 2
        ratios = self.counting / exposures + np.reshape(lasting, (-1, 1)) * slopes  # variance / V
        if is_binomial:
            sizes = np.maximum(1 / ratios - 1, _TINY)
            bounds = stats.beta.ppf(levels, sizes * means + _TINY, sizes * (1 - means) + _TINY)
        else:
            bounds = stats.gamma.ppf(levels, means / ratios + _TINY, scale=ratios)
        if unit:
            bounds = np.rint(bounds * exposures / unit) * unit / exposures
        return bounds.clip(max=1) if is_binomial else bounds


def expected_target(fitted: Any, X: Any) -> Floats:
    """Return a regressor's predictions, or the proportions that a classifier expects."""
    if hasattr(fitted, "predict_proba"):
        return fitted.predict_proba(X)[:, -1]
    return np.ravel(fitted.predict(X))


def _variances(events: Events, means: Floats) -> Floats:
    return np.maximum((BINOMIAL if events.is_binomial else POISSON).variance(means), 1e-100)
