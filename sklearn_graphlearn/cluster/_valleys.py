"""Test whether the rows thin out between two clusters.

Along any line, the density of a single cloud (normal, uniform, or any other whose logarithm is
concave) is at least the geometric mean of its values on either side. A stretch in which it falls
below that shows a mixture (Walther, 2002).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .._grouping import sum_by
from .._typing import Floats, Ints

LEAST_NODES = 3  # of a cluster; fewer have no spread to set a gap against
_FINEST = 12  # nodes on a side, below which no closer look is taken
_PEAK = 0.7  # the share of a side's rows, around their median, whose density is measured
_VALLEY = 0.8  # the share of the way between the two peaks in which it is measured again
_TUBE = 0.9  # the share of the two sides' rows that are near enough to the line to count
_LOPSIDED = 8  # a peak counts as at most so many times the other, or a long tail would be a valley
_MARGIN = 1.0  # standard errors, beyond what the best of many stretches reaches by chance
_BEND, _BY_CHANCE = 0.5, 10  # n rows are a curve if their offset² > (0.5 + 10 / n) · their variance
_ROUNDING = 1e-9  # of a line's length


class Cloud(NamedTuple):
    """Distinct points, with the sums of their rows' weights and of the squares of those."""

    points: Floats
    masses: Floats
    squared_weights: Floats
    steps: Floats  # to which each column is rounded

    @classmethod
    def of(cls, points: Floats, nodes: Ints, weights: Floats) -> "Cloud":
        """Gather independent rows. The heaviest tenth is capped, or a few piles would be all."""
        weights = np.minimum(weights, np.quantile(weights, 0.9))
        sums = sum_by(nodes, weights), sum_by(nodes, weights**2)
        return cls(np.asfortranarray(points), *sums, np.array([*map(_find_step, points.T)]))


def has_valley(cloud: Cloud, first: Ints, second: Ints, border: Floats, n_clusters: int) -> bool:
    """Say whether a valley parts two sets of nodes, which come closest at the point ``border``.

    The look starts at the few nodes nearest to that point, which finds a narrow gap between curved
    clusters, and doubles until it takes in all, which finds a shallow one between round clusters.
    """
    if min(len(first), len(second)) < LEAST_NODES:
        return False
    cloud = cloud._replace(points=cloud.points - border)
    squares = np.einsum("ij,ij->i", cloud.points, cloud.points)
    first, second = (side[np.argsort(squares[side])] for side in (first, second))
    sizes = [max(len(first), len(second))]
    while sizes[-1] > _FINEST:
        sizes.append(sizes[-1] // 2)
    for size in reversed(sizes):
        depth, is_curve = _measure_valley(cloud, squares, first[:size], second[:size])
        if is_curve and size > sizes[-1]:  # its ends pile up on a line, with a false valley between
            return False
        # Small stretches are many, so one must be deeper (Dümbgen and Walther, 2008). The more
        # clusters there are, the fewer stretches each border was picked from.
        n_stretches = len(squares) / (len(first[:size]) + len(second[:size])) / (n_clusters - 1)
        if depth > np.sqrt(2 + 2 * np.log(max(n_stretches, 1))) + _MARGIN:
            return True
    return False


def _measure_valley(cloud: Cloud, squares: Floats, first: Ints, second: Ints) -> tuple[float, bool]:
    """Return the depth on the line through the sides' means, and whether the rows curve past it."""
    points, masses, both = cloud.points, cloud.masses, np.append(first, second)
    start, end = (masses[side] @ points[side] / masses[side].sum() for side in (first, second))
    if not (length := np.linalg.norm(end - start)):
        return 0.0, True
    direction = (end - start) / length
    along = points @ direction - start @ direction
    across = squares - points @ (2 * start) + start @ start - along**2
    across = np.maximum(across, _ROUNDING * length**2)
    # Each row has turned the line towards itself, which in many columns would open a gap.
    along[first] += across[first] / (len(first) - 1) / length
    along[second] -= across[second] / (len(second) - 1) / length

    left, right = (_middle(along[side], masses[side]) for side in (first, second))
    slope = (right[0] - left[1]) * (1 - _VALLEY) / 2
    ends = np.array([*left, left[1] + slope, right[0] - slope, *right])
    blur = max(np.linalg.norm(direction * cloud.steps), _ROUNDING * length)
    ends += blur / 2 * np.array([-1, 1, 1, -1, -1, 1])  # a rounded row is spread over its step
    near = np.flatnonzero(across <= np.sort(across[both])[int(_TUBE * len(both))])
    below = np.clip((ends[:, None] - along[near]) / blur + 0.5, 0, 1) @ masses[near]
    unit = cloud.squared_weights[both].sum() / masses[both].sum()  # of one independent row
    depth = _depth(np.diff(below)[::2] / unit, np.diff(ends)[::2])

    between = both[(left[1] <= along[both]) & (along[both] <= right[0])]
    if len(between) < LEAST_NODES:
        return depth, False
    offset = points[between].mean(axis=0) - start
    bend = offset @ offset - (offset @ direction) ** 2
    return depth, bend > (_BEND + _BY_CHANCE / len(between)) * (across[between].mean() - bend)


def _middle(values: Floats, masses: Floats) -> Floats:
    order = np.argsort(values)
    ranks = (np.cumsum(masses[order]) - masses[order] / 2) / masses.sum()
    return np.interp([(1 - _PEAK) / 2, (1 + _PEAK) / 2], ranks, values[order])


def _depth(counts: Floats, widths: Floats) -> float:
    """Return by how many standard errors the middle of three stretches is the thinner (Poisson)."""
    if widths.min() <= 0 or counts[::2].min() <= 0:
        return 0.0
    lower, higher = np.sort(counts[::2] / widths[::2])
    level = np.sqrt(lower * min(higher, _LOPSIDED * lower))
    # The count that would give the level as precisely; a stretch between two rows holds one.
    observed = np.array([4 / np.sum(1 / counts[::2]), counts[1] + 1])
    exposures = np.array([observed[0] / level, widths[1]])
    expected = exposures * observed.sum() / exposures.sum()
    deviance = 2 * xlogy(observed, observed / expected).sum()
    return float(np.sqrt(max(deviance, 0))) if observed[1] < expected[1] else 0.0


def _find_step(column: Floats) -> float:
    """Return the gap between most values, if they share one. Three or fewer are categories."""
    gaps = np.diff(np.unique(column))
    step = np.median(gaps) if len(gaps) > 2 else 0.0
    return float(step) if 2 * np.isclose(gaps, step, atol=0).sum() > len(gaps) else 0.0
