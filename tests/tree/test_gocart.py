"""The estimator's leaves, summaries and place in scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from sklearn.covariance import GraphicalLasso, GraphicalLassoCV
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_graphlearn import Gaussianizer, GoCARTGraphRegressor, RegularizationPath
from testbed.gocart import climate_gain


@pytest.fixture(scope="module")
def market(draw):
    X = pd.DataFrame({"size": np.random.default_rng(1).permutation(900) * 10.0})
    return X, pd.DataFrame(draw(X["size"] >= 3000) * [1, 2, 3, 4, 5], columns=list("abcde"))


@pytest.fixture(scope="module")
def model(market):
    return GoCARTGraphRegressor().fit(*market)


@parametrize_with_checks(
    [
        GoCARTGraphRegressor(),
        GoCARTGraphRegressor(criterion="heldout", splitter="dyadic"),
        GoCARTGraphRegressor(fusion=0.1),
        GoCARTGraphRegressor(split_on="graph", mean="linear", transformer=Gaussianizer()),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_predictions_are_those_of_the_leaves(market):
    X, Y = market
    model = GoCARTGraphRegressor(distribution="gaussian").fit(X, Y)
    leaves = model.apply(X)
    np.testing.assert_array_equal(model.predict(X), model.means_[leaves])
    np.testing.assert_array_equal(model.predict_precision(X), model.precisions_[leaves])
    np.testing.assert_array_equal(model.predict_covariance(X), model.covariances_[leaves])
    for leaf, estimator in enumerate(model.estimators_):
        assert isinstance(estimator, GraphicalLasso)
        np.testing.assert_array_equal(estimator.precision_, model.precisions_[leaf])
        law, rows = (
            multivariate_normal(model.means_[leaf], model.covariances_[leaf]),
            leaves == leaf,
        )
        np.testing.assert_allclose(model.score_samples(X, Y)[rows], law.logpdf(Y[rows]))
        np.testing.assert_allclose(model.score_samples(X)[rows], -law.entropy())
    assert model.score(X, Y) == pytest.approx(model.score_samples(X, Y).mean())
    assert pickle.loads(pickle.dumps(model)).score(X, Y) == model.score(X, Y)


def test_outputs_are_matched_by_name(model, market):
    X, Y = market
    assert model.score(X, Y[list("edcba")]) == model.score(X, Y)
    with pytest.raises(ValueError, match="'z'"):
        model.score(X, Y.rename(columns={"a": "z"}))


def test_without_a_refit_a_leaf_is_the_graphical_lasso_of_its_correlations(market):
    X, Y = market
    model = GoCARTGraphRegressor(0.05, refit=False, shrinkage=0, distribution="gaussian").fit(X, Y)
    rows = Y[model.apply(X) == 1].to_numpy()
    expected = GraphicalLasso(0.05, tol=1e-8, enet_tol=1e-10).fit(rows / rows.std(axis=0))
    units = np.outer(*[rows.std(axis=0)] * 2)
    np.testing.assert_allclose(model.precisions_[1] * units, expected.precision_, atol=1e-3)


def test_a_refit_matches_the_sample_covariance_on_the_edges(market):
    X, Y = market
    model = GoCARTGraphRegressor(shrinkage=0, distribution="gaussian").fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y.groupby(model.apply(X)).transform("mean"))
    sample, edges = np.cov(Y[model.apply(X) == 1].T, bias=True), model.precisions_[1] != 0
    np.testing.assert_allclose(model.covariances_[1][edges], sample[edges], rtol=2e-3)


def test_small_leaves_with_one_dense_graph_borrow_from_each_other():
    rng, step = np.random.default_rng(0), np.arange(1600) // 160
    Y = rng.normal(size=(1600, 30)) @ rng.normal(size=(30, 30)) + 40 * step[:, np.newaxis]
    X = step[:, np.newaxis]
    alone, borrowing = (
        GoCARTGraphRegressor(shrinkage=shrinkage).fit(X[::4], Y[::4]).score(X[1::4], Y[1::4])
        for shrinkage in (0, "auto")
    )
    assert borrowing > alone + 5


@pytest.mark.parametrize("template", [GraphicalLasso(0.2), GraphicalLassoCV()])
def test_scikit_learns_estimators_serve_as_leaves(market, template):
    X, Y = market
    model = GoCARTGraphRegressor(leaf_estimator=template).fit(X, Y)
    assert not hasattr(template, "precision_")
    expected = type(template)(**template.get_params()).fit(Y[model.apply(X) == 1])
    assert type(model.estimators_[1]) is type(template)
    np.testing.assert_allclose(model.precisions_[1], expected.precision_)


def test_graphs_carry_names_and_partial_correlations(model):
    graph = model.to_networkx(1, fdr=0.001)
    assert list(graph) == list("abcde")
    assert list(graph.edges) == [("a", "b")]
    assert graph["a"]["b"]["partial_correlation"] == pytest.approx(0.8, abs=0.05)
    with pytest.raises(ValueError, match="leaf"):
        model.to_networkx(2)


def test_edge_differences(model):
    gained, lost = model.edge_differences(0, 1), model.edge_differences(1, 0)
    assert gained[["source", "target", "change"]].to_numpy().tolist() == [["a", "b", "gained"]]
    assert lost["change"].tolist() == ["lost"]
    assert lost["difference"][0] == -gained["difference"][0]
    assert gained["partial_correlation_b"][0] == model.edge_summary(1)["partial_correlation"][0]
    assert model.edge_differences(1, 1, min_change=0).empty


@pytest.mark.parametrize("options", [{}, {"alpha": 0.2}])
def test_leaves_with_one_graph_differ_in_no_edge(options):
    counts = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        Y = rng.normal(size=(600, 3)) @ rng.normal(size=(3, 15)) / 2 + rng.normal(size=(600, 15))
        half = rng.integers(2, size=(600, 1))
        model = GoCARTGraphRegressor(max_depth=1, shrinkage=0, **options).fit(half, Y + 2 * half)
        counts.append([len(model.edge_differences(0, 1, fdr=fdr)) for fdr in (0.05, None)])
    tested, untested = np.count_nonzero(counts, axis=0)
    assert tested <= 1
    assert untested == 10


def test_an_edge_that_only_weakens_is_listed(draw):
    X, Y = np.arange(2000)[:, np.newaxis], draw(np.ones(2000, bool), p=2)
    Y[1000:, 1] -= 0.6 * Y[1000:, 0]
    model = GoCARTGraphRegressor().fit(X, Y)
    assert model.edge_differences(0, 1)["change"].tolist() == ["weaker"]
    assert model.edge_differences(1, 0)["change"].tolist() == ["stronger"]
    assert model.edge_differences(0, 1, min_change=0.7).empty


def test_rules_and_boxes_describe_the_rows_of_each_leaf():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"u": 1e6 + rng.uniform(size=2000), "v": rng.normal(size=2000)})
    steps = np.digitize(X["u"] - 1e6, [0.3, 0.6]) + 3 * (X["v"] > 0)
    model = GoCARTGraphRegressor().fit(X, rng.normal(size=2000) + 20 * steps)
    leaves, summary = model.apply(X), model.leaf_summary()
    assert summary["n_samples"].tolist() == np.bincount(leaves).tolist()
    assert model.n_leaves_ == model.export_text().count("leaf") == 6
    for leaf, box in enumerate(model.leaf_bounds_):
        np.testing.assert_array_equal(X.eval(summary["rule"][leaf]), leaves == leaf)
        inside = X["u"].between(*box["u"]) & X["v"].between(*box["v"])
        np.testing.assert_array_equal(inside, leaves == leaf)


@pytest.mark.parametrize("reason", ["mean", "scale", "graph"])
def test_the_summary_says_why_a_leaf_was_split(draw, reason):
    side = np.arange(1000)[:, np.newaxis] % 2
    Y = draw((side[:, 0] == 1) | (reason != "graph"))
    Y[:, 3:4] = {"mean": Y[:, 3:4] + side, "scale": Y[:, 3:4] * (1 + side)}.get(reason, Y[:, 3:4])
    summary = GoCARTGraphRegressor().fit(side, Y).leaf_summary()
    assert summary["split_reason"].tolist() == [reason] * 2


def test_searches_find_the_alpha_that_keeps_the_edge(market):
    grid = GridSearchCV(GoCARTGraphRegressor(), {"alpha": [1e-3, 0.3, 0.95]}).fit(*market)
    assert grid.best_params_ == {"alpha": 0.3}
    path = RegularizationPath(GoCARTGraphRegressor(), alphas=6, cv=3).fit(*market)
    assert path.best_estimator_.leaf_summary()["n_edges"].tolist() == [0, 1]


def test_the_climate_tree_beats_the_best_pooled_graph(data_file):
    data_file("upstream/NA-1990-2002-Monthly.csv")
    assert climate_gain()["nats above pooled"] >= 2.5
