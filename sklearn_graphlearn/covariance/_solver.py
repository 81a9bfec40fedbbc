"""Solve a graphical lasso: rescale, split into connected blocks, and certify each block."""

from math import inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from .._kernel import kernel, strict_kernel
from .._typing import Floats, Ints
from ._certificate import dual_objective, gap_at_inverse, read_precision
from ._descent import sweep
from ._inverse import sparse_log_det
from ._storage import MIN_PENALTY, SparseRows, Subproblem, add_entry, penalty_at

_FLOPS_BETWEEN_INTERRUPTS = 5e8
_DENSE_SHARE = 1 / 6  # of the variables left: where all have more neighbours, LAPACK is quicker
_SLOW_RATE, _MAX_RELAXATION = 0.2, 0.8  # a rate is a sweep's movement over the last one's
_COLD = np.empty((0, 0))
_BUNDLE = 64  # smaller components share a block, since a call costs more than they do


class Estimate(NamedTuple):
    """A solved problem; ``objective`` is tr(SΩ) − log det Ω + Σ penalty·|Ω|."""

    precision: Floats
    covariance: Floats
    objective: float
    gap: float
    n_iter: int


def solve_graphical_lasso(
    emp_cov: Floats,
    penalty: Floats | float,
    *,
    tol: float = 1e-4,
    max_iter: int = 10_000,
    init: Estimate | None = None,
    invert: bool = True,
) -> Estimate:
    """Minimise tr(SΩ) − log det Ω + Σ_{j≠k} penalty_jk·|Ω_jk| for S = ``emp_cov``.

    The matrices are symmetric, C-ordered float64, and S has a positive diagonal. ``init`` may
    come from any problem of this size. With ``invert``, the precision's own inverse proves the
    gap and is the covariance returned, as far as rounding allows. Without, the covariance is the
    dual iterate, which takes about half as many sweeps.
    """
    if not isinstance(penalty, np.ndarray):
        penalty = np.full((1, len(emp_cov)), penalty, np.float64)
    matrices = np.zeros((2, *emp_cov.shape))
    precision, covariance = matrices[0], matrices[1]
    order, ends, scale, objective = screen(emp_cov, penalty, precision, covariance)
    warm = (_COLD, _COLD) if init is None else (init.precision, init.covariance)
    gap, n_iter, start = 0.0, 0, 0
    for end in ends.tolist():
        members, solver = order[start:end], _BlockSolver(end - start, len(penalty))
        load_block(emp_cov, penalty, scale, members, *warm, solver.block, solver.dual, solver.coef)
        solver.solve(tol * (end - start) / len(order), max_iter, invert)
        store_block(solver.precision, solver.covariance, scale, members, precision, covariance)
        objective, gap = objective + solver.objective, gap + max(solver.gap, 0.0)
        n_iter, start = max(n_iter, solver.n_iter), end
    return Estimate(precision, covariance, objective, gap, n_iter)


