import warnings

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

from sklearn_graphlearn.datasets import make_overlapping_communities
from sklearn_graphlearn.metrics import membership_error, overlapping_nmi
from testbed.communities import (
    connectivity_error,
    make_uneven_degrees,
    match,
    read_real,
    with_cliques,
)
from tests.community.graphs import fit, planted

pytestmark = pytest.mark.filterwarnings("error")


def expected(degrees, memberships, connectivity):
    factors = degrees[:, None] * memberships
    return factors @ connectivity @ factors.T


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize("model", ["dcmmsb", "mmsb", "occam", "sbmo"])
@given(
    seed=st.integers(0, 10_000),
    n_nodes=st.sampled_from([40, 260]),
    size=st.integers(2, 7),
    between=st.sampled_from([0.0, 0.3, 0.9, 3.0]),
)
def test_population_matrix_is_recovered(method, model, seed, n_nodes, size, between):
    random = np.random.default_rng(seed)
    connectivity = np.triu(between * random.uniform(0.5, 1, (size, size)), 1)
    diagonal = random.uniform(0.2, 1, size) if model in ("mmsb", "sbmo") else np.ones(size)
    data = make_overlapping_communities(
        n_nodes,
        size,
        model=model,
        mean_degree=5,
        connectivity=connectivity + connectivity.T + np.diag(diagonal),
        random_state=seed,
    )
    population = expected(data.degrees, data.memberships, data.connectivity)
    found = fit(population, size, model=model, method=method)
    order = match(found, data.memberships)
    assert_allclose(found.memberships_[:, order], data.memberships, atol=1e-6)
    assert_allclose(found.degrees_, data.degrees, atol=1e-6)
    assert_allclose(found.connectivity_[np.ix_(order, order)], data.connectivity, atol=1e-6)
    assert_allclose(found.memberships_[found.pure_nodes_], np.eye(size), atol=1e-5)
    assert_allclose(found.transform(population[:5]), found.memberships_[:5], atol=1e-6)


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize("model", ["dcmmsb", "sbmo"])
def test_population_matrix_with_heavy_tailed_degrees(method, model):
    degrees = np.random.default_rng(0).lognormal(0, 2, 400)
    data = make_overlapping_communities(400, 4, model=model, degrees=degrees, random_state=0)
    population = expected(data.degrees, data.memberships, data.connectivity)
    found = fit(population, 4, model=model, method=method)
    assert membership_error(data.memberships, found.memberships_, per_node=True).max() < 1e-6
    assert_allclose(found.degrees_, data.degrees, rtol=1e-6)


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize("connectivity", [[[0, 1], [1, 0]], [[1, 0.5], [0.5, 0]], np.eye(3)])
def test_population_matrix_with_zeros_in_b_is_reproduced(method, connectivity):
    data = make_overlapping_communities(
        300, len(connectivity), model="sbmo", concentration=1e-5, connectivity=connectivity,
        random_state=0,
    )  # fmt: skip
    population = expected(data.degrees, data.memberships, data.connectivity)
    found = fit(population, len(connectivity), method=method)
    assert membership_error(data.memberships, found.memberships_) < 1e-6
    reproduced = expected(found.degrees_, found.memberships_, found.connectivity_)
    assert_allclose(reproduced, population, atol=1e-8)


@pytest.mark.parametrize("model", ["dcmmsb", "mmsb", "occam"])
@pytest.mark.parametrize("size", [3, 5])
def test_the_papers_band_finds_the_corners_of_a_nearly_exact_matrix(model, size):
    """An exact matrix needs no band and no k-means, so noise of 1% is what tests them."""
    data = make_overlapping_communities(400, size, model=model, random_state=0)
    population = expected(data.degrees, data.memberships, data.connectivity)
    noise = np.random.default_rng(0).uniform(-0.005, 0.005, population.shape)
    found = fit(population * (1 + noise + noise.T), size, model=model, method="paper")
    assert 1e-5 < membership_error(data.memberships, found.memberships_) < 0.01
    assert connectivity_error(found, data) < 0.02


