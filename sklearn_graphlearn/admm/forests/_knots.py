"""The dynamic programme of Johnson (2013), which Kolmogorov, Pock and Rolínek (2016) took to trees.

As a function of x at its top, a subtree's least cost has the derivative slope·x − pull. A sorted
run of knots says where slope and pull change, and by how much. Its parent sees that derivative
clipped to ±radius. Each subtree's nodes must be consecutive, and end with its top.
"""

import numpy as np
from numpy.typing import NDArray

from ..._kernel import strict_kernel
from ..._typing import Floats, Ints
from ._chain import TIE

_KNOT = np.dtype([("x", float), ("slope", float), ("pull", float)])
_WAITING = np.dtype(  # the run of some siblings, until the others have come
    [
        ("parent", np.intp),
        ("count", np.intp),
        ("first", np.intp),
        ("last", np.intp),
        ("limit", float),  # the sum of their radii
    ]
)
_HUB = 16  # children, beyond which their knots are heaped up unsorted
_ROOM = 16  # free places before a new run, for it to grow into
_MAX_MOVES = 16  # of knots, for the average node; long runs could take quadratic time
_MAX_MISSES = 4  # pivots in a row that shorten nothing
_at = np.uintp  # Numba would check a signed index for being negative


@strict_kernel
def find_bounds(
    parents: Ints, radii: Floats, targets: Floats, weights: Floats, low: Floats, high: Floats
) -> bool:
    """Find where each subtree's derivative meets ∓radius, or give up and return False."""
    n_nodes = len(targets)
    knots, stack = np.empty(3 * n_nodes + 999, _KNOT), np.empty(n_nodes + 1, _WAITING)
    stack[0].parent = stack[0].last = -1
    first, last, limit = _ROOM, _ROOM - 1, 0.0  # beyond their run, the children add ∓limit
    n_children, depth, budget = 0, 0, n_nodes
    for node in range(n_nodes):
        parent, radius, weight = parents[node], radii[node], weights[node]
        own_pull = weight * targets[node]
        if n_children > _HUB:
            last = _narrow(knots, first, last, weight, own_pull + limit, radius)
            if (budget := budget - (last - first) ** 2 // 4) < 0:
                return False
            for place in range(first + 1, last + 1):  # an insertion sort
                knots[last + 1] = knots[place]
                _merge(knots, first, place - 1, last + 1, last + 1)

        slope, pull = weight, own_pull + limit
        while first <= last and slope * knots[_at(first)].x - pull < -radius:
            knot = knots[_at(first)]
            slope, pull, first = slope + knot.slope, pull + knot.pull, first + 1
        if first > last:  # known exactly from the other end, which keeps errors from adding up
            slope, pull = weight, own_pull - limit
        low[node], first = (pull - radius) / slope, first - 1
        leftmost = knots[_at(first)]
        leftmost.x, leftmost.slope, leftmost.pull = low[node], slope, pull - radius

        slope, pull = weight, own_pull - limit
        while first < last and slope * knots[_at(last)].x - pull > radius:
            knot = knots[_at(last)]
            slope, pull, last = slope - knot.slope, pull - knot.pull, last - 1
        if first == last:
            slope, pull = leftmost.slope, leftmost.pull + radius
        high[node], last, limit = (pull + radius) / slope, last + 1, radius
        rightmost = knots[_at(last)]
        rightmost.x, rightmost.slope, rightmost.pull = high[node], -slope, -pull - radius

        waiting, size, budget = stack[_at(depth)], last - first + 1, budget + _MAX_MOVES
        if budget < 0 or last + 2 * (size + _ROOM) >= len(knots):
            return False
        if first - waiting.last <= size:  # make room to grow to the left, and to merge in place
            shift = 2 * size + _ROOM - 1
            for place in range(first, last + 1):
                knots[place + shift] = knots[place]
            first, last = first + shift, last + shift
        n_children = 1
        if waiting.parent == parent:
            n_children += waiting.count
            sorted_from = waiting.first if n_children <= _HUB else waiting.last + 1
            budget -= _merge(knots, sorted_from, waiting.last, first, last)
            first, last = waiting.first, waiting.last + size
            limit, depth = limit + waiting.limit, depth - 1
        if parent != node + 1:  # the next node is a leaf
            if parent != node:
                depth += 1
                waiting = stack[_at(depth)]
                waiting.parent, waiting.count, waiting.limit = parent, n_children, limit
                waiting.first, waiting.last = first, last
            first = stack[_at(depth)].last + _ROOM
            last, limit, n_children = first - 1, 0.0, 0
    return True


@strict_kernel
def follow_parents(parents: Ints, low: Floats, high: Floats, size: float) -> None:
    """Turn ``low`` into x: each node comes as near to its parent as its bounds allow.

    ``size`` is that of the terms in the sums, by which ties are judged.
    """
    for step in range(len(low)):
        node = _at(len(low) - 1 - step)
        wanted = low[parents[node]]
        nearest = min(max(wanted, low[node]), high[node])
        low[node] = wanted if abs(nearest - wanted) <= TIE * (abs(nearest) + size) else nearest


@strict_kernel
def _merge(knots: NDArray[np.void], old_first: int, old_last: int, first: int, last: int) -> int:
    """Merge a run into an older one below it, from the right, and count the moves."""
    place = top = old_last + last - first + 1
    while last >= first:
        is_old = (old_last >= old_first) & (knots[_at(old_last)].x > knots[_at(last)].x)
        knots[_at(place)] = knots[_at(old_last if is_old else last)]
        old_last, last, place = old_last - is_old, last - 1 + is_old, place - 1
    return top - place


@strict_kernel
def _narrow(
    knots: NDArray[np.void], first: int, last: int, slope: float, pull: float, radius: float
) -> int:
    """Shorten an unsorted run as in quickselect, and return its new last place.

    ``slope`` and ``pull`` hold left of all knots. Those on the far side of a pivot at which the
    derivative is beyond ±radius will all be clipped, so they become one knot.
    """
    n_misses = 0
    while last - first > _HUB and n_misses < _MAX_MISSES:
        pivot = knots[first + (last - first) * (n_misses + 1) // (_MAX_MISSES + 1)].x
        slope_below = pull_below = slope_above = pull_above = 0.0
        for place in range(first, last + 1):
            knot = knots[_at(place)]
            share = 1.0 * (knot.x <= pivot)
            slope_below += share * knot.slope
            pull_below += share * knot.pull
            slope_above += (1 - share) * knot.slope
            pull_above += (1 - share) * knot.pull
        derivative = (slope + slope_below) * pivot - (pull + pull_below)
        is_low, size = derivative < 0, last - first
        if abs(derivative) > radius:
            end = first
            for place in range(first, last + 1):
                is_kept = (knots[_at(place)].x > pivot) == is_low
                knots[_at(end)], end = knots[_at(place)], end + is_kept
            if end <= last:
                knot, last = knots[end], end
                knot.x = pivot
                knot.slope = slope_below if is_low else slope_above
                knot.pull = pull_below if is_low else pull_above
        n_misses = n_misses + 1 if last - first == size else 0
    return last
