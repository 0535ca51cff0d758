"""A vector of WIDTH floats for Numba, which on its own won't keep a tile of sums in registers.

LLVM splits it into the host's SIMD registers. An index is a tuple, and a vector runs along the last axis.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from pointdg.ops.cpu.lowering import (
    FLOAT_VECTOR,
    INT32,
    WIDTH,
    as_integers,
    as_vector,
    call_llvm,
    inside,
    lane_numbers,
    locate,
    mask,
    repeat,
    vector,
    vector_of,
)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return vector(types.float32), lambda context, builder, signature, args: repeat(builder, args[0])


@intrinsic
def load_whole(_: Any, array: Any, index: Any) -> Any:
    """The WIDTH 32-bit values at an index that is known to have that many after it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = locate(context, builder, signature, args)
        return builder.load(as_vector(builder, address, FLOAT_VECTOR), align=4, typ=FLOAT_VECTOR)

    return vector(array, index), generate


@intrinsic
def load_repeated(_: Any, array: Any, index: Any) -> Any:
    """One 32-bit value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = locate(context, builder, signature, args)
        return builder.bitcast(repeat(builder, builder.load(address)), FLOAT_VECTOR)

    return vector(array, index), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Floats or unsigned integers from the index on, as floats, with zeros past the end of the axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left = locate(context, builder, signature, args)
        stored = vector_of(context.get_data_type(array.dtype))
        address = as_vector(builder, address, stored)
        result = cgutils.alloca_once(builder, stored)
        with builder.if_else(builder.icmp_signed(">=", left, INT32(WIDTH)), likely=True) as (whole, tail):
            with whole:
                builder.store(builder.load(address, align=1, typ=stored), result)
            with tail:
                name = f"llvm.masked.load.v{WIDTH}{stored.element.intrinsic_name}.p0"
                arguments = address, INT32(1), inside(builder, left), stored(None)
                builder.store(call_llvm(builder, name, stored, *arguments), result)
        return builder.load(result) if stored == FLOAT_VECTOR else builder.uitofp(builder.load(result), FLOAT_VECTOR)

    return vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write from the index on, converted to the array's type, and stop at the end of the axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left = locate(context, builder, signature, args)
        element = context.get_data_type(array.dtype)
        converted = args[2] if array.dtype == types.float32 else as_integers(builder, args[2], element)
        address = as_vector(builder, address, converted.type)
        with builder.if_else(builder.icmp_signed(">=", left, INT32(WIDTH)), likely=True) as (whole, tail):
            with whole:
                builder.store(converted, address, align=1)
            with tail:
                name = f"llvm.masked.store.v{WIDTH}{element.intrinsic_name}.p0"
                call_llvm(builder, name, ir.VoidType(), converted, address, INT32(1), inside(builder, left))

    return types.none(array, index, vector), generate


@intrinsic
def rint(_: Any, values: Any) -> Any:
    return vector(vector), lambda context, builder, _, args: call_llvm(
        builder, f"llvm.rint.v{WIDTH}f32", FLOAT_VECTOR, *args
    )


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (values,) = args
        while (half := values.type.count // 2) > 0:
            halves = (builder.shuffle_vector(values, values, lane_numbers(range(at, at + half))) for at in (0, half))
            values = combine(builder, *halves)
        return builder.extract_element(values, INT32(0))

    return intrinsic(lambda _, values: (types.float32(vector), generate))


lane_sum = _across_lanes(lambda builder, a, b: builder.fadd(a, b))
lane_max = _across_lanes(_larger)


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start reading a cache line into the second-level cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))

    return types.none(types.int64), generate


@intrinsic
def where(_: Any, condition: Any, a: Any, b: Any) -> Any:
    return vector(mask, vector, vector), lambda context, builder, signature, args: builder.select(*args)


@intrinsic
def bits(_: Any, condition: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        packed = builder.bitcast(args[0], ir.IntType(WIDTH))
        return builder.zext(packed, ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def lane_count(_: Any, condition: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.ctpop(builder.bitcast(args[0], ir.IntType(WIDTH))), ir.IntType(64))

    return types.int64(mask), generate


def _define(operation: Callable[..., Any], result: types.Type, emit: Callable[..., Any]) -> None:
    @intrinsic
    def lowered(_: Any, a: Any, b: Any) -> Any:
        return result(vector, vector), lambda context, builder, signature, args: emit(builder, *args)

    @overload(operation)
    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's.
        return (lambda a, b: lowered(a, b)) if a == b == vector else None


_define(operator.add, vector, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, vector, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, vector, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.eq, mask, lambda builder, a, b: builder.fcmp_ordered("==", a, b))
_define(operator.gt, mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define(operator.ge, mask, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))
