"""Seeded problems in awkward units, each with a CVXPY twin in units that CVXPY can solve.

`python -m benchmarks.exactness` runs hundreds of them, and the tests a share.
"""

from contextlib import suppress
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
from scipy.special import huber

from sklearn_graphlearn import Graph, losses, solve_network_lasso
from testbed.random_problems import ROW_LOSSES, random_graph
from testbed.reference import distance_term, edge_term, row_term, solve_exactly

SHAPES = ("knn", "chain", "grid", "knn", "star", "disconnected", "knn")
KINDS = (
    *("squares", "distance", "squares", "logistic", "absolute"),
    *("squares", "hinge", "huber", "squares", "own squares"),
)
PATHS = {
    "down": (8, 4, 2),
    "gently down": (1.7, 1.3, 1.1),
    "up": (1 / 8, 1 / 4, 1 / 2),
    "gently up": (0.6, 0.75, 0.9),
}


class Absolute(losses.NodeLoss):
    """weight·‖x − a‖₁, as a user would write it."""

    def __init__(self, targets, weights):
        self.targets, self.weights, self.shape = targets, weights, targets.shape

    def value(self, x, nodes):
        return self.weights[nodes] * np.abs(x - self.targets[nodes]).sum(axis=1)

    def prox(self, v, rho, nodes):
        reach = (self.weights[nodes] / rho)[:, None]
        return v - np.clip(v - self.targets[nodes], -reach, reach)


class Huber(Absolute):
    """Huber's loss with its knee at ``knee``."""

    def __init__(self, targets, weights, knee):
        super().__init__(targets, weights)
        self.knee = knee

    def value(self, x, nodes):
        return self.weights[nodes] * huber(self.knee, x - self.targets[nodes]).sum(axis=1)

    def prox(self, v, rho, nodes):
        ratio = (self.weights[nodes] / rho)[:, None]
        return v - ratio * np.clip((v - self.targets[nodes]) / (1 + ratio), -self.knee, self.knee)


class OwnSquares(losses.NodeLoss):
    """(y − a·x)² for one row a node, with nothing that tells the solver so."""

    def __init__(self, design, targets):
        self.design, self.targets, self.shape = design, targets, design.shape

    def value(self, x, nodes):
        return np.square(self.targets[nodes] - (self.design[nodes] * x).sum(axis=1))

    def prox(self, v, rho, nodes):
        rows = self.design[nodes]
        errors = self.targets[nodes] - (rows * v).sum(axis=1)
        return v + rows * (errors / (rho / 2 + np.square(rows).sum(axis=1)))[:, None]


def harsh_problem(seed, n_nodes=(500, 2000)):
    """A problem, with ``objective(x)`` and ``optimum()`` in the twin's units."""
    rng = np.random.default_rng([seed, 13])
    shape, kind = SHAPES[seed % len(SHAPES)], KINDS[seed % len(KINDS)]
    n = int(np.exp(rng.uniform(*np.log(n_nodes))))
    graph = random_graph(shape, n, rng)
    decades = rng.choice([0, 0, 1, 3])
    graph = Graph(graph.n_nodes, graph.edges, 10 ** rng.uniform(-decades, decades, graph.n_edges))
    regions = random_regions(graph, rng)
    make = _located if kind in ("distance", "absolute", "huber") else _linear
    twin = make(kind, regions, rng)
    penalty = str(rng.choice(["l2", "l2", "l2", "l1", "laplacian"]))
    alpha = 10 ** rng.uniform(-2, 3)
    objective = twin.term + edge_term(twin.x, graph, alpha, penalty)

    held_alpha = alpha * twin.cost / twin.unit ** (2 if penalty == "laplacian" else 1)

    def solve(factor=1.0, **options):
        return solve_network_lasso(
            twin.loss, graph, factor * held_alpha, penalty=penalty, **options
        )

    def evaluate(x):
        twin.x.value = (x - twin.offset) / twin.unit
        return float(objective.value)

    return SimpleNamespace(
        loss=twin.loss,
        graph=graph,
        alpha=held_alpha,
        penalty=penalty,
        solve=solve,
        objective=evaluate,
        excess=lambda x, optimum: (evaluate(x) - optimum) / max(optimum, 1e-3),
        optimum=lambda: _optimum(objective, n),
        cost=twin.cost,
        is_default=twin.is_default,
        name=f"{kind} {twin.name}, {shape} of {n} within 1e±{decades}, {penalty} {alpha:.2g}",
    )


def _optimum(objective, n_nodes):
    """Clarabel's tightest tolerances take too long on a large problem, and may fail on any."""
    if n_nodes < 5000:
        with suppress(cp.SolverError):
            return solve_exactly(objective)
    cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL", direct_solve_method="qdldl")
    return float(objective.value)


def solve_warm(problem, factors, **options):
    """Solve at the problem's alpha times each factor in turn, and from the last at its own."""
    result = None
    for factor in *factors, 1.0:
        result = problem.solve(factor, init=result, **options)
    return result


