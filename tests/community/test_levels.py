"""The two levels, small components, other seeds, and how sure a membership may be."""

import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from sklearn_graphlearn import SVMConeCommunities
from testbed.communities import cover_agreement, label_agreement, read_real
from tests.community.graphs import fit, planted


def test_a_graph_with_one_level_has_the_same_number_at_both():
    graph, _ = planted([60] * 5, 0.01 + 0.25 * np.eye(5))
    assert fit(graph).levels_ == {"coarse": 5, "fine": 5}


def test_the_fine_level_finds_many_small_groups_inside_a_few_large_ones():
    rates = 0.001 + 0.02 * np.kron(np.eye(3), np.ones((30, 30))) + 0.85 * np.eye(90)
    graph, truth = planted([10] * 90, rates)
    model = fit(graph, level="fine")
    assert adjusted_rand_score(truth, model.labels_) > 0.95
    assert model.levels_["fine"] == model.n_communities_ == model.memberships_.shape[1]


def test_protein_complexes(data_file):
    graph, cover = read_real(data_file("graphs/krogan_w.npz"))
    assert cover_agreement(cover, fit(graph, level="fine").memberships_) > 0.4
    assert (fit(graph).labels_[graph.sum(axis=1) > 0] >= 0).all()


def test_cell_types_that_are_not_denser_inside(data_file):
    arrows, cover = read_real(data_file("graphs/fly_dir_w.npz"), directed=True)
    assert label_agreement(cover, fit(arrows, cover.shape[1]).labels_) > 0.5


def test_small_components_are_placed():
    large = nx.stochastic_block_model([200] * 2, [[0.1, 0.005], [0.005, 0.1]], seed=0)
    graph = nx.disjoint_union_all([large, *map(nx.complete_graph, [3, 4, 5])])
    truth = np.repeat(range(5), [200, 200, 3, 4, 5])
    assert adjusted_rand_score(truth, fit(graph).labels_) == 1


def test_the_blocks_of_a_correlation_matrix():
    rng, truth = np.random.default_rng(0), np.arange(100) % 5
    series = rng.normal(size=500) + 0.7 * rng.normal(size=(5, 500))[truth]
    correlations = np.corrcoef(series + rng.normal(size=(100, 500)))
    assert adjusted_rand_score(truth, fit(correlations).labels_) == 1


def test_other_seeds_choose_about_as_many(data_file):
    graph, _ = read_real(data_file("graphs/cora.npz"))
    counts = [SVMConeCommunities(random_state=seed).fit(graph).n_communities_ for seed in range(4)]
    assert max(counts) <= 1.5 * min(counts)


def test_a_node_with_one_edge_is_less_sure_than_its_neighbour():
    graph = nx.stochastic_block_model([80] * 3, 0.01 + 0.3 * np.eye(3), seed=0)
    graph.add_edge(0, 240)
    memberships = fit(graph, 3).memberships_
    assert memberships[240].argmax() == memberships[0].argmax()
    assert memberships[240].max() < 0.8 < 0.95 < memberships[0].max()


def test_conductance_is_the_share_of_edges_that_leave():
    graph = nx.ring_of_cliques(4, 8)
    model = fit(graph)
    expected = [nx.conductance(graph, nodes) for nodes in model.communities_]
    assert model.community_summary()["conductance"].tolist() == pytest.approx(expected, abs=1e-3)
