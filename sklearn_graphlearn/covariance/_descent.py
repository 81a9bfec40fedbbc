"""Block coordinate ascent on the dual of the graphical lasso, for one connected block.

The dual maximises log det W over the box |W − S| ≤ penalty. The best column j, given the others,
is W·β for the β that solves a lasso with Gram matrix W. Each lasso is solved exactly by an
active-set method, so W stays feasible and positive definite however badly S is conditioned.
Everything here is on the correlation scale.
"""

import numpy as np

from .._kernel import inline, kernel
from .._typing import Floats, Ints
from ._storage import PANEL, SparseRows, Subproblem, add_entry, combine_rows, mirror, penalty_at

ROUNDING = 1e-15


@kernel
def sweep(
    block: Subproblem,
    dual: Floats,
    coef: SparseRows,
    diagonal: Floats,
    relaxation: float,
    start: int,
    budget: float,
) -> tuple[int, float, float]:
    """Update columns from ``start`` on, until the last one or until ``budget`` flops are spent.

    Row j of ``coef`` holds β, and ``diagonal`` is the precision's. A column goes past its optimum
    by ``relaxation`` times its step, if that is safe. Returns the next column, the squared movement
    of ``dual`` weighted by ``diagonal``, and the sum of |β| times the decrease of |β|.
    """
    p, correlation = len(dual), block.correlation
    factor, active, vectors = np.empty((p, p)), np.empty(p, np.uint32), np.zeros((7, p))
    beta, sign, boundary, target = vectors[0], vectors[1], vectors[2], vectors[3]
    column, excess, old_beta = vectors[4], vectors[5], vectors[6]
    movement, decrease, first = 0.0, 0.0, start  # rows from ``first`` on are yet to be mirrored
    for row in range(start, p):
        j, n_waiting, change = np.uint32(row), coef.counts[row], 0.0
        mirror(dual, first, j, j, j + 1)  # each row is brought up to date before it is read
        for a in range(n_waiting):
            active[a], beta[a] = coef.columns[a, j], coef.values[a, j]
            sign[a], old_beta[active[a]] = 1.0 if beta[a] > 0 else -1.0, beta[a]
            mirror(dual, first, j, active[a], active[a] + 1)
        size = factorize_active(factor, n_waiting, dual, active)
        budget -= size**3 / 3

        for _ in range(p + 10):
            for a in range(size, n_waiting):
                if append_variable(factor, size, dual[active[a]], active):
                    active[size], beta[size], sign[size] = active[a], beta[a], sign[a]
                    size += 1
                    budget -= size * size
            for a in range(size):
                boundary[a] = correlation[j, active[a]] - penalty_at(block, j, active[a]) * sign[a]

            # Walk towards the minimiser for these signs, dropping each variable that hits zero.
            while size:
                for a in range(size):
                    target[a] = boundary[a]
                substitute(factor, size, target)
                budget -= 4 * size * size
                step, blocking = 1.0, -1
                for a in range(size):
                    if target[a] * sign[a] < 0 and beta[a] / (beta[a] - target[a]) < step:
                        step, blocking = beta[a] / (beta[a] - target[a]), a
                for a in range(size):
                    beta[a] += step * (target[a] - beta[a])
                if blocking < 0:
                    break
                delete_variable(factor, size, blocking)
                size -= 1
                for a in range(blocking, size):
                    active[a], beta[a] = active[a + 1], beta[a + 1]
                    sign[a], boundary[a] = sign[a + 1], boundary[a + 1]

            combine_rows(dual, active, beta, size, column, p)
            budget -= (size + 20) * p
            column[j] = 1.0
            for a in range(size):  # on the boundary by construction: leave no rounding error
                column[active[a]] = boundary[a]
            n_violations, change = 0, 0.0
            for k in range(p):
                excess[k] = abs(correlation[j, k] - column[k]) - penalty_at(block, j, k)
                n_violations += excess[k] > ROUNDING
                change += (column[k] - dual[j, k]) ** 2 * diagonal[k]
            if n_violations == 0:
                break
            n_waiting = _admit_worst(excess, active, size)
            for a in range(size, n_waiting):
                beta[a], sign[a] = 0.0, np.sign(correlation[j, active[a]] - column[active[a]])
                mirror(dual, first, j, active[a], active[a] + 1)

        residual_variance, n_blocking = 1.0, int(relaxation == 0)
        for a in range(size):
            residual_variance -= beta[a] * boundary[a]
            decrease += max(beta[a] * (old_beta[active[a]] - beta[a]), 0.0)
            n_blocking += abs(dual[j, active[a]] - boundary[a]) > ROUNDING
        for a in range(coef.counts[j]):
            old_beta[coef.columns[a, j]] = 0.0
        coef.counts[j] = 0
        for a in range(size):
            if beta[a] != 0.0:
                add_entry(coef, j, active[a], beta[a])
        if residual_variance > ROUNDING:
            diagonal[j] = 1.0 / residual_variance
            movement += change * diagonal[j]
            # If the active entries stay put, log det W is symmetric about the optimum on this line.
            for k in range(0 if n_blocking else p):
                dual[j, k] = column[k] + relaxation * (column[k] - dual[j, k])
                distance = abs(correlation[j, k] - dual[j, k])
                n_blocking += distance - penalty_at(block, j, k) > ROUNDING
            for k in range(p if n_blocking else 0):
                dual[j, k] = column[k]
        mirror(dual, j, j + 1, first, j)
        if row + 1 in (first + PANEL, p) or budget < 0:
            mirror(dual, first, j + 1, 0, p)
            first = row + 1
            if budget < 0:
                break
    return first, movement, decrease


