"""Rows as the normal values that their ranks stand for: a Gaussian copula.

A value that many rows share, such as one answer of five, only says in which interval the normal
value lies, and a missing value says nothing. Both are drawn, given the rest of their row.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from .._kernel import kernel
from .._typing import Bools, Floats, Ints
from ..tables import standardize
from ._matrices import ridge_inverse
from ._missing import normal_noise

_SWEEPS = 8  # of Gibbs sampling; the correlations of five-point items have settled by then
_COARSE = 0.04  # the chance that two rows tie, from which ties weaken a correlation by about 1%
_LIGHTEST_TAILS = 100.0  # degrees of freedom


class Latent(NamedTuple):
    """Normal rows, and the share of each entry's variance that the data fixed: 0 if missing."""

    values: Floats
    known: Floats


def rank_intervals(rows: Floats) -> tuple[Floats, Floats]:
    """The shares of its column that lie below each value, and at most at it; 0 and 1 for NaN."""
    columns = np.array(rows.T, np.float64, order="C")
    low, high = np.zeros(columns.shape), np.ones(columns.shape)
    _fill_intervals(columns, np.argsort(columns), low, high)
    return low.T, high.T


@kernel
def _fill_intervals(columns: Floats, orders: Ints, low: Floats, high: Floats) -> None:
    for j in range(len(columns)):
        column, order, first = columns[j], orders[j], 0
        count = len(column)
        while count and np.isnan(column[order[count - 1]]):
            count -= 1
        for stop in range(1, count + 1):
            if stop == count or column[order[stop]] != column[order[first]]:
                for tied in range(first, stop):
                    low[j, order[tied]], high[j, order[tied]] = first / count, stop / count
                first = stop


def normal_scores(rows: Floats) -> Floats:
    """The normal quantile of each value's rank. Missing values are first drawn from the copula.

    A drawn value is one that its column has, so a test cannot tell which were missing.
    """
    if (is_missing := np.isnan(rows)).any():
        shares = ndtr(latent_rows(rows).values)
        picks = (shares * (1 - 1e-9) * np.sum(~is_missing, axis=0)).astype(np.intp)
        drawn = np.take_along_axis(np.sort(rows, axis=0), picks, 0)
        rows = np.nan_to_num(np.where(is_missing, drawn, rows))
    low, high = rank_intervals(rows)
    return ndtri((low + high) / 2)


def is_coarse(rows: Floats) -> Bools:
    """Whether each column has so many ties that its ranks would understate its correlations."""
    return _is_coarse(*rank_intervals(rows), rows == rows)


def latent_rows(rows: Floats, cells: list[Ints] | None = None) -> Latent:
    """Normal scores, with ties and missing values drawn by stochastic expectation–maximisation.

    With ``cells``, values are ranked within each, and drawn under one correlation matrix for all.
    """
    low, high = np.empty((2, *rows.shape))
    for cell in cells or [np.arange(len(rows))]:
        low[cell], high[cell] = rank_intervals(rows[cell])
    values, is_seen = ndtri((low + high) / 2), rows == rows
    n_seen = np.maximum(is_seen.sum(axis=0), 1)
    has_ties = is_coarse(rows) if cells else _is_coarse(low, high, is_seen)
    is_drawn = (~is_seen | has_ties) & (np.ptp(values, axis=0) > 0)
    known = 1.0 * is_seen
    if not is_drawn.any():
        return Latent(values, known)

    order, noise = normal_noise(rows, _SWEEPS + 1)
    (low, high), uniforms = ndtri([low, high]), ndtr(noise)
    values = np.where(is_drawn, _truncated(low, high, uniforms[-1]), values)
    for sweep in range(_SWEEPS):
        precision = ridge_inverse(values)
        sizes: Floats = np.ones(len(rows))
        if not is_seen.all():
            sizes = _row_sizes(values, precision, noise[sweep - 1, :, order[0]])
        for j in order[is_drawn.any(axis=0)[order]]:
            some = slice(None) if is_drawn[:, j].all() else np.flatnonzero(is_drawn[:, j])
            before, scale = values[some, j].copy(), sizes[some] / np.sqrt(precision[j, j])
            mean = before - values[some] @ precision[j] / precision[j, j]
            ends = (low[some, j] - mean) / scale, (high[some, j] - mean) / scale
            values[some, j] = mean + scale * _truncated(*ends, uniforms[sweep, some, j])
            if sweep == _SWEEPS - 1:  # two draws differ by twice the variance that is left open
                moves = ((values[some, j] - before) / scale) ** 2 / 2
                left_open = moves @ is_seen[some, j] / n_seen[j]
                known[:, j] *= max(1 - left_open, 0.05)
    return Latent(standardize(values), known)


def _is_coarse(low: Floats, high: Floats, is_seen: Bools) -> Bools:
    return np.sum((high - low) * is_seen, axis=0) - 1 > _COARSE * is_seen.sum(axis=0)


def _truncated(low: Floats, high: Floats, uniforms: Floats) -> Floats:
    """Standard normal draws between two ends."""
    first, last = ndtr(low), ndtr(high)
    return ndtri((first + uniforms * (last - first)).clip(1e-12, 1 - 1e-12)).clip(low, high)


def _row_sizes(values: Floats, precision: Floats, noise: Floats) -> Floats:
    """Draw each row's scale under a t distribution, whose rows are large in all columns at once."""
    p, distances = len(precision), np.sum(values @ precision * values, axis=1)
    distances *= p / distances.mean()
    excess = np.mean(distances**2) / (p * (p + 2)) - 1  # Mardia's kurtosis: 2 / (ν − 4)
    dof = 4 + 2 / max(excess, 2 / _LIGHTEST_TAILS)
    ninth = 2 / (9 * (dof + p))  # Wilson and Hilferty's χ² from a normal value
    chi_square = (dof + p) * np.maximum(1 - ninth + noise * np.sqrt(ninth), 0.1) ** 3
    return np.sqrt((dof - 2 + distances) / chi_square)
