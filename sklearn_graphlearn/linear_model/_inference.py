"""The model of a new row, from the models of the nodes near it."""

import numpy as np

from .._kernel import inline, kernel
from .._threads import Threads
from .._typing import Floats, Ints
from ..graph import Placement

INFERENCE_RULES = ("mean", "median")
_MAX_STEPS = 1000
_TOLERANCE = 1e-9  # on the slope of the summed distances, which is at most 1
_LONGEST_STRIDE = 100.0  # in units of Weiszfeld's step


def infer_models(models: Floats, placement: Placement, rule: str, n_jobs: int | None) -> Floats:
    """Blend ``models`` (n_nodes, n_tasks, width) into (n_rows, n_tasks, width)."""
    nodes, shares = placement
    n_rows, k = nodes.shape
    if k == 1:
        return models[nodes[:, 0]]
    blended = placement.blend(models)
    if rule == "median":
        models = np.require(models, requirements=["C", "W"])  # one signature, memory-mapped or not
        with Threads(n_jobs) as threads:
            threads.over_ranges(
                lambda a, b: _move_to_medians(blended[a:b], models, nodes[a:b], shares[a:b]), n_rows
            )
    return blended


@kernel
def _move_to_medians(blended: Floats, models: Floats, nodes: Ints, shares: Floats) -> None:
    """Move each mean to the weighted geometric median."""
    width = models.shape[2]
    points, work = np.empty((nodes.shape[1], width)), np.empty((3, width))
    for row in range(len(nodes)):
        for task in range(models.shape[1]):
            for i in range(len(points)):
                for c in range(width):
                    points[i, c] = models[nodes[row, i], task, c]
            _move_to_median(blended[row, task], points, shares[row], work[0], work[1], work[2])


@inline
def _move_to_median(
    center: Floats, points: Floats, shares: Floats, move: Floats, last: Floats, spare: Floats
) -> None:
    """Run Weiszfeld's iteration, with each step lengthened as by Barzilai and Borwein."""
    stride, last_total, tested = 1.0, np.inf, -1
    for _ in range(_MAX_STEPS):
        slope, total, strongest = _weiszfeld(center, points, shares, move)
        if stride > 1 and total > last_total * (1 + 1e-14):  # too far: go back to the plain step
            for c in range(len(center)):
                center[c] -= (stride - 1) * last[c]
            stride, last_total = 1.0, np.inf
            continue
        # The median is often one of the points, which the iteration would only creep towards.
        if strongest != tested:
            tested = strongest
            if _weiszfeld(points[tested], points, shares, spare)[0] < -_TOLERANCE:
                for c in range(len(center)):
                    center[c] = points[tested, c]
                return
        if slope <= _TOLERANCE:
            return
        if last_total < np.inf:
            square = drop = 0.0
            for c in range(len(center)):
                square += last[c] ** 2
                drop += last[c] * (last[c] - move[c])
            stride = min(max(stride * square / abs(drop), 1.0), _LONGEST_STRIDE)
        for c in range(len(center)):
            center[c] += stride * move[c]
            last[c] = move[c]
        last_total = total


@inline
def _weiszfeld(
    center: Floats, points: Floats, shares: Floats, move: Floats
) -> tuple[float, float, int]:
    """Fill in the move from ``center``.

    Return the slope along it, the summed distances, and the point that weighs most in it.
    """
    held = stiffness = force = total = most = 0.0
    strongest = 0
    for c in range(len(move)):
        move[c] = 0.0
    for i in range(len(points)):
        square = 0.0
        for c in range(len(move)):
            square += (points[i, c] - center[c]) ** 2
        if square == 0:
            held += shares[i]
            continue
        spring = shares[i] / np.sqrt(square)
        stiffness, total = stiffness + spring, total + spring * square
        if spring > most:
            most, strongest = spring, i
        for c in range(len(move)):
            move[c] += spring * (points[i, c] - center[c])
    for c in range(len(move)):
        force += move[c] ** 2
    force = np.sqrt(force)
    for c in range(len(move)):
        move[c] *= (1 - held / force) / stiffness
    return force - held, total, strongest
