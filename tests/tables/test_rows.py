import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sklearn_graphlearn.tables import find_originals, shuffle_rows, sort_columns

N = 600
seeds = given(seed=st.integers(0, 2**16))


def measured(rng):
    """Tables in which no two independent rows are equal."""
    X, levels = rng.normal(size=(N, 3)), rng.integers(3, size=(N, 2))
    yield X, rng.normal(size=(N, 1))
    yield np.where(X > 2, np.nan, X), rng.random((N, 1)) < 0.02
    yield levels, rng.normal(size=(N, 1))
    yield X, None


def counted(rng):
    """Tables in which many are."""
    levels, site = rng.integers(4, size=(N, 4)), rng.integers(60, size=N)
    yield levels, rng.random((N, 1)) < 0.5
    yield levels, levels[:, :1] > levels[:, 1:2]
    yield rng.random((60, 2))[site], rng.poisson(1 + site % 9)[:, None]
    yield np.digitize(rng.normal(size=(N, 1)) + rng.normal(size=(N, 6)), [0, 1, 2]), None


def resampled(X, Y, rows):
    return find_originals(X[rows], None if Y is None else Y[rows])


@seeds
def test_the_copies_of_a_bootstrap_or_a_join_are_found(seed):
    rng = np.random.default_rng(seed)
    for X, Y in measured(rng):
        for rows in rng.integers(N, size=N), np.r_[:N, :50], np.r_[:N, [7] * 30]:
            first = pd.Series(np.arange(len(rows))).groupby(rows).transform("min")
            assert_array_equal(resampled(X, Y, rows), first)


@seeds
def test_rows_that_are_equal_by_chance_count_once_for_each_time_they_were_drawn(seed):
    rng = np.random.default_rng(seed)
    for X, Y in counted(rng):
        assert_array_equal(find_originals(X, Y), np.arange(N))
        thrice = rng.permutation(np.arange(3 * N) % N)
        originals = resampled(X, Y, thrice)
        assert len(set(originals)) == N
        assert_array_equal(X[thrice][originals], X[thrice])


@pytest.mark.parametrize("name", ["bfi", "hads", "dass"])
def test_real_surveys_have_no_copies(data_file, name):
    table = pd.read_csv(data_file(f"covariance/{name}.csv"))
    X = table.filter(like="x_").apply(lambda column: pd.factorize(column)[0]).to_numpy()
    assert len(set(find_originals(X, table.filter(like="y_").to_numpy()))) == len(table)


@seeds
def test_content_decides_the_order_of_rows_and_columns(seed):
    rng = np.random.default_rng(seed)
    table, rows, columns = rng.normal(size=(40, 5)), rng.permutation(40), rng.permutation(5)
    table[rng.random(table.shape) < 0.1] = np.nan
    moved, weights = (table * 10 ** rng.uniform(-6, 6, 5))[rows], np.ones(40)
    assert_array_equal(
        rows[shuffle_rows(moved, weights=weights)], shuffle_rows(table, weights=weights)
    )
    assert_array_equal(columns[sort_columns(moved[:, columns])], sort_columns(table))
