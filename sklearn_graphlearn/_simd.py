"""Short vectors for kernels: a node's whole model in one or two registers.

LLVM does not vectorise a loop over five or ten coefficients on its own. Here a row of an array
is loaded as one LLVM vector, which every processor lowers to its own instructions::

    for k in range(0, width(x, lanes), stride(lanes)):
        store(x, i, k, 2.0 * load(x, i, k, lanes))

Rows are padded with zeros to ``padded_width``. ``lanes``, from ``lanes_for``, carries a narrow
width in its type, so that the loop above compiles away; wider rows share one general kernel.
Vectors take ``+``, ``-``, ``*`` and ``/``. Between two vectors the left one's precision counts,
and a scalar takes the vector's.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from ._typing import Floats

Lanes = tuple[int, ...] | None

_WIDE_STRIDE = 16
_CACHE_LINE = 64
_FLAGS = ("reassoc", "contract", "nsz")


@cache
def padded_width(n_columns: int) -> int:
    """The width to which rows are padded: a power of two, or a multiple of the widest vector."""
    if n_columns > _WIDE_STRIDE:
        return -(-n_columns // _WIDE_STRIDE) * _WIDE_STRIDE
    return 1 << int(max(n_columns - 1, 0)).bit_length()


@cache
def lanes_for(n_columns: int) -> Lanes:
    """The argument that specialises a kernel for rows of ``n_columns`` numbers."""
    width = padded_width(n_columns)
    return (0,) * width if width <= _WIDE_STRIDE else None


@cache
def whole_row(n_columns: int) -> Lanes:
    """Likewise for a kernel without a loop over columns, whose vector is a row of any width."""
    return (0,) * padded_width(n_columns)


def padded_zeros(n_rows: int, n_columns: int, dtype: Any = np.float64) -> Floats:
    """Padded rows of zeros, none of which crosses a cache line without need."""
    shape = n_rows, padded_width(n_columns)
    row_bytes = shape[1] * np.dtype(dtype).itemsize
    if row_bytes <= 16:  # NumPy aligns so much by itself
        return np.zeros(shape, dtype)
    memory = np.zeros(n_rows * row_bytes + _CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % _CACHE_LINE)


def padded(rows: Floats, dtype: Any = np.float64) -> Floats:
    """A padded copy of ``rows``."""
    copy = padded_zeros(rows.shape[0], rows.shape[1], dtype)
    copy[:, : rows.shape[1]] = rows
    return copy


class Vector(types.Type):
    """The Numba type of ``count`` floats side by side.

    In registers zeros follow them up to a power of two, or LLVM would take the vector apart.
    """

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count, self.n_lanes = dtype, count, 1 << (count - 1).bit_length()
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.n_lanes))


def _count(lanes: Any) -> int:
    return _WIDE_STRIDE if lanes == types.none else len(lanes)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Vector) -> Any:
    """Change a vector's precision, or repeat a scalar in every lane."""
    wanted = context.get_value_type(target)
    if source == target:
        return value
    if isinstance(source, Vector):
        widens = source.dtype.bitwidth < target.dtype.bitwidth
        return (builder.fpext if widens else builder.fptrunc)(value, wanted)
    scalar = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(wanted(ir.Undefined), scalar, cgutils.int32_t(0))
    return builder.shuffle_vector(
        first, first, ir.VectorType(cgutils.int32_t, target.n_lanes)(None)
    )


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """Point at ``array[row, column]``, the first three arguments, with no check of bounds."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    row, column = (context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2))
    length = builder.extract_value(array.shape, 1)
    if vector.count != _WIDE_STRIDE:  # the whole row; a constant makes the product a shift
        length = length.type(vector.count)
    offset = builder.add(builder.mul(row, length), column)
    pointer = builder.gep(array.data, [offset])
    return builder.bitcast(
        pointer, ir.VectorType(context.get_value_type(vector.dtype), vector.count).as_pointer()
    )


def _resize(builder: Any, value: Any, count: int) -> Any:
    """Cut a vector to ``count`` lanes, or add zeros."""
    places = [min(lane, value.type.count) for lane in range(count)]
    return builder.shuffle_vector(
        value, value.type(None), ir.VectorType(cgutils.int32_t, count)(places)
    )


def _is_matrix(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 2 and array.layout == "C"


@intrinsic
def stride(_: Any, lanes: Any) -> Any:
    """How many columns one vector holds."""
    return types.intp(lanes), lambda context, *_: context.get_constant(types.intp, _count(lanes))


@intrinsic
def width(_: Any, array: Any, lanes: Any) -> Any:
    """``array.shape[1]``, as a constant where ``lanes`` knows it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if lanes != types.none:
            return context.get_constant(types.intp, len(lanes))
        return builder.extract_value(context.make_array(array)(context, builder, args[0]).shape, 1)

    return types.intp(array, lanes), generate


