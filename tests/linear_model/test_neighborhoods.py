import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoNeighborhoods,
    NetworkLassoRegressor,
    NetworkLassoSVC,
)
from sklearn_graphlearn.datasets import make_city, make_svm_network

MAP = KNNGraph(["lat", "lon"], metric="haversine")
LASSO = NetworkLassoRegressor(graph=MAP)
FEATURES = ["area", "age", "rooms"]


def city(n_rows=1500, count=5, seed=0, **options):
    return make_city(
        n_rows,
        n_neighborhoods=count,
        irregular=True,
        return_truth=True,
        random_state=seed,
        **options,
    )


def quick(estimator=LASSO, *args, **options):
    return NetworkLassoNeighborhoods(estimator, *args, n_resamples=0, **options)


def all_connected(model):
    graph, nodes = model.graph_.to_networkx(), model.graph_.nodes
    return all(
        nx.is_connected(graph.subgraph(nodes[model.node_clusters_ == cluster]))
        for cluster in range(model.n_clusters_)
    )


X, y, TRUTH = city()


@pytest.fixture(scope="module")
def fitted():
    return NetworkLassoNeighborhoods(LASSO).fit(X, y)


@parametrize_with_checks(
    [
        NetworkLassoNeighborhoods(kind(tol=0.1), n_resamples=2)
        for kind in (NetworkLassoRegressor, NetworkLassoLogisticRegression)
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("count", "n_rows"), [(3, 1000), (8, 2500), (20, 5000)])
def test_sprawling_neighbourhoods_are_found_without_their_number(count, n_rows):
    X, y, truth = city(n_rows, count, seed=count)
    model = quick().fit(X, y)
    assert adjusted_rand_score(truth.labels, model.apply(X)) > 0.92
    assert all_connected(model)


def test_a_ring_is_told_from_the_disc_inside_it():
    X, y, _ = city(count=1)
    radius = np.hypot(*stats.zscore(X[["lat", "lon"]].to_numpy()).T)
    zones = np.digitize(radius, [0.7, 1.4])
    model = quick().fit(X, y + 80 * (zones == 1))
    assert adjusted_rand_score(zones, model.apply(X)) > 0.9


@pytest.mark.parametrize("noise", ["none", "normal", "heavy", "louder in the north"])
def test_one_true_model_gives_one_neighbourhood(noise):
    for seed in range(3):
        X, y, _ = city(1000, 1, seed, noise=0)
        errors = 20 * np.random.default_rng(seed).standard_t(3 if noise == "heavy" else 99, len(y))
        scales = {"none": 0, "louder in the north": np.where(X["lat"] > 38.65, 4, 1)}
        assert quick().fit(X, y + errors * scales.get(noise, 1)).n_clusters_ == 1


@pytest.mark.parametrize(
    ("count", "asked", "low", "high"), [(8, "auto", 0.85, 0.95), (1, 5, 0.88, 1)]
)
def test_intervals_cover_the_true_coefficients(count, asked, low, high):
    covered, stability = [], []
    for seed in range(12):
        X, y, truth = city(1500, count, seed)
        model = NetworkLassoNeighborhoods(LASSO, asked, n_resamples=8).fit(X, y)
        matches = pd.crosstab(model.apply(X), truth.labels).idxmax(axis=1)
        true, table = truth.models.to_numpy()[matches].ravel(), model.coef_summary()
        covered += list((table["lower"] < true) & (true < table["upper"]))
        stability += list(model.stability_)
    assert low < np.mean(covered) <= high
    assert np.mean(stability) > 0.85 if count > 1 else np.mean(stability) < 0.5


def test_one_neighbourhood_is_the_consensus_with_whites_interval():
    X, y, _ = city(count=1)
    model = NetworkLassoNeighborhoods(NetworkLassoRegressor(graph=MAP, ridge=0), 1).fit(X, y)
    design = X[FEATURES].assign(intercept=1).to_numpy()
    estimate = np.linalg.lstsq(design, y)[0]
    errors = np.linalg.norm(np.linalg.pinv(design) * (y.to_numpy() - design @ estimate), axis=1)
    table = model.coef_summary(0.95)
    assert_allclose(table["estimate"], estimate, rtol=1e-7)
    assert_allclose(table["upper"] - table["estimate"], 1.96 * errors, rtol=0.005)
    raw = NetworkLassoRegressor(graph=MAP, ridge=2, standardize=False)
    peer = Ridge(2 * len(y)).fit(X[FEATURES], y)
    assert_allclose(quick(raw, 1).fit(X, y).predict(X), peer.predict(X[FEATURES]))


def test_each_model_is_close_to_least_squares_on_its_own_rows(fitted):
    table = fitted.coef_summary()
    for cluster, rows in X.groupby(fitted.apply(X)):
        own, ours = LinearRegression().fit(rows[FEATURES], y[rows.index]), table.loc[cluster]
        gaps = np.append(own.coef_, own.intercept_) - ours["estimate"]
        assert (gaps.abs() < (ours["upper"] - ours["estimate"]) / 2).all()


def test_tables_attributes_and_predictions_tell_of_the_same_models(fitted):
    summary, new = fitted.cluster_summary(), city(300, seed=1)[0]
    names = [*FEATURES, "intercept"]
    assert summary.columns.tolist() == ["n_nodes", "n_rows", "stability", "lat", "lon", *names]
    assert summary["n_rows"].is_monotonic_decreasing
    assert_array_equal(summary["n_rows"], np.bincount(fitted.apply(X)))
    assert_array_equal(fitted.apply(X), fitted.node_clusters_)
    assert_allclose(fitted.coef_, summary[FEATURES].to_numpy()[fitted.node_clusters_])
    assert_array_equal(fitted.coef_summary()["estimate"].unstack()[names], summary[names])
    models = fitted.local_coef(new)
    assert_array_equal(models, summary[names].to_numpy()[fitted.apply(new)])
    assert_allclose(fitted.predict(new), (models * new[FEATURES].assign(intercept=1)).sum(axis=1))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict(new), fitted.predict(new))
    assert fitted.estimator_.n_clusters_ > 100


