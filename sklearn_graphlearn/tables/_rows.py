"""Rows by what they hold: which are equal, which are copies, and an order that values decide."""

from typing import Any

import numpy as np

from .._typing import Floats, Ints
from ._spread import standardize

_NEGLIGIBLE = 0.01  # equal pairs for each row; they add twice that share to a mean's variance
_FEWEST = 8  # distinct rows; fewer are the levels of a category
_BEYOND_CHANCE = 3  # times as many repeats as independent rows would have


def distinct_rows(matrix: Any) -> tuple[Ints, Ints]:
    """Number the distinct rows in sorted order; return each row's number and each one's first."""
    count = len(matrix)
    numbers, n_distinct = np.zeros(count, np.intp), 1
    for column in matrix.T:  # each column breaks the ties that are left
        values, ranks = np.unique(column, return_inverse=True)
        if n_distinct > 1:
            values, ranks = np.unique(numbers * count + ranks, return_inverse=True)
        numbers, n_distinct = ranks, len(values)
        if n_distinct == count:
            break
    firsts = np.full(n_distinct, count)
    np.minimum.at(firsts, numbers, np.arange(count))
    return numbers, firsts


def find_originals(X: Floats, Y: Floats | None = None) -> Ints:
    """Return for each row the first row of which it is a copy, or itself.

    A join or a bootstrap makes copies, which are no new evidence. But in a table of categories,
    independent rows are often equal too. So equal rows are copies only if far more rows repeat than
    chance explains, or if the whole table repeats. Without ``Y``, half of the columns stand for it.
    """
    X, Y = (X[:, 1::2], X[:, ::2]) if Y is None else (X, Y)
    numbers, firsts = distinct_rows(np.hstack([Y, X]))
    sizes, n_rows = np.bincount(numbers), len(numbers)
    if len(firsts) < _FEWEST or _count_pairs(sizes) < _NEGLIGIBLE * n_rows:
        return np.arange(n_rows)
    by_chance = _count_pairs(n_rows) * _chance_of_a_match(X[firsts], Y[firsts])
    if np.count_nonzero(sizes > 1) > _BEYOND_CHANCE * by_chance:
        return firsts[numbers]
    order, times_entered = np.argsort(numbers, kind="stable"), np.gcd.reduce(sizes)
    return order[::times_entered].repeat(times_entered)[np.argsort(order)]


def merge_copies(originals: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """Return the rows that are no copies, and the weight of each with its copies."""
    rows = np.flatnonzero(originals == np.arange(len(originals)))
    return rows, np.bincount(originals, weights)[rows].astype(float)


def shuffle_rows(matrix: Floats) -> Ints:
    """Return a random order of the rows, the same in whatever order and units the table comes."""
    return np.random.default_rng(0).permutation(np.argsort(_row_keys(standardize(matrix))))


def sort_columns(matrix: Floats) -> Ints:
    """Return an order of the columns that is the same in whatever order and units they come."""
    standard = standardize(matrix)
    return np.argsort(_row_keys(standard) @ standard)


def _row_keys(standard: Floats) -> Floats:
    """A number that tells rows apart, and treats all columns alike."""
    return np.einsum("ij,ij->i", standard, standard + np.pi)


def _chance_of_a_match(X: Floats, Y: Floats) -> float:
    """That of two rows, if Y were shuffled against X or, should that give more, every column."""

    def matches(part: Floats) -> float:
        return _count_pairs(np.bincount(distinct_rows(part)[0]))

    n_pairs = _count_pairs(len(X))
    # One is added, since a lone column could match though it never does among distinct rows.
    by_column = np.prod([(matches(column[:, None]) + 1) / n_pairs for column in (*X.T, *Y.T)])
    return max(matches(X) * matches(Y) / n_pairs**2, float(by_column))


def _count_pairs(sizes: Ints | int) -> float:
    return float(np.sum(sizes * (sizes - 1.0)) / 2)
