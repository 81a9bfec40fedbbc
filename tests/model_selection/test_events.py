"""Counts and proportions: the folds that split their events, and their prediction intervals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoPoissonRegressor,
    RegularizationPath,
)
from sklearn_graphlearn._proportions import event_unit
from sklearn_graphlearn.selection import Dataset, Events

AREAS = LabeledGraph(Graph(144, Graph.grid((12, 12)).edges), "area")
X = pd.DataFrame({"area": range(144)})
KINDS = NetworkLassoPoissonRegressor, NetworkLassoLogisticRegression
on_kinds = pytest.mark.parametrize("kind", KINDS)


def expected(path, X):
    return path.predict_proba(X)[:, 1] if hasattr(path, "classes_") else path.predict(X)


def covers(bounds, y):
    return (bounds[:, 0] <= y) & (y <= bounds[:, 1])


@given(st.integers(0, 2**16), st.sampled_from([1, 1e3, 1e5]), st.sampled_from([1, 1 / 777]))
def test_the_unit_of_events_is_found_in_any_unit_of_rates_and_weights(seed, per, weight_unit):
    rng = np.random.default_rng(seed)
    people = rng.integers(500, 20_000, 100)
    rates = rng.poisson(people / 1000) / people
    assert event_unit(per * rates, weight_unit * people, False) == pytest.approx(per * weight_unit)
    assert event_unit((1e5 * rates).round(1), people, False) == 1e5
    three_digits = np.array([float(f"{rate:.3g}") for rate in 1e5 * rates])
    assert event_unit(three_digits, people, False) == 1e5
    assert event_unit(rng.gamma(2, 9, 100), people, False) is None
    assert event_unit(rng.random(100).round(2), np.ones(100), True) is None


@pytest.mark.parametrize("levels", [[1], [10], [0, 10], [100, 200, 300]])
@pytest.mark.parametrize("decimals", [2, 12])
def test_amounts_that_crowd_around_round_numbers_are_no_counts(levels, decimals):
    rng = np.random.default_rng(0)
    amounts = (rng.choice(levels, 300) * rng.normal(1, 0.03, 300)).round(decimals)
    assert event_unit(amounts, np.ones(300), False) is None


def test_a_few_round_counts_are_counts():
    assert event_unit(np.array([20.0, 0, 90, 110]), np.ones(4), False) == 1
    assert (
        event_unit(np.array([9.0, 10, 11, 19, 22, 30, 31, 400, 891, 970]), np.ones(10), False) == 1
    )


@on_kinds
def test_folds_share_out_the_events_and_the_exposure(kind):
    trials = np.random.default_rng(0).integers(1, 50, 144)
    rates = np.random.default_rng(1).binomial(trials, 0.3) / trials
    data = Dataset(X, rates, {"sample_weight": trials}, {"sample_weight": trials})
    folds = Events.read(kind(graph=AREAS), data).split(data, np.arange(144), 0)
    tests = [test for _, test in folds]
    for parts in tests, *folds:
        weights = np.array([part.fit_params["sample_weight"] for part in parts])
        assert_allclose(weights.sum(axis=0), trials)
        assert_allclose(np.sum(weights * [part.y for part in parts], axis=0), rates * trials)


def test_the_copy_of_a_row_deals_its_events_as_the_row_does():
    counts = np.tile(np.random.default_rng(0).poisson(30, 144), 2)
    data = Dataset(pd.concat([X, X]), counts, {}, {})
    events = Events.read(NetworkLassoPoissonRegressor(graph=AREAS), data)
    for _, test in events.split(data, np.arange(288) % 144, 0):
        assert_allclose(test.y[:144], test.y[144:])


def test_large_counts_that_differ_beyond_chance_keep_nearly_their_raw_rates():
    rng = np.random.default_rng(0)
    risks, people = rng.lognormal(0, 1, 144), np.full(144, 1e5)
    raw = rng.poisson(people * risks) / people
    path = RegularizationPath(NetworkLassoPoissonRegressor(graph=AREAS))
    fitted = path.fit(X, raw, sample_weight=people).predict(X)
    assert np.square(fitted - risks).sum() < 1.1 * np.square(raw - risks).sum()


@on_kinds
@pytest.mark.parametrize("times", [1, 2])
def test_a_map_of_well_measured_risks_is_no_worse_than_the_raw_rates(kind, times):
    rng = np.random.default_rng(0)
    trials, risks = rng.lognormal(8, 1, 144).round(), 0.03 * rng.lognormal(0, 0.3, 144)
    raw, rows = rng.binomial(trials.astype(int), risks) / trials, np.tile(np.arange(144), times)
    model = make_pipeline(FunctionTransformer(), kind(graph=AREAS))
    path = RegularizationPath(model).fit(X.iloc[rows], raw[rows], sample_weight=trials[rows])
    assert np.square(expected(path, X) - risks).sum() < np.square(raw - risks).sum()


def test_groups_a_cv_several_rows_an_area_a_map_of_points_or_amounts_hold_out_rows():
    y, lasso = np.random.default_rng(0).poisson(9, 288), NetworkLassoPoissonRegressor(graph=AREAS)
    points = NetworkLassoPoissonRegressor(graph=KNNGraph(["area"]))
    paths = [
        RegularizationPath(lasso).fit(X, y[:144]),
        RegularizationPath(lasso, cv=5).fit(X, y[:144]),
        RegularizationPath(lasso).fit(X, y[:144], groups=X["area"] // 12),
        RegularizationPath(lasso).fit(pd.concat([X, X]), y),
        RegularizationPath(points).fit(X, y[:144]),
        RegularizationPath(lasso).fit(X, np.random.default_rng(0).gamma(9, size=144)),
    ]
    assert [len(path.alphas_) == 15 for path in paths] == [True] + [False] * 5


@on_kinds
@pytest.mark.parametrize("rows_an_area", [1, 5])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_intervals_cover_new_rates_at_any_exposure(kind, rows_an_area, spread):
    rng = np.random.default_rng(0)

    def draw(times):
        rows = pd.concat([X] * times)
        trials = rng.choice([200, 20_000], len(rows))
        risks = np.where(rows["area"] < 72, 0.01, 0.015) * rng.lognormal(0, spread, len(rows))
        return rows, rng.binomial(trials, risks) / trials, trials

    rows, y, trials = draw(rows_an_area)
    path = RegularizationPath(kind(graph=AREAS)).fit(rows, y, sample_weight=trials)
    rows, y, trials = draw(20)
    bounds = path.predict_interval(rows, 0.9, sample_weight=trials)
    assert bounds.min() == 0
    for exposure in 200, 20_000:
        assert 0.85 < covers(bounds, y)[trials == exposure].mean() < 0.99
    small, large = (np.diff(bounds[trials == exposure]).mean() for exposure in (200, 20_000))
    assert small > (1.2 if spread else 5) * large


def test_without_overdispersion_the_bounds_are_poisson_s_quantiles():
    rows = pd.concat([X] * 20)
    y = np.random.default_rng(0).poisson(4, len(rows))
    path = RegularizationPath(NetworkLassoPoissonRegressor(graph=AREAS)).fit(rows, y)
    exposures = np.array([0.1, 1, 5])
    counts = path.predict_interval(X[:3], sample_weight=exposures) * exposures[:, None]
    assert_allclose(counts, stats.poisson.ppf([0.05, 0.95], 4 * exposures[:, None]), atol=1.01)
    assert_allclose(path.predict_interval(X[:1]), counts[1:2])
    with pytest.raises(ValueError, match="no exposure"):
        path.predict_interval(X[:2], sample_weight=[1, 0])


def test_amounts_that_are_no_counts_have_intervals_too():
    rng, rows = np.random.default_rng(0), pd.concat([X] * 10)
    y, new = rng.gamma(2, 0.01, (2, len(rows)))
    path = RegularizationPath(NetworkLassoPoissonRegressor(graph=AREAS)).fit(rows, y)
    assert covers(path.predict_interval(rows), new).mean() == pytest.approx(0.9, abs=0.03)
