"""Missing values, under a normal distribution for the whole row; and wild ones."""

from typing import NamedTuple

import numpy as np

from .._typing import Floats, Ints
from ..tables import shuffle_rows, sort_columns
from ._matrices import symmetric_inverse

_FEWEST_STEPS, _MOST_STEPS = 4, 40  # of EM; many, if which values are missing depends on the others
_SETTLED = 0.002  # deviations, by which a step moves a mean
_ENTRIES_AT_ONCE = 2**21


class Completion(NamedTuple):
    """Rows with their missing values filled.

    ``uncertainty`` is the weighted sum of those values' conditional covariances. ``log_det`` is,
    for each row, the log determinant of its missing values' conditional precision.
    """

    rows: Floats
    uncertainty: Floats
    log_det: Floats


def condition(
    centered: Floats, precision: Floats, weights: Floats | None = None, noise: Floats | None = None
) -> Completion:
    """Fill each NaN with its conditional mean, or with a draw made from standard ``noise``."""
    (n, p), is_missing = centered.shape, np.isnan(centered)
    uncertainty, log_det = np.zeros(p * p), np.zeros(n)
    if not is_missing.any():
        return Completion(centered, uncertainty.reshape(p, p), log_det)
    filled, counts = np.where(is_missing, 0.0, centered), is_missing.sum(axis=1)
    pull, weights = filled @ precision, np.ones(n) if weights is None else weights
    for count in np.unique(counts[counts > 0]).tolist():
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, 1 + len(alike) * count**2 // _ENTRIES_AT_ONCE):
            columns = np.nonzero(is_missing[rows])[1].reshape(-1, count)
            cells = rows[:, np.newaxis], columns
            entries = columns[:, :, np.newaxis] * p + columns[:, np.newaxis]
            covariance = symmetric_inverse(precision.take(entries))
            factor = np.linalg.cholesky(covariance)
            filled[cells] = -np.einsum("ijk,ik->ij", covariance, pull[cells])
            if noise is not None:
                filled[cells] += np.einsum("ijk,ik->ij", factor, noise[cells])
            log_det[rows] = -2 * np.log(factor.diagonal(axis1=1, axis2=2)).sum(axis=1)
            weighted = covariance * weights[rows, np.newaxis, np.newaxis]
            uncertainty += np.bincount(entries.ravel(), weighted.ravel(), p * p)
    return Completion(filled, uncertainty.reshape(p, p), log_det)


def observed_mean(rows: Floats) -> Floats:
    """Each column's mean over the values that it has; exact for a constant, and 0 for none."""
    if not np.isnan(mean := rows[0] + (rows - rows[0]).mean(axis=0)).any():
        return mean
    origin = np.nan_to_num(np.fmax.reduce(rows))
    return origin + np.nansum(rows - origin, axis=0) / np.maximum(np.sum(rows == rows, axis=0), 1)


def observed_variance(rows: Floats) -> Floats:
    """Each column's variance over the values that it has; exactly 0 for a constant."""
    return observed_mean((rows - observed_mean(rows)) ** 2)


def impute(rows: Floats, *, draw: bool) -> Floats:
    """Fill missing values from one normal distribution, fitted by expectation–maximisation.

    With ``draw``, a filled row is distributed as a complete one, so that covariances are unbiased.
    """
    is_missing = np.isnan(rows)
    if not is_missing.any():
        return rows
    (n, p), origin = rows.shape, observed_mean(rows)
    scale = np.sqrt(observed_variance(rows))
    standard, mean = (rows - origin) / np.where(scale > 0, scale, 1), 0.0
    precision: Floats = np.eye(p)
    ridge = max((p / n) ** 2, 1e-6)
    for step in range(_MOST_STEPS):
        filled, uncertainty, _ = condition(standard - mean, precision)
        shift = filled.mean(axis=0)
        covariance = (filled.T @ filled + uncertainty) / n - np.outer(shift, shift)
        mean, precision = mean + shift, symmetric_inverse(covariance + ridge * np.eye(p))
        precision *= 1 + ridge
        if step >= _FEWEST_STEPS and np.abs(shift).max() < _SETTLED:
            break
    if draw:  # in an order of the columns that their values decide
        order, noise = normal_noise(rows, 1)
        arranged = (standard - mean)[:, order], precision[np.ix_(order, order)]
        filled = condition(*arranged, noise=noise[0][:, order]).rows[:, np.argsort(order)]
    else:
        filled = condition(standard - mean, precision).rows
    return np.where(is_missing, origin + scale * (mean + filled), rows)


def normal_noise(rows: Floats, count: int) -> tuple[Ints, Floats]:
    """An order of the columns, and ``count`` draws for each cell, whatever the table's order."""
    columns = sort_columns(rows)
    order = shuffle_rows(rows[:, columns], weights=np.ones(len(rows)))
    noise = np.random.default_rng(0).normal(size=(count, *rows.shape))
    return columns, noise[:, np.argsort(order)][:, :, np.argsort(columns)]


def tame(rows: Floats) -> Floats:
    """Clip each column one range beyond the middle 98% of its values, as for a code of 99."""
    ordered, counts = np.sort(rows, axis=0), np.sum(rows == rows, axis=0)
    trimmed = (counts + 80) // 100
    low, high = np.take_along_axis(ordered, np.array([trimmed, counts - 1 - trimmed]), 0)
    reach = np.where(high > low, high - low, np.inf)
    return np.clip(rows, low - reach, high + reach)