@intrinsic
def zeros(_: Any, array: Any, lanes: Any) -> Any:
    """A vector of zeros in the precision of ``array``."""
    vector = Vector(array.dtype, _count(lanes))
    return vector(array, lanes), lambda context, *_: context.get_value_type(vector)(None)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    """The vector that starts at ``array[row, column]``."""
    vector = Vector(array.dtype, _count(lanes))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = builder.load(_address(context, builder, signature, args, vector), align=4)
        return _resize(builder, stored, vector.n_lanes)

    return (vector(array, row, column, lanes), generate) if _is_matrix(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Write a vector from ``array[row, column]`` on, in the array's precision."""
    vector = Vector(array.dtype, value.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        converted = _resize(
            builder, _convert(context, builder, args[3], value, vector), vector.count
        )
        builder.store(converted, _address(context, builder, signature, args, vector), align=4)
        return context.get_dummy_value()

    return (types.none(array, row, column, value), generate) if _is_matrix(array) else None


def _reduction(operation: str, *start: float) -> Any:
    """Make a function that reduces a vector's lanes to one number."""

    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            element = context.get_value_type(vector.dtype)
            operands = [*map(element, start), args[0]]
            name = f"llvm.vector.reduce.{operation}.v{vector.n_lanes}f{vector.dtype.bitwidth}"
            kind = ir.FunctionType(element, [operand.type for operand in operands])
            reduce = cgutils.get_or_insert_function(builder.module, kind, name)
            return builder.call(reduce, operands, fastmath=_FLAGS)

        return vector.dtype(vector), generate

    return apply


total = _reduction("fadd", -0.0)
largest = _reduction("fmax")


@intrinsic
def if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """In each lane of four like vectors, ``then if left < right else otherwise``."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args[:2]), *args[2:])

    return then(left, right, then, otherwise), generate


def minimum(left: Any, right: Any) -> Any:
    """The lesser in each lane."""
    raise NotImplementedError("Only kernels call this.")


def maximum(left: Any, right: Any) -> Any:
    """The greater in each lane."""
    raise NotImplementedError("Only kernels call this.")


def _define(build: Callable[[Any, Any, Any], Any], *functions: Callable[..., Any]) -> None:
    """Give functions of two vectors, or of a vector and a scalar, their instructions.

    An overload would do the same, but would be compiled by itself for each pair of types.
    """

    def result_type(left, right):  # type: ignore[no-untyped-def]  # Numba reads the signature
        return next((side for side in (left, right) if isinstance(side, Vector)), None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = (
            _convert(context, builder, value, source, signature.return_type)
            for value, source in zip(args, signature.args, strict=True)
        )
        return build(builder, left, right)

    for function in functions:
        type_callable(function)(lambda _: result_type)
        for sides in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
            lower_builtin(function, *sides)(generate)


_define(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), minimum)
_define(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), maximum)
_define(lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS), operator.add, operator.iadd)
_define(lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS), operator.sub, operator.isub)
_define(lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS), operator.mul)
_define(lambda builder, a, b: builder.fdiv(a, b, flags=_FLAGS), operator.truediv)
