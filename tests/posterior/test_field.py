"""The normal field and its variances, against dense algebra and simulated truth."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.sparse.csgraph import laplacian

from sklearn_graphlearn import Graph
from sklearn_graphlearn.posterior import NORMAL, POISSON, Sample
from sklearn_graphlearn.posterior._field import Network, NormalField
from sklearn_graphlearn.posterior._variances import fit_variances


@settings(max_examples=3)
@given(seed=st.integers(0, 2**16))
@pytest.mark.parametrize("varies", [[True, True, True], [True, False, True]])
def test_means_draws_and_leverages_are_those_of_the_dense_matrix(varies, seed):
    rng, graph, varies = np.random.default_rng(seed), Graph.grid((4, 3)), np.array(varies)
    nodes, design = rng.integers(12, size=30), rng.normal(size=(30, 3))
    precisions, stiffness = rng.uniform(1, 3, 30), rng.uniform(0.5, 5, graph.n_edges)
    graph = Graph(12, graph.edges, stiffness / stiffness.mean())
    field = NormalField(Network(graph, nodes, varies), design, precisions, np.ones(3))

    rows = np.zeros((30, 12, 3))
    rows[np.arange(30), nodes] = design
    edges = laplacian(graph.to_adjacency().toarray())
    matrix = (rows.reshape(30, -1).T * precisions) @ rows.reshape(30, -1)
    matrix += np.kron(edges + np.eye(12) / 12, np.eye(3))
    spread = block_diag(*(np.eye(12) if own else np.ones((12, 1)) for own in varies))
    spread = spread.reshape(3, 12, -1).swapaxes(0, 1).reshape(36, -1)
    covariance = spread @ np.linalg.inv(spread.T @ matrix @ spread) @ spread.T

    targets, zeros = rng.normal(size=30), np.zeros((12, 3))
    mean = covariance @ rows.reshape(30, -1).T @ (precisions * targets)
    assert_allclose(field.mean(targets, zeros, zeros, 1e-16).ravel(), mean, atol=1e-6)
    draws = np.array([field.draw(rng, 1e-3).ravel() for _ in range(600)])
    assert_allclose(np.square(draws).mean(axis=0), covariance.diagonal(), rtol=0.25)
    trace = np.trace(rows.reshape(30, -1) @ covariance @ rows.reshape(30, -1).T * precisions)
    assert field.degrees_of_freedom(200, 1e-3)[1].sum() == pytest.approx(trace, rel=0.05)


def test_the_variances_of_a_random_walk_in_noise_are_found():
    rng, nodes = np.random.default_rng(0), np.arange(1000).repeat(5)
    y = np.cumsum(0.1 * rng.normal(size=1000))[nodes] + 0.5 * rng.normal(size=5000)
    ones = np.ones((5000, 1)), y, np.ones(5000), np.ones(1, bool)
    found = fit_variances(
        Sample(Graph.chain(1000), nodes, *ones, NORMAL, False), np.zeros((1000, 1)), 4
    )
    assert_allclose([*found.variances.steps, found.variances.noise], [0.1**2, 0.5**2], rtol=0.2)


def test_the_variance_of_independent_risks_is_found():
    rng, expected = np.random.default_rng(0), np.full(900, 50.0)
    rates = rng.poisson(expected * rng.lognormal(0, 0.3, 900)) / expected
    rows = np.arange(900), np.ones((900, 1)), rates, expected, np.ones(1, bool)
    found = fit_variances(Sample(Graph.grid((30, 30)), *rows, POISSON, True), np.zeros((900, 1)), 8)
    assert found.variances.row_effects == pytest.approx(0.3**2, rel=0.2)
