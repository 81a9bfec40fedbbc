"""Time each hand-written numerical routine beside the library's call for the same job.

``python -m benchmarks.routines`` prints the library's processor time over ours, on one thread.
"""

import time
import timeit

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from sklearn_graphlearn import KNNGraph, losses
from sklearn_graphlearn._grouping import group, row_sums
from sklearn_graphlearn.graph import components
from sklearn_graphlearn.graph._search import NeighborSearch
from sklearn_graphlearn.multigrid import RowBlocks

RANDOM = np.random.default_rng(0)
P = 8  # unknowns a node


def qr_of_each_node(n_rows):
    nodes = np.arange(n_rows) // 20
    rows = RANDOM.normal(size=(n_rows, P + 1))
    loss = losses.LeastSquares(rows[:, :P], rows[:, P], nodes, nodes[-1] + 1)
    return lambda: loss.take(slice(None)), lambda: np.linalg.qr(rows.reshape(-1, 20, P + 1), "r")


def inverse_of_each_block(n_rows):
    design, ones = RANDOM.normal(size=(n_rows, P)), np.ones(n_rows // 20)
    owners = np.arange(n_rows, dtype=np.uint32) // 20
    blocks = RowBlocks(design, np.ones(n_rows), owners, np.ones((1, P)), ones, P)
    whole = blocks.quickest(np.float64)
    return lambda: whole.invert(ones), lambda: np.linalg.inv(whole.grams.reshape(-1, P, P))


def nearest_neighbours(n_rows):
    points = RANDOM.random((n_rows, 2))
    return (
        lambda: NeighborSearch(points, 2).query_own(12, None),
        lambda: (tree := KDTree(points, balanced_tree=False)).query(points[tree.indices], 12),
    )


def connected_sets(n_rows):
    mapper = KNNGraph([0, 1])
    mapper.build(mapper.read(RANDOM.random((n_rows, 2))).keys)
    edges = mapper.graph_.edges
    entries = np.ones(len(edges), bool), edges.T.astype(np.int32)
    return (
        lambda: components(edges, n_rows),
        lambda: connected_components(sparse.csr_array(entries, (n_rows,) * 2), directed=False),
    )


def order_by_label(n_rows):
    labels = RANDOM.integers(n_rows // 4, size=n_rows)
    return lambda: group(labels, n_rows // 4), lambda: np.argsort(labels, kind="stable")


def sums_by_label(n_rows):
    labels, rows = RANDOM.integers(n_rows // 4, size=n_rows), RANDOM.normal(size=(n_rows, P))
    entries = np.ones(n_rows), labels, np.arange(n_rows + 1)
    return lambda: row_sums(rows, labels, n_rows // 4), lambda: sparse.csr_array(entries).T @ rows


def seconds(function):
    function()
    return min(timeit.repeat(function, timer=time.process_time, number=3, repeat=5))


def main():
    jobs = qr_of_each_node, inverse_of_each_block, nearest_neighbours
    with threadpool_limits(1):
        for job in (*jobs, connected_sets, order_by_label, sums_by_label):
            pairs = [job(n_rows) for n_rows in (1000, 100_000)]
            ratios = [f"{seconds(library) / seconds(ours):6.1f}" for ours, library in pairs]
            print(f"{job.__name__:<24}", *ratios)


if __name__ == "__main__":
    main()
