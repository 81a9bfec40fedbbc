import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sklearn_graphlearn._simd import padded
from sklearn_graphlearn.losses import LogDeterminant


def problem(seed, p, **options):
    random = np.random.default_rng(seed)
    rows, points = random.normal(size=(4, 2, p)), random.normal(size=(4, p, p))
    covariances, weights = rows.mT @ rows / 2, random.uniform(0.1, 3, 4)
    loss = LogDeterminant(covariances, weights, **options)
    return loss, covariances, weights, points + points.mT


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 7), st.floats(1e-2, 1e2))
def test_the_gradient_vanishes_at_the_prox(seed, p, rho):
    loss, covariances, weights, points = problem(seed, p)
    x = loss.unpack(loss.prox(loss.pack(points), np.full(4, rho), np.arange(4)))
    assert np.linalg.eigvalsh(x).min() > 0
    gradients = weights[:, None, None] * (covariances - np.linalg.inv(x))
    assert_allclose(gradients, rho * (points - x), atol=1e-6)


@pytest.mark.parametrize("move", [1e-3, 1e-2, 3e-2, 1e-1, 1])
def test_a_prox_on_old_eigenvectors_keeps_its_tolerance(move):
    loss, _, weights, points = problem(0, 6, tol=1e-5)
    nodes, rho, v = np.arange(4), np.ones(4), loss.pack(points)
    loss.set_rho(rho)
    for _ in range(13):
        loss.prox_block(padded(v), 0)
    v += move * np.random.default_rng(1).normal(size=v.shape)
    loss.prox_block(reused := padded(v), 0)
    costs = [
        loss.value(x, nodes) + np.square(x - v).sum(axis=1) / 2
        for x in (reused[:, : v.shape[1]], loss.prox(v, rho, nodes))
    ]
    assert (costs[0] - costs[1] <= 1e-5 * weights).all()
    assert np.sum(costs[0] - costs[1]) <= loss.prox_error(reused) + 1e-12


def test_an_early_rough_prox_is_positive_definite():
    p, loss = 30, LogDeterminant(np.zeros((1, 30, 30)), tol=1e-3)
    loss.set_rho(np.ones(1))
    loss.prox_block(padded(loss.pack(np.diag(np.linspace(0, 1e-3, p))[None])), 0)
    # To first order this takes the eigenvalue along (1, ..., 1) from 1 to about −0.5.
    loss.prox_block(v := padded(loss.pack(-0.1 * (1 - np.eye(p))[None])), 0)
    assert np.linalg.eigvalsh(loss.unpack(v)).min() > 0


def test_values_add_up_when_nodes_merge_and_are_infinite_outside_the_cone():
    loss, covariances, weights, points = problem(0, 3)
    matrix, labels = points[0] @ points[0], np.array([0, 1, 1, 0])
    expected = weights * (np.sum(covariances * matrix, (1, 2)) - np.linalg.slogdet(matrix)[1])
    merged = loss.merge(labels).value(loss.pack(np.array([matrix] * 2)), np.arange(2))
    assert_allclose(merged, np.bincount(labels, expected))
    assert loss.value(loss.pack(np.diag([-1.0, -1, 1])[None]), np.arange(1)) == np.inf


@pytest.mark.parametrize(
    ("covariances", "weights", "message"),
    [(np.eye(2), 1, "shape"), ([[[np.nan]]], 1, "finite"), ([[[1]]], 0, "positive")],
)
def test_bad_input(covariances, weights, message):
    with pytest.raises(ValueError, match=message):
        LogDeterminant(covariances, weights)