class _BlockSolver:
    """One block's problem and iterates, and after `solve` its solution."""

    def __init__(self, p: int, n_penalty_rows: int) -> None:
        # One allocation, which malloc then keeps: page faults could take half of a fit's time.
        memory = np.empty((7, p, p))
        columns = memory[6].view(np.uint32).reshape(2, p, p)
        self.block = Subproblem(memory[0], memory[1, :n_penalty_rows], np.empty(p))
        self.dual, self._inverse, self._diagonal = memory[2], memory[3], np.ones(p)
        self.coef = SparseRows(np.empty(p, np.int64), columns[0], memory[4])
        self.precision = SparseRows(np.empty(p, np.int64), columns[1], memory[5])

    def solve(self, tol: float, max_iter: int, invert: bool) -> None:
        """Sweep until the gap is proved, checking only when the last sweep says that it may be."""
        p, check_below, previous, rate = len(self.dual), tol if invert else sqrt(tol), inf, 0.0
        for n_iter in range(1, max_iter + 1):
            relaxation = min(rate, _MAX_RELAXATION) if rate > _SLOW_RATE else 0.0
            self.n_iter, (movement, decrease) = n_iter, self._sweep(relaxation)
            # Only entries of Ω that are too large add to the gap in first order. But so that the
            # others are accurate too, the mean column must have settled as well.
            error = min(max(decrease, movement / p), movement) if invert else movement
            if 0 < previous < inf:  # what the next sweep would move is what this one left
                error *= (rate := min(movement / previous, 1.0))
            is_stalled = previous <= movement <= 1e-13 * self._diagonal.sum()  # only rounding
            previous = movement
            if error > check_below and not is_stalled and n_iter < max_iter:
                continue
            self._check(invert)
            if self.gap <= tol:
                return
            if is_stalled or n_iter == max_iter:
                return self._give_up(is_stalled)
            share = tol / self.gap if invert else sqrt(tol / self.gap)
            check_below = error * max(0.7 * share, 0.01)

    def _sweep(self, relaxation: float) -> tuple[float, float]:
        """Update every column, in stretches between which Ctrl-C gets through."""
        state = self.block, self.dual, self.coef, self._diagonal
        column, squares, decrease = 0, 0.0, 0.0
        while column < len(self.dual):
            column, moved, decreased = sweep(*state, relaxation, column, _FLOPS_BETWEEN_INTERRUPTS)
            squares, decrease = squares + moved, decrease + decreased
        return sqrt(squares), decrease

    def _check(self, invert: bool) -> None:
        """Set the precision, the covariance, the objective and the gap from the iterates."""
        linear = read_precision(self.block, self.coef, self._diagonal, self.precision)
        log_det = sparse_log_det(self.precision, invert, _DENSE_SHARE, self._inverse)
        self.objective, self.covariance = linear - log_det, self.dual
        if not isfinite(log_det):
            self.gap = inf
        elif invert:
            self.covariance = self._inverse
            self.gap = gap_at_inverse(self.block, self.precision, self._inverse)
        else:
            self.gap = self.objective - dual_objective(self.block, self.dual, self._inverse)

    def _give_up(self, is_stalled: bool) -> None:
        """The answer when the sweeps or the digits have run out, with the dual iterate's gap."""
        bound = dual_objective(self.block, self.dual, np.empty_like(self.dual))
        if not isfinite(bound):
            self.gap = inf
            return
        if not isfinite(self.objective):  # the columns do not yet agree on a definite matrix
            self._regress(np.linalg.inv(self.dual))
            self.objective = read_precision(self.block, self.coef, self._diagonal, self.precision)
            self.objective += bound - len(self.dual)
        self.gap = self.objective - bound
        # Near singularity no matrix in float64 both inverts the precision and proves the gap. The
        # dual iterate does the second, unless a floored penalty has changed the problem.
        _, penalty, units = self.block
        is_floored = penalty * np.outer(units, units) <= MIN_PENALTY
        if is_stalled and not np.triu(is_floored, 1).any():
            self.covariance = self.dual

    def _regress(self, precision: Floats) -> None:
        """Take each variable's regression on all the others from a dense precision matrix."""
        (counts, columns, values), p = self.coef, len(precision)
        self._diagonal[:], counts[:] = precision.diagonal(), p - 1
        columns[:] = (np.arange(1, p + 1)[:, np.newaxis] + np.arange(p)) % p
        values[:] = -np.take_along_axis(precision, columns, axis=0) / self._diagonal


