"""A vector of WIDTH floats for Numba, which on its own won't keep a tile of sums in registers.

LLVM splits it into the host's SIMD registers. An index is a tuple, and a vector runs along the last axis.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
# Six vectors of sums and one operand must fit the registers: 32 x 16 floats, or 16 x 8, or 32 x 4.
WIDTH = 64 if "+avx512f" in _FEATURES else 16
HAS_BFLOAT16 = "+avx512bf16" in _FEATURES
HAS_BYTE_PRODUCTS = "+avx512vnni" in _FEATURES

# A product's operands are arrays of 32-bit words, whose type says what a word holds.
FLOATS, BFLOAT16_PAIRS, BYTE_QUADS = np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.uint32)
_PACKING = {types.float32: 1, types.int32: 2, types.uint32: 4}

_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)


class _VectorType(types.Type):
    pass


vector = _VectorType(f"float32x{WIDTH}")
mask = _VectorType(f"boolx{WIDTH}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS if numba_type == vector else _vector_of(ir.IntType(1)))


class _BFloat16(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT16 = _BFloat16()


def _vector_of(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, WIDTH)


def _lanes(numbers: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(_INT32, len(numbers)), list(numbers))


def _repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(_vector_of(value.type)(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(single, single, _lanes([0] * WIDTH))


def _call(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """The address of array[index], and which lanes from there lie inside the last axis."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    left = builder.trunc(builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1]), _INT32)
    return cgutils.get_item_pointer(context, builder, array_type, array, index), left


def _inside(builder: Any, left: Any) -> Any:
    return builder.icmp_signed("<", _lanes(range(WIDTH)), _repeat(builder, left))


def _as_vector(builder: Any, address: Any, vector_type: ir.VectorType) -> Any:
    return builder.bitcast(address, vector_type.as_pointer())


def _as_integers(builder: Any, values: Any, element: ir.IntType) -> Any:
    """The low bits, up to 32."""
    words = builder.fptosi(values, _vector_of(_INT32))
    return words if element == _INT32 else builder.trunc(words, _vector_of(element))


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return vector(types.float32), lambda context, builder, signature, args: _repeat(builder, args[0])


@intrinsic
def load_whole(_: Any, array: Any, index: Any) -> Any:
    """The WIDTH 32-bit values at an index that is known to have that many after it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = _locate(context, builder, signature, args)
        return builder.load(_as_vector(builder, address, _FLOATS), align=4, typ=_FLOATS)

    return vector(array, index), generate


@intrinsic
def load_repeated(_: Any, array: Any, index: Any) -> Any:
    """One 32-bit value in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = _locate(context, builder, signature, args)
        return builder.bitcast(_repeat(builder, builder.load(address)), _FLOATS)

    return vector(array, index), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Floats or unsigned integers from the index on, as floats, with zeros past the end of the axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left = _locate(context, builder, signature, args)
        stored = _vector_of(context.get_data_type(array.dtype))
        address = _as_vector(builder, address, stored)
        result = cgutils.alloca_once(builder, stored)
        with builder.if_else(builder.icmp_signed(">=", left, _INT32(WIDTH)), likely=True) as (whole, tail):
            with whole:
                builder.store(builder.load(address, align=1, typ=stored), result)
            with tail:
                name = f"llvm.masked.load.v{WIDTH}{stored.element.intrinsic_name}.p0"
                arguments = address, _INT32(1), _inside(builder, left), stored(None)
                builder.store(_call(builder, name, stored, *arguments), result)
        return builder.load(result) if stored == _FLOATS else builder.uitofp(builder.load(result), _FLOATS)

    return vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write from the index on, converted to the array's type, and stop at the end of the axis."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left = _locate(context, builder, signature, args)
        element = context.get_data_type(array.dtype)
        converted = args[2] if array.dtype == types.float32 else _as_integers(builder, args[2], element)
        address = _as_vector(builder, address, converted.type)
        with builder.if_else(builder.icmp_signed(">=", left, _INT32(WIDTH)), likely=True) as (whole, tail):
            with whole:
                builder.store(converted, address, align=1)
            with tail:
                name = f"llvm.masked.store.v{WIDTH}{element.intrinsic_name}.p0"
                _call(builder, name, ir.VoidType(), converted, address, _INT32(1), _inside(builder, left))

    return types.none(array, index, vector), generate


@intrinsic
def per_word(_: Any, operand: Any) -> Any:
    return types.intp(operand), lambda context, *_: context.get_constant(types.intp, _PACKING[operand.dtype])


@intrinsic
def store_words(_: Any, operand: Any, index: Any, values: Any) -> Any:
    """Write WIDTH values into the words from the index on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = _locate(context, builder, signature, args)
        packed = args[2]
        if operand.dtype == types.int32:
            packed = builder.fptrunc(packed, _vector_of(_BFLOAT16))
        elif operand.dtype == types.uint32:
            packed = _as_integers(builder, packed, ir.IntType(8))
        builder.store(packed, _as_vector(builder, address, packed.type), align=4)

    return types.none(operand, index, vector), generate


def _per_register(builder: Any, name: str, factor_type: ir.Type, sum_type: ir.Type, args: Any) -> Any:
    sums = []
    for start in range(0, WIDTH, 16):
        a, b, old = (builder.shuffle_vector(v, v, _lanes(range(start, start + 16))) for v in args[:3])
        operands = builder.bitcast(old, sum_type), builder.bitcast(a, factor_type), builder.bitcast(b, factor_type)
        sums.append(builder.bitcast(_call(builder, name, sum_type, *operands), old.type))
    low, high = (builder.shuffle_vector(*half, _lanes(range(32))) for half in (sums[:2], sums[2:]))
    return builder.shuffle_vector(low, high, _lanes(range(WIDTH)))


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any, operand: Any) -> Any:
    """total + a * b, over all that a word of `operand` holds. Bytes are unsigned in a, and add up in integers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if operand.dtype == types.int32:
            halves, floats = ir.VectorType(_BFLOAT16, 32), ir.VectorType(ir.FloatType(), 16)
            return _per_register(builder, "llvm.x86.avx512bf16.dpbf16ps.512", halves, floats, args)
        if operand.dtype == types.uint32:
            words = ir.VectorType(_INT32, 16)
            return _per_register(builder, "llvm.x86.avx512.vpdpbusd.512", words, words, args)
        return _call(builder, f"llvm.fmuladd.v{WIDTH}f32", _FLOATS, *args[:3])

    return vector(vector, vector, vector, operand), generate


@intrinsic
def as_floats(_: Any, total: Any, operand: Any) -> Any:
    """The value of a sum made by `multiply_add`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if operand.dtype != types.uint32:
            return args[0]
        return builder.sitofp(builder.bitcast(args[0], _vector_of(_INT32)), _FLOATS)

    return vector(vector, operand), generate


@intrinsic
def rint(_: Any, values: Any) -> Any:
    return vector(vector), lambda context, builder, _, args: _call(builder, f"llvm.rint.v{WIDTH}f32", _FLOATS, *args)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _across_lanes(combine: Callable[..., Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (values,) = args
        while (half := values.type.count // 2) > 0:
            halves = (builder.shuffle_vector(values, values, _lanes(range(at, at + half))) for at in (0, half))
            values = combine(builder, *halves)
        return builder.extract_element(values, _INT32(0))

    return intrinsic(lambda _, values: (types.float32(vector), generate))


lane_sum = _across_lanes(lambda builder, a, b: builder.fadd(a, b))
lane_max = _across_lanes(_larger)


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    """Start reading a cache line into the second-level cache. Any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT32(0), _INT32(2), _INT32(1))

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