def test_population_matrix_without_its_diagonal_is_nearly_recovered(mixed):
    population = expected(mixed.degrees, mixed.memberships, mixed.connectivity)
    np.fill_diagonal(population, 0)
    assert membership_error(mixed.memberships, fit(population, 3).memberships_) < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_sampled_graph_with_and_without_hanging_cliques(seed):
    data = make_uneven_degrees(50, seed)
    error = membership_error(data.memberships, fit(data.adjacency, 3).memberships_)
    assert error <= 0.28
    for n_cliques in (2, 10):
        found = fit(with_cliques(data.adjacency, n_cliques), 3).memberships_
        assert membership_error(data.memberships, found[:5000]) <= error + 0.04


def test_connections_and_degrees_of_a_denser_graph():
    data = make_uneven_degrees(250, 0)
    found = fit(data.adjacency, 3)
    assert connectivity_error(found, data) <= 0.06
    assert np.median(np.abs(found.degrees_ / data.degrees - 1)) < 0.08


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize("model", ["dcmmsb", "mmsb", "occam", "sbmo"])
def test_each_model_on_a_sampled_graph(method, model):
    data = make_overlapping_communities(1500, 3, model=model, mean_degree=300, random_state=0)
    found = fit(data.adjacency, 3, model=model, method=method)
    limit = 0.1 if method == "robust" else 0.16
    assert membership_error(data.memberships, found.memberships_) < limit
    if model == "sbmo":
        assert set(np.unique(found.memberships_)) == {0, 1}
    else:
        assert_allclose(np.linalg.norm(found.memberships_, 2 if model == "occam" else 1, axis=1), 1)
    assert (np.ptp(found.degrees_) == 0) == (model == "mmsb")


@pytest.mark.parametrize(
    ("name", "floor"),
    [
        ("dblp_a", 0.36),
        ("dblp_c", 0.27),
        ("cora", 0.3),
        ("karate", 0.9),  # a member with one friend on each side is in both
        ("football", 0.8),
        ("school_w", 0.75),
        ("email_eu", 0.42),
        ("author_venue_bip", 0.7),
        ("as_internet", 0.2),
        ("lfr_o10_mu3", 0.97),
        ("lfr_o50_mu1", 0.96),
    ],
)
def test_real_graphs(data_file, name, floor):
    adjacency, cover = read_real(data_file(f"graphs/{name}.npz"))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # some have a node or two
        assert overlapping_nmi(cover, fit(adjacency, cover.shape[1]).memberships_) >= floor


def test_disjoint_communities_get_no_spurious_overlap(blocks):
    adjacency, labels = blocks
    found = fit(adjacency, 3)
    assert membership_error(np.eye(3)[labels], found.memberships_) < 0.01
    assert_allclose(found.connectivity_, 0.1 + 0.9 * np.eye(3), atol=0.02)


@pytest.mark.parametrize("size", [50, 120])
def test_many_communities(size):
    graph = nx.planted_partition_graph(size, 30, 0.45, 0.15 / size, seed=0)
    assert overlapping_nmi(graph.graph["partition"], fit(graph, size).communities_) > 0.98


def test_many_communities_keep_their_overlap():
    data = make_overlapping_communities(
        4000, 60, mean_degree=40, connectivity=0.002, random_state=0
    )
    found = fit(data.adjacency, 60)
    partition = np.eye(60)[data.memberships.argmax(axis=1)]  # the best that any partition can do
    assert membership_error(data.memberships, found.memberships_) < 0.7 * membership_error(
        data.memberships, partition
    )
    assert_allclose(found.transform(data.adjacency), found.memberships_, atol=1e-5)


