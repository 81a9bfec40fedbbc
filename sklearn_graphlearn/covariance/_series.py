"""Take memory and volatility out of a series, so that each row is news given those before it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial.legendre import legvander
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from .._kernel import kernel
from .._typing import Bools, Floats
from ._missing import observed_mean, observed_variance, tame
from ._time import MOST_LAGS, Timeline

_MOST_STEPS, _MOST_CURVES = 48, 12
_PRICE_OF_A_LEVEL = 4  # times BIC's, since a step's place is chosen too, and a walk mimics some
_WANDERS = 0.1  # the variance of a column's changes over its own, under which it may be a price
# How fast volatility follows news, and how slowly it forgets: from none, through daily to monthly.
_RATES = (
    (0.02, 0.975),
    (0.04, 0.95),
    (0.07, 0.91),
    (0.12, 0.85),
    (0.2, 0.75),
    (0.1, 0.7),
    (0.3, 0.5),
)
_ROWS_TO_SETTLE = 5  # before which a series' volatility is unknown
_PRICE_OF_RATES = 1.0  # nats for each column
_MOST_REGIMES, _ROWS_A_REGIME = 5, 100  # of scale; more of them would mimic spells of volatility


class Dynamics(NamedTuple):
    """What a series remembers. Its methods take rows in order of time, and where series start.

    A column that grows in proportion, as a price does, is first taken as ``asinh(y / log_unit)``:
    a logarithm that allows any value. ``rates`` has a row (a, b, common) for each GARCH filter.
    """

    log_units: Floats
    mean: Floats
    scale: Floats
    coef: Floats
    ceiling: Floats
    rates: Floats

    def forward(self, values: Floats, starts: Bools) -> tuple[Floats, Floats]:
        """The innovations, and the log of each one's slope against its value."""
        rows, log_slopes = _to_logs(values, self.log_units)
        rows = np.ascontiguousarray((rows - self.mean) / self.scale)
        rows, divisors = _autoregress(rows, starts, self.coef, self.ceiling, False)
        for rates in self.rates:
            rows, deviations = _garch(rows, starts, rates, False)
            divisors *= deviations
        return rows, log_slopes - np.log(divisors * self.scale)

    def backward(self, innovations: Floats, starts: Bools) -> Floats:
        """The values that have these innovations."""
        rows = np.ascontiguousarray(innovations)
        for rates in self.rates[::-1]:
            rows = _garch(rows, starts, rates, True)[0]
        rows = self.mean + self.scale * _autoregress(rows, starts, self.coef, self.ceiling, True)[0]
        is_logged = self.log_units > 0
        rows[:, is_logged] = np.sinh(rows[:, is_logged]) * self.log_units[is_logged]
        return rows


class Parts(NamedTuple):
    """A series without its memory, as ``levels + scales·shocks``; the first two change in steps."""

    levels: Floats
    scales: Floats
    shocks: Floats


def take_apart(values: Floats, timeline: Timeline) -> tuple[Parts, Bools]:
    """The parts of each row, and whether it had enough earlier rows to be rid of its memory.

    Unlike `Dynamics.forward`, which may not look ahead, this takes no step for a burst of
    volatility, and leaves no echo of it.
    """
    dynamics, parts = fit_dynamics(tame(values)[timeline.order], timeline)
    n_unsettled = max(dynamics.coef.shape[1], _ROWS_TO_SETTLE * bool(len(dynamics.rates)))
    places = np.argsort(timeline.order)
    return Parts(*(part[places] for part in parts)), timeline.ages()[places] >= n_unsettled


