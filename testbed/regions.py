"""Maps with one true model under many kinds of noise, and maps with a small region.

Each function takes a seed, and gives the estimator, X, y and the weights.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_graphlearn import (
    Graph,
    KNNGraph,
    LabeledGraph,
    NetworkLassoLogisticRegression,
    NetworkLassoPoissonRegressor,
    NetworkLassoQuantileRegressor,
    NetworkLassoRegressor,
    NetworkLassoSVC,
)

PLANE = KNNGraph(["east", "north"])
GRID = LabeledGraph(Graph(225, Graph.grid((15, 15)).edges), "area")
SPOT = [112, 97, 111, 113, 127]  # the middle of the grid, and its four neighbours


def _scatter(seed, n_rows):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["a", "b"])
    return random, X.assign(east=random.random(n_rows), north=random.random(n_rows))


def _prices(noise, kind=NetworkLassoRegressor, **options):
    def draw(seed, n_rows=1000):
        random, X = _scatter(seed, n_rows)
        return kind(graph=PLANE, **options), X, X["a"] + noise(random, X), None

    return draw


def _classes(kind, labels):
    def draw(seed, n_rows=600):
        random, X = _scatter(seed, n_rows)
        return kind(graph=PLANE), X, labels(random, X), None

    return draw


def proportional_noise(seed, n_rows=2000):
    random, X = _scatter(seed, n_rows)
    X["a"] = 90 * np.exp(0.5 * X["a"])
    return NetworkLassoRegressor(graph=PLANE), X, X["a"] * random.lognormal(1, 0.3, n_rows), None


def uneven_weights(seed, n_rows=1000):
    random, X = _scatter(seed, n_rows)
    y = X["a"] + random.normal(size=n_rows)
    return NetworkLassoRegressor(graph=PLANE), X, y, random.lognormal(0, 1, n_rows)


def rows_twice(seed, n_rows=600):
    random, X = _scatter(seed, n_rows)
    y, twice = X["a"] + random.normal(size=n_rows), np.arange(n_rows).repeat(2)
    return NetworkLassoRegressor(graph=PLANE), X.iloc[twice], y.iloc[twice], None


def vote_shares(seed, n_rows=600):
    random, X = _scatter(seed, n_rows)
    voters = random.integers(50, 2000, n_rows)
    shares = random.binomial(voters, random.beta(9, 21, n_rows)) / voters
    return NetworkLassoLogisticRegression(graph=PLANE), X, shares, voters


def _disease_map(random, risks, expected):
    lasso = NetworkLassoPoissonRegressor(graph=GRID, shared="all")
    rates = random.poisson(expected * risks) / expected
    return lasso, pd.DataFrame({"area": range(225)}), rates, expected


def _counts(typical, spread):
    def draw(seed):
        random = np.random.default_rng(seed)
        risks = random.gamma(spread**-2, spread**2, 225) if spread else 1
        return _disease_map(random, risks, typical * random.lognormal(0, 0.7, 225))

    return draw


NULLS = {
    "normal noise": _prices(lambda r, X: r.normal(size=len(X))),
    "heavy tails": _prices(lambda r, X: r.standard_t(2.5, len(X))),
    "skewed noise": _prices(lambda r, X: r.lognormal(size=len(X))),
    "noise that grows with the price": proportional_noise,
    "a noisy district": _prices(lambda r, X: r.normal(0, np.where(X["north"] > 0.75, 4, 1))),
    "a curve fitted by a line": _prices(lambda r, X: r.normal(X["a"] ** 2, 0.5)),
    "uneven weights": uneven_weights,
    "rows entered twice": rows_twice,
    "a 90% quantile": _prices(
        lambda r, X: r.normal(0, np.exp(X["a"] / 2)), NetworkLassoQuantileRegressor, quantile=0.9
    ),
    "overdispersed vote shares": vote_shares,
    "counts": _counts(10, 0),
    "rare counts": _counts(0.5, 0),
    "overdispersed counts": _counts(30, 0.5),
    "coin flips, hinge": _classes(NetworkLassoSVC, lambda r, X: r.random(len(X)) < 0.3),
    "one boundary, hinge": _classes(NetworkLassoSVC, lambda r, X: r.normal(X["a"]) > 0),
    "a rare class": _classes(
        NetworkLassoLogisticRegression, lambda r, X: r.random(len(X)) < expit(X["a"] - 3)
    ),
    "three classes": _classes(NetworkLassoLogisticRegression, lambda r, X: r.choice(3, len(X))),
}


def _hot_spot(areas, risk, expected):
    def draw(seed):
        inside = np.isin(np.arange(225), areas)
        random, risks = np.random.default_rng(seed), np.where(inside, risk, 1)
        return *_disease_map(random, risks, np.full(225, float(expected))), inside

    return draw


def _dear_street(n_houses, premium, n_rows=1000):
    def draw(seed):
        random, X = _scatter(seed, n_rows)
        inside = np.hypot(X["east"] - 0.4, X["north"] - 0.6).rank().to_numpy() <= n_houses
        y = random.normal(X["a"] + premium * inside)
        return NetworkLassoRegressor(graph=PLANE), X, y, None, inside

    return draw


def stronghold(seed):
    random, X = _scatter(seed, 600)
    inside = np.hypot(X["east"] - 0.4, X["north"] - 0.6).rank().to_numpy() <= 8
    voters = random.integers(200, 1000, 600)
    shares = random.binomial(voters, random.beta(30, 70, 600) + 0.3 * inside) / voters
    return NetworkLassoLogisticRegression(graph=PLANE), X, shares, voters, inside


# These also give the rows that are inside.
SPOTS = {
    "5 areas, 150 cases for 50": _hot_spot(SPOT, 3, 10),
    "5 areas, 500 cases for 250": _hot_spot(SPOT, 2, 50),
    "5 areas, 50 cases for 250": _hot_spot(SPOT, 0.2, 50),
    "3 areas, 150 cases for 30": _hot_spot(SPOT[:3], 5, 10),
    "4 areas in a corner, 120 cases for 40": _hot_spot([0, 1, 15, 16], 3, 10),
    "8 houses, 6 deviations dearer": _dear_street(8, 6),
    "30 houses, 2 deviations dearer": _dear_street(30, 2),
    "8 precincts, 60% for 30%": stronghold,
}
