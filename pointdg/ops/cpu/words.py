"""A product's operands are arrays of 32-bit words, whose type says what a word holds."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pointdg.ops.cpu.lowering import (
    FEATURES,
    FLOAT_VECTOR,
    INT32,
    WIDTH,
    as_integers,
    as_vector,
    call_llvm,
    lane_numbers,
    locate,
    vector,
    vector_of,
)

HAS_BFLOAT16 = "+avx512bf16" in FEATURES
HAS_BYTE_PRODUCTS = "+avx512vnni" in FEATURES
# How many integers fill a word, and so how many times faster than floats they multiply: bytes, or AVX2's 16 bits.
INTEGERS_PER_WORD = 4 if HAS_BYTE_PRODUCTS else 2 if "+avx2" in FEATURES and WIDTH == 16 else 1

FLOATS, BFLOAT16_PAIRS, INTEGERS = np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.uint32)
_PACKING = {types.float32: 1, types.int32: 2, types.uint32: INTEGERS_PER_WORD}


class _BFloat16(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_BFLOAT16 = _BFloat16()


@intrinsic
def per_word(_: Any, operand: Any) -> Any:
    return types.intp(operand), lambda context, *_: context.get_constant(types.intp, _PACKING[operand.dtype])


@intrinsic
def store_words(_: Any, operand: Any, index: Any, values: Any) -> Any:
    """Write WIDTH values into the words from the index on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _ = locate(context, builder, signature, args)
        packed = args[2]
        if operand.dtype == types.int32:
            packed = builder.fptrunc(packed, vector_of(_BFLOAT16))
        elif operand.dtype == types.uint32:
            packed = as_integers(builder, packed, ir.IntType(32 // INTEGERS_PER_WORD))
        builder.store(packed, as_vector(builder, address, packed.type), align=4)

    return types.none(operand, index, vector), generate


def _per_register(builder: Any, name: str, factor_type: ir.Type, sum_type: ir.Type, args: Any) -> Any:
    sums = []
    for start in range(0, WIDTH, 16):
        a, b, old = (builder.shuffle_vector(v, v, lane_numbers(range(start, start + 16))) for v in args[:3])
        operands = builder.bitcast(old, sum_type), builder.bitcast(a, factor_type), builder.bitcast(b, factor_type)
        sums.append(builder.bitcast(call_llvm(builder, name, sum_type, *operands), old.type))
    low, high = (builder.shuffle_vector(*half, lane_numbers(range(32))) for half in (sums[:2], sums[2:]))
    return builder.shuffle_vector(low, high, lane_numbers(range(WIDTH)))


def _add_pairs(builder: Any, a: Any, b: Any, total: Any) -> Any:
    factors, halves = ir.VectorType(ir.IntType(16), 16), []
    for lanes in map(lane_numbers, (range(8), range(8, 16))):
        operands = (builder.bitcast(builder.shuffle_vector(v, v, lanes), factors) for v in (a, b))
        halves.append(call_llvm(builder, "llvm.x86.avx2.pmadd.wd", ir.VectorType(INT32, 8), *operands))
    products = builder.shuffle_vector(*halves, lane_numbers(range(WIDTH)))
    return builder.bitcast(builder.add(builder.bitcast(total, products.type), products), FLOAT_VECTOR)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, total: Any, operand: Any) -> Any:
    """total + a * b, over all that a word of `operand` holds. Integers add up as such. Bytes are unsigned in a."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if operand.dtype == types.int32:
            halves, floats = ir.VectorType(_BFLOAT16, 32), ir.VectorType(ir.FloatType(), 16)
            return _per_register(builder, "llvm.x86.avx512bf16.dpbf16ps.512", halves, floats, args)
        if operand.dtype == types.uint32 and not HAS_BYTE_PRODUCTS:
            return _add_pairs(builder, *args[:3])
        if operand.dtype == types.uint32:
            words = ir.VectorType(INT32, 16)
            return _per_register(builder, "llvm.x86.avx512.vpdpbusd.512", words, words, args)
        return call_llvm(builder, f"llvm.fmuladd.v{WIDTH}f32", FLOAT_VECTOR, *args[:3])

    return vector(vector, vector, vector, operand), generate


@intrinsic
def as_floats(_: Any, total: Any, operand: Any) -> Any:
    """The value of a sum made by `multiply_add`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if operand.dtype != types.uint32:
            return args[0]
        return builder.sitofp(builder.bitcast(args[0], vector_of(INT32)), FLOAT_VECTOR)

    return vector(vector, operand), generate