def fit_dynamics(values: Floats, timeline: Timeline) -> tuple[Dynamics, Parts]:
    """Fit rows that stand in the timeline's order."""
    starts, log_units = timeline.starts, _log_units(values, timeline.starts)
    rows = tame(_to_logs(values, log_units)[0])
    mean, spread = observed_mean(rows), np.sqrt(observed_variance(rows))
    spread[spread == 0] = 1
    rows = (rows - mean) / spread
    coef, levels, drifts = _fit_memory(rows, timeline)

    def residuals(rows: Floats, ceiling: Floats) -> Floats:
        return _autoregress(np.ascontiguousarray(rows), starts, coef, ceiling, False)[0]

    rough = residuals(rows, np.full(len(mean), np.inf))
    ceiling = 1 / np.clip(observed_variance(rough[~starts | starts.all()]), 1e-12, 1)
    # A change may move the level at once or, as in a walk, drive the series towards it.
    plain, moved = residuals(rows, ceiling), residuals(rows - levels, ceiling)
    is_driven = observed_variance(plain - drifts) < observed_variance(moved)
    shocks = np.where(is_driven, plain - drifts, moved)
    levels = np.where(is_driven, drifts, levels * (1 - coef.sum(axis=1))) / _mean_sizes(shocks)
    rates, scales, shocks = _fit_scales(shocks / _mean_sizes(shocks), timeline)
    dynamics = Dynamics(log_units, mean, spread * _mean_sizes(plain), coef, ceiling, rates)
    return dynamics, Parts(levels, scales, shocks)


def _log_units(values: Floats, starts: Bools) -> Floats:
    """A hundredth of the least value of each column whose logarithm is the likelier walk, or 0."""
    least = np.nan_to_num(np.fmin.reduce(values))
    logs, follows = np.log(np.where(least > 0, values, 1)), ~starts[1:]
    if not follows.any():
        return np.zeros(len(least))
    plain, logged = (observed_variance(np.diff(it, axis=0)[follows]) for it in (values, logs))
    wanders = logged < _WANDERS * observed_variance(logs)
    return least / 100 * (wanders & (logged * np.exp(2 * observed_mean(logs)) < plain))


def _to_logs(values: Floats, units: Floats) -> tuple[Floats, Floats]:
    rows, log_slopes, is_logged = values.copy(), np.zeros(values.shape), units > 0
    rows[:, is_logged] = np.arcsinh(values[:, is_logged] / units[is_logged])
    log_slopes[:, is_logged] = -np.log(np.hypot(values[:, is_logged], units[is_logged]))
    return rows, log_slopes