@pytest.mark.parametrize("method", ["robust", "paper"])
@pytest.mark.parametrize(("count", "size"), [(12, 30), (40, 10), (70, 5)])
def test_equal_disjoint_cliques_are_all_found(method, count, size):
    found = fit(nx.caveman_graph(count, size), count, method=method)
    assert adjusted_rand_score(np.arange(count * size) // size, found.labels_) == 1


def test_the_published_method_is_clipped_regression_on_eigenvectors_and_converges():
    errors = []
    for degree in (100, 400):
        data = make_overlapping_communities(
            2000, 3, concentration=0.1, mean_degree=degree, random_state=0
        )
        found = fit(data.adjacency, 3, method="paper")
        errors.append(membership_error(data.memberships, found.memberships_))
    assert errors[1] < min(0.6 * errors[0], 0.17)  # the guarantee has it fall as 1/√degree

    vectors = np.linalg.eigh(data.adjacency.toarray())[1][:, -3:]
    points = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    rotation = np.linalg.lstsq(found.embedding_, points)[0]
    assert_allclose(found.embedding_ @ rotation, points, atol=1e-4)
    mixes = np.maximum(vectors @ np.linalg.inv(found.corners_ @ rotation), 0)
    factors = found.degrees_[:, None] * found.memberships_
    assert_allclose(factors / factors.sum(axis=0), mixes / mixes.sum(axis=0), atol=1e-7)


@pytest.mark.parametrize(
    "connectivity",
    [[[0, 1], [1, 0]], np.kron([[0, 1], [1, 0]], [[1, 0.1], [0.1, 1]]), 1 - 0.9 * np.eye(3)],
    ids=["bipartite", "two pairs of sides", "disassortative"],
)
def test_structure_that_is_not_assortative(connectivity):
    data = make_overlapping_communities(
        2000, len(connectivity), connectivity=connectivity, concentration=1e-5, random_state=0
    )
    found = fit(data.adjacency, len(connectivity))
    assert adjusted_rand_score(data.memberships.argmax(axis=1), found.labels_) > 0.97
    assert connectivity_error(found, data) < 0.05


def test_disassortative_graph_with_hanging_cliques():
    data = make_overlapping_communities(
        2000, 3, connectivity=1 - 0.9 * np.eye(3), concentration=1e-5, random_state=0
    )
    labels = fit(with_cliques(data.adjacency, 2), 3).labels_[:2000]
    assert adjusted_rand_score(data.memberships.argmax(axis=1), labels) > 0.97


def test_communities_that_only_the_weights_show():
    labels = np.arange(300) % 3
    weights = np.random.default_rng(0).exponential(1 + (labels[:, None] == labels))
    found = fit(np.triu(weights, 1), 3)
    assert adjusted_rand_score(labels, found.labels_) == 1
    assert_allclose(found.connectivity_, 0.5 + 0.5 * np.eye(3), atol=0.05)


@pytest.mark.parametrize("tail", ["eight orders", "one outlier"])
def test_heavy_tailed_weights(blocks, tail):
    adjacency, labels = blocks
    upper = sparse.triu(adjacency, format="csr")
    if tail == "one outlier":
        upper.data[0] = 1e9
    else:
        upper.data = 10 ** np.random.default_rng(0).uniform(-4, 4, upper.nnz)
    found = fit(upper, 3)
    assert adjusted_rand_score(labels, found.labels_) > 0.9
    assert_allclose(found.transform(upper + upper.T), found.memberships_, atol=1e-5)


def test_a_hub_joined_to_everyone_in_a_graph_too_large_to_be_dense():
    n_nodes = 100_000
    data = make_overlapping_communities(n_nodes, concentration=1e-5, mean_degree=12, random_state=0)
    spokes = np.ones(n_nodes - 1), (np.zeros(n_nodes - 1, int), np.arange(1, n_nodes))
    hub = sparse.csr_array(spokes, shape=(n_nodes, n_nodes))
    labels = fit(data.adjacency.maximum(hub), 3).labels_
    assert adjusted_rand_score(data.memberships.argmax(axis=1), labels) > 0.85


def test_heavy_edges_inside_communities_do_not_hide_overlap():
    found = fit(nx.les_miserables_graph(), 6)
    assert found.memberships_[found.nodes_.get_loc("Valjean")].max() < 0.9


def test_the_guides_recipe_for_attributes_beats_the_graph_and_the_attributes_alone():
    adjacency, labels = planted([200] * 3, 0.008 + 0.022 * np.eye(3))
    attributes = 1.5 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(600, 3))
    alike = kneighbors_graph(scale(attributes), 10)
    alike = alike + alike.T
    both, *alone = (
        adjusted_rand_score(labels, fit(graph, 3).labels_)
        for graph in (adjacency + alike * (adjacency.sum() / alike.sum() / 4), adjacency, alike)
    )
    assert both > max(alone) + 0.1
