"""The Euclidean neighbours of a tree's own points, eight at a time.

Points that follow one another in a k-d tree's order have much the same neighbours. So eight of
them walk a tree of boxes together, one in each lane of a vector, and each keeps a sorted list that
takes a new point without a branch.
"""

import numpy as np

from .._kernel import kernel
from .._simd import Lanes, if_less, largest, load, maximum, store, whole_row, zeros
from .._typing import Floats, Ints

_BATCH = 8  # points
_LEAF = 8  # the fewest points in a box


class BoxTree:
    """Boxes around the halves, quarters and so on of ``points``. Box b holds 2b and 2b + 1."""

    def __init__(self, points: Floats) -> None:
        self.points, count = points, 1 << (len(points) // (2 * _LEAF)).bit_length()
        self.starts = len(points) * np.arange(count + 1) // count
        self.lows, self.highs = self.reduce(np.minimum, points), self.reduce(np.maximum, points)

    def reduce(self, extreme: np.ufunc, values: np.ndarray) -> np.ndarray:
        """Return for each box the ``extreme`` of its points' values."""
        count = len(self.starts) - 1
        found = np.zeros((2 * count, *values.shape[1:]), values.dtype)
        found[count:] = extreme.reduceat(values, self.starts[:-1])
        for first in count >> np.arange(1, count.bit_length()):
            halves = found[2 * first : 4 * first]
            extreme(halves[::2], halves[1::2], out=found[first : 2 * first])
        return found

    def find(self, start: int, distances: Floats, nearest: Ints) -> None:
        """Write the nearest points to those from ``start`` on, and their distances, in order."""
        k, boxes = nearest.shape[1], (self.starts, self.lows, self.highs)
        queries, squares, places = (np.empty((n, _BATCH)) for n in (self.points.shape[1], k, k))
        work = queries, squares, places, np.empty(64, np.intp)
        _find(self.points, *boxes, start, *work, distances, nearest, whole_row(_BATCH))


@kernel
def _find(
    points: Floats,
    starts: Ints,
    lows: Floats,
    highs: Floats,
    start: int,
    queries: Floats,
    squares: Floats,
    places: Floats,
    stack: Ints,
    distances: Floats,
    nearest: Ints,
    lanes: Lanes,
) -> None:
    n_leaves, k, zero = len(starts) - 1, len(squares), zeros(squares, lanes)
    for done in range(0, len(nearest), _BATCH):
        count = _BATCH if done + _BATCH < len(nearest) else len(nearest) - done
        for lane in range(_BATCH):
            for axis in range(len(queries)):
                queries[axis, lane] = points[start + done + lane * (lane < count), axis]
        for rank in range(k):
            store(squares, rank, 0, zero + np.inf)
            store(places, rank, 0, zero)
        # The own leaf comes first, and then the other half of each box that holds it.
        box = n_leaves + (start + done + count // 2) * n_leaves // len(points)
        size = 0
        while box >> size > 1:
            size += 1
        for level in range(size):
            stack[level] = box >> (size - 1 - level) ^ 1
        stack[size] = box
        while size >= 0:
            box, square = stack[size], zero
            size -= 1
            for axis in range(len(queries)):
                own = load(queries, axis, 0, lanes)
                gap = maximum(maximum(lows[box, axis] - own, own - highs[box, axis]), zero)
                square += gap * gap
            if not largest(load(squares, k - 1, 0, lanes) - square) > 0:
                continue
            if box < n_leaves:
                stack[size + 1], stack[size + 2] = 2 * box + 1, 2 * box
                size += 2
                continue
            for point in range(starts[box - n_leaves], starts[box - n_leaves + 1]):
                square, place = zero, zero + point
                for axis in range(len(queries)):
                    gap = load(queries, axis, 0, lanes) - points[point, axis]
                    square += gap * gap
                if not largest(load(squares, k - 1, 0, lanes) - square) > 0:
                    continue
                for rank in range(k):
                    held, holder = load(squares, rank, 0, lanes), load(places, rank, 0, lanes)
                    store(squares, rank, 0, if_less(square, held, square, held))
                    store(places, rank, 0, if_less(square, held, place, holder))
                    square, place = maximum(square, held), if_less(square, held, holder, place)
        for lane in range(count):
            for rank in range(k):
                distances[done + lane, rank] = np.sqrt(squares[rank, lane])
                nearest[done + lane, rank] = places[rank, lane]
