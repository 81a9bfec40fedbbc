"""Regions whose rows are alike in their values: the search with a mean for a model."""

import numpy as np

from .._grouping import connect, sum_by, weighted_means
from .._typing import Floats, Ints
from ..graph import Graph, contract
from ..losses import LossKind, SmoothLoss
from ._borders import Adjacency, connected_pieces
from ._division import find_regions
from ._mergers import RegionSums, merge_sequence
from ._models import RegionModels
from ._rows import sort_rows

_FLAT = 1e12  # a prior's variance, over that of the means, at which it has no say


def mean_regions(graph: Graph, points: Floats, weights: Floats, nodes: Ints) -> Ints:
    """Label the nodes by as many connected regions as the independent rows on them support."""
    sample = sort_rows(np.ones((len(nodes), 1)), points, weights, nodes, graph.n_nodes)
    fitter = RegionModels(sample, ridge=np.zeros(1), varies=np.ones(1, bool))
    means = weighted_means(points, weights, nodes, graph.n_nodes)[..., None]
    regions = find_regions(fitter, SmoothLoss(LossKind.SQUARED.value), graph, means, None, 1)
    return connected_pieces(Adjacency.of(graph), regions.labels)  # islands without rows stay apart


def ward_regions(graph: Graph, points: Floats, masses: Floats, pieces: Ints, n_cuts: int) -> Ints:
    """Merge pieces by Ward's method, and leave the last ``n_cuts`` mergers undone.

    Under a flat prior, the likeliest merger is that which adds least to the sum of squares.
    """
    totals = sum_by(pieces, masses)
    means = weighted_means(points, masses, pieces, len(totals))[..., None]
    hessians = _FLAT * totals[:, None, None] / totals.mean() * np.ones(means.shape)
    regions = RegionSums(hessians[..., None].copy(), hessians * means, np.sign(totals))
    pairs, lengths = contract(graph.edges, graph.weights, pieces)
    merges, _ = merge_sequence(regions, pairs, 0 * lengths, np.ones(len(pairs)), 1.0, len(totals))
    return connect(merges, np.arange(len(merges) - n_cuts), len(totals))[0][pieces]
