"""The one definition of each row loss, and the guide's loss, which brings its own."""

import re
import textwrap
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from sklearn_graphlearn import Graph, losses, solve_network_lasso
from testbed.reference import edge_term, solve_exactly


@pytest.mark.parametrize("kind", losses.LossKind)
def test_slopes_and_curvatures_are_the_derivatives_of_the_values(kind):
    loss, scores = losses.SmoothLoss(kind.value, 0.8, 0.4), np.linspace(-3, 3, 25)
    below, here, above = (losses.expand(loss, scores + h, -1.0) for h in (-1e-6, 0, 1e-6))
    for order in 0, 1:
        np.testing.assert_allclose((above[order] - below[order]) / 2e-6, here[order + 1], atol=1e-6)


@pytest.mark.parametrize("loss_type", [losses.LeastSquares, losses.Logistic, losses.Poisson])
def test_gradients_are_those_of_the_values(loss_type):
    rng = np.random.default_rng(0)
    nodes, x = rng.permutation(np.arange(4).repeat([0, 1, 2, 9])), rng.normal(size=(4, 3))
    loss = loss_type(rng.normal(size=(12, 3)), np.ones(12), nodes, 4, weights=nodes / 2, ridge=0.3)
    expected = approx_fprime(x.ravel(), lambda v: loss.value(v.reshape(4, 3), np.arange(4)).sum())
    np.testing.assert_allclose(loss.gradients(x).ravel(), expected, atol=1e-4)


@pytest.mark.parametrize("penalty", ["l2", "l1"])  # one for each method
def test_the_guides_loss_reaches_the_optimum(penalty):
    page = (Path(__file__).parents[2] / "doc/guide/adding_a_loss.rst").read_text(encoding="utf-8")
    names = {}
    exec(textwrap.dedent(re.search(r"python\n((?:\n|   .*\n)+)", page)[1]), names)
    rng, graph = np.random.default_rng(0), Graph.grid((8, 8))
    design, targets, x = rng.normal(size=(64, 2)), rng.standard_t(2, 64), cp.Variable((64, 2))
    errors = cp.sum(cp.multiply(design, x), axis=1) - targets
    optimum = solve_exactly(cp.sum(cp.huber(errors)) / 2 + edge_term(x, graph, 0.5, penalty))
    loss = names["Huber"](design, targets, np.arange(64), 64)
    found = solve_network_lasso(loss, graph, 0.5, penalty=penalty)
    assert found.objective == pytest.approx(optimum, rel=1e-4)
