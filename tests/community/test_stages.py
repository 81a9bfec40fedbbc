import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import nnls
from scipy.stats import poisson

from sklearn_graphlearn._threads import Threads
from sklearn_graphlearn.community._cone import regress, unit_rows
from sklearn_graphlearn.community._embedding import leading_spectrum
from sklearn_graphlearn.community._judge import Judge
from sklearn_graphlearn.community._local_search import GroupedGraph, find_modules, improve
from sklearn_graphlearn.community._network import Network
from sklearn_graphlearn.community._products import SparseOperator, as_block
from sklearn_graphlearn.datasets import make_overlapping_communities
from tests.community.graphs import fit, planted


@pytest.mark.parametrize("width", [1, 16, 17, 50])
def test_products_match_numpy(width):
    random = np.random.default_rng(0)
    matrix = random.poisson(0.1, (60, 40)).astype(float)
    matrix[[0, -1]] = 0
    left, right = random.random((60, width)), random.random((40, width))
    rows = SparseOperator(sparse.csr_array(matrix), Threads(1))
    assert_allclose(rows.times(right), matrix @ right, rtol=1e-5)

    block, scale = as_block(left), random.random(width)
    rows.em_step(block, as_block(right), scale, 0.3)
    counts = left * ((matrix / (left @ right.T)) @ right)
    shares = unit_rows(counts**2 / (counts + 0.3), 1)
    assert_allclose(block[:, :width], shares * matrix.sum(axis=1)[:, None] * scale, 1e-4, 1e-9)


def test_spectrum_matches_a_full_decomposition(mixed):
    network = Network(mixed.adjacency, Threads(1), np.random.default_rng(0))
    scale = network.scale[:, None]
    values, vectors = np.linalg.eigh(scale * mixed.adjacency.toarray() * scale.T)
    spectrum = leading_spectrum(network, 3)
    assert_allclose(spectrum.magnitudes[:3], values[:-4:-1], rtol=5e-3)
    cosines = np.linalg.svd(vectors[:, -3:].T @ (spectrum.vectors[:, :3] / scale))[1]
    assert_allclose(cosines, 1, atol=5e-3)
    assert spectrum.above_noise.sum() == 3


@pytest.mark.parametrize("size", [3, 10])
def test_regression_is_non_negative_least_squares_at_its_default_sweeps(size):
    data = make_overlapping_communities(2000, size, connectivity=0.2 / size, random_state=0)
    model = fit(data.adjacency, size)
    rows, corners = model.embedding_[:200], model.corners_
    expected = np.array([nnls(corners.T, row)[0] for row in rows])
    assert_allclose(regress(rows, corners), expected, atol=1e-3)
    assert np.abs(regress(rows, corners, n_sweeps=0) - expected).max() > 0.02


def log_likelihood(matrix, rates):
    return poisson.logpmf(matrix, rates).sum() / 2


@given(seed=st.integers(0, 1000))
def test_gains_are_ratios_of_poisson_likelihoods(seed):
    matrix, labels = planted([20, 15, 10], 0.1 + 0.5 * np.eye(3))
    labels[np.random.default_rng(seed).choice(45, 4)] = 0
    dense, degrees, members = matrix.toarray(), matrix.sum(axis=1), np.eye(3)[labels]
    null = np.outer(degrees, degrees) / degrees.sum()
    found, expected = members.T @ dense @ members, members.T @ null @ members
    apart = ~np.eye(3, dtype=bool)
    pooled = np.where(apart, found[apart].sum() / expected[apart].sum(), found / expected)
    scorer = Judge.of(matrix)
    for gain, rates in [(scorer.block_gain, found / expected), (scorer.planted_gain, pooled)]:
        ratio = log_likelihood(dense, null * rates[labels][:, labels]) - log_likelihood(dense, null)
        assert gain(labels) * scorer.dispersion == pytest.approx(ratio)
    assert scorer.dispersion == pytest.approx(np.square(dense - null).sum() / dense.sum())


def test_modules_have_the_modularity_that_louvain_reaches():
    graph = nx.powerlaw_cluster_graph(1000, 3, 0.5, seed=0)
    labels = find_modules(GroupedGraph.of(nx.to_scipy_sparse_array(graph, dtype=float)), 1)
    found = nx.community.modularity(graph, nx.utils.groups(dict(enumerate(labels))).values())
    assert found > 0.98 * nx.community.modularity(
        graph, nx.community.louvain_communities(graph, seed=0)
    )


def test_pieces_move_where_single_nodes_cannot():
    graph = nx.ring_of_cliques(8, 6)
    graph.add_edges_from(
        (6 * a + 2, 6 * b + 3) for a in range(8) for b in range(a) if a // 4 == b // 4
    )
    truth = np.arange(48) // 24
    start = np.where(np.arange(48) < 6, 1, truth)
    assert_array_equal(
        improve(GroupedGraph.of(nx.to_scipy_sparse_array(graph, dtype=float)), start, 0.0), truth
    )
