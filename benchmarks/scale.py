"""The solver at scale. Each case runs in a process of its own, to measure its peak memory.

python -m benchmarks.scale
"""

import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor

import networkx as nx
import numpy as np

from benchmarks.common import best_time, show
from sklearn_graphlearn import Graph, KNNGraph, NetworkLassoRegressor, losses, solve_network_lasso
from sklearn_graphlearn.datasets import make_city


def peak_gb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def regular_graph(n_unknowns, is_coupled):
    """The paper's table: a 3-regular graph of 2,000 nodes, and a squared distance."""
    graph, p = Graph.from_networkx(nx.random_regular_graph(3, 2000, seed=0)), n_unknowns // 2000
    alpha = 0.45 * p**0.5 if is_coupled else 0.1
    targets = np.random.default_rng(0).standard_normal((2000, p))
    solve_network_lasso(losses.SquaredDistance(targets[:, :50]), graph, alpha)  # loads the kernels
    copy = targets.copy()
    one_copy, _ = best_time(lambda: np.copyto(copy, targets), repeat=5)
    copy = None
    seconds, _ = best_time(
        lambda: solve_network_lasso(losses.SquaredDistance(targets), graph, alpha).objective, 2
    )
    return {
        "unknowns": n_unknowns,
        "alpha": alpha,
        "seconds": seconds,
        "copies": seconds / one_copy,
        "peak / data": peak_gb() * 1e9 / targets.nbytes,
    }


def houses(n_houses, n_neighbors):
    X, y = make_city(n_houses + 100_000, n_features=5, random_state=0)
    graph = KNNGraph(["lat", "lon"], metric="haversine", n_neighbors=n_neighbors)
    model = NetworkLassoRegressor(graph=graph)
    fit, _ = best_time(lambda: model.fit(X[:n_houses], y[:n_houses]), repeat=2)
    predict, _ = best_time(lambda: model.predict(X[n_houses:]), repeat=2)
    return {
        "houses": n_houses,
        "edges": model.graph_.n_edges,
        "iterations": model.n_iter_,
        "fit (s)": fit,
        "predict 100,000 (s)": predict,
        "peak (GB)": peak_gb(),
    }


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    cases = [(10**power, is_coupled) for power in (5, 6, 7, 8) for is_coupled in (False, True)]
    show("3-regular graph", [alone(regular_graph, *case) for case in cases])
    show("Houses", [alone(houses, *case) for case in ((10**5, 5), (10**6, 5), (125_000, 60))])
