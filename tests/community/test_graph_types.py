"""Bipartite, rectangular and directed graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from sklearn_graphlearn.metrics import overlapping_nmi
from testbed.communities import (
    read_real,
)
from tests.community.graphs import fit, planted

pytestmark = pytest.mark.filterwarnings("error")

ROWS, COLUMNS = np.arange(300) % 3, np.arange(120) % 3
CYCLE = 0.05 * np.eye(3) + 0.1 * np.roll(np.eye(3), 1, axis=1)


@pytest.fixture(scope="module")
def ratings():
    chances = 0.02 + 0.25 * np.equal.outer(ROWS, COLUMNS)
    return (np.random.default_rng(0).random(chances.shape) < chances).astype(float)


@pytest.mark.parametrize(
    ("graph", "size", "floor"),
    [
        (nx.grid_2d_graph(20, 20), 4, 0.65),
        (nx.grid_2d_graph(8, 30), 2, 0.44),
        (nx.hexagonal_lattice_graph(12, 12), 3, 0.55),
        (nx.path_graph(300), 2, 0.45),
        (nx.balanced_tree(3, 5), 3, 0.5),
    ],
)
def test_lattices_and_trees_are_cut_into_regions(graph, size, floor):
    model = fit(graph, size)
    parts = nx.utils.groups(dict(zip(model.nodes_, model.labels_, strict=True))).values()
    assert nx.community.modularity(graph, parts) > floor


@pytest.mark.parametrize("size", [3, "auto"])
@pytest.mark.parametrize("n_strays", [0, 20])
def test_communities_span_both_sides(ratings, size, n_strays):
    graph = sparse.block_array(
        [[sparse.eye_array(300, k=300 - n_strays), ratings], [None, sparse.csr_array((120, 120))]]
    )
    assert adjusted_rand_score(np.r_[ROWS, COLUMNS], fit(graph, size).labels_) > 0.95


@pytest.mark.parametrize("size", [3, "auto"])
def test_a_rectangle_gives_memberships_to_its_rows_and_columns(ratings, size):
    model = fit(ratings, size)
    assert model.memberships_.shape == (300, 3) and model.column_memberships_.shape == (120, 3)
    found = np.r_[model.labels_, model.column_labels_]
    assert adjusted_rand_score(np.r_[ROWS, COLUMNS], found) > 0.95
    assert_allclose(model.transform(ratings[:7]), model.memberships_[:7])
    expected = model.score_edges(np.argwhere(ratings >= 0)).reshape(ratings.shape)
    same = np.equal.outer(ROWS, COLUMNS)
    assert_allclose([expected[same].mean(), expected[~same].mean()], [0.27, 0.02], atol=0.01)
    assert model.score(ratings[:50]) > fit(ratings, 1).score(ratings[:50])


def test_every_form_of_a_rectangle(ratings):
    model = fit(ratings, 3)
    table = pd.DataFrame(ratings).add_prefix("film ").add_prefix("viewer ", axis=0)
    labelled = fit(table, 3)
    assert_array_equal(labelled.memberships_, model.memberships_)
    assert labelled.column_nodes_.equals(table.columns) and labelled.nodes_.equals(table.index)
    assert_allclose(labelled.transform(table.iloc[:5, ::-1]), model.memberships_[:5])

    listed = pd.DataFrame(np.argwhere(ratings), columns=["viewer", "film"])  # both count from 0
    for form in (sparse.coo_matrix(ratings), listed):
        same = fit(form, 3, graph_type="bipartite")
        assert_array_equal(same.column_memberships_, model.column_memberships_)
    assert_allclose(same.transform(listed.query("viewer < 5")), model.memberships_[:5])
    square = fit(ratings[:120], 3, graph_type="bipartite")
    assert adjusted_rand_score(COLUMNS, square.column_labels_) > 0.95


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize(
    "rates",
    [
        CYCLE,
        0.1 * np.roll(np.eye(4), 1, axis=1),
        0.1 * np.eye(3, k=1),
        [[0.05, 0.09], [0.01, 0.05]],
        np.kron(np.eye(2), CYCLE) + 0.003,
    ],
    ids=["cycle", "bare cycle", "layers", "one way", "two cycles"],
)
def test_groups_that_show_only_in_the_arrows(rates, auto):
    matrix, labels = planted([150] * len(rates), rates, directed=True)
    graph = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph)
    model = fit(graph, "auto" if auto else len(rates))
    assert adjusted_rand_score(labels, model.labels_) > 0.93
    order = [np.bincount(model.labels_[labels == k]).argmax() for k in range(len(rates))]
    means = pd.Series(model.degrees_).groupby(labels).mean()
    assert_allclose(model.connectivity_[order][:, order] * np.outer(means, means), rates, atol=0.01)
    assert_allclose(model.transform(graph), model.memberships_)


def test_which_inputs_have_arrows():
    matrix, labels = planted([150] * 3, CYCLE, directed=True)
    listed = pd.DataFrame(np.argwhere(matrix.toarray()), columns=["source", "target"])
    expected = fit(matrix, 3)
    assert_array_equal(fit(listed, 3).memberships_, expected.memberships_)
    assert_allclose(expected.transform(matrix), expected.memberships_)
    assert expected.graph_type_ == "directed"

    both = matrix + matrix.T
    once = pd.DataFrame(np.argwhere(np.triu(both.toarray())), columns=["source", "target"])
    once.iloc[::2] = once.iloc[::2, ::-1].to_numpy()
    assert {fit(form, 1).graph_type_ for form in (both, sparse.tril(both), once)} == {"undirected"}
    assert fit(once, 1, graph_type="directed").graph_type_ == "directed"
    assert fit(matrix, 1, graph_type="undirected").graph_type_ == "undirected"

    model = fit(matrix[10:, 10:], 3)
    assert (model.predict(matrix[:10, 10:]) == model.labels_[0]).all()
    graph = nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph)
    assert (fit(graph.subgraph(range(10, len(labels))), 3).predict(graph) == model.labels_[0]).all()


@pytest.mark.parametrize("name", ["ukfaculty_dir_w", "wiki_dir"])
def test_arrows_cost_nothing_where_communities_show_without_them(data_file, name):
    arrows, cover = read_real(data_file(f"graphs/{name}.npz"), directed=True)
    models = [fit(arrows, cover.shape[1], graph_type=kind) for kind in ("auto", "undirected")]
    assert overlapping_nmi(models[0].memberships_, models[1].memberships_) > 0.95
    assert_allclose(models[0].transform(arrows), models[0].memberships_, atol=1e-5)