@inline
def _admit_worst(excess: Floats, active: Ints, size: int) -> int:
    """List the worst violators after the active variables; return where the list ends.

    Where variables are correlated, these cure most of the rest.
    """
    end = size
    for k in range(len(excess)):
        if excess[k] > ROUNDING:
            active[end] = k
            end += 1
    while end - size > 6 + size // 3:
        mean, kept = 0.0, size
        for a in range(size, end):
            mean += excess[active[a]]
        mean /= end - size
        for a in range(size, end):
            k = active[a]
            active[a], active[kept] = active[kept], k
            kept += excess[k] > mean
        if not size < kept < end:
            break
        end = kept
    return end


@inline
def append_variable(factor: Floats, size: int, gram_row: Floats, active: Ints) -> bool:
    """Add a row to a Cholesky factor, whose diagonal holds reciprocals; False if dependent."""
    remainder = 1.0
    for a in range(size):
        total = gram_row[active[a]]
        for b in range(a):
            total -= factor[a, b] * factor[size, b]
        total *= factor[a, a]
        factor[size, a] = total
        remainder -= total * total
    factor[size, size] = 1.0 / np.sqrt(remainder)
    return remainder > ROUNDING


@inline
def factorize_active(factor: Floats, size: int, gram: Floats, active: Ints) -> int:
    """The same factor column by column, four rows at a time; return the rows completed."""
    for a in range(size):
        remainder, gram_row = 1.0, gram[active[a]]
        for b in range(a):
            remainder -= factor[a, b] * factor[a, b]
        if not remainder > ROUNDING:
            return a
        reciprocal = factor[a, a] = 1.0 / np.sqrt(remainder)
        for w in range(a + 1, size, 4):
            x, y, z = min(w + 1, size - 1), min(w + 2, size - 1), min(w + 3, size - 1)
            at_w, at_x = gram_row[active[w]], gram_row[active[x]]
            at_y, at_z = gram_row[active[y]], gram_row[active[z]]
            pivot, row_w, row_x, row_y, row_z = (
                factor[a],
                factor[w],
                factor[x],
                factor[y],
                factor[z],
            )
            for b in range(a):
                at_w -= pivot[b] * row_w[b]
                at_x -= pivot[b] * row_x[b]
                at_y -= pivot[b] * row_y[b]
                at_z -= pivot[b] * row_z[b]
            row_w[a], row_x[a] = at_w * reciprocal, at_x * reciprocal
            row_y[a], row_z[a] = at_y * reciprocal, at_z * reciprocal
    return size


@inline
def delete_variable(factor: Floats, size: int, position: int) -> None:
    """Remove one variable from the factor by Givens rotations."""
    for a in range(position, size - 1):
        for b in range(a + 2):
            factor[a, b] = factor[a + 1, b]
    for a in range(position, size - 1):
        first, second = factor[a, a], 1.0 / factor[a, a + 1]
        reciprocal = 1.0 / np.sqrt(first * first + second * second)
        cosine, sine = first * reciprocal, second * reciprocal
        factor[a, a] = reciprocal
        for b in range(a + 1, size - 1):
            first, second = factor[b, a], factor[b, a + 1]
            factor[b, a] = cosine * first + sine * second
            factor[b, a + 1] = cosine * second - sine * first


@inline
def substitute(factor: Floats, size: int, vector: Floats) -> None:
    """Solve L·Lᵀ·x = vector in place."""
    for a in range(size):
        total = vector[a]
        for b in range(a):
            total -= factor[a, b] * vector[b]
        vector[a] = total * factor[a, a]
    for a in range(size - 1, -1, -1):
        value = vector[a] * factor[a, a]
        vector[a] = value
        for b in range(a):
            vector[b] -= factor[a, b] * value
