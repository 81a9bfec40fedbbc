"""Choose one clustering from the path."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from .._grouping import weighted_means
from .._typing import Ints
from ._linkage import Linkage
from ._maps import compact_regions, supported_regions
from ._path import Path, Stage, edge_lengths, heaviest_first
from ._valleys import LEAST_NODES, Cloud, is_rounded

_STABLE = 3  # stages of a walk with one clustering, after which it is taken to last
_REACH = 20  # standard deviations; values drawn in much further would pile up into a cluster
_FAR = 4  # times a cluster's radius: a gap that sets a single point apart from it
_PILE, _FEW_PILES = 5, 30  # repeats of a row, and distinct rows


def choose(path: Path, n_clusters: int | None) -> tuple[Stage, Ints]:
    """Return node labels, the heaviest cluster first, and the solution that is most like them."""
    stages, wanted = [path.solve(0.0)], n_clusters or 1
    if stages[0].n_clusters < wanted:
        raise ValueError(
            f"n_clusters={wanted} is more than X has distinct points: n_samples="
            f"{stages[0].n_clusters} once repeats are merged. Ask for fewer."
        )
    few = max(2 * np.sqrt(path.n_points), 2 * path.n_components, wanted)
    walk = path.walk(few)
    while stages[-1].n_clusters > few and (stage := next(walk, None)):
        stages.append(stage)

    if not path.is_map:
        labels = _part_at_valleys(path, stages, n_clusters)
    elif n_clusters is None:
        labels = supported_regions(path)
    else:
        labels = compact_regions(path, stages, n_clusters)
    labels = _limit_count(path, labels, n_clusters)

    # Clusters only grow on this walk, so one that has become less like the labels stays so.
    likeness = [_likeness(stage.labels, labels) for stage in stages]
    while likeness[-1] == max(likeness) and likeness.count(likeness[-1]) < _STABLE:
        if (stage := next(walk, None)) is None:
            break
        stages.append(stage)
        likeness.append(_likeness(stage.labels, labels))
    best = [stage for stage, each in zip(stages, likeness, strict=True) if each == max(likeness)]
    return path.solve(best[len(best) // 2].alpha), labels


def _limit_count(path: Path, labels: Ints, n_clusters: int | None) -> Ints:
    """Number clusters by mass; components beyond ``n_clusters`` join those with the nearest means."""
    labels, masses = heaviest_first(labels, path.masses)
    if n_clusters is None or len(masses) <= n_clusters:
        return labels
    means = weighted_means(path.targets, path.masses, labels, labels.max() + 1)
    owners, spare = np.arange(len(means)), slice(n_clusters, len(masses))
    owners[spare] = KDTree(means[:n_clusters]).query(means[spare])[1]
    return heaviest_first(owners[labels], path.masses)[0]


def _part_at_valleys(path: Path, stages: list[Stage], n_clusters: int | None) -> Ints:
    """Merge the pieces that the path shows, until valleys part them or ``n_clusters`` are left."""
    rows, weights = path.independent_rows()
    cloud = Cloud.of(path.tame(path.targets, _REACH), path.nodes[rows], weights)
    linkage, pieces = Linkage(path.graph, cloud), _finest_pieces(stages, n_clusters or 1)
    labels = linkage.merge_to_valleys(pieces, 1)
    n_found = labels.max() + 1
    # A single point has no density to compare. It is a cluster if it lies apart, and is either a
    # pile of equal rows or needed to make up the number.
    if n_clusters is None:
        is_pile = np.bincount(path.nodes) >= _PILE
        are_few_piles = path.n_points <= _FEW_PILES and is_pile.mean() >= 0.5
        if n_found == 1 and are_few_piles and not any(map(is_rounded, path.targets.T)):
            return stages[0].labels
        far = _far_points(path, cloud, labels)
        return _set_apart(labels, far[is_pile[far]])
    if n_found >= n_clusters:
        return linkage.merge_to_count(labels, n_clusters)
    for far in _far_points(path, cloud, labels)[: n_clusters - n_found], np.empty(0, np.intp):
        count = n_clusters - len(far)
        labels = linkage.merge_to_count(linkage.merge_to_valleys(pieces, count), count)
        if len(np.unique(labels := _set_apart(labels, far))) >= n_clusters:
            break  # or else a far point was alone already
    return labels


def _finest_pieces(stages: list[Stage], wanted: int) -> Ints:
    """Return the clusters at the alpha that has most beyond strays, if those are enough."""

    def count_pieces(stage: Stage) -> int:
        sizes = np.bincount(stage.labels)
        count = np.count_nonzero(sizes >= LEAST_NODES)
        # In many columns the path leaps from single points to one cluster of most.
        return count if count >= wanted and 2 * sizes.max() <= sizes.sum() else 0

    return max(stages, key=count_pieces).labels


def _far_points(path: Path, cloud: Cloud, labels: Ints) -> Ints:
    """Return the nodes whose nearest neighbour is far for their cluster, the farthest first."""
    means = weighted_means(cloud.points, np.ones(len(labels)), labels, labels.max() + 1)
    distances = pd.Series(np.linalg.norm(cloud.points - means[labels], axis=1))
    radii = distances.groupby(labels).transform("median").to_numpy()
    gaps = np.full(len(labels), np.inf)
    lengths = edge_lengths(path.graph.edges, path.targets)
    np.minimum.at(gaps, path.graph.edges.ravel(), lengths.repeat(2))
    far = np.flatnonzero((gaps > _FAR * radii) & (radii > 0))
    return far[np.argsort(-gaps[far])]


def _set_apart(labels: Ints, nodes: Ints) -> Ints:
    labels = labels.copy()
    labels[nodes] = labels.max() + 1 + np.arange(len(nodes))
    return labels


def _likeness(first: Ints, second: Ints) -> float:
    """Return Jaccard's index of the pairs of nodes that two labellings put together."""
    both = np.unique(first * (second.max() + 1) + second, return_counts=True)[1]
    shared, ours, theirs = (np.sum(n**2.0) for n in (both, np.bincount(first), np.bincount(second)))
    return float(shared / (ours + theirs - shared))
