import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from sklearn_graphlearn import KNNGraph
from sklearn_graphlearn.tables import distinct_rows


def build(X, columns="all", **params):
    mapper = KNNGraph(range(X.shape[1]) if columns == "all" else columns, **params)
    return mapper, mapper.build(mapper.read(X).keys)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine"])
@pytest.mark.parametrize("width", [3, 30])
def test_edges_and_distances_match_scikit_learn(metric, width):
    X = np.random.default_rng(0).normal(size=(80, width))
    mapper, _ = build(X, n_neighbors=4, metric=metric, weights=lambda d: d, connect=False)
    expected = kneighbors_graph(X, 4, mode="distance", metric=metric).toarray()
    assert_allclose(mapper.listed_graph.to_adjacency().toarray(), np.maximum(expected, expected.T))


def test_haversine_measures_kilometres_across_the_date_line_and_the_pole():
    X = np.random.default_rng(0).uniform([-90, -180], [90, 180], size=(200, 2))
    mapper, _ = build(X, n_neighbors=3, metric="haversine", weights=lambda d: d, connect=False)
    expected = (
        6371 * kneighbors_graph(np.radians(X), 3, mode="distance", metric="haversine").toarray()
    )
    assert_allclose(mapper.listed_graph.to_adjacency().toarray(), np.maximum(expected, expected.T))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@given(st.integers(0, 2**16), st.sampled_from([2, 6, 20]), st.booleans())
def test_connect_adds_the_shortest_bridges(metric, seed, width, on_a_lattice):
    random = np.random.default_rng(seed)
    sizes = random.choice([4, 9, 70, 100], size=random.integers(2, 12))
    X = np.concatenate(
        [random.normal(20 * random.normal(size=width), 1, (n, width)) for n in sizes]
    )
    X = np.unique(np.round(3 * X) if on_a_lattice else X, axis=0)
    apart, joined = (
        build(X, n_neighbors=3, metric=metric, weights=lambda d: d, connect=connect)[0].graph_
        for connect in (False, True)
    )
    count, labels = connected_components(apart.to_adjacency())
    distances = pd.DataFrame(pairwise_distances(X, metric=metric))
    gaps = distances.groupby(labels).min().T.groupby(labels).min()
    assert connected_components(joined.to_adjacency())[0] == 1
    assert joined.n_edges == apart.n_edges + count - 1
    assert joined.edges.tolist() == sorted(joined.edges.tolist())
    added = joined.weights.sum() - apart.weights.sum()
    assert added == pytest.approx(minimum_spanning_tree(gaps.to_numpy()).sum())


@pytest.mark.parametrize("count", [46_340, 46_342])  # whose squares lie either side of 2**31
def test_a_long_line_of_points_is_a_chain(count):
    graph = build(np.arange(count, dtype=float)[:, None], n_neighbors=1)[0].graph_
    assert_array_equal(graph.edges, np.c_[np.arange(count - 1), np.arange(1, count)])


def test_rows_at_one_location_share_a_node_listed_by_first_appearance():
    X = pd.DataFrame({"east": [5, 1, 5, 3], "size": 1.0, "north": [0, 0, 0, -0.0]})
    mapper, nodes = build(X, ["east", "north"])
    assert nodes[0] == nodes[2] and mapper.graph_.n_edges == 3
    assert mapper.coordinates_.to_dict("list") == {"east": [5, 1, 3], "north": [0, 0, 0]}
    assert_allclose(mapper.listed_graph.weights, [1 / 2.5, 1 / 1.5, 1 / 1.5])


@given(st.integers(0, 2**16))
def test_ties_do_not_depend_on_row_order_or_feature_units(seed):
    random = np.random.default_rng(seed)
    X = random.integers(6, size=(100, 3)).astype(float)
    first = build(X, None)[0].graph_
    second = build(random.permutation(X) * [0.3, 1e4, 7] + [0, 5, -3], None)[0].graph_
    assert_array_equal(first.edges, second.edges)
    assert_allclose(first.weights, second.weights, rtol=1e-6)


def test_by_default_a_new_row_weighs_a_node_by_the_square_of_an_edge_s_weight():
    mapper, _ = build(np.array([[0.0], [2], [4]]), n_neighbors=1)
    mapper.set_params(n_neighbors=2)
    weights = 1 / (np.array([0.5, 1.5]) / 2 + 0.5) ** 2
    assert_allclose(mapper.place(np.array([[0.5]])).shares, [weights / weights.sum()])


def test_new_rows_are_weighted_as_edges_are():
    X = np.array([[0.0], [1], [3]])
    mapper, _ = build(X, n_neighbors=2, weights=lambda d: 1 / d)
    nodes, shares = mapper.place(np.array([[0.25], [3]]))
    assert nodes.tolist() == [[0, 1], [2, 1]]
    assert_allclose(shares, [[0.75, 0.25], [1, 0]])
    mapper, _ = build(X, n_neighbors=2, weights=lambda d: np.exp(-(d**2)))
    with pytest.warns(UserWarning, match="far outside"):
        assert_allclose(mapper.place(np.array([[1e3]])).shares, [[1, 0]])


PLACES = pd.DataFrame(np.random.default_rng(0).normal([38, -121], 0.1, (50, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        (PLACES[["b", "a"]], {"metric": "haversine"}, "'b' goes beyond ±90"),
        (PLACES.set_axis(["lon", "lat"], axis=1), {"metric": "haversine"}, "swapped"),
        (scale(PLACES), {"metric": "haversine"}, "StandardScaler"),
        (PLACES[["a"]], {"metric": "haversine"}, "two columns"),
        (PLACES, {"metric": "miles"}, "metric must be"),
        (PLACES, {"n_neighbors": 0}, "n_neighbors"),
        (PLACES, {"weights": "near"}, "weights must be"),
        (PLACES, {"weights": lambda d: -d}, "negative"),
        (PLACES, {"weights": lambda d: 1 / (0 * d)}, "infinity"),
        (PLACES, {"columns": ["a", "a"]}, "distinct"),
        (PLACES.assign(b=np.nan), {}, "NaN in the column 'b'"),
    ],
)
def test_bad_coordinates_and_parameters_are_refused(X, params, message):
    with pytest.raises(ValueError, match=message):
        build(X, **params)


@pytest.mark.parametrize("n_values", [1, 3, 60, 10**9])
def test_distinct_rows_are_numpys(n_values):
    matrix = np.random.default_rng(0).integers([n_values, 2, 2], size=(80, 3)).astype(float)
    _, firsts, numbers = np.unique(matrix, axis=0, return_index=True, return_inverse=True)
    assert [part.tolist() for part in distinct_rows(matrix)] == [list(numbers.flat), list(firsts)]
