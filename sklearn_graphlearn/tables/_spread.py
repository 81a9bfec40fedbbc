"""The centre and the spread of columns, such that a few wild values do not set them."""

import numpy as np

from .._typing import Bools, Floats

_WILD = 30  # median absolute deviations, or 20 standard deviations of a normal distribution
_FEW = 0.02  # of a column's distinct values; more than that are a tail or a group
_ROUNDING = 1e-12  # of its mean: a column with less spread is constant


def center_and_spread(matrix: Floats, weights: Floats | None = None) -> tuple[Floats, Floats]:
    """Return each column's weighted mean and standard deviation, without its wild values.

    One code such as −999 would otherwise squash the rest of its column. The spread of a column
    that is constant, but for rounding, is infinite.
    """
    weights = np.ones(len(matrix)) if weights is None else weights
    measures = []
    for column in matrix.T:
        tame = ~_is_wild(column)
        if weights[tame].sum() < weights.sum() / 2:
            tame[:] = True
        center, spread = _measure(column[tame], weights[tame])
        measures.append((center, spread) if spread < np.inf else _measure(column, weights))
    centers, spreads = np.transpose(measures)
    return centers, spreads


def standardize(rows: Floats) -> Floats:
    """Give each column mean 0 and variance 1. A constant column, or a NaN, becomes zero."""
    if (is_missing := np.isnan(rows)).any():
        known = np.ma.array(rows - np.fmin.reduce(rows), mask=is_missing)
        rows = np.where(is_missing, known.mean(axis=0).filled(0), known.data)
    centered = rows - rows[0]  # a constant leaves exact zeros
    centered -= np.ones(len(rows)) @ centered / len(rows)
    squares = np.einsum("ij,ij->j", centered, centered)
    centered *= np.sqrt(len(rows) / np.where(squares > 0, squares, np.inf))
    return centered


def _is_wild(column: Floats) -> Bools:
    distinct = np.unique(column)  # so that neither many zeros nor many codes has a say
    median = _median_of_sorted(distinct)
    deviations = np.sort(np.abs(distinct - median))
    limit = _WILD * _median_of_sorted(deviations)
    are_few = np.count_nonzero(deviations > limit) <= max(_FEW * len(distinct), 2)
    return (np.abs(column - median) > limit) & are_few


def _median_of_sorted(values: Floats) -> float:
    """On a wide table, the overhead of NumPy's median and average would be most of a fit."""
    return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


def _measure(values: Floats, weights: Floats) -> tuple[float, float]:
    total = weights.sum()
    mean = values[0] + ((values - values[0]) * weights).sum() / total
    spread = np.sqrt(((values - mean) ** 2 * weights).sum() / total)
    return mean, spread if spread > _ROUNDING * abs(mean) else np.inf
