"""Where the tree splits, and where it must not."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.stats import binom

from sklearn_graphlearn import GoCARTGraphRegressor
from sklearn_graphlearn._threads import Threads
from sklearn_graphlearn.datasets import make_drifting_graphs, make_graph_regions
from sklearn_graphlearn.metrics import edge_precision_recall_f1
from testbed.gocart import NO_CHANGE, NULLS, likert, reported, score_regions, with_step


def fit(X, Y, **options):
    return GoCARTGraphRegressor(**options).fit(X, Y)


@pytest.mark.parametrize("splitter", ["dyadic", "best"])
def test_the_22_regions_come_back(splitter):
    runs = pd.DataFrame([score_regions(seed, splitter=splitter) for seed in range(4)]).mean()
    assert runs["exact"] == 1
    assert runs["F1, smallest cells"] >= 0.88
    assert runs["F1, other cells"] >= 0.97


@pytest.mark.parametrize("criterion", ["heldout", "penalized"])
@pytest.mark.parametrize("splitter", ["dyadic", "best"])
def test_the_papers_criteria_find_a_change(draw, criterion, splitter):
    X = np.random.default_rng(1).uniform(size=(2000, 3))
    model = fit(X, draw(X[:, 1] > 0.5, p=10), criterion=criterion, splitter=splitter)
    assert model.tree_.feature[0] == 1
    assert model.tree_.threshold[0] == pytest.approx(0.5, abs=0.01)
    assert model.n_leaves_ <= 4
    assert model.feature_importances_[1] > 0.9


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("skewed", [False, True])
def test_one_change_of_graph_gives_two_leaves(seed, skewed):
    rng = np.random.default_rng(seed)
    X, cut = (rng.lognormal(size=(4000, 3)), 1) if skewed else (rng.uniform(size=(4000, 3)), 0.3)
    precisions = make_graph_regions(1, random_state=seed).precisions[:2]
    first, second = (rng.multivariate_normal([0] * 20, c, 4000) for c in np.linalg.inv(precisions))
    model = fit(X, np.where(X[:, :1] <= cut, first, second))
    assert model.n_leaves_ == 2
    assert model.tree_.threshold[0] == pytest.approx(cut, rel=0.05)
    assert edge_precision_recall_f1(precisions, reported(model, [0, 1]))[2] > 0.9


def false_split_gain(X, Y):
    """−log of the smallest level at which the root is split."""
    fitter = GoCARTGraphRegressor(significance=0.1)._read(X, Y, None, None)  # no leaves: quicker
    split = fitter._criterion(None).propose(fitter.evidence, Threads(1))
    return split.gain if split else 0.0


def assert_at_the_stated_levels(gains):
    """No more false splits than a test that keeps its level gives 99 times in 100."""
    for level in 0.1, 0.01, 0.001:
        assert np.sum(np.array(gains) > -np.log(level)) <= binom.ppf(0.99, len(gains), level), level


@pytest.mark.slow
def test_one_true_graph_is_split_no_more_often_than_the_significance_says():
    gains = {kind: [] for kind in NULLS}
    runs = {(300, 1): 60, (200, 5): 100, (1000, 20): 15, (60, 100): 15}
    for kind, (shape, n_runs) in product(NULLS, runs.items()):
        time = np.arange(shape[0])
        for rng in map(np.random.default_rng, range(n_runs)):
            X = np.column_stack([time, time // 50, rng.uniform(size=len(time))])
            gains[kind].append(false_split_gain(X, NULLS[kind](rng, shape)))
    for some in *gains.values(), np.concatenate(list(gains.values())):
        assert_at_the_stated_levels(some)


@pytest.mark.slow
def test_the_default_level_is_kept_over_enough_runs_to_see_thrice_as_much():
    rng = np.random.default_rng(0)
    runs = ((rng.uniform(size=(100, 2)), NULLS["t5"](rng, (100, 4))) for _ in range(4000))
    assert_at_the_stated_levels([false_split_gain(*run) for run in runs])


def test_a_default_fit_splits_exactly_where_the_gain_passes_one_in_a_thousand():
    rng, X = np.random.default_rng(0), np.arange(200)[:, np.newaxis]
    runs = [rng.normal(size=(200, 3)) + 0.4 * (X >= 100) for _ in range(40)]
    passes = [false_split_gain(X, Y) > -np.log(0.001) for Y in runs]
    assert 10 <= sum(passes) <= 30
    assert [fit(X, Y, max_depth=1).n_leaves_ == 2 for Y in runs] == passes


@pytest.mark.slow
def test_real_outputs_with_shuffled_covariates_keep_the_level(data_file):
    cells = pd.read_csv(data_file("covariance/sachs.csv"))
    X, Y = cells["x_condition"].to_numpy(object), cells.filter(like="y_").to_numpy()
    rng = np.random.default_rng(0)
    draws = ([rng.choice(len(Y), 400, replace=False) for _ in range(2)] for _ in range(1500))
    assert_at_the_stated_levels([false_split_gain(X[i, np.newaxis], Y[j]) for i, j in draws])


@pytest.mark.parametrize("kind", [kind for kind in NO_CHANGE if kind != "long memory"])
def test_memory_volatility_and_missing_values_make_no_split_and_hide_no_step(kind):
    leaves = []
    for seed in range(3):
        X, Y = NO_CHANGE[kind](np.random.default_rng(seed))
        leaves.append([fit(X, rows, alpha=1).n_leaves_ for rows in (Y, with_step(kind, X, Y))])
    assert np.median(leaves, axis=0).tolist() == [1, 2]


@pytest.mark.parametrize("start", [100, 480, 900])
def test_a_short_episode_gets_a_leaf(start):
    Y = np.random.default_rng(0).normal(size=(1000, 6))
    Y[start : start + 20] += 10
    sizes = fit(np.arange(1000)[:, np.newaxis], Y).leaf_summary()["n_samples"]
    assert sizes.tolist() == [start, 20, 980 - start]


def test_a_group_that_only_scores_higher_has_the_same_graph():
    n_split = 0
    for rng in map(np.random.default_rng, range(10)):
        group = rng.integers(2, size=(2000, 1))
        n_split += fit(group, likert(rng, (2000, 10), group), split_on="graph").n_leaves_ > 1
    assert n_split <= 1


def test_a_split_has_the_p_value_that_it_passed_with():
    X = np.arange(200)[:, np.newaxis]
    Y = np.random.default_rng(1).normal(size=(200, 3)) + 0.45 * (X >= 100)
    p_value, *at_leaves = fit(X, Y, max_depth=1, significance=0.1).tree_.p_value
    assert np.isnan(at_leaves).all()
    assert [fit(X, Y, max_depth=1, significance=p_value * k).n_leaves_ for k in (0.9, 1.1)] == [
        1,
        2,
    ]


def test_a_change_shows_through_autocorrelation(draw):
    time = np.random.default_rng(0).permutation(1000)
    Y = lfilter([1], [1, -0.8], draw(np.arange(1000) >= 300), axis=0)[time]
    model = fit(time[:, np.newaxis], Y)
    assert model.n_leaves_ == 2
    assert model.tree_.threshold[0] == pytest.approx(300, abs=15)


@pytest.mark.parametrize("change", ["mean", "scale", "factor"])
@pytest.mark.parametrize("shape", [(60, 100), (1500, 200)])
def test_many_outputs_with_a_plain_change_are_cut_exactly(change, shape):
    rng, cut = np.random.default_rng(0), shape[0] * 2 // 5
    Y, factor = rng.normal(size=shape), rng.normal(size=(cut, 1))
    Y[:cut] = {"mean": Y[:cut] + 2, "scale": 3 * Y[:cut], "factor": Y[:cut] / 2 + factor}[change]
    model = fit(np.arange(len(Y))[:, np.newaxis], Y, alpha=1.0)
    assert model.leaf_summary()["n_samples"].tolist() == [cut, len(Y) - cut]


def test_one_edge_among_thousands_of_pairs_is_seen(draw):
    X = np.linspace(0, 1, 1000)[:, np.newaxis]
    assert fit(X, draw(X[:, 0] > 0.5, p=100)).n_leaves_ == 2


def test_a_steep_staircase_is_not_taken_for_autocorrelation(draw):
    time = np.arange(1000)
    model = fit(time[:, np.newaxis], draw(time < 0, seed=1) + 50 * (time[:, np.newaxis] // 200))
    assert model.leaf_summary()["n_samples"].tolist() == [200] * 5


@pytest.mark.parametrize("splitter", ["best", "dyadic"])
def test_a_chequerboard_is_found(draw, splitter):
    X = np.random.default_rng(1).uniform(size=(3000, 5))
    model = fit(X, draw((X[:, 1] > 0.5) ^ (X[:, 3] > 0.5), seed=1), splitter=splitter)
    assert model.n_leaves_ == 4
    assert set(model.tree_.feature) == {-1, 1, 3}


def test_dyadic_thresholds_skip_empty_halves(draw):
    x = np.append(np.linspace(0, 1, 1000), 64)
    model = fit(x[:, np.newaxis], draw(x > 0.5), splitter="dyadic")
    assert model.tree_.threshold == [0.5, None, None]


def test_categories_are_grouped(draw):
    codes = np.random.default_rng(1).integers(30, size=4000)
    model = fit(codes[:, np.newaxis], draw(codes % 3 == 0), categorical_features=[0])
    assert model.n_leaves_ == 2
    assert model.leaf_bounds_[0]["x0"] == tuple(range(0, 30, 3))


def test_copies_of_rows_are_no_evidence(draw):
    X, Y = np.random.default_rng(1).uniform(size=(300, 2)), draw(np.ones(300, bool))
    model = fit(np.repeat(X, 10, axis=0), np.repeat(Y, 10, axis=0))
    assert model.leaf_summary()[["n_samples", "n_edges"]].to_numpy().tolist() == [[3000, 1]]


@pytest.mark.parametrize("options", [{}, {"fusion": 0.1}, {"splitter": "dyadic", "fusion": 0.1}])
def test_limits_on_depth_and_size_hold(options):
    regions = make_graph_regions(4000, n_features=2, n_outputs=8, random_state=0)
    X, Y = regions.data, regions.target + regions.labels[:, np.newaxis]
    assert fit(X, Y, max_depth=3, **options).tree_.depth.max() == 3
    assert np.bincount(fit(X, Y, min_samples_leaf=300, **options).apply(X)).min() >= 300


@pytest.fixture(scope="module")
def drift_scores():
    """The mean edge F1 without and with fusion."""
    scores = []
    for seed in range(3):
        chain = make_drifting_graphs(random_state=seed)
        estimates = [fit(chain.data, chain.target, fusion=fusion) for fusion in (0, 0.1)]
        true, X = chain.precisions[chain.labels[::10]], chain.data[::10]
        graphs = (reported(model, model.apply(X)) for model in estimates)
        scores.append([edge_precision_recall_f1(true, found)[2] for found in graphs])
    return np.mean(scores, axis=0)


@pytest.mark.slow
def test_a_drifting_chain_is_followed(drift_scores):
    assert drift_scores[0] >= 0.5
    assert drift_scores[1] >= drift_scores[0] + 0.05


@pytest.mark.xfail(reason="The edges that pass the test score 0.69.", strict=True)
@pytest.mark.slow
def test_fusion_follows_a_drift_as_well_as_a_kernel_smoother(drift_scores):
    assert drift_scores[1] >= 0.7


@pytest.mark.parametrize("has_change", [False, True])
@pytest.mark.parametrize("labels", [["site"], ["lat", "lon"]])
def test_autocorrelated_series_that_share_their_dates(has_change, labels):
    shocks = np.random.default_rng(0).normal(size=(12, 300, 6))
    if has_change:
        shocks[:, 200:, 1] = (shocks[:, 200:, 0] + shocks[:, 200:, 1]) / np.sqrt(2)
    Y = lfilter([1], [1, -0.8], shocks, axis=1)[:, 100:].reshape(-1, 6)
    site, day = np.divmod(np.arange(len(Y)), 200)
    X = pd.DataFrame({"day": day, "site": site.astype(str), "lat": site // 3, "lon": site % 3})
    model = GoCARTGraphRegressor().fit(X[["day", *labels]], Y)
    assert model.n_leaves_ == 1 + has_change
    assert np.mean(model.apply(X[["day", *labels]]) == has_change * (day >= 100)) > 0.95


@pytest.mark.parametrize("change", ["trend", "curve", "step", "scale", "one scale"])
def test_splitting_on_the_graph_ignores_means_and_scales(draw, change):
    X = np.random.default_rng(1).uniform(size=(3000, 2))
    x, slopes = X[:, :1], np.arange(-2, 3)
    means = {"trend": 5 * x * slopes, "curve": np.sin(6 * x) * slopes, "step": 4 * (x > 0.3)}
    scales = {"scale": 1 + 3 * x, "one scale": 1 + 2 * (x > 0.5) * (slopes == -2)}
    same, other = (
        draw(X[:, 1] > cut) * scales.get(change, 1) + means.get(change, 0) for cut in (0, 0.6)
    )
    assert fit(X, same).n_leaves_ > 1
    assert fit(X, same, split_on="graph").n_leaves_ == 1
    assert fit(X, other, split_on="graph").tree_.threshold == [
        pytest.approx(0.6, abs=0.02),
        None,
        None,
    ]


@pytest.mark.parametrize("n_walks", [2, 8])
@pytest.mark.parametrize("n_rows", [250, 2500])
def test_prices_with_one_graph_give_one_leaf(n_rows, n_walks):
    for seed in range(3):
        Y = NULLS["Gaussian"](np.random.default_rng(seed), (n_rows, 8))
        Y[:, :n_walks] = np.exp(0.01 * Y[:, :n_walks].cumsum(axis=0))
        assert fit(pd.bdate_range("2010", periods=n_rows), Y).n_leaves_ == 1


@pytest.mark.parametrize("change", [None, "between", "within"])
def test_visits_of_one_person_count_as_one(draw, change):
    person, visit = np.divmod(np.arange(1500), 10)
    for seed in range(5):
        ages = np.random.default_rng(seed).integers(18, 80, 150)
        X = pd.DataFrame({"age": ages[person], "arm": person % 2, "visit": visit})
        joined = {"between": person % 2 == 1, "within": visit > 4}.get(change, visit < 0)
        Y = 1.5 * draw(joined, seed=seed) + draw(ages < 0, seed=seed + 9)[person]
        model = GoCARTGraphRegressor().fit(X, Y, groups=person.astype(str))
        expected = {"between": [1, -1, -1], "within": [2, -1, -1]}.get(change, [-1])
        assert model.tree_.feature.tolist() == expected
    assert change or fit(X, Y).n_leaves_ > 1
