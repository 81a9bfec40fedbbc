"""Prediction intervals, from the errors of a path's folds.

For a quantity, each error is divided by the size expected of it. This is normalised conformal
prediction (Papadopoulos, Gammerman and Vovk 2008; Lei et al. 2018), with the folds' errors in place
of those of a set that is held back.

For rates and proportions, intervals narrow as the exposure grows.
With V the family's variance at the predicted mean and w the exposure, a new row's variance is
φ·V / w + κ·V². The first term is the chance of counting. The second is what no exposure removes:
the error of the mean, and the row's own effect, as in a negative binomial or beta-binomial model.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.optimize import minimize
from sklearn.ensemble import RandomForestRegressor

from .._grouping import sum_by
from .._process import keep_start_method
from .._typing import Floats, Ints
from .._validation import check_sample_weight
from ..posterior import BINOMIAL, POISSON
from ..selection import Events, Split, look_up
from ..tables import sort_columns

_MOST_FORESTS, _TREES_A_FOREST = 5, 20
_ROWS_A_TREE = 1500
_ROWS_A_LEAF = 15
_LEAST_SIZE = 0.02  # as a share of the mean size, so that a run of exact fits divides nothing by 0
_TINY = 1e-12


class ErrorModel:
    """The size of a model's errors as a function of the row, and their quantiles in that unit.

    Random forests predict the absolute error from a row's numbers and its prediction. Each leaves
    out a fold and judges that fold's errors, so rows of one group cannot vouch for each other.
    They are grown on first use. Where no target is negative, no bound is.

    ``predicted`` has the test rows of each of the ``splits`` in turn; the other arrays, all rows.
    """

    def __init__(
        self,
        features: Floats,
        y: Floats,
        weights: Floats,
        originals: Ints,
        splits: Sequence[Split],
        predicted: Floats,
    ) -> None:
        tests = [test for _, test in splits]
        rows, first = np.unique(np.concatenate(tests), return_index=True)
        weights = sum_by(originals, weights, len(y))  # a copy's error is no new one
        rows, first = rows[weights[rows] > 0], first[weights[rows] > 0]
        self._lowest = 0 if y[rows].min() >= 0 else -np.inf
        self._inputs = np.column_stack([features[rows], predicted[first]])
        self._errors, self._weights = y[rows] - predicted[first], weights[rows] / weights.max()
        folds = np.repeat(np.arange(len(tests)), [len(test) for test in tests])[first]
        folds = np.unique(folds, return_inverse=True)[1]
        self._folds = (folds if folds.any() else np.arange(len(folds))) % _MOST_FORESTS

    @keep_start_method()
    def interval(self, features: Floats, predicted: Floats, coverage: float) -> Floats:
        """Return the lower and upper bounds of new rows, of shape (n_rows, 2)."""
        forests, ratios = self._calibration
        # A new error is one more among those seen; and the quantile rounds up, by half a rank.
        count = self._weights.sum() ** 2 / np.square(self._weights).sum()
        level = min(((1 + coverage) / 2 * (count + 1) - 0.5) / count, 1)
        below, above = (
            np.quantile(side, level, weights=self._weights, method="inverted_cdf")
            for side in (-ratios, ratios)
        )
        inputs = self._standardize(np.column_stack([features, predicted]))
        sizes = np.mean([forest.predict(inputs) for forest in forests], axis=0)
        bounds = predicted[:, None] + np.outer(sizes + _LEAST_SIZE, [-below, above])
        return bounds.clip(min=self._lowest)

    @cached_property
    def _calibration(self) -> tuple[list[RandomForestRegressor], Floats]:
        """The forests, and each error over the size that was expected of it."""
        inputs, sizes = self._standardize(self._inputs), np.abs(self._errors)
        sizes = (sizes / (sizes.mean() or 1)).astype(np.float32)  # or rounding would break ties
        forests, expected = [], np.empty(len(sizes))
        for fold in range(self._folds.max() + 1):
            own = self._folds == fold
            others = own if own.all() else ~own
            forest = RandomForestRegressor(
                _TREES_A_FOREST,
                min_samples_leaf=_ROWS_A_LEAF,
                max_features=0.7,
                max_samples=min(_ROWS_A_TREE, int(others.sum())),
                random_state=fold,
            )
            forests.append(forest.fit(inputs[others], sizes[others]))
            expected[own] = forest.predict(inputs[own])
        return forests, self._errors / (expected + _LEAST_SIZE)

    def _standardize(self, inputs: Floats) -> Floats:
        """Bring columns in any unit into the range in which the trees' float32 tells them apart."""
        known = np.ma.masked_invalid(self._inputs)
        scaled = (inputs - known.mean(axis=0).filled(0)) / (known.std(axis=0).filled(0) + 1e-300)
        order = sort_columns(self._inputs)  # since the trees draw columns by their positions
        return scaled[:, order].clip(-1e6, 1e6).astype(np.float32)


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
