"""The vector types, and the pieces of LLVM code that their operations are made of."""

from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
# Six vectors of sums and one operand must fit the registers: 32 x 16 floats, or 16 x 8, or 32 x 4.
WIDTH = 64 if "+avx512f" in FEATURES else 16

INT32 = ir.IntType(32)
FLOAT_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _VectorType(types.Type):
    pass


vector = _VectorType(f"float32x{WIDTH}")
mask = _VectorType(f"boolx{WIDTH}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOAT_VECTOR if numba_type == vector else vector_of(ir.IntType(1)))


def vector_of(element: ir.Type) -> ir.VectorType:
    return ir.VectorType(element, WIDTH)


def lane_numbers(numbers: Any) -> ir.Constant:
    return ir.Constant(ir.VectorType(INT32, len(numbers)), list(numbers))


def repeat(builder: Any, value: Any) -> Any:
    single = builder.insert_element(vector_of(value.type)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(single, single, lane_numbers([0] * WIDTH))


def call_llvm(builder: Any, name: str, result: ir.Type, *args: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def locate(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """The address of array[index], and which lanes from there lie inside the last axis."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    ]
    left = builder.trunc(builder.sub(cgutils.unpack_tuple(builder, array.shape)[-1], index[-1]), INT32)
    return cgutils.get_item_pointer(context, builder, array_type, array, index), left


def inside(builder: Any, left: Any) -> Any:
    return builder.icmp_signed("<", lane_numbers(range(WIDTH)), repeat(builder, left))


def as_vector(builder: Any, address: Any, vector_type: ir.VectorType) -> Any:
    return builder.bitcast(address, vector_type.as_pointer())


def as_integers(builder: Any, values: Any, element: ir.IntType) -> Any:
    """The low bits, up to 32."""
    words = builder.fptosi(values, vector_of(INT32))
    return words if element == INT32 else builder.trunc(words, vector_of(element))
