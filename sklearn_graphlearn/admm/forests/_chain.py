"""Find the runs of equal x along a chain, by Condat's direct algorithm (2013) with weights.

Each bound on a run's level comes from the run's sums, not from the bound before it, so that the
divisions overlap and need no branch. ``radii[i]`` belongs to the edge from node i to node i + 1.
"""

import numpy as np

from ..._kernel import strict_kernel
from ..._typing import Bools, Floats

TIE = 2.0**-46  # neighbours this close, for their size, differ by rounding only
_MAX_RESCANS = 24  # of the average node; a smooth signal could take quadratic time
_ONE = np.uintp(1)  # Numba would check a signed index for being negative


@strict_kernel
def scan_runs(
    radii: Floats, targets: Floats, weights: Floats, size: float, x: Floats, is_first: Bools
) -> bool:
    """Mark each run's first node and give it the run's level, or give up and return False.

    A run grows while some level, from ``low`` to ``high``, keeps the force on each of its edges
    within the radius. When none is left, it ends at the edge that set the bound that was crossed.
    ``size`` is that of the terms in the sums, by which ties are judged.
    """
    first, last, budget = np.uintp(0), np.uintp(len(x) - 1), np.intp(len(x))
    level, force = np.inf, 0.0  # of the run before, and its pull on this one
    while first <= last:
        centre, mass, pull = targets[first], weights[first], force
        radius = radii[first] if first < last else 0.0
        low, high = (pull - radius) * (1 / mass), (pull + radius) * (1 / mass)  # about the centre
        low_end = high_end = first
        node, least = first + _ONE, low
        while node <= last:
            mass += weights[node]
            pull += weights[node] * (targets[node] - centre)
            radius = radii[node] if node < last else 0.0
            least, most = (pull - radius) * (1 / mass), (pull + radius) * (1 / mass)
            if max(low, least) > min(high, most):
                break
            low_end = node if least >= low else low_end
            high_end = node if most <= high else high_end
            low, high, node = max(low, least), min(high, most), node + _ONE
        rises, own = least > high, centre + min(max(least, low), high)  # the bound that was crossed
        x[first] = level = level if abs(own - level) <= TIE * (abs(own) + size) else own
        is_first[first] = True
        if node == first + _ONE:  # a branch, so that the next run need not wait for this one's end
            end = first
        else:
            end = high_end if rises else low_end
            budget += _MAX_RESCANS * np.intp(end + _ONE - first) - np.intp(node - end)
            if budget < 0:
                return False
        force, first = radii[end] * (1 - 2 * rises) if end < last else 0.0, end + _ONE
    return True


@strict_kernel
def fill_runs(radii: Floats, targets: Floats, weights: Floats, x: Floats, is_first: Bools) -> float:
    """Copy each run's level to all its nodes, and return the objective."""
    first, previous = np.uintp(0), x[0]
    objective = weights[0] / 2 * (x[0] - targets[0]) ** 2
    for edge in range(len(x) - 1):
        node = np.uintp(edge + 1)
        first = node if is_first[node] else first
        x[node] = level = x[first]
        loss = weights[node] / 2 * (level - targets[node]) ** 2
        objective += loss + radii[edge] * abs(level - previous)
        previous = level
    return objective
