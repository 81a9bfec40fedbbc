"""Clusters where they exist, and only there."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from sklearn_graphlearn import ConvexClustering, Graph, LabeledGraph
from sklearn_graphlearn.cluster._valleys import Cloud, has_valley
from testbed.clusters import GROUPS, NULLS


def test_one_cloud_is_seldom_split():
    draws = [(name, draw(np.random.default_rng(1))) for name, draw in NULLS.items()]
    assert len([name for name, X in draws if ConvexClustering().fit(X).n_clusters_ > 1]) <= 1


def test_groups_of_many_shapes_are_found():
    draws = (draw(np.random.default_rng(0)) for draw in GROUPS.values())
    scores = [adjusted_rand_score(truth, ConvexClustering().fit_predict(X)) for X, truth in draws]
    assert np.mean(scores) > 0.92
    assert min(scores) > 0.6


def test_a_far_row_makes_up_the_number():
    X = np.r_[np.random.default_rng(0).normal(size=(200, 2)), [[40, 40]]]
    assert ConvexClustering(n_clusters=2).fit_predict(X).tolist() == [0] * 200 + [1]


@pytest.mark.parametrize("count", [5, 20])
def test_regions_of_skewed_values_are_connected_and_as_compact_as_wards(count):
    rng, grid = np.random.default_rng(0), Graph(400, Graph.grid((20, 20)).edges)
    field = gaussian_filter(rng.normal(size=(20, 20)), 2).ravel()
    values = pd.Series(np.exp(field / field.std() + 0.5 * rng.normal(size=400)))
    X = pd.DataFrame({"cell": range(400), "value": values})
    model = ConvexClustering(n_clusters=count, graph=LabeledGraph(grid, "cell")).fit(X)
    inside = [(j, k) for j, k in grid.edges.tolist() if model.labels_[j] == model.labels_[k]]
    pieces = nx.compose(nx.empty_graph(400), nx.Graph(inside))
    assert nx.number_connected_components(pieces) == model.n_clusters_ == count

    ward = AgglomerativeClustering(count, connectivity=grid.to_adjacency())
    ours, theirs = (
        (values - values.groupby(labels).transform("mean")).var()
        for labels in (model.labels_, ward.fit_predict(X[["value"]]))
    )
    assert ours < 1.25 * theirs


def test_a_map_of_noise_is_one_region():
    X = pd.DataFrame(np.random.default_rng(0).lognormal(size=(400, 2)), columns=["a", "b"])
    X = X.assign(cell=range(400))
    graph = LabeledGraph(Graph(400, Graph.grid((20, 20)).edges), "cell")
    assert ConvexClustering(graph=graph).fit(X).n_clusters_ == 1


def test_the_summary_is_that_of_the_labels():
    X = pd.DataFrame(GROUPS["unequal sizes"](np.random.default_rng(0))[0], columns=list("abc"))
    model = ConvexClustering().fit(X)
    summary, groups = model.cluster_summary(), X.groupby(model.labels_)
    assert summary["n_rows"].tolist() == groups.size().tolist()
    np.testing.assert_allclose(summary[list("abc")], groups.mean())


def test_a_few_heavy_rows_hide_no_valley():
    X = np.random.default_rng(0).normal(size=(400, 2)) + [7, 0] * (np.arange(400)[:, None] % 2)
    weights = np.where(np.arange(400) < 10, 300, 1)
    labels = ConvexClustering().fit(X, sample_weight=weights).labels_
    assert adjusted_rand_score(np.arange(400) % 2, labels) > 0.95


@pytest.mark.parametrize(("shift", "expected"), [(0, False), (1, True)])
def test_in_many_columns_a_line_that_parts_any_rows_shows_no_valley(shift, expected):
    points = np.random.default_rng(0).normal(size=(100, 400))
    points[50:] += shift
    cloud = Cloud(points, np.ones(100), np.ones(100), np.zeros(400))
    assert has_valley(cloud, np.arange(50), np.arange(50, 100), points.mean(axis=0), 2) == expected
