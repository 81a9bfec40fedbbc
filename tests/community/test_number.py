"""Choosing the number of communities, and judging a given one."""

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, KFold

from sklearn_graphlearn import SVMConeCommunities
from sklearn_graphlearn.datasets import make_overlapping_communities
from sklearn_graphlearn.metrics import overlapping_nmi
from testbed.communities import (
    read_real,
    with_cliques,
)
from tests.community.graphs import fit, planted

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "sizes", [[100] * 2, [60] * 5, [40] * 23, [25] * 77, [1000, 300, 100, 50], range(20, 200, 10)]
)
def test_a_planted_number_is_found(sizes):
    sizes = np.array(sizes)
    adjacency, labels = planted(sizes.tolist(), 3 / sizes.sum() + np.diag(12 / sizes))
    found = fit(adjacency)
    assert found.n_communities_ == found.criterion_["criterion"].idxmax() == len(sizes)
    assert adjusted_rand_score(labels, found.labels_) > 0.95
    assert_array_equal(found.memberships_, fit(adjacency, len(sizes)).memberships_)


@pytest.mark.parametrize(
    ("size", "parameters"),
    [
        (3, {"mean_degree": 18}),
        (3, {"mean_degree": 200}),
        (4, {"mean_degree": 60, "model": "sbmo"}),
        (8, {"mean_degree": 50, "connectivity": 0.02}),
        (3, {"concentration": 1e-5, "connectivity": 1 - 0.9 * np.eye(3)}),
        (3, {"concentration": 1e-5, "connectivity": [[1, 0.1, 0.1], [0.1, 0, 1], [0.1, 1, 0]]}),
    ],
)
def test_overlap_and_other_patterns_do_not_change_the_count(size, parameters):
    data = make_overlapping_communities(2000, size, **parameters, random_state=0)
    assert fit(data.adjacency).n_communities_ == size


def test_components_count_and_hanging_cliques_do_not(blocks):
    assert fit(with_cliques(blocks[0], 2)).n_communities_ == 3
    assert fit(sparse.block_diag([blocks[0], 1 - np.eye(100)])).n_communities_ == 4
    assert fit(nx.caveman_graph(30, 6)).n_communities_ == 30
    assert fit(nx.ring_of_cliques(40, 6)).n_communities_ == 40


@pytest.mark.parametrize(
    "graph",
    [
        nx.fast_gnp_random_graph(1000, 0.005, seed=0),
        nx.fast_gnp_random_graph(200, 0.2, seed=0),
        nx.fast_gnp_random_graph(300, 0.03, seed=0, directed=True),
        nx.barabasi_albert_graph(1000, 4, seed=0),
        nx.complete_graph(30),
        np.triu(np.random.default_rng(0).exponential(size=(100, 100)), 1),
    ],
)
def test_a_graph_without_communities_gets_one_and_a_warning_if_more_are_asked_for(graph):
    assert fit(graph).n_communities_ == 1
    with pytest.warns(UserWarning, match="Only 1 of the 4"):
        fit(graph, 4)


def test_one_community_too_many_warns():
    adjacency, _ = planted([150] * 6, 0.005 + 0.1 * np.eye(6))
    with pytest.warns(UserWarning, match="Only 6 of the 7"):
        fit(adjacency, 7)


@pytest.mark.parametrize("name", ["karate", "football", "lastfm", "author_venue_bip", "polblogs"])
def test_good_fits_of_real_graphs_raise_no_warning(data_file, name):
    adjacency, cover = read_real(data_file(f"graphs/{name}.npz"))
    assert fit(adjacency, cover.shape[1]).memberships_.any(axis=0).all()


@pytest.mark.parametrize(
    ("name", "floor"), [("karate", 0.9), ("football", 0.75), ("lfr_o50_mu1", 0.96)]
)
def test_real_graphs_without_their_number(data_file, name, floor):
    adjacency, cover = read_real(data_file(f"graphs/{name}.npz"))
    assert overlapping_nmi(cover, fit(adjacency).memberships_) > floor


def test_a_search_over_held_out_nodes_finds_the_number():
    adjacency, _ = planted([120] * 4, 0.02 + 0.2 * np.eye(4))
    search = GridSearchCV(
        SVMConeCommunities(random_state=0),
        {"n_communities": [2, 4, 8]},
        cv=KFold(3, shuffle=True, random_state=0),
    )
    with pytest.warns(UserWarning, match="of the 8"):
        assert search.fit(adjacency).best_params_ == {"n_communities": 4}


def test_held_out_edges_score_the_true_number_highest(mixed):
    edges = nx.to_pandas_edgelist(nx.from_scipy_sparse_array(mixed.adjacency))
    held = edges.sample(frac=0.2, random_state=0)
    with pytest.warns(UserWarning, match="of the 8"):
        scores = {size: fit(edges.drop(held.index), size).score(held) for size in (1, 2, 3, 8)}
    assert max(scores, key=scores.get) == 3


def test_the_score_is_the_stated_likelihood(mixed):
    model, dense = fit(mixed.adjacency, 3), mixed.adjacency.toarray()
    pairs = np.argwhere(np.ones_like(dense))
    expected = model.score_edges(pairs).reshape(dense.shape)
    chances = expected / expected.sum(axis=1, keepdims=True)
    chances = 0.98 * chances + 0.02 * (0.9 * dense.sum(axis=0) / dense.sum() + 0.1 / len(dense))
    assert model.score(dense) == pytest.approx(np.sum(dense * np.log(chances)) - 4 * np.log(1200))
    assert model.score(nx.from_numpy_array(dense)) == pytest.approx(model.score(dense))
    factors = mixed.degrees[:, None] * mixed.memberships
    truth = factors @ mixed.connectivity @ factors.T
    assert np.abs(expected - truth).sum() < 0.25 * truth.sum()


@pytest.mark.parametrize(
    ("graph", "size"),
    [(nx.karate_club_graph(), 2), (nx.les_miserables_graph(), 5), (nx.ring_of_cliques(60, 5), 60)],
)
def test_expected_weights_add_up_to_the_graphs(graph, size):
    model = fit(graph, size)
    weights = model.score_edges((j, k) for j in graph for k in graph)
    assert_allclose(weights.sum(), 2 * graph.size("weight"), rtol=0.1)


def test_pairs_in_every_form():
    graph = nx.relabel_nodes(nx.barbell_graph(6, 0), lambda node: (node, "x"))
    graph.add_node("alone")
    model = fit(graph, 2)
    weights = model.score_edges(graph.edges)
    assert_array_equal(model.score_edges(nx.to_pandas_edgelist(graph).iloc[:, ::-1]), weights)
    assert model.score_edges([((0, "x"), "alone")]) == 0
    assert model.score_edges([]).shape == (0,)
    assert np.isfinite(model.score(nx.Graph([((0, "x"), "alone"), ((0, "x"), "new")])))
    with pytest.raises(ValueError, match=r"'new'.* not among the fitted"):
        model.score_edges([("alone", "new")])
    with pytest.raises(ValueError, match="two nodes a row"):
        model.score_edges(np.ones((4, 3)))
