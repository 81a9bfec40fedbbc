import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import Gaussianizer
from testbed.gocart import SERIES, remembering

DAYS = pd.date_range("2020", periods=1500)


@parametrize_with_checks([Gaussianizer()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_skewed_columns_become_normal_and_normal_ones_are_only_standardised():
    normal = np.random.default_rng(0).normal(size=(3000, 2))
    Z = Gaussianizer().fit_transform(np.column_stack([np.exp(normal[:, 0]), 5 + 3 * normal[:, 1]]))
    assert np.abs(Z[:, 0] - normal[:, 0]).mean() < 0.05
    assert_allclose(Z[:, 1], stats.zscore(normal[:, 1]), atol=1e-9)


@pytest.mark.parametrize("lag", [1, 7])
def test_the_autoregression_is_found_beside_a_step_which_stays(lag):
    shocks = np.random.default_rng(0).normal(size=(1500, 4))
    Y = remembering(shocks, lag, 0.6) + 8 * (np.arange(1500) >= 700)[:, np.newaxis]
    transformer = Gaussianizer().fit(Y, time=DAYS)
    lags = 1 + np.arange(transformer.autoregression_.shape[1])
    assert lag in lags
    assert_allclose(transformer.autoregression_ - 0.6 * (lags == lag), 0, atol=0.12)
    Z = transformer.transform(Y)
    assert Z[750:].mean() - Z[:650].mean() > 1


@pytest.mark.parametrize("kind", ["weekly", "GARCH", "spells", "prices"])
def test_neither_values_nor_their_sizes_keep_a_memory(kind):
    Y = pd.DataFrame(SERIES[kind](np.random.default_rng(0), (1500, 6)), DAYS)

    def memory(rows):
        signals = stats.zscore(np.stack([rows, np.abs(rows)]), axis=1)
        return max(np.mean(signals[:, k:] * signals[:, :-k], axis=(1, 2)).max() for k in (1, 7))

    assert memory(Gaussianizer().fit_transform(Y)) < 0.04 < 0.08 < memory(Y.to_numpy())


@settings(max_examples=12)
@given(st.sampled_from(list(SERIES)), st.integers(0, 999))
def test_the_inverse_and_the_jacobian_are_those_of_the_transform(kind, seed):
    rng = np.random.default_rng(seed)
    Y = SERIES[kind](rng, (400, 3))
    transformer, rows = Gaussianizer().fit(Y[:300], time=DAYS[:300]), Y[300:]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    Z = transformer.transform(rows)
    assert_allclose(transformer.inverse_transform(Z), rows, rtol=1e-6, atol=1e-6)
    moved = rows.copy()
    moved[50] += 1e-7
    changes = transformer.transform(moved) - Z
    assert not np.nan_to_num(changes[:50]).any()  # nothing looks ahead
    expected = np.nansum(np.log(changes[50] / 1e-7))
    assert transformer.log_jacobian(rows)[50] == pytest.approx(expected, abs=1e-3)


def test_the_order_of_rows_and_copies_change_nothing_and_each_series_starts_afresh():
    rng, (site, day) = np.random.default_rng(0), np.divmod(np.arange(600), 200)
    Y = np.vstack([SERIES["AR(0.8)"](rng, (200, 3)) for _ in range(3)])
    transformer, rows = Gaussianizer(), np.r_[rng.permutation(600), 0:600:2]
    Z = transformer.fit_transform(Y, time=day, series=site)
    assert_allclose(transformer.transform(Y[200:400]), Z[200:400])
    assert_allclose(
        Gaussianizer().fit_transform(Y[rows], time=day[rows], series=site[rows]), Z[rows]
    )


@pytest.mark.parametrize("time", [DAYS[:5], ["a", "b"] * 25])
def test_bad_times_are_refused(time):
    with pytest.raises(ValueError, match="time must hold"):
        Gaussianizer().fit(np.random.default_rng(0).normal(size=(50, 2)), time=time)


def test_a_price_s_jacobian_has_the_slope_of_its_logarithm():
    prices = 50 * np.exp(np.random.default_rng(0).normal(0.005, 0.03, (600, 2)).cumsum(axis=0))
    transformer, moved = Gaussianizer().fit(prices, time=DAYS[:600]), prices.copy()
    moved[-1] += 1e-6
    slopes = (transformer.transform(moved) - transformer.transform(prices))[-1] / 1e-6
    assert_allclose(slopes, 1 / (0.03 * prices[-1]), rtol=0.3)
    assert transformer.log_jacobian(prices)[-1] == pytest.approx(np.log(slopes).sum(), abs=1e-3)
