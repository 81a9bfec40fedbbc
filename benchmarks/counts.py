"""Counts, quantiles and shared coefficients: robustness and speed.

python -m benchmarks.counts [outliers sharing cvxpy]
"""

import sys
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import scale

from benchmarks.against_cvxpy import fastest_cvxpy
from benchmarks.common import best_time, show
from benchmarks.spatial_peers import MAP
from sklearn_graphlearn import (
    NetworkLassoPoissonRegressor,
    NetworkLassoQuantileRegressor,
)
from sklearn_graphlearn.datasets import make_city
from sklearn_graphlearn.losses import median_and_spread
from testbed.reference import edge_term, row_term


def outliers():
    X, price = make_city(2500, random_state=0)
    for shared in None, "all":
        model = NetworkLassoQuantileRegressor(graph=MAP, shared=shared)
        clean, changes = model.fit(X[:2000], price[:2000]).predict(X), []
        for row in range(12):
            wild = price[:2000].where(X.index[:2000] != row, 1e6 * price)
            changes.append(np.delete(np.abs(model.fit(X[:2000], wild).predict(X) / clean - 1), row))
        yield {
            "shared": str(shared),
            "mean change": np.mean(changes),
            "share over 1%": np.mean(np.greater(changes, 0.01)),
            "median of the largest": np.median(np.max(changes, axis=1)),
            "largest": np.max(changes),
        }


def large_problems(n_nodes=20_000):
    """Yield models with their rows, which are standardised so that CVXPY can take them as is."""
    X, price = make_city(n_nodes, random_state=0)
    X[["area", "age", "rooms"]] = scale(X[["area", "age", "rooms"]])
    median, spread = median_and_spread(price.to_numpy(), np.ones(n_nodes))
    amounts = (price.to_numpy() - median) / spread
    counts = np.random.default_rng(0).poisson(5 * np.exp(0.3 * amounts))
    yield NetworkLassoPoissonRegressor(graph=MAP), X, counts
    yield NetworkLassoQuantileRegressor(graph=MAP), X, amounts


def time_fit(model, X, y, **params):
    return best_time(lambda: clone(model).set_params(**params).fit(X, y))


def sharing():
    for model, X, y in large_problems():
        for alpha in model.alpha * np.array([0.2, 1, 10]):
            free, one, every = (
                time_fit(model, X, y, alpha=alpha, shared=shared)[0]
                for shared in (None, ["age"], "all")
            )
            times = {"ours (s)": free, "one shared": one / free, "all shared": every / free}
            yield {"model": type(model).__name__, "alpha": alpha, **times}


def in_cvxpy(model, X, y):
    """Return the objective of a fitted model that has one row a node."""
    design = np.column_stack([X.iloc[:, :3], np.full(len(X), model.intercept_scaling)])
    kind = "poisson" if isinstance(model, NetworkLassoPoissonRegressor) else "pinball"
    x, ridge = cp.Variable(design.shape), model.ridge * np.array([1, 1, 1, 0])
    loss = row_term(x, kind, design, y, np.arange(len(X)), ridge=ridge)
    return loss + edge_term(x, model.graph_, model.alpha)


def cvxpy():
    for model, X, y in large_problems(5000):
        ours, fitted = time_fit(model, X, y)
        optimum = model.set_params(tol=1e-6).fit(X, y).objective_
        peer, winner = fastest_cvxpy(partial(in_cvxpy, model, X, y), optimum)
        yield {
            "model": type(model).__name__,
            "excess": fitted.objective_ / optimum - 1,
            "ours (s)": ours,
            "CVXPY (s)": peer,
            "set-up": winner,
            "ratio": peer / ours,
        }


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Solution may be inaccurate")
    for name in sys.argv[1:] or ["outliers", "sharing", "cvxpy"]:
        show(name, list(globals()[name]()))
