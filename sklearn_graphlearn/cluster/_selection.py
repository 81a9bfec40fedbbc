"""Choose one clustering from the path."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from .._grouping import connect, sum_by, weighted_means
from .._typing import Floats, Ints
from ..graph import contract, edge_lengths
from ..losses import LossKind, SmoothLoss
from ..regions import RegionModels, find_regions, sort_rows
from ..tables import center_and_spread, find_originals, merge_copies
from ._linkage import Linkage
from ._path import Path, Stage, heaviest_first
from ._valleys import Cloud, find_step

_REACH = 20  # standard deviations, to which wild values are drawn in; nearer, they would pile up
_HEAVIEST = 0.9  # the quantile at which weights are capped, or a few rows would be all evidence
_PIECE = 3  # nodes; a smaller cluster on the path is only a few outliers
_FAR = 4  # times a cluster's radius: a gap that sets a single point apart from it
_REPEATS = 5  # of one row, from which on it may be a cluster by itself
_FEW_POINTS = 30  # distinct rows; if most of so few are repeated that often, each is a cluster
_ROUNDS = 10  # Ward's method makes one in so many of the mergers that are left at a time
_TINY = 1e-30


def choose(path: Path, n_clusters: int | None, is_map: bool) -> tuple[Stage, Ints]:
    """Return the solution that is most like the chosen node labels, and those, heaviest first.

    ``is_map`` says that the graph tells where rows are, and not which of them are alike.
    """
    stages, wanted = [path.solve(0.0)], n_clusters or 1
    if stages[0].n_clusters < wanted:
        raise ValueError(
            f"n_clusters={wanted} is more than X has distinct points: n_samples="
            f"{stages[0].n_clusters} once repeats are merged. Ask for fewer."
        )
    stages += path.walk(max(2 * np.sqrt(path.graph.n_nodes), wanted))
    labels = _regions(path, n_clusters) if is_map else _part_at_valleys(path, stages, n_clusters)
    labels = heaviest_first(np.where(path.is_deserted, labels.max() + 1, labels), path.masses)[0]
    if n_clusters:
        labels = _join_spare_components(path, labels, n_clusters)
    likeness = np.array([_likeness(stage.labels, labels) for stage in stages])
    best = np.flatnonzero(likeness == likeness.max())
    return path.solve(stages[best[len(best) // 2]].alpha), labels


def _regions(path: Path, n_clusters: int | None) -> Ints:
    """Search for neighbourhoods whose models are means; make any other number by Ward's method."""
    originals = find_originals(1.0 * path.nodes[:, None], path.points)
    rows, weights = merge_copies(originals, path.weights)
    ones, n_nodes = np.ones((len(rows), 1)), path.graph.n_nodes
    sample = sort_rows(ones, path.points[rows], weights, path.nodes[rows], n_nodes)
    fitter = RegionModels(sample, ridge=np.zeros(1), varies=np.ones(1, bool))
    loss = SmoothLoss(LossKind.SQUARED.value)
    labels = find_regions(fitter, loss, path.graph, path.targets[..., None], None, 1).labels
    return labels if n_clusters in (None, labels.max() + 1) else _ward(path, n_clusters or 1)


