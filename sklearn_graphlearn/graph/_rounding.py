"""Tell the differences that rounding made from real ones: in places, and in distances.

Rounding shows as a crowd of tiny differences with a wide gap above them. Scattered points have no
such gap, however near some of them lie, so their graph is left as it is.
"""

import numpy as np

from .._grouping import sum_by
from .._typing import Floats, Ints
from ._contraction import components
from ._search import NeighborEdges

_GAP = 30  # from the largest difference that is rounding to the least that is not
_CROWD = 3  # differences; fewer may be chance
_IN_GAP = 0.1  # the most differences in the gap, for each one below it
_OF_SIZE, _OF_EXTENT = 1e-6, 2e-5  # the farthest that rounding moves a point: 6 m on the Earth
_TIED = 1e-9, 1e-3  # distances that differ by this share are always equal, and never


def find_sites(neighbors: NeighborEdges, is_exact: bool) -> Ints:
    """Number the points, with one number for those that differ only by rounding."""
    points, (edges, lengths) = neighbors.search.points, neighbors.nearest
    size = np.median(np.linalg.norm(_sample(points), axis=1))
    extent = np.linalg.norm(bulk_extents(points))
    level = least = 8 * np.finfo(float).eps * size
    reach = least if is_exact else max(_OF_SIZE * size, _OF_EXTENT * extent)
    if not is_exact and np.count_nonzero(lengths <= 2 * reach) >= _CROWD:
        # A site's repeats fill all its lists of neighbours, and only bridges lead to the next.
        edges, lengths = neighbors.bridged
        level = _rounding_level(lengths, least, min(2 * reach, lengths.max() / _GAP))
    is_short = lengths <= level
    if not is_short.any():
        return np.arange(len(points))
    sites = components(edges[is_short], len(points))
    # Short steps can add up to a long way, as in a dense series with pauses. That is no site.
    centres = np.column_stack([sum_by(sites, axis) for axis in points.T])
    offsets = np.linalg.norm(points - (centres / np.bincount(sites)[:, None])[sites], axis=1)
    is_spread = sum_by(sites, offsets > min(3 * level, reach)) > 0
    return components(edges[is_short & ~is_spread[sites[edges[:, 0]]]], len(points))


def tie_tolerance(distances: Floats, k: int) -> float:
    """Return the share by which the k-th distance in a row and the next may differ and be tied."""
    if distances.shape[1] <= k:
        return _TIED[0]
    last, following = distances[:, k - 1], distances[:, k]
    return _rounding_level(following[last > 0] / last[last > 0] - 1, *_TIED)


def bulk_extents(points: Floats) -> Floats:
    """Return about the range of the middle four fifths of the points, along each axis."""
    ordered = np.sort(_sample(points), axis=0)  # several times quicker than np.quantile
    tenth = len(ordered) // 10
    return ordered[-1 - tenth] - ordered[tenth]


def _sample(points: Floats) -> Floats:
    return points[:: len(points) // 1000 + 1]


def _rounding_level(differences: Floats, least: float, most: float) -> float:
    """Return the level, up to ``most``, with the clearest gap above it; ``least`` if none has."""
    levels = most * 0.5 ** np.arange(50)
    small = np.sort(differences[differences <= _GAP * most])
    below = np.searchsorted(small, levels, "right")
    in_gap = (np.searchsorted(small, _GAP * levels, "right") - below) / np.maximum(below, 1)
    in_gap[(below < _CROWD) | (levels < least)] = np.inf
    return float(levels[in_gap.argmin()]) if in_gap.min() <= _IN_GAP else least
