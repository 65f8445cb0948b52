"""A numba type for 64 floats that are worked on together, in vector registers.

numba's own vectoriser would write the running sum of a matrix product to memory at every term.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("fast",)

Untyped = Callable[..., Any]


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _primitive(result: Any) -> Callable[[Untyped], Untyped]:
    """Makes `emit(builder, a, b)` callable from numba. A number stands for 64 copies of itself."""

    def define(emit: Untyped) -> Untyped:
        def typed(_: Any, a: Any, b: Any) -> Any:
            def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                pairs = zip(values, signature.args, strict=True)
                return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

            return result(a, b), lower

        made: Untyped = intrinsic(typed)
        return made

    return define


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _lanes:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _define_operator(symbol: Untyped, instruction: str) -> None:
    apply = _primitive(_lanes)(
        lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST)
    )
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _lanes in (a, b) else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@_primitive(_lanes)
def larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_primitive(_lanes)
def smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_primitive(types.float32)
def dot(builder: Any, a: Any, b: Any) -> Any:
    kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
    name = f"llvm.vector.reduce.fadd.v{LANES}f32"
    add_up = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(add_up, [ir.FloatType()(0), builder.fmul(a, b)], fastmath=_FAST)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, values[1:3])
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + LANES]`, of a C-ordered float32 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values), align=4, typ=_VECTOR)

    return _lanes(array, types.intp, types.intp), lower


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values), align=4)

    return types.void(array, types.intp, types.intp, lanes), lower