def test_order_units_and_threads_change_nothing(fitted):
    order = np.random.default_rng(0).permutation(len(y))
    other = NetworkLassoNeighborhoods(LASSO, n_jobs=2)
    other.fit(X.assign(area=X["area"] / 100).iloc[order], 1000 * y.iloc[order])
    expected = fitted.coef_summary().mul(np.tile([1e5, 1e3, 1e3, 1e3], fitted.n_clusters_), axis=0)
    assert_frame_equal(other.coef_summary(), expected)
    assert_allclose(other.stability_, fitted.stability_)


def test_weights_have_no_unit_and_zero_drops_a_row():
    weights = np.random.default_rng(0).integers(3, size=len(y))
    kept, lasso = weights > 0, NetworkLassoRegressor(1e4, graph=MAP, ridge=0)
    first, second = (
        NetworkLassoNeighborhoods(lasso, n_resamples=3).fit(*data).coef_summary()
        for data in [(X, y, weights), (X[kept], y[kept], 64 * weights[kept])]
    )
    assert_frame_equal(first, second)


def test_one_wild_price_spoils_no_other_neighbourhood(fitted):
    model = quick().fit(X, y.where(y.index != 7, 1e6))
    assert adjusted_rand_score(fitted.apply(X), model.apply(X)) > 0.97
    others = model.apply(X) != model.apply(X)[7]
    assert model.score(X[others], y[others]) > fitted.score(X[others], y[others]) - 0.01


def test_a_neighbourhood_without_noise_does_not_overrule_a_noisy_one():
    X, y, _ = city(count=1)
    is_north = X["lat"] > 38.6
    model = quick(NetworkLassoRegressor(graph=MAP, ridge=0), 2).fit(X, y * is_north)
    own = LinearRegression().fit(X[FEATURES][is_north], y[is_north])
    assert_allclose(model.predict(X), is_north * own.predict(X[FEATURES]), atol=1)


@given(st.integers(1, 25), st.floats(0, 0.8), st.integers(0, 99))
def test_exactly_k_connected_neighbourhoods_of_the_least_size(count, share, seed):
    X, y, _ = city(400, 3, seed, shared_locations=0.3)
    least = max(int(share * len(y) / count), 1)
    model = quick(LASSO, count, min_cluster_size=least).fit(X, y)
    sizes = np.bincount(model.apply(X))
    assert len(sizes) == model.n_clusters_ == count and sizes.min() >= least
    assert all_connected(model)


@pytest.mark.parametrize("seed", range(4))
def test_the_least_size_is_reached_where_hubs_hold_regions_together(seed):
    random, network = np.random.default_rng(seed), nx.barabasi_albert_graph(200, 3, seed=seed)
    table = pd.DataFrame({"a": random.normal(size=1000), "node": random.integers(200, size=1000)})
    lasso = NetworkLassoRegressor(graph=LabeledGraph(network, "node"))
    target = table["a"] * (table["node"] > 50) + random.normal(size=1000)
    model = quick(lasso, 10, min_cluster_size=60).fit(table, target)
    assert model.n_clusters_ == 10 and np.bincount(model.apply(table)).min() >= 60
    assert all_connected(model)


def test_where_nothing_may_vary_one_model_serves_all():
    lasso = NetworkLassoRegressor(graph=MAP, shared="all", fit_intercept=False)
    assert quick(lasso).fit(X, y).n_clusters_ == 1
    assert not np.ptp(quick(lasso, 3).fit(X, y).coef_, axis=0).any()


def test_a_least_size_holds_without_a_count():
    sizes = quick(min_cluster_size=300).fit(X, y).cluster_summary()["n_rows"]
    assert sizes.min() >= 300 and len(sizes) > 1