@kernel
def screen(
    emp_cov: Floats, penalty: Floats, precision: Floats, covariance: Floats
) -> tuple[Ints, Ints, Floats, float]:
    """Group the variables by the components of |S| > penalty, and solve the isolated ones.

    Returns the connected variables block by block, the blocks' ends, the standard deviations,
    and the objective so far.
    """
    p = len(emp_cov)
    scale = np.empty(p)
    seen, order, ends = np.zeros(p, np.bool_), np.empty(p, np.int64), np.empty(p, np.int64)
    n_seen, n_blocks, block_start, objective = 0, 0, 0, 0.0
    for root in range(p):
        scale[root] = np.sqrt(emp_cov[root, root])
        objective += np.log(emp_cov[root, root])
        if seen[root]:
            continue
        first = head = n_seen
        order[n_seen], seen[root] = root, True
        n_seen += 1
        while head < n_seen < p:
            j = order[head]
            head += 1
            bound = penalty[min(j, len(penalty) - 1)]
            for k in range(root + 1, p):
                if abs(emp_cov[j, k]) > bound[k] and not seen[k]:
                    order[n_seen], seen[k] = k, True
                    n_seen += 1
        if n_seen == first + 1:
            n_seen = first
            covariance[root, root] = emp_cov[root, root]
            precision[root, root] = 1.0 / emp_cov[root, root]
            objective += 1.0
            continue
        if n_blocks == 0 or n_seen - block_start > _BUNDLE:
            n_blocks, block_start = n_blocks + 1, first
        ends[n_blocks - 1] = n_seen

    # Ascending order within a block keeps the copies to and from it sequential in memory.
    block_of, start = np.zeros(p, np.int64), 0
    for block in range(n_blocks):
        for position in range(start, ends[block]):
            block_of[order[position]] = block + 1
        for j in range(p):
            if block_of[j] == block + 1:
                order[start] = j
                start += 1
    return order[:n_seen], ends[:n_blocks], scale, objective


@kernel
def load_block(
    emp_cov: Floats,
    penalty: Floats,
    scale: Floats,
    members: Ints,
    old_precision: Floats,
    old_covariance: Floats,
    block: Subproblem,
    dual: Floats,
    coef: SparseRows,
) -> None:
    """Fill a block, and give it a feasible and definite start.

    The start is S + t·(C − S), with C the old correlation matrix or else the identity, and t as
    large as the box allows: a mixture of a semi-definite and a definite matrix.
    """
    p, warm = len(members), len(old_precision) > 0
    correlation, units = block.correlation, block.inverse_deviations
    old_units, index = np.empty(p), np.empty(p, np.uint32)
    for j in range(p):
        index[j], units[j] = members[j], 1.0 / scale[members[j]]
        old_units[j] = 1.0 / np.sqrt(old_covariance[index[j], index[j]]) if warm else 0.0
    step = 1.0
    for j in range(p):
        row, unit, old_unit = index[j], units[j], old_units[j]
        coef.counts[j] = 0
        if j < len(block.penalty):
            for k in range(p):
                block.penalty[j, k] = penalty[min(row, len(penalty) - 1), index[k]]
        for k in range(p):
            correlation[j, k] = emp_cov[row, index[k]] * (unit * units[k])
            dual[j, k] = 0.0
        if warm:
            for k in range(p):
                dual[j, k] = old_covariance[row, index[k]] * (old_unit * old_units[k])
            for k in range(p):
                if old_precision[row, index[k]] != 0.0 and k != j:
                    ratio = old_precision[row, index[k]] / old_precision[row, row]
                    add_entry(coef, j, k, -ratio * old_unit / old_units[k])
        correlation[j, j] = dual[j, j] = 1.0
        n_outside = 0
        for k in range(j):
            n_outside += step * abs(dual[j, k] - correlation[j, k]) > penalty_at(block, j, k)
        for k in range(j if n_outside else 0):
            step = min(step, penalty_at(block, j, k) / abs(dual[j, k] - correlation[j, k]))
    for j in range(p):
        for k in range(p):
            dual[j, k] = correlation[j, k] + step * (dual[j, k] - correlation[j, k])


@strict_kernel  # or the two sides of the diagonal could round differently
def store_block(
    precision: SparseRows,
    covariance: Floats,
    scale: Floats,
    members: Ints,
    full_precision: Floats,
    full_covariance: Floats,
) -> None:
    """Copy a block's solution to the full matrices, in the data's units."""
    p = len(members)
    index, units = np.empty(p, np.uint32), np.empty(p)
    for j in range(p):
        index[j], units[j] = members[j], scale[members[j]]
    for j in range(p):
        row, unit = index[j], units[j]
        for k in range(p):
            full_covariance[row, index[k]] = covariance[j, k] * (unit * units[k])
        for a in range(precision.counts[j]):
            k = precision.columns[a, j]
            full_precision[row, index[k]] = precision.values[a, j] / (unit * units[k])
