"""Tie a graph's components together where their rows are alike."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from .._grouping import weighted_means
from .._typing import Floats, Ints
from ..graph import Graph, KNNGraph, components

_TIES = 3  # for each node, to those most like it


def tie_islands(
    graph: Graph, points: Floats, weights: Floats, nodes: Ints, n_jobs: int | None
) -> Graph:
    """Add those edges of a graph of nearest means that lead from one component to another.

    A hub, as the linear models have, would draw an island to the middle, between the clusters. Only
    a spanning tree of the strongest is kept, so that no region hangs together by way of an island.
    """
    parts, filled = components(graph.edges, graph.n_nodes), np.unique(nodes)
    if len(np.unique(parts[filled])) < 2:
        return graph
    means = weighted_means(points, weights, nodes, graph.n_nodes)[filled]
    alike = KNNGraph(range(means.shape[1]), n_neighbors=_TIES)
    sites = alike.build(alike.read(means).keys, n_jobs)
    speakers = filled[np.unique(sites, return_index=True)[1]]  # one for all nodes with one mean
    ties = np.r_[speakers[alike.graph_.edges], np.c_[filled, speakers[sites]]]
    strengths = np.r_[alike.graph_.weights, np.full(len(filled), 2.0)]  # that of no distance
    strengths *= np.median(graph.weights) if graph.n_edges else 1
    order = np.argsort(-strengths, kind="stable")
    pairs, firsts = np.unique(np.sort(parts[ties[order]]), axis=0, return_index=True)
    ranks = sparse.csr_array(
        (firsts + 1.0, tuple(pairs.T.astype(np.int32))), (parts.max() + 1,) * 2
    )
    kept = order[minimum_spanning_tree(ranks).data.astype(np.intp) - 1]
    return Graph(graph.nodes, np.r_[graph.edges, ties[kept]], np.r_[graph.weights, strengths[kept]])
