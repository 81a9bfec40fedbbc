"""Test whether the rows thin out between two clusters.

Along any line, the density of a single cloud (normal, uniform, or any other whose logarithm is
concave) is at least the geometric mean of its values on either side. A stretch in which it falls
below that shows a mixture (Walther, 2002). The numbers were set on ``testbed/clusters.py``.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from .._typing import Floats, Ints

_FINEST = 25  # nodes on a side, below which no closer look is taken
_SHRINKAGE = 10  # rows for each column, at which a covariance is trusted by half
_PEAK = 0.7  # the share of a side's rows, around their median, that gives its density
_VALLEY = 0.9  # the share of the way between the two peaks in which it is measured again
_TUBE = 0.9  # the share of the rows that are near enough to the line to count
_SLACK = 0.8  # of the geometric mean; or else, given enough rows, a long tail would be a valley
_LOPSIDED = 4  # the most that one peak counts beside the other; two close rows are no high peak
_MARGIN = 0.65  # standard errors, beyond what the best of many stretches reaches by chance
_BEND, _BY_CHANCE = 0.3, 10  # n rows are a curve if their offset² > (0.3 + 10 / n) · their variance
_TINY = 1e-9


class Cloud(NamedTuple):
    """Distinct points, with the sums of their rows' weights and of the squares of those."""

    points: Floats
    masses: Floats
    squared_weights: Floats
    steps: Floats  # to which each column is rounded, or 0


def has_valley(cloud: Cloud, first: Ints, second: Ints, border: Floats, n_clusters: int) -> bool:
    """Say whether a valley parts two sets of nodes, which come closest at the point ``border``.

    The look starts at the few nodes nearest to that point, which finds a narrow gap between curved
    clusters, and doubles until it takes in all, which finds a shallow one between round clusters.
    """
    if (fewer := min(len(first), len(second))) == 1:  # it has no spread to set a gap against
        return False
    first, second = (
        side[np.argsort(np.square(cloud.points[side] - border).sum(axis=1))]
        for side in (first, second)
    )
    sizes = [max(len(first), len(second))]
    while sizes[-1] > _FINEST:
        sizes.append(sizes[-1] // 2)
    for size in reversed(sizes):
        nodes = np.append(first[:size], second[:size])
        depth, is_curve = _measure_valley(cloud, nodes, min(size, len(first)))
        if is_curve and size > sizes[-1]:  # its ends pile up on a line, with a false valley between
            return False
        # Small stretches are many, so one must be deeper (Dümbgen and Walther, 2008). The more
        # clusters there are, the fewer stretches each border was picked from.
        n_stretches = len(cloud.points) / (2 * min(size, fewer)) / (n_clusters - 1)
        if depth > np.sqrt(2 + 2 * np.log(max(n_stretches, 1))) + _MARGIN:
            return True
    return False


def _measure_valley(cloud: Cloud, nodes: Ints, n_first: int) -> tuple[float, bool]:
    """Return the depth on Fisher's discriminant line, and whether the rows curve past that line."""
    points, masses, sides = cloud.points[nodes], cloud.masses[nodes], np.s_[:n_first, n_first:]
    means = np.array([masses[side] @ points[side] / masses[side].sum() for side in sides])
    counts = np.array([n_first, len(nodes) - n_first])
    offsets = points - means.repeat(counts, axis=0)
    steps, shift = cloud.steps, means[1] - means[0]
    direction, sphered = shift, offsets
    if len(nodes) > len(shift):
        scatter = offsets.T @ offsets
        ridge = _SHRINKAGE * np.trace(scatter) / len(nodes) + _TINY * (shift @ shift or 1)
        root = np.linalg.inv(np.linalg.cholesky(scatter + ridge * np.eye(len(shift))))
        shift, sphered = root @ shift, offsets @ root.T
        direction = shift @ root
    if not (length := np.linalg.norm(shift)):
        return 0.0, True
    shift, along = shift / length, sphered @ shift / length
    sphered -= np.outer(along, shift)
    across = np.einsum("ij,ij->i", sphered, sphered) + _TINY * length**2
    # Each row has turned the line towards itself, which in many columns would open a gap.
    along += across * ([1, -1] / (counts - 1)).repeat(counts) / length
    along[n_first:] += length

    left, right = (_middle(along[side], masses[side]) for side in sides)
    slope = (right[0] - left[1]) * (1 - _VALLEY) / 2
    ends = np.array([*left, left[1] + slope, right[0] - slope, *right])
    blur = max(np.linalg.norm(direction * steps) / length, _TINY * length)
    ends += blur / 2 * np.array([-1, 1, 1, -1, -1, 1])  # a rounded row is spread over its step
    is_near = across <= np.sort(across)[int(_TUBE * len(nodes))] * (1 + _TINY)
    below = np.clip((ends[:, None] - along) / blur + 0.5, 0, 1) @ (masses * is_near)
    unit = cloud.squared_weights[nodes].sum() / masses.sum()  # the mass of one independent row
    depth = _depth(np.diff(below)[::2] / unit, np.diff(ends)[::2])

    between = np.flatnonzero((left[1] <= along) & (along <= right[0]))
    if len(between) < 3:
        return depth, False
    bend = np.sum(sphered[between].mean(axis=0) ** 2)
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
    level = _SLACK * np.sqrt(lower * min(higher, _LOPSIDED * lower))
    # The count that would give the level as precisely; a stretch between two rows holds one.
    observed = np.array([4 / np.sum(1 / counts[::2]), counts[1] + 1])
    exposures = np.array([observed[0] / level, widths[1]])
    expected = exposures * observed.sum() / exposures.sum()
    deviance = 2 * xlogy(observed, observed / expected).sum()
    return float(np.sqrt(max(deviance, 0))) if observed[1] < expected[1] else 0.0


def find_step(column: Floats) -> float:
    """Return the gap between most values, if they share one. Three or fewer are categories."""
    gaps = np.diff(np.unique(column))
    step = np.median(gaps) if len(gaps) > 2 else 0.0
    return float(step) if 2 * np.isclose(gaps, step, atol=0).sum() > len(gaps) else 0.0
