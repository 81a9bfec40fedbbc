"""Time and bytes an iteration on a local Dask cluster: python -m benchmarks.distributed

The bytes are all that cross the loopback interface, so run it on an otherwise quiet machine.
"""

import time

import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.common import best_time, show
from sklearn_graphlearn import Graph, KNNGraph, losses, solve_network_lasso
from sklearn_graphlearn.admm._constants import ROUND
from sklearn_graphlearn.admm._solve import open_backend
from sklearn_graphlearn.admm._stopping import Goal
from sklearn_graphlearn.admm._topology import layout_of
from sklearn_graphlearn.admm.distributed._partition import partition
from sklearn_graphlearn.admm.penalties import L2
from sklearn_graphlearn.admm.sweeps import Steps

N_WORKERS, P = 2, 8
GOAL = Goal(1e-4, 1e-4, np.inf, 1000, (), 1.0)


def spatial_problem(n_nodes):
    """Random places joined to their 5 nearest, with noisy targets in nine square regions."""
    rng, mapper = np.random.default_rng(0), KNNGraph([0, 1], n_neighbors=5, weights="uniform")
    places = rng.random((n_nodes, 2))
    nodes, targets = mapper.build(mapper.read(places).keys), rng.normal(size=(n_nodes, P))
    targets[nodes] += rng.normal(size=(3, 3, P))[*(3 * places).astype(int).T]
    return losses.SquaredDistance(targets), mapper.graph_


def random_problem(n_nodes):
    """Three edges a node between random pairs, which no cut can avoid."""
    rng = np.random.default_rng(0)
    edges = np.unique(np.sort(rng.integers(n_nodes, size=(3 * n_nodes, 2))), axis=0)
    graph = Graph(n_nodes, edges[edges[:, 0] < edges[:, 1]])
    return losses.SquaredDistance(rng.normal(size=(n_nodes, P))), graph


def loopback_bytes():
    counters = psutil.net_io_counters(pernic=True)
    return next(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


def measure_rounds(loss, graph, backend):
    """Seconds to set up, and the seconds and bytes of an iteration, with a round's sums."""
    start = time.perf_counter()
    with open_backend(loss, graph, None, None, backend) as place:
        level = place.begin(L2(), place.layout.weights, np.float32, None, GOAL).level
        setup = time.perf_counter() - start
        traffic = []

        def one_round():
            before = loopback_bytes()
            level.advance(Steps(1.0, 1.0), ROUND)
            level.evaluate()
            traffic.append(loopback_bytes() - before)

        seconds, _ = best_time(one_round, repeat=5)
    return setup, seconds / ROUND, min(traffic) / ROUND


def cut_share(graph, n_parts):
    held = sum(len(piece.edges) for piece in partition(layout_of(graph), n_parts))
    return 100 * (held / graph.n_edges - 1)


def main():
    solve_network_lasso(*spatial_problem(5000), 1.0)  # compiles once for all workers
    solve_network_lasso(*spatial_problem(5000), 1.0, backend="dask")
    rows = []
    sizes = [(spatial_problem, 10**power) for power in (4, 5, 6)] + [(random_problem, 10**5)]
    for make, n_nodes in sizes:
        loss, graph = make(n_nodes)
        _, alone, _ = measure_rounds(loss, graph, "threads")
        setup, shared, traffic = measure_rounds(loss, graph, "dask")
        rows.append(
            {
                "graph": make.__name__.removesuffix("_problem"),
                "edges": graph.n_edges,
                "% cut": cut_share(graph, N_WORKERS),
                "% cut in 32": cut_share(graph, 32),
                "one thread, ms": 1e3 * alone,
                "Dask, ms": 1e3 * shared,
                "Dask, kB": traffic / 1e3,
                "setup, s": setup,
            }
        )
    show(f"One iteration, on {N_WORKERS} workers of one thread, p = {P}", rows)

    loss, graph = spatial_problem(10**5)
    rows = [{"alpha": alpha} for alpha in (0.3, 1, 3, 30)]
    for row in rows:
        for backend in ("threads", "dask"):
            start = time.perf_counter()
            result = solve_network_lasso(loss, graph, row["alpha"], backend=backend)
            row[f"{backend}, s"] = time.perf_counter() - start
            row[f"{backend}, iterations"] = result.n_iter
        row["clusters"] = result.clusters.max() + 1
    show(f"Whole solves, {graph.n_edges:,} edges", rows)


if __name__ == "__main__":
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=N_WORKERS, **options) as cluster, Client(cluster):
        main()