@pytest.mark.parametrize("kind", [NetworkLassoLogisticRegression, NetworkLassoSVC])
def test_classifiers_find_the_groups_of_a_network(kind):
    data = make_svm_network(n_nodes=300, n_groups=10, n_features=40, random_state=0)
    model = quick(kind(graph=LabeledGraph(data.graph, "node"), tol=1e-2))
    model.fit(data.X_train, data.y_train)
    assert adjusted_rand_score(data.groups, model.node_clusters_) > 0.95
    assert model.score(data.X_test, data.y_test) > model.estimator_.score(data.X_test, data.y_test)
    assert hasattr(model, "predict_proba") == (kind is NetworkLassoLogisticRegression)


def test_three_classes_have_a_level_of_their_own():
    tiers = pd.qcut(y, 3, labels=["a", "b", "c"]).astype(str)
    lasso = NetworkLassoLogisticRegression(graph=MAP)
    model = NetworkLassoNeighborhoods(lasso, 3, n_resamples=2).fit(X, tiers)
    table, summary = model.coef_summary(), model.cluster_summary()
    assert table.index.names == ["cluster", "class", "feature"]
    assert table.loc[(1, "c", "age"), "estimate"] == summary.loc[1, ("c", "age")]
    assert_array_equal(summary["stability"], model.stability_)
    assert_array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))


def test_equal_answers_count_as_separate_observations():
    answers = pd.DataFrame({"node": 0, "x": np.repeat([0, 1], 400)})
    yes = np.repeat([1, 0, 1, 0], [100, 300, 200, 200])
    lasso = NetworkLassoLogisticRegression(graph=LabeledGraph(Graph.chain(2), "node"))
    low, high = NetworkLassoNeighborhoods(lasso).fit(answers, yes).coef_summary().iloc[0, 1:]
    error = np.sqrt(1 / 100 + 1 / 300 + 2 / 200)  # Woolf's, of a log odds ratio
    assert_allclose([low, high], np.log(3) + 1.645 * error * np.array([-1, 1]), rtol=0.005)


def areas(graph, levels, rows=5):
    nodes = np.repeat(list(levels), rows)
    x, noise = np.random.default_rng(0).normal(size=(2, len(nodes)))
    return pd.DataFrame({"node": nodes, "x": x}), x + noise + pd.Series(levels)[nodes].to_numpy()


@pytest.mark.parametrize("count", ["auto", 2])
def test_islands_and_empty_nodes_join_a_neighbourhood_and_use_up_none(count):
    graph = nx.path_graph(40)
    graph.add_nodes_from([40, 41, 42])
    levels = {node: 6 * (node >= 25) for node in range(40) if node % 7} | {40: 6, 41: 0}
    lasso = NetworkLassoRegressor(graph=LabeledGraph(graph, "node", handle_unknown="pooled"))
    rows, target = areas(graph, levels | {99: 3})
    model = NetworkLassoNeighborhoods(lasso, count).fit(rows, target)
    assert_array_equal(model.node_clusters_, [0] * 25 + [1] * 15 + [1, 0, 0])
    assert model.apply(rows)[-1] == -1
    assert model.predict(rows)[-1] == model.estimator_.predict(rows)[-1]


def test_large_components_are_neighbourhoods_of_their_own_if_the_count_allows():
    graph = nx.disjoint_union(nx.path_graph(20), nx.path_graph(10))
    data = areas(graph, dict.fromkeys(graph, 0))
    lasso = NetworkLassoRegressor(graph=LabeledGraph(graph, "node"))
    assert_array_equal(quick(lasso).fit(*data).node_clusters_, [0] * 20 + [1] * 10)
    assert quick(lasso, 1).fit(*data).n_clusters_ == 1


def test_a_pipeline_transforms_rows_for_every_method(fitted):
    imputer = SimpleImputer().set_output(transform="pandas")
    gappy = X.assign(age=X["age"].where(X.index % 100 > 0))
    pipeline = make_pipeline(imputer, make_pipeline(LASSO))
    model, filled = quick(pipeline).fit(gappy, y), imputer.fit_transform(gappy)
    assert_frame_equal(model.local_coef(gappy), quick().fit(filled, y).local_coef(filled))
    assert not hasattr(pipeline[-1][-1], "coef_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 2.5}, "n_clusters must be"),
        ({"min_cluster_size": "big"}, "min_cluster_size must be"),
        ({"n_clusters": 3, "min_cluster_size": 11}, "needs more rows"),
        ({"n_clusters": 7}, "nodes with rows"),
        ({"n_clusters": 2, "min_cluster_size": 10}, "the smallest has 5"),
        ({"estimator": Ridge()}, "got Ridge"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    star = nx.star_graph(5)
    model = quick(NetworkLassoRegressor(graph=LabeledGraph(star, "node"))).set_params(**options)
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(*areas(star, dict.fromkeys(star, 0)))
    assert not hasattr(model, "estimator_")


def test_intervals_need_resamples_and_a_share(fitted):
    with pytest.raises(ValueError, match="n_resamples"):
        quick().fit(X, y).coef_summary()
    with pytest.raises(ValueError, match="coverage"):
        fitted.coef_summary(90)
