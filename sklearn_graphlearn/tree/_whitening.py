"""Make a node's rows as nearly independent and spherical as the split test assumes."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from .._kernel import kernel
from .._typing import Bools, Floats, Ints
from ..tables import standardize

_CLIP = 2.2  # standard deviations
_BURST_ROWS = 31  # the window over which volatility is evened out


class TimeOrders(NamedTuple):
    """Orders in which rows may follow each other, and where in each the next series starts."""

    orders: Ints
    starts: Bools


class Innovations(NamedTuple):
    """Whitened rows, less what their predecessors predict.

    ``steady`` is ``values`` with bursts of volatility evened out too. ``time_order`` is that in
    which the rows were autocorrelated, or None if they were not; ``efficiency`` is what one row
    then tells about a covariance, in independent rows. ``bursts`` is the order in which their
    volatility persisted, if any.
    """

    values: Floats
    steady: Floats
    time_order: Ints | None
    efficiency: float
    bursts: Ints | None

    @property
    def is_serial(self) -> bool:
        """Whether the autocorrelation matters, and is no accident of the lax test for it."""
        return self.efficiency < 0.9


def memory_length(n_rows: int) -> int:
    """The lag beyond which likeness is put down to a lasting change, not to autocorrelation."""
    return min(max(n_rows // 10, 4), 25)


def whiten(rows: Floats) -> Floats:
    """Decorrelate centred rows, only partly where they are too few to tell how.

    The symmetric root keeps each column close to its output, so that a sparse change stays sparse.
    """
    n, p = rows.shape
    ridge = (np.vdot(rows, rows) / rows.size or 1.0) * max((2 * p / n) ** 2, 1e-10)
    variances, axes = np.linalg.eigh((rows.T @ rows if p <= n else rows @ rows.T) / n)
    root = axes / np.sqrt(variances + ridge) @ axes.T
    return rows @ root if p <= n else root @ rows


def length_ranks(rows: Floats) -> Floats:
    """The normal quantile of each row's rank by length, with variance 1."""
    quantiles, ranks = ndtri((np.arange(len(rows)) + 0.5) / len(rows)), np.empty(len(rows))
    ranks[np.argsort(np.einsum("ij,ij->i", rows, rows))] = quantiles / quantiles.std()
    return ranks


def normalize_lengths(white: Floats) -> Floats:
    """Give whitened rows a normal sample's lengths over √p, and clip the rare large entries."""
    p = white.shape[1]
    lengths = np.maximum(1 - 2 / (9 * p) + length_ranks(white) * np.sqrt(2 / (9 * p)), 0.01) ** 1.5
    # An outlier has distorted the first whitening; on the sphere it no longer can.
    directions = _to_length(white, 1.0)
    rows = _to_length(whiten(directions - np.ones(len(white)) @ directions / len(white)), lengths)
    return np.clip(rows, -_CLIP / np.sqrt(p), _CLIP / np.sqrt(p), out=rows)


def _to_length(rows: Floats, lengths: Floats | float) -> Floats:
    return rows * (lengths / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-200))[:, np.newaxis]


def innovations(rows: Floats, time_orders: TimeOrders) -> Innovations:
    """Whiten ``rows``, after filtering out their serial dependence in any one of ``time_orders``.

    Dependence is measured by comparing lag 1 with a longer lag. A step or a trend makes rows
    alike at both, so that it is left for the split test to find.
    """
    standard, efficiency = standardize(rows), 1.0
    white = steady = whiten(standard)
    # A persistent common factor shows before whitening, and anything else after it. The level is
    # lax because a needless filter does little harm.
    orders, time_order = time_orders.orders, None
    if (found := _find_time_order([standard, white], orders, 0.05)) is not None:
        time_order = orders[found]
        series = white if len(rows) >= 30 * rows.shape[1] else standard
        series[time_order], efficiency = _filter(series[time_order], time_orders.starts[found])
        standard = standardize(series)
        white = steady = whiten(standard)

    sizes, bursts = np.abs(standard), None
    if (found := _find_time_order([sizes - sizes.mean(axis=0)], orders, 1e-4)) is not None:
        bursts = orders[found]
        standard[bursts] /= uniform_filter1d(sizes[bursts], _BURST_ROWS, axis=0) + 1e-3
        steady = whiten(standardize(standard))
    return Innovations(white, steady, time_order, efficiency, bursts)