def _fit_memory(rows: Floats, timeline: Timeline) -> tuple[Floats, Floats, Floats]:
    """Each column's autoregression, of one order for all; its level; and its moving intercept.

    Alone, an autoregression would take a step, an episode or a trend for memory, and erase it. So
    BIC chooses with the order as many terms of a level as each column needs.
    """
    (n, p), series = rows.shape, np.cumsum(timeline.starts) - 1
    most = min(MOST_LAGS, n // (series[-1] + 1) // 8)
    frame = pd.DataFrame(rows)
    filled = frame.ffill().fillna(0).to_numpy()
    origins = [np.zeros_like(rows)]
    if series[-1]:  # a panel's series may each have a level of their own
        origins.append(frame.groupby(series).transform("mean").fillna(0).to_numpy())
    is_used = (timeline.ages() >= most)[:, np.newaxis] & ~np.isnan(rows + np.roll(rows, 1, axis=0))
    options, grams = [], []
    for n_origins, origin in enumerate(origins):
        bases = _level_bases(filled - origin, timeline)
        options += [(origin, basis, n_origins * series[-1] * np.log(n)) for basis in bases]
        grams += _grams(filled - origin, is_used, bases, most)
    costs = np.full((p, len(options), _MOST_STEPS + 1, most + 1), np.inf)
    for j, k in np.ndindex(costs.shape[:2]):
        each = _regression_costs(grams[k][j], most, int(is_used[:, j].sum()))
        costs[j, k, : len(each)] = each + options[k][2]
    order = int(costs.min(axis=(1, 2)).sum(axis=0).argmin())

    coef, (levels, drifts) = np.zeros((p, order)), np.empty((2, n, p))
    for j in range(p):
        k, n_terms = np.unravel_index(costs[j, :, :, order].argmin(), costs.shape[1:3])
        (origin, basis, _), products = options[k], grams[k][j]
        terms = np.arange(n_terms + 1)
        both = np.r_[terms, basis.shape[1] + np.arange(order)]
        fitted = np.linalg.solve(products[np.ix_(both, both)], products[both, -1])
        drift, coef[j] = np.split(fitted, [len(terms)])
        level = np.linalg.solve(products[np.ix_(terms, terms)], products[terms, -1])
        levels[:, j] = origin[:, j] + basis[:, terms] @ level
        drifts[:, j] = origin[:, j] * (1 - coef[j].sum()) + basis[:, terms] @ drift
    return coef, levels, drifts


def _grams(rows: Floats, is_used: Bools, bases: list[Floats], most: int) -> list[list[Floats]]:
    """For each basis and column, the Gram matrix of the terms, the lags from 1 up and the value."""
    squares, grams = [basis.T @ basis for basis in bases], [list[Floats]() for _ in bases]
    for column, used in zip(rows.T, is_used.T, strict=True):
        shifted = sliding_window_view(np.pad(column, (most, 0)), len(column))
        lags = shifted[np.r_[most - 1 : -1 : -1, most]] * used
        own = lags @ lags.T
        for basis, square, found in zip(bases, squares, grams, strict=True):
            cross, unused = lags @ basis, basis[~used]
            gram = np.block([[square - unused.T @ unused, cross.T], [cross, own]])
            found.append(gram + 1e-9 * len(rows) * np.eye(len(gram)))
    return grams


def _level_bases(rows: Floats, timeline: Timeline) -> list[Floats]:
    """Sets of terms led by a constant: ever finer curves, and steps in the values or their pace."""
    n, features = len(rows), _places(timeline)
    n_leaves = int(np.clip(n // 20, 2, _MOST_STEPS + 1))
    bases = [legvander(2 * features[:, 0] / n - 1, min(_MOST_CURVES, n // 20))]
    changes = np.diff(rows, axis=0, prepend=rows[:1]) * ~timeline.starts[:, np.newaxis]
    wanders = changes.var(axis=0) < _WANDERS * rows.var(axis=0)
    for targets in [rows, changes[:, wanders]][: 1 + wanders.any()]:
        bases.append(_steps(features, targets, n_leaves, 5))
    return bases


def _steps(places: Floats, targets: Floats, n_leaves: int, fewest_rows: int) -> Floats:
    """A constant, then an indicator of one side of each of a tree's splits, the best first."""
    tree = DecisionTreeRegressor(max_leaf_nodes=n_leaves, min_samples_leaf=fewest_rows)
    nodes = tree.set_params(random_state=0).fit(places, targets).decision_path(places)
    return nodes[:, ::2].astype(float).toarray()


def _places(timeline: Timeline) -> Floats:
    """Along what a series may step: the rank of each row's time and, in a panel, its position."""
    ranks = rankdata(np.nan_to_num(timeline.times, nan=np.inf))
    return np.column_stack([ranks, np.arange(len(ranks))])[:, : 1 + (np.diff(ranks) < 0).any()]


def _regression_costs(gram: Floats, most: int, n: int) -> Floats:
    """BIC for each number of the level's terms beyond the constant, and each number of lags."""
    n_terms, log_n = len(gram) - most - 1, np.log(max(n, 8))
    factor = np.linalg.cholesky(gram)[n_terms:]
    parts = factor.T[:, :, np.newaxis] * factor.T[:, np.newaxis]
    left_over = np.cumsum(parts[::-1], axis=0)[::-1][1 : n_terms + 1]
    squares = np.cumsum(np.linalg.cholesky(left_over)[:, -1, ::-1] ** 2, axis=1)[:, ::-1]
    sizes = _PRICE_OF_A_LEVEL * np.arange(n_terms)[:, np.newaxis] + np.arange(most + 1)
    return n * np.log(squares) + log_n * sizes


def _fit_scales(residuals: Floats, timeline: Timeline) -> tuple[Floats, Floats, Floats]:
    """Explain the sizes by volatility or by a few steps: return the rates, steps and what is left.

    A filter would follow a lasting change of scale too, and so erase it.
    """
    (n, p), sizes = residuals.shape, np.abs(residuals)
    rates, filtered, least = _fit_volatility(residuals, timeline.starts)
    best = rates, np.ones((n, p)), filtered
    roots, most = np.sqrt(np.nan_to_num(sizes, nan=1)), min(2 + n // _ROWS_A_REGIME, _MOST_REGIMES)
    steps = _steps(_places(timeline), roots, most, 10)
    for n_regimes in range(2, steps.shape[1] + 1):
        regimes = steps[:, :n_regimes] @ 2 ** np.arange(n_regimes)
        scales = pd.DataFrame(sizes).groupby(regimes).transform("mean").to_numpy()
        scales = np.where(scales > 1e-12, scales, 1)
        cost = np.log(scales).mean() + (n_regimes - 1) * (1 + 2 * np.log(n) / p) / n
        if cost < least:
            least, best = cost, (rates[:0], scales, residuals / scales)
    return best


def _fit_volatility(residuals: Floats, starts: Bools) -> tuple[Floats, Floats, float]:
    """The rates of a shared filter and of each column's own, if they pay; what is left; its cost.

    The cost is that of a value under Laplace's likelihood, which no outlier decides. With no filter
    it is zero.
    """
    chosen, total = [], 0.0
    for common in 1.0, 0.0:
        residuals = np.ascontiguousarray(residuals / _mean_sizes(residuals))
        candidates = np.array([(*rates, common) for rates in _RATES])
        costs = [
            np.mean(np.log(_mean_sizes(rows)) + np.log(deviations).mean(axis=0))
            for rows, deviations in (_garch(residuals, starts, it, False) for it in candidates)
        ]
        if len(residuals) * min(costs) < -_PRICE_OF_RATES:
            chosen.append(candidates[np.argmin(costs)])
            residuals, total = _garch(residuals, starts, chosen[-1], False)[0], total + min(costs)
    return np.reshape(chosen, (-1, 3)), residuals, total


def _mean_sizes(rows: Floats) -> Floats:
    sizes = observed_mean(np.abs(rows))
    return np.where(sizes > 1e-12, sizes, 1)


@kernel
def _autoregress(
    rows: Floats, starts: Bools, coef: Floats, ceiling: Floats, inverse: bool
) -> tuple[Floats, Floats]:
    """Subtract each value's forecast or, ``inverse``, add it; return the divisors used too.

    A missing value is replaced by its forecast, and one before a series' start by the mean. The
    errors that follow are larger, up to ``ceiling`` times in variance, and are divided by as much.
    """
    (n, p), order = rows.shape, coef.shape[1]
    result, divisors = np.empty((n, p)), np.empty((n, p))
    filled, doubts = np.empty((n, p)), np.empty((n, p))
    age = 0
    for t in range(n):
        age = 0 if starts[t] else age + 1
        for j in range(p):
            forecast, variance = 0.0, 1.0
            for lag in range(1, order + 1):
                weight = coef[j, lag - 1]
                if lag <= age:
                    forecast += weight * filled[t - lag, j]
                variance += weight**2 * (doubts[t - lag, j] if lag <= age else ceiling[j])
            variance = min(variance, ceiling[j])
            divisors[t, j] = divisor = np.sqrt(variance)
            value = forecast + divisor * rows[t, j] if inverse else rows[t, j]
            result[t, j] = value if inverse else (value - forecast) / divisor
            filled[t, j], doubts[t, j] = (forecast, variance) if np.isnan(value) else (value, 0.0)
    return result, divisors


@kernel
def _garch(rows: Floats, starts: Bools, rates: Floats, inverse: bool) -> tuple[Floats, Floats]:
    """Divide by s = 1 + a·(|previous value| − 1) + b·(previous s − 1) or, ``inverse``, multiply.

    If the rates are ``common``, the previous row's mean size stands for each of its values.
    """
    (n, p), (a, b, common) = rows.shape, rates
    result, deviations = np.empty((n, p)), np.empty((n, p))
    now, sizes = np.ones(p), np.empty(p)
    for t in range(n):
        total = 0.0
        for j in range(p):
            deviations[t, j] = now[j] = 1.0 if starts[t] else now[j]
            result[t, j] = rows[t, j] * now[j] if inverse else rows[t, j] / now[j]
            value = result[t, j] if inverse else rows[t, j]
            sizes[j] = now[j] if np.isnan(value) else abs(value)
            total += sizes[j]
        for j in range(p):
            now[j] = 1 + a * ((total / p if common else sizes[j]) - 1) + b * (now[j] - 1)
    return result, deviations
