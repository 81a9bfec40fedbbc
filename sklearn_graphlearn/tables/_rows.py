"""Rows by what they hold: which are equal, which are copies, and an order that values decide."""

from typing import Any

import numpy as np
import pandas as pd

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
    matrix = X if Y is None else np.hstack([X, Y])
    if len(pd.unique(matrix[:, 0])) == len(matrix):  # as in most measured tables
        return np.arange(len(matrix))
    cells = _hash_cells(matrix)
    numbers = pd.factorize(cells.sum(axis=1))[0]
    sizes = np.bincount(numbers)
    if not _FEWEST <= len(sizes) < len(numbers):
        return np.arange(len(numbers))
    order, times_entered = np.argsort(numbers, kind="stable"), np.gcd.reduce(sizes)
    firsts, sizes = order[sizes.cumsum() - sizes], sizes // times_entered
    if _count_pairs(sizes) >= _NEGLIGIBLE * sizes.sum():
        halves = np.hsplit(cells[firsts], [X.shape[1] // 2 if Y is None else X.shape[1]])
        by_chance = _count_pairs(sizes.sum()) * _chance_of_a_match(*halves)
        if np.count_nonzero(sizes > 1) > _BEYOND_CHANCE * by_chance:
            return firsts[numbers]
    return order[::times_entered].repeat(times_entered)[np.argsort(order)]


def merge_copies(originals: Ints, weights: Floats) -> tuple[Ints, Floats]:
    """Return the rows that are no copies, and the weight of each with its copies."""
    rows = np.flatnonzero(originals == np.arange(len(originals)))
    return rows, np.bincount(originals, weights)[rows].astype(float)


def shuffle_rows(*parts: Floats, weights: Floats) -> Ints:
    """Return a random order of the rows, the same in whatever order and units they come.

    Each of the ``parts`` has some of the columns, and breaks the ties that those before it leave.
    """
    random = np.random.default_rng(0)
    keys = [np.sum(standardize(part) * random.normal(size=part.shape[1]), axis=1) for part in parts]
    return random.permutation(np.lexsort((weights, *reversed(keys))))


def sort_columns(matrix: Floats) -> Ints:
    """Return an order of the columns that is the same in whatever order and units they come."""
    standard = standardize(matrix)
    row_keys = np.einsum("ij,ij->i", standard, standard + np.pi)  # all columns count alike
    return np.argsort(row_keys @ standard)


def _hash_cells(matrix: Floats) -> Ints:
    """Return 64 bits for each cell, whose sum tells the rows of any set of columns apart."""
    salts = 2 * pd.util.hash_array(np.arange(matrix.shape[1])) + 1
    return salts * pd.util.hash_array(matrix.ravel() + 0.0).reshape(matrix.shape)  # −0 is 0


def _chance_of_a_match(X: Ints, Y: Ints) -> float:
    """That of two rows, if Y were shuffled against X or, should that give more, every column."""

    def matches(hashes: Ints) -> float:
        return _count_pairs(np.bincount(pd.factorize(hashes)[0]))

    n_pairs = _count_pairs(len(X))
    # One is added, since a lone column could match though it never does among distinct rows.
    by_column = np.prod([(matches(column) + 1) / n_pairs for column in (*X.T, *Y.T)])
    return max(matches(X.sum(axis=1)) * matches(Y.sum(axis=1)) / n_pairs**2, float(by_column))


def _count_pairs(sizes: Ints | int) -> float:
    return float(np.sum(sizes * (sizes - 1.0)) / 2)