def _find_time_order(versions: list[Floats], orders: Ints, level: float) -> int | None:
    """In which order some version of the rows is most clearly persistent, if one is."""
    n = orders.shape[1]
    if len(orders) == 0 or n < 16:
        return None
    evidence = np.max([_persistence(rows, orders, memory_length(n)) for rows in versions], axis=0)
    return int(evidence.argmax()) if evidence.max() > -ndtri(level / len(orders)) else None


def _filter(series: Floats, starts: Bools) -> tuple[Floats, float]:
    """The residuals of a first-order autoregression, and the efficiency that it implies."""
    lag, follows = memory_length(len(series)), ~starts[1:]
    axes = _persistent_axes(series, lag)
    factors = series @ axes
    rest = series - factors @ axes.T
    predicted = factors[:-1] * _autocorrelations(factors, starts, lag, pool=False) @ axes.T
    predicted += rest[:-1] * _autocorrelations(rest, starts, lag, pool=True)
    later = series[1:][follows]
    residuals = later - predicted[follows]
    kept = min(np.sum(residuals**2) / (np.sum(later**2) or 1.0), 1.0)  # 1 − ρ²
    filtered = series * np.sqrt(kept)
    filtered[1:][follows] = residuals
    return filtered, kept / (2 - kept)


def _persistent_axes(series: Floats, lag: int) -> Floats:
    """The few directions, as columns, whose autocovariance stands far above the others'."""
    n, p = series.shape
    basis = np.linalg.svd(series, full_matrices=False)[2].T if p > n else np.eye(p)
    scores = series @ basis if p > n else series
    lagged = (scores[lag - 1 : -1] - scores[: n - lag]).T @ scores[lag:]
    values, axes = np.linalg.eigh(lagged + lagged.T)
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    return basis @ axes[:, values > high + max(2 * (high - low), 1e-9 * n)]


def _autocorrelations(series: Floats, starts: Bools, lag: int, pool: bool) -> Floats:
    """Each column's autocorrelation; pooling shrinks them together as far as noise explains."""
    past = series[lag - 1 : -1]
    instrument = past - series[: len(series) - lag]  # a difference, and so blind to the level
    instrument[starts[lag:]] = 0
    # Leave out the rows that straddle a jump, which would pass for perfect persistence.
    for change, limit in (np.abs(instrument), 5), (np.abs(series[lag:] - past), 12):
        typical = np.median(change[:: 1 + len(change) // 500], axis=0)
        instrument[change > np.where(typical > 0, limit * typical, np.inf)] = 0
    lagged, squares = np.sum(instrument * series[lag:], axis=0), np.sum(instrument * past, axis=0)
    own = np.clip(lagged / np.where(squares > 0, squares, np.inf), -1, 1)
    if not pool or squares.sum() <= 0:
        return own
    common = np.clip(lagged.sum() / squares.sum(), -1, 1)
    noise = 2 * (1 - common**2) / len(past) / (1 - abs(common) ** lag + 1e-9)
    return common + (own - common) * max(1 - noise / (np.mean((own - common) ** 2) + 1e-12), 0)


@kernel
def _persistence(rows: Floats, orders: Ints, lag: int) -> Floats:
    """For each order, a sign test's |z|: is a row more like the next than like one ``lag`` on?"""
    n, p = rows.shape
    stride, evidence = 1 + n // 1024, np.empty(len(orders))
    for k in range(len(orders)):
        votes, n_votes = 0, 1
        for t in range(0, n - lag, stride):
            here, near, far = orders[k, t], orders[k, t + 1], orders[k, t + lag]
            difference = 0.0
            for j in range(p):
                difference += rows[here, j] * (rows[near, j] - rows[far, j])
            votes += (difference > 0) - (difference < 0)
            n_votes += 1
        evidence[k] = abs(votes) / np.sqrt(n_votes)
    return evidence
