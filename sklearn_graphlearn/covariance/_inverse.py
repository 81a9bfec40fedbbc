"""The determinant and the inverse of a sparse positive definite matrix.

Variables with few neighbours are eliminated one at a time, fewest first. That leaves a dense core
for LAPACK. The inverse then grows from the core's by a row for each eliminated variable, in the
opposite order (Takahashi's recurrence).
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address

from .._kernel import inline, kernel
from .._typing import Floats, Ints
from ._storage import PANEL, SparseRows, add_entry, combine_rows, empty_rows, mirror


def _lapack(name: str) -> Any:
    """SciPy's routine, linked by name: kernels that call it compile fast and can be cached."""
    symbol = f"sklearn_graphlearn_{name}"
    add_symbol(symbol, get_cython_function_address("scipy.linalg.cython_lapack", name))
    return types.ExternalFunction(symbol, types.void(*[types.voidptr] * 5))


_potrf, _potri = _lapack("dpotrf"), _lapack("dpotri")


@inline
def dense_log_det(matrix: Floats, size: int, invert: bool) -> float:
    """Overwrite a corner's lower triangle with its factor or inverse; −inf unless definite."""
    # SciPy's LAPACK takes integers of 32 bits or of 64. Numba's machines are little-endian, so
    # either kind reads these rightly, and a cached kernel suits both.
    arguments = np.zeros(4, np.int64)
    triangle, order, stride, status = arguments[0:], arguments[1:], arguments[2:], arguments[3:]
    triangle[0] = ord("U")  # LAPACK sees the transpose
    order[0], stride[0] = size, len(matrix)
    _potrf(triangle.ctypes, order.ctypes, matrix.ctypes, stride.ctypes, status.ctypes)
    if status[0] != 0:
        return -np.inf
    total = 0.0
    for j in range(size):
        total += 2.0 * np.log(matrix[j, j])
    if invert:
        _potri(triangle.ctypes, order.ctypes, matrix.ctypes, stride.ctypes, status.ctypes)
    return total if status[0] == 0 else -np.inf


@kernel
def sparse_log_det(matrix: SparseRows, invert: bool, dense_share: float, out: Floats) -> float:
    """Return log det, or −inf unless the matrix is definite; with ``invert``, invert into ``out``.

    The core begins where each variable is joined to ``dense_share`` of those that remain.
    """
    p = len(out)
    for j in range(p):
        for k in range(p):
            out[j, k] = 0.0
        for a in range(matrix.counts[j]):
            out[j, matrix.columns[a, j]] = matrix.values[a, j]
    order, regressions, variances = np.empty(p, np.uint32), empty_rows(p), np.empty(p)
    n_core, log_det = _eliminate(out, matrix.counts, dense_share, order, regressions, variances)
    if not log_det > -np.inf:
        return -np.inf
    for j in range(n_core):  # the core is in ascending order, so this overwrites nothing needed
        row = order[j]
        for k in range(j + 1):
            out[j, k] = out[row, order[k]]
    log_det += dense_log_det(out, n_core, invert)
    if invert and log_det > -np.inf:
        _extend_inverse(out, n_core, order, regressions, variances)
    return log_det


@inline
def _eliminate(
    matrix: Floats,
    counts: Ints,
    dense_share: float,
    order: Ints,
    regressions: SparseRows,
    variances: Floats,
) -> tuple[int, float]:
    """Take Schur complements in place; return the core's size, and the rest's log determinant.

    ``order`` receives the core, and then the other variables, the first eliminated last. Each of
    these leaves its regression on those that remained, and the variance of its residual.
    """
    p, log_det = len(matrix), 0.0
    keys, neighbors, entries = np.empty(p, np.int64), np.empty(p, np.uint32), np.empty(p)
    gone = 1 << 62
    for j in range(p):
        keys[j] = (counts[j] - 1) << 32 | j  # the least of these has the fewest neighbours
    n_core = p
    while n_core > 1:
        least = gone
        for k in range(p):
            least = min(least, keys[k])
        if least >> 32 >= dense_share * n_core:
            break
        j, degree = least & 0xFFFFFFFF, 0
        pivot, keys[j] = matrix[j, j], gone
        if not pivot > 0:
            return 0, -np.inf
        n_core -= 1
        order[n_core], variances[j] = j, 1.0 / pivot
        log_det += np.log(pivot)
        for k in range(p):
            if matrix[j, k] != 0.0 and keys[k] < gone:
                neighbors[degree], entries[degree] = k, matrix[j, k]
                degree += 1
        for a in range(degree):
            row, weight, n_new = neighbors[a], -entries[a] / pivot, -1
            add_entry(regressions, j, row, weight)
            for b in range(degree):
                n_new += matrix[row, neighbors[b]] == 0.0
                matrix[row, neighbors[b]] += weight * entries[b]
            keys[row] += n_new << 32
    size = 0
    for j in range(p):
        if keys[j] < gone:
            order[size] = j
            size += 1
    return n_core, log_det


@inline
def _extend_inverse(
    inverse: Floats, n_core: int, order: Ints, regressions: SparseRows, variances: Floats
) -> None:
    """From the lower triangle of the core's inverse to the whole, in the variables' own order."""
    p = len(inverse)
    position, rows = np.empty(p, np.uint32), np.empty(p, np.uint32)
    weights, row = np.empty(p), np.empty(p)
    for j in range(p):
        position[order[j]] = j
    first = 0  # rows from here on are yet to be mirrored
    for j in range(p):
        if j >= n_core:
            variable = order[j]
            count, variance = regressions.counts[variable], variances[variable]
            for a in range(count):
                rows[a] = position[regressions.columns[a, variable]]
                weights[a] = regressions.values[a, variable]
                mirror(inverse, first, j, rows[a], rows[a] + 1)
            combine_rows(inverse, rows, weights, count, row, j)
            for a in range(count):
                variance += weights[a] * row[rows[a]]
            row[j] = variance
            for k in range(j + 1):
                inverse[j, k] = row[k]
        mirror(inverse, j, j + 1, first, j)
        if j + 1 in (first + PANEL, p):
            mirror(inverse, first, j + 1, 0, first)
            first = j + 1

    # Follow each cycle of the permutation, so that no second matrix is needed.
    for start in range(p * (n_core < p)):
        if order[start] == p:
            continue
        for k in range(p):
            row[k] = inverse[start, k]
        j = start
        while order[j] != p:
            order[j], source = p, row if position[j] == start else inverse[position[j]]
            for k in range(p):
                inverse[j, k] = source[position[k]]
            j = position[j]
