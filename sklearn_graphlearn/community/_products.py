"""Products of a sparse matrix with a tall, thin, single-precision block: the hot loops.

A block's rows are padded to whole cache lines of 16 numbers, and a line is handled as one vector.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from scipy.sparse import csr_array

from .._kernel import inline, kernel
from .._simd import load, padded_zeros, store, total, zeros
from .._threads import Threads
from .._typing import Floats, Ints

_LINE, _LANES = 16, None  # the general kernel's vectors, which serve every width
_TINY = np.float32(1e-15)  # keeps divisors above zero, and squares clear of slow subnormals
_ONE, _LOOK_AHEAD = np.uint64(1), np.uint64(40)  # unsigned, or sums would be floats
_ENTRIES_WORTH_A_THREAD = 100_000


@intrinsic
def _prefetch(_: Any, block: Any, row: Any) -> Any:
    """Start to bring the first line of a row into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, word = context.make_array(block)(context, builder, args[0]), cgutils.int32_t
        first = cgutils.get_item_pointer(context, builder, block, array, [args[1], args[1].type(0)])
        address = builder.bitcast(first, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [address, word(0), word(3), word(1)])  # read, keep, data

    return types.void(block, types.intp), generate


@inline
def _dot(left: Floats, i: int, right: Floats, j: int) -> float:
    products = load(left, i, 0, _LANES) * load(right, j, 0, _LANES)
    for k in range(_LINE, left.shape[1], _LINE):
        products += load(left, i, k, _LANES) * load(right, j, k, _LANES)
    return total(products)


@inline
def _row_product(
    columns: Ints, values: Floats, start: Any, stop: Any, block: Floats, k: int
) -> Any:
    even, odd = zeros(block, _LANES), zeros(block, _LANES)  # two sums, so that neither waits
    entry = start
    while entry + _ONE < stop:
        even += values[entry] * load(block, columns[entry], k, _LANES)
        entry += _ONE
        odd += values[entry] * load(block, columns[entry], k, _LANES)
        entry += _ONE
    if entry < stop:
        even += values[entry] * load(block, columns[entry], k, _LANES)
    return even + odd


@kernel
def _multiply(
    first: int, last: int, starts: Ints, columns: Ints, values: Floats,
    block: Floats, scale: Floats, keep: float, out: Floats,
) -> None:  # fmt: skip
    for i in range(first, last):
        for k in range(0, block.shape[1], _LINE):
            product = _row_product(columns, values, starts[i], starts[i + 1], block, k)
            store(out, i, k, scale[i] * product + keep * load(out, i, k, _LANES))


@kernel
def _em_step(
    first: int, last: int, starts: Ints, columns: Ints, values: Floats,
    left: Floats, right: Floats, scale: Floats, discount: float, ratios: Floats,
) -> None:  # fmt: skip
    final = np.uint64(len(columns) - 1)
    for i in range(first, last):
        shares = zeros(left, _LANES)
        for entry in range(starts[i], starts[i + 1]):
            _prefetch(right, columns[min(entry + _LOOK_AHEAD, final)])
            ratio = values[entry] / (_dot(left, i, right, columns[entry]) + _TINY)
            shares += ratio * load(right, columns[entry], 0, _LANES)
            ratios[entry] = ratio
        before, after = zeros(left, _LANES), zeros(left, _LANES)
        for k in range(0, left.shape[1], _LINE):
            if k > 0:
                shares = _row_product(columns, ratios, starts[i], starts[i + 1], right, k)
            counts = load(left, i, k, _LANES) * shares + _TINY
            kept = counts / (counts + discount) * counts
            before += counts
            after += kept
            store(left, i, k, kept)
        restore = total(before) / total(after)
        for k in range(0, left.shape[1], _LINE):
            store(left, i, k, restore * load(left, i, k, _LANES) * load(scale, 0, k, _LANES))


@kernel
def _inner_products(
    first: int, last: int, starts: Ints, columns: Ints, left: Floats, right: Floats, out: Floats
) -> None:
    for i in range(first, last):
        for entry in range(starts[i], starts[i + 1]):
            out[entry] = _dot(left, i, right, columns[entry])


def empty_block(n_rows: int, width: int) -> Floats:
    """Single-precision zeros, at least ``width`` wide, whose rows are whole cache lines."""
    return padded_zeros(n_rows, max(width, _LINE), np.float32)


def as_block(values: Floats) -> Floats:
    """A copy of ``values`` as a block, padded with zeros."""
    block = empty_block(*values.shape)
    block[:, : values.shape[1]] = values
    return block


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """A matrix with other entries in the same places; it shares the indices."""
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


class SparseOperator:
    """A sparse matrix A whose rows are shared among threads, so results do not depend on them."""

    def __init__(self, matrix: csr_array, threads: Threads) -> None:
        self.matrix = matrix
        self.n_rows: int = matrix.shape[0]
        self.lengths: Ints = np.diff(matrix.indptr)  # entries a row
        self.values: Floats = matrix.data.astype(np.float32)
        columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        self._arrays = matrix.indptr.astype(np.uint64), columns, self.values
        self.threads = threads
        n_ranges = min(threads.count, 1 + matrix.nnz // _ENTRIES_WORTH_A_THREAD)
        cuts = np.searchsorted(matrix.indptr, np.arange(n_ranges) * matrix.nnz / n_ranges)
        self._row_ranges = list(pairwise([*cuts.tolist(), self.n_rows]))

    def times(self, dense: Floats) -> Floats:
        """``A @ dense``, in single precision."""
        out = empty_block(self.n_rows, dense.shape[1])
        self.multiply(as_block(dense), np.ones(self.n_rows, np.float32), 0, out)
        return out[:, : dense.shape[1]]

    def multiply(self, block: Floats, scale: Floats, keep: float, out: Floats) -> None:
        """Set the block ``out`` to ``scale[:, None] * (A @ block) + keep * out``."""
        self._run(_multiply, *self._arrays, block, scale, float(keep), out)

    def inner_products(self, left: Floats, right: Floats) -> Floats:
        """``left[i] @ right[j]`` for each entry (i, j) of A."""
        out = np.empty_like(self.values)
        self._run(_inner_products, *self._arrays[:2], as_block(left), as_block(right), out)
        return out

    def em_step(self, left: Floats, right: Floats, scale: Floats, discount: float) -> None:
        """Take an EM step on the block ``left``, for ``A ~ Poisson(left @ right.T)``.

        Each entry is shared among the columns in proportion to their rates. A row's counts c become
        ``c² / (c + discount)``, scaled back to their sum; ``left`` is set to them, times ``scale``.
        """
        arguments = left, right, as_block(scale[None]), float(discount), np.empty_like(self.values)
        self._run(_em_step, *self._arrays, *arguments)

    def _run(self, function: Callable[..., None], *arguments: Any) -> None:
        self.threads.map(lambda rows: function(*rows, *arguments), self._row_ranges)