def _ward(path: Path, n_clusters: int) -> Ints:
    """Merge the neighbours that add least to the sum of squares.

    scikit-learn's Ward takes no weights, and no nodes without rows.
    """
    labels: Ints = np.arange(path.graph.n_nodes)
    means, masses = path.targets, path.masses
    pairs = path.graph.edges[~path.is_deserted[path.graph.edges[:, 0]]]
    while len(pairs) and (spare := len(masses) - path.is_deserted.sum() - n_clusters):
        with np.errstate(divide="ignore"):  # a node without rows goes first
            costs = (edge_lengths(pairs, means) ** 2 + _TINY) / (1 / masses[pairs]).sum(axis=1)
        groups, count = connect(pairs, np.argsort(costs)[: 1 + spare // _ROUNDS], len(masses))
        means, masses = weighted_means(means, masses, groups, count), sum_by(groups, masses)
        labels, pairs = groups[labels], contract(pairs, costs, groups)[0]
    return labels


def _part_at_valleys(path: Path, stages: list[Stage], n_clusters: int | None) -> Ints:
    """Merge the pieces that the path shows, until valleys part them or ``n_clusters`` are left."""
    rows, weights = merge_copies(find_originals(path.points), path.weights)
    nodes, weights = path.nodes[rows], np.minimum(weights, np.quantile(weights, _HEAVIEST))
    reach = _REACH * center_and_spread(path.targets, path.masses)[1]
    points, steps = path.targets.clip(-reach, reach), np.array([*map(find_step, path.targets.T)])
    cloud = Cloud(points, sum_by(nodes, weights), sum_by(nodes, weights**2), steps)
    linkage, pieces = Linkage(path.graph, cloud), _finest_pieces(stages, n_clusters or 1)
    labels = linkage.merge(pieces, 1, heed_valleys=True)
    # A single point has no density to compare. It is a cluster if it lies apart, and is either
    # often repeated or needed to make up the number.
    n_found, far = labels.max() + 1, _far_points(path, points, labels)
    if n_clusters is None:
        is_repeated = np.bincount(path.nodes) >= _REPEATS
        are_categories = len(points) <= _FEW_POINTS and is_repeated.mean() >= 0.5
        if n_found == 1 and are_categories and not steps.any():
            return stages[0].labels
        return _set_apart(labels, far[is_repeated[far]])
    far = far[: max(n_clusters - n_found, 0)]
    if n_found < (count := n_clusters - len(far)):
        labels = linkage.merge(pieces, count, heed_valleys=True)
    labels = _set_apart(linkage.merge(labels, count, heed_valleys=False), far)
    if labels.max() + 1 < n_clusters:  # a far point was alone already
        labels = linkage.merge(pieces, n_clusters, heed_valleys=False)
    return labels


def _finest_pieces(stages: list[Stage], wanted: int) -> Ints:
    """Return the clusters at the alpha that has most of some size, if those are enough."""

    def count_pieces(stage: Stage) -> int:
        sizes = np.bincount(stage.labels)
        count = int(np.sum(sizes >= _PIECE))
        # In many columns the path leaps from single points to one cluster of most.
        return count if count >= wanted and 2 * sizes.max() <= sizes.sum() else 0

    return max(stages, key=count_pieces).labels


def _far_points(path: Path, points: Floats, labels: Ints) -> Ints:
    """Return the nodes whose nearest neighbour is far for their cluster, the farthest first."""
    means = weighted_means(points, np.ones(len(labels)), labels, labels.max() + 1)
    distances = pd.Series(np.linalg.norm(points - means[labels], axis=1))
    radii = distances.groupby(labels).transform("median").to_numpy()
    gaps = np.full(len(labels), np.inf)
    lengths = edge_lengths(path.graph.edges, path.targets)
    np.minimum.at(gaps, path.graph.edges.ravel(), lengths.repeat(2))
    far = np.flatnonzero((gaps > _FAR * radii) & (radii > 0))
    return far[np.argsort(-gaps[far])]


def _set_apart(labels: Ints, nodes: Ints) -> Ints:
    labels = labels.copy()
    labels[nodes] = labels.max() + 1 + np.arange(len(nodes))
    return np.unique(labels, return_inverse=True)[1]


def _join_spare_components(path: Path, labels: Ints, n_clusters: int) -> Ints:
    """Give the clusters beyond the ``n_clusters`` heaviest to those with the nearest means."""
    means = weighted_means(path.targets, path.masses, labels, labels.max() + 1)
    nearest = KDTree(means[:n_clusters]).query(means)[1][labels]
    is_spare = (labels >= n_clusters) & ~path.is_deserted
    return heaviest_first(np.where(is_spare, nearest, labels), path.masses)[0]


def _likeness(first: Ints, second: Ints) -> float:
    """Return Jaccard's index of the pairs of nodes that two labellings put together."""
    both = np.unique(first * (second.max() + 1) + second, return_counts=True)[1]
    shared, ours, theirs = (np.sum(n**2.0) for n in (both, np.bincount(first), np.bincount(second)))
    return float(shared / (ours + theirs - shared))
