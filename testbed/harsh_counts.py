"""Harsh problems, as in `harsh_problems`, for the Poisson and the pinball loss."""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np

from sklearn_graphlearn import Graph, losses, solve_network_lasso
from sklearn_graphlearn.admm.penalties import Shared
from testbed.harsh_problems import SHAPES, random_regions, random_weights
from testbed.random_problems import random_graph
from testbed.reference import edge_term, row_term, solve_exactly


def harsh_count_problem(seed, kind, n_nodes=(500, 2000)):
    """A problem with ``solve()``, and ``objective(x)`` and ``optimum()`` in a twin's units.

    Odd seeds share some or all of their slopes.
    """
    rng = np.random.default_rng([seed, 17])
    shape, decades = SHAPES[seed % len(SHAPES)], rng.choice([0, 0, 1, 3])
    graph = random_graph(shape, int(np.exp(rng.uniform(*np.log(n_nodes)))), rng)
    n = graph.n_nodes
    graph = Graph(n, graph.edges, 10 ** rng.uniform(-decades, decades, graph.n_edges))
    nodes = np.repeat(
        np.arange(n), rng.choice(([1], [1], [0] * 4 + [2], [0, 1, 2, 8])[seed // 2 % 4], n)
    )
    design, signal, form = _rows(random_regions(graph, rng)[nodes], rng)
    p = design.shape[1]
    make = _rates if kind == "poisson" else _amounts
    targets, weights, options, name = make(signal, rng)
    ridge = np.append(np.full(p - 1, rng.choice([1e-6, 1e-3, 1e-3])), 0.0)
    if kind == "poisson" and shape == "disconnected":
        ridge[-1] = 1e-3  # else a part with no events would have no minimiser
    n_shared = seed % 2 * rng.choice([1, p - 1])
    penalty, alpha = (
        str(rng.choice(["l2", "l2", "l2", "l1", "laplacian"])),
        10 ** rng.uniform(-2, 3),
    )

    own, common = cp.Variable((n, p - n_shared)), cp.Variable((1, max(n_shared, 1)))
    x = cp.hstack([np.ones((n, 1)) @ common, own]) if n_shared else own
    objective = row_term(x, kind, design, targets, nodes, weights, ridge, **options)
    objective += edge_term(own, graph, alpha, penalty)

    unit, cost = 10 ** rng.uniform(-6, 9, 2)
    y_unit = 10 ** rng.uniform(-6, 9) if kind == "pinball" else 1.0
    loss = (losses.Poisson if kind == "poisson" else losses.Pinball)(
        design * y_unit / unit,
        targets * y_unit,
        nodes,
        n,
        weights=weights * cost / y_unit,
        ridge=ridge * cost / unit**2,
        **options,
    )

    def solve(factor=1.0, **more):
        strength = factor * alpha * cost / unit ** (2 if penalty == "laplacian" else 1)
        shared = Shared(tuple(range(n_shared))) if n_shared else None
        return solve_network_lasso(
            loss, graph, strength, penalty=penalty, node_penalty=shared, **more
        )

    def evaluate(found):
        assert (found[:, :n_shared] == found[0, :n_shared]).all()
        own.value, common.value = found[:, n_shared:] / unit, found[:1, : common.size] / unit
        return float(objective.value)

    return SimpleNamespace(
        solve=solve,
        objective=evaluate,
        excess=lambda found, optimum: evaluate(found) / optimum - 1,
        optimum=lambda: solve_exactly(objective),
        is_default=ridge[0] == 1e-3 and form != "raw",
        name=f"{kind} {name}, {form} p={p} shared {n_shared} ridge {ridge[0]:g} rows {len(nodes)}, "
        f"{shape} of {n} within 1e±{decades}, {penalty} {alpha:.2g}",
    )


def _rows(regions, rng):
    """A design with an intercept, and a standardised signal whose model depends on the region."""
    count, form = int(rng.choice([2, 3, 5])), rng.choice(["plain", "plain", "collinear", "raw"])
    causes = rng.normal(size=(len(regions), count + 1))
    features, causes[:, -1] = causes[:, :count].copy(), 1
    if form == "collinear":  # the target depends on the small difference
        features[:, 1] = causes[:, 0] + 10 ** rng.uniform(-4, -1) * causes[:, 1]
    elif form == "raw":
        features = (features + rng.choice([0, 3], count)) * 10 ** rng.uniform(-1, 1, count)
    truth = rng.normal(size=count + 1) + rng.normal(size=(4, count + 1))
    signal = (causes * truth[regions]).sum(axis=1)
    design = np.c_[features, np.full(len(regions), 5.0)]
    return design, (signal - signal.mean()) / signal.std(), form


def _rates(signal, rng):
    """From one event in twenty rows to thousands a row, on very uneven exposures."""
    events, rate, decades = 10 ** rng.uniform(-1.3, 3), 10 ** rng.uniform(-5, 2), rng.choice([0, 2])
    exposures = 10 ** rng.uniform(-decades, decades, len(signal)) * (rng.random(len(signal)) > 0.05)
    exposures *= events / rate / exposures.mean()
    counts = rng.poisson(exposures * rate * np.exp(rng.choice([0.2, 1]) * signal))
    name = f"{events:.2g} events a row, exposures 1e±{decades}"
    return counts / np.where(exposures > 0, exposures, 1), exposures, {}, name


def _amounts(signal, rng):
    """Heavy tails or ties, perhaps far from zero, at central and extreme quantiles."""
    noise, quantile = rng.choice(["normal", "heavy", "tied"]), rng.choice([0.5, 0.5, 0.2, 0.95])
    targets = signal + 0.5 * rng.standard_t(1.5 if noise == "heavy" else 100, len(signal))
    targets = (targets.round() if noise == "tied" else targets) + rng.choice([0, 0, 1e3])
    weights, name = random_weights(len(signal), rng)
    return targets, weights, {"quantile": quantile}, f"{noise} q={quantile} {name}"
