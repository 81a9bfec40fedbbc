"""See, and cross, the directions in which a loss is flat.

Where features are nearly collinear, or in very different units, the iteration barely moves along
some directions, and its progress along the others hides them. The Hessian of a whole component's
loss has the same flat directions, and its inverse undoes them.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._grouping import connect, row_sums, sum_by, weighted_means
from ..._kernel import kernel
from ..._simd import padded
from ..._typing import Floats, Ints
from .. import _constants as tuning
from .._problem import Problem
from ._iteration import Iteration

_RANK_TOLERANCE = 1e-14  # an eigenvalue of a correlation matrix that is only rounding


class Pooled(NamedTuple):
    """Each node's component, and each component's size and inverse mean Hessian."""

    labels: Ints
    sizes: Floats
    inverses: Floats


def pool(problem: Problem, components: Callable[[], tuple[Ints, int]]) -> Pooled | None:
    """Pool the Hessians, unless the loss has no flat directions or they would take longest."""
    p, total = problem.loss.shape[1], problem.peers.total
    if problem.loss.is_isotropic or p**2 > 2 * tuning.BLOCK_SIZE:
        return None
    labels, count = components()
    if problem.node_penalty or count * p**2 > 16 * tuning.BLOCK_SIZE:
        labels, count = np.zeros(problem.n_nodes, np.intp), 1
    if (hessians := problem.loss.hessians(labels, count)) is None:
        return None
    sizes = total(sum_by(labels, problem.masses, count))
    return Pooled(labels, sizes, pseudo_inverses(total(hessians) / sizes[:, None, None]))


def decrements(iteration: Iteration, pooled: Pooled | None) -> tuple[float, float]:
    """Return the Newton decrements of the clusters' mean residuals, and of the nodes' own."""
    problem, forces = iteration.problem, iteration.residual()
    ends, fused = problem.topology.ends, np.flatnonzero(iteration.slack > 0)
    clusters = connect(ends, fused, len(iteration.point.x))[0][: len(forces)]
    sizes = sum_by(clusters, problem.masses)
    means = weighted_means(forces, problem.masses, clusters, len(sizes))
    # A hub bears the residual of all its leaves, and would not move without them.
    shares = np.minimum(2 * iteration.weights.mean() / iteration.weights, 1)
    if pooled is None:
        forms = partial(problem.loss.inverse_forms, iteration.point.x[: len(forces)])
        sums = [forms(means[clusters]).sum(), forms(forces) @ shares]
    else:
        homes = np.zeros(len(sizes), np.intp)
        homes[clusters] = pooled.labels
        cases = (homes, means, sizes), (pooled.labels, forces, shares)
        sums = [_sum_forms(pooled.inverses, *case) for case in cases]
    return tuple(problem.peers.total(np.array(sums)) / 2)


def translate(iteration: Iteration, pooled: Pooled, least_gain: float) -> None:
    """Shift each component by a Newton step, which no edge resists, if that gains enough."""
    problem, v, (labels, sizes, inverses) = iteration.problem, iteration.pulled(), pooled

    def move(shifts: Floats | None) -> tuple[Floats, Floats]:
        """Take a node step from v + shifts; return it, and the gradients that it sees."""
        shifted = v if shifts is None else v + padded(shifts)[labels]
        x = iteration.prox(padded(shifted))
        gradients = row_sums((shifted - x) * iteration.weights[:, None], labels, len(sizes))
        return x, problem.peers.total(gradients)[:, : problem.loss.shape[1]]

    unshifted, gradients = move(None)
    steps = -np.einsum("cij,cj->ci", inverses, gradients) / sizes[:, None]
    if -np.vdot(gradients, steps) / 2 <= least_gain:
        return
    # The Hessians are a model, so secants cut a step back until its end is not uphill.
    for _ in range(3):
        x, last = move(steps)
        slopes, ends = (np.einsum("ci,ci->c", g, steps) for g in (gradients, last))
        if not (is_long := ends > 1e-3 * np.abs(slopes)).any():
            break
        steps[is_long] *= 0.9 * (slopes[is_long] / (slopes - ends)[is_long])[:, None]
    iteration.point.x[: len(x)] = np.where(is_long[labels, None], unshifted, x)
    problem.peers.swap(iteration.point.x)


def pseudo_inverses(matrices: Floats) -> Floats:
    """Invert symmetric matrices, with a rank that does not depend on their columns' units."""
    sizes = np.sqrt(np.einsum("cii->ci", matrices).clip(0))
    sizes[sizes == 0] = np.inf
    units = sizes[:, :, None] * sizes[:, None]
    values, axes = np.linalg.eigh(matrices / units)
    values[values < _RANK_TOLERANCE] = np.inf
    return (axes / values[:, None]) @ axes.swapaxes(1, 2) / units


@kernel
def _sum_forms(matrices: Floats, choices: Ints, rows: Floats, weights: Floats) -> float:
    total = 0.0
    for row in range(len(rows)):
        form, matrix = 0.0, matrices[choices[row]]
        for j in range(len(matrix)):
            for k in range(len(matrix)):
                form += rows[row, j] * matrix[j, k] * rows[row, k]
        total += weights[row] * abs(form)
    return total
