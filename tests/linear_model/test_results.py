"""What a fitted estimator tells its user."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils import compute_sample_weight

from sklearn_graphlearn import (
    Graph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoRegressor,
    NetworkLassoSVC,
)
from sklearn_graphlearn.datasets import make_city, make_svm_network
from sklearn_graphlearn.graph import Placement
from sklearn_graphlearn.linear_model._inference import infer_models
from tests.linear_model.problems import CLASSIFIERS, ESTIMATORS, MAP, city, rows_on, scores


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_local_coef_reproduces_the_predictions(cls):
    model = cls(graph=MAP)
    X, y = city(model)
    table = model.fit(X[:100], y[:100]).local_coef(X[100:])
    assert table.index.equals(X.index[100:])
    by_hand = table.pop("intercept") + (table * X[100:][table.columns]).sum(axis=1)
    assert_allclose(by_hand, scores(model, X[100:]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_clusters_are_the_connected_sets_of_identical_models(n_classes):
    X, price = make_city(300, random_state=0)
    model = NetworkLassoSVC(graph=MAP).fit(X, price.rank() * n_classes // 301)
    coef = np.moveaxis(model.coef_, -2, 0)
    fused = nx.empty_graph(300)
    fused.add_edges_from((j, k) for j, k in model.graph_.edges if (coef[j] == coef[k]).all())
    clusters = [set(np.flatnonzero(model.node_clusters_ == c)) for c in range(model.n_clusters_)]
    assert set(map(frozenset, nx.connected_components(fused))) == set(map(frozenset, clusters))
    assert 1 < model.n_clusters_ < 300
    assert_array_equal(model.node_coordinates_, X[["lat", "lon"]])
    assert_array_equal(model.apply(X), model.node_clusters_)
    assert model.cluster_summary()["n_rows"].tolist() == sorted(map(len, clusters), reverse=True)


def test_the_summary_shows_a_citys_true_neighbourhoods():
    X, y, truth = make_city(1500, n_neighborhoods=3, noise=10, return_truth=True, random_state=1)
    model = NetworkLassoRegressor(2, graph=MAP, penalty="log").fit(X, y)
    assert adjusted_rand_score(truth.labels, model.node_clusters_) > 0.9
    largest = model.cluster_summary().iloc[0]
    assert largest.index.tolist() == ["n_nodes", "n_rows", "lat", "lon", *truth.models.columns]
    label = np.bincount(truth.labels).argmax()
    assert_allclose(largest[["area", "age"]], truth.models.loc[label, ["area", "age"]], atol=0.15)
    assert_allclose(largest[["lat", "lon"]], X[truth.labels == label].median()[-2:], atol=0.005)


def test_the_median_rule_minimises_the_weighted_distances():
    random = np.random.default_rng(0)
    models = random.normal(size=(8, 1, 3))
    nodes, shares = random.integers(8, size=(20, 5)), random.dirichlet(np.ones(5), 20)
    medians = infer_models(models, Placement(nodes, shares), "median", None)[:, 0]
    for median, points, weights in zip(medians, models[nodes, 0], shares, strict=True):

        def cost(center, points=points, weights=weights):
            return weights @ np.linalg.norm(points - center, axis=1)

        assert cost(median) <= minimize(cost, weights @ points).fun + 1e-7


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_several_classes_are_one_against_the_rest(cls):
    X, price = make_city(150, random_state=0)
    y = np.array(["low", "mid", "high"])[(price.rank() * 3 // 151).astype(int)]
    model = cls(graph=MAP, tol=1e-7).fit(X, y)
    assert model.coef_.shape == (3, 150, 3) and model.intercept_.shape == (3, 150)
    for index, label in enumerate(model.classes_):
        binary = clone(model).fit(X, y == label)
        assert_allclose(model.local_coef(X)[label], binary.local_coef(X), rtol=1e-3, atol=1e-3)
        assert_allclose(scores(model, X)[:, index], scores(binary, X), atol=1e-3)


@pytest.mark.parametrize("cls", CLASSIFIERS)
@pytest.mark.parametrize("class_weight", ["balanced", {"rare": 4}])
def test_class_weights_are_sample_weights(cls, class_weight):
    X, price = make_city(100, random_state=0)
    y = np.where(price > price.quantile(0.8), "rare", "common")
    expected = cls(graph=MAP).fit(X, y, compute_sample_weight(class_weight, y))
    model = cls(graph=MAP, class_weight=class_weight).fit(X, y)
    assert_allclose(scores(model, X), scores(expected, X), atol=1e-6)


@pytest.mark.parametrize("alpha", [0, 1])
def test_a_lone_node_with_one_class_follows_the_stated_rule(alpha):
    graph = LabeledGraph(Graph.from_edgelist([(0, 1)], nodes=range(4)), "node", connect=False)
    X, y = rows_on(NetworkLassoSVC(), np.repeat([0, 1, 2, 3], [30, 30, 4, 1]))
    y[60:] = [True, True, True, True, False]
    logistic = NetworkLassoLogisticRegression(alpha, graph=graph, C=3).fit(X, y)
    assert_allclose(logistic.predict_proba(X[63:])[:, 1], [4.5 / 5, 0.5 / 2])
    assert_allclose(scores(NetworkLassoSVC(alpha, graph=graph).fit(X, y), X[63:]), [1, -1])


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_no_pull_on_a_row_a_node_remembers_each_class(cls):
    model = cls(0, graph=MAP)
    X, y = city(model, 30)
    assert_array_equal(model.fit(X, y).intercept_ > 0, y)


@pytest.mark.parametrize("cls", CLASSIFIERS)
def test_the_log_penalty_finds_the_groups_of_a_network(cls):
    data = make_svm_network(60, n_groups=3, n_features=10, p_between=0.02, random_state=0)
    model = cls(5, graph=LabeledGraph(data.graph, "node"), penalty="log")
    model.fit(data.X_train, data.y_train)
    assert adjusted_rand_score(data.groups, model.node_clusters_) > 0.9


def test_a_warm_start_saves_iterations_and_stopping_short_warns():
    X, y = make_city(500, random_state=0)
    model = NetworkLassoRegressor(graph=MAP, warm_start=True)
    assert model.fit(X, y).n_iter_ > model.fit(X, y).n_iter_
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        NetworkLassoRegressor(graph=MAP, max_iter=2).fit(X, y)