def random_regions(graph, rng):
    """Four labels that neighbours tend to share."""
    adjacency, field = graph.to_adjacency().sign(), rng.normal(size=graph.n_nodes)
    degrees = adjacency.sum(axis=1)
    for _ in range(200):
        field = (field + adjacency @ field) / (1 + degrees)
    return field.argsort(kind="stable").argsort() * 4 // graph.n_nodes


def random_weights(size, rng):
    decades = rng.choice([0, 0, 3])
    return 10 ** rng.uniform(-decades, decades, size), f"weights 1e±{decades}"


def _located(kind, regions, rng):
    """A loss about a target, with x and the loss each in a unit of its own."""
    n, p = len(regions), int(rng.choice([1, 1, 2, 3]))
    targets = rng.normal(size=(4, p))[regions] + 0.5 * rng.normal(size=(n, p))
    weights, name = random_weights(n, rng)
    share = rng.choice([1, 1, 0.1])
    weights *= rng.random(n) < share
    unit, cost = 10 ** rng.uniform(-6, 9, 2)
    offset = unit * rng.choice([0, 1e3, 1e6])
    held, x = offset + unit * targets, cp.Variable((n, p))
    if kind == "distance":
        loss = losses.SquaredDistance(held, weights=weights * cost / unit**2)
        term = distance_term(x, targets, weights)
    elif kind == "absolute":
        loss = Absolute(held, weights * cost / unit)
        term = weights @ cp.sum(cp.abs(x - targets), axis=1)
    else:
        loss = Huber(held, weights * cost / unit**2, 0.3 * unit)
        term = weights @ cp.sum(cp.huber(x - targets, 0.3), axis=1) / 2
    name = f"p={p} {name} filled {share} offset {offset / unit:g}"
    return SimpleNamespace(
        loss=loss, term=term, x=x, unit=unit, offset=offset, cost=cost, name=name, is_default=True
    )


def _linear(kind, regions, rng):
    """A linear model at each node, prepared as an estimator would, or left raw."""
    n, count = len(regions), int(rng.choice([2, 3, 5] if len(regions) < 5000 else [2, 3]))
    rows = ([1], [1], [0] * 9 + [2], [0, 1, 2, 8])[0 if kind == "own squares" else rng.integers(4)]
    nodes = np.repeat(np.arange(n), rng.choice(rows, n))
    signal = rng.normal(size=(len(nodes), count))
    features, form = signal.copy(), rng.choice(["plain", "collinear", "polynomial"])
    if form == "collinear":  # the target depends on the small difference
        features[:, 1] = signal[:, 0] + 10 ** rng.uniform(-4, -1) * signal[:, 1]
    elif form == "polynomial":
        features = rng.uniform(0, 2, (len(nodes), 1)) ** np.arange(1, count + 1)
        signal = np.linalg.qr(features - features.mean(axis=0))[0] * np.sqrt(len(nodes))
    truth = (rng.normal(size=count + 1) + rng.normal(size=(4, count + 1)))[regions[nodes]]
    targets = (signal * truth[:, 1:]).sum(axis=1) + truth[:, 0] + 0.5 * rng.normal(size=len(nodes))
    targets = (targets - targets.mean()) / targets.std()
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    is_raw = rng.random() < 0.25
    if is_raw:  # as a year beside an area and a share
        features = (features + rng.choice([0, 3, 200], count)) * 10 ** rng.uniform(-2, 3, count)
    design = np.c_[features, np.full(len(nodes), 5.0)]
    strength = 0 if kind == "own squares" else rng.choice([0, 1e-6, 1e-3, 1e-3, 1e-3])
    if kind == "logistic":
        strength = strength or 1e-6  # else separable rows would have no minimiser
    ridge = np.append(np.full(count, strength), 0.0)
    weights, name = random_weights(len(nodes), rng)

    is_class = kind in ("hinge", "logistic")
    targets = np.sign(targets) if is_class else targets
    unit, cost = 10 ** rng.uniform(-6, 9, 2)
    x = cp.Variable((n, count + 1))
    if kind == "own squares":
        roots = np.sqrt(weights * cost)
        loss = OwnSquares(design * roots[:, None] / unit, targets * roots)
    else:
        options = {"weights": weights * cost, "ridge": ridge * cost / unit**2}
        loss = ROW_LOSSES[kind](design / unit, targets, nodes, n, **options)
    term = row_term(x, kind.removeprefix("own "), design, targets, nodes, weights, ridge)
    name = f"{form}{' raw' * is_raw} p={count + 1} ridge {strength:g} {name} rows {max(rows)}"
    is_default = strength == 1e-3 and not is_raw
    return SimpleNamespace(
        loss=loss, term=term, x=x, unit=unit, offset=0, cost=cost, name=name, is_default=is_default
    )
