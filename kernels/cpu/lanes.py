"""A numba type for floats that are worked on together, in vector registers.

numba's own vectoriser writes a matrix product's running sums to memory at every term, and cannot
turn comparisons into bits. LLVM maps these vectors to whatever the processor has.

Arithmetic takes lanes and numbers alike. Comparisons give a mask, for `where`, `bits` and `&`.
NaN behaves as it does in NumPy; a product and a sum may fuse.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Untyped = Callable[..., Any]

_FUSING = ("contract",)


class _Vector(types.Type):
    def __init__(self, width: int, is_mask: bool = False) -> None:
        self.width, self.is_mask = width, is_mask
        super().__init__(f"{'Mask' if is_mask else 'Lanes'}{width}")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(1) if self.is_mask else ir.FloatType(), self.width)


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.llvm))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, width: int) -> Any:
    if isinstance(kind, _Vector):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_Vector(width).llvm(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)(None))


def _lowering(emit: Untyped, result: Untyped, *kinds: Any) -> Any:
    """What `intrinsic` wants, for `emit(builder, *vectors)` giving the type `result(width)`."""
    width = next(kind.width for kind in kinds if isinstance(kind, _Vector))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair, width) for pair in pairs))

    return result(width)(*kinds), lower


def _unary(emit: Untyped, result: Untyped = _Vector) -> Untyped:
    made: Untyped = intrinsic(lambda _, a: _lowering(emit, result, a))
    return made


def _binary(emit: Untyped, result: Untyped = _Vector) -> Untyped:
    made: Untyped = intrinsic(lambda _, a, b: _lowering(emit, result, a, b))
    return made


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.{name}.v{arguments[-1].type.count}f32"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments, **options)


def _mask(width: int) -> _Vector:
    return _Vector(width, is_mask=True)


def _define(symbol: Untyped, emit: Untyped, result: Untyped = _Vector) -> None:
    def result_type(a: Any, b: Any) -> Any:
        vectors = [kind for kind in (a, b) if isinstance(kind, _Vector)]
        return result(vectors[0].width) if vectors else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _lowering(emit, result, *signature.args)[1](context, builder, signature, values)

    type_callable(symbol)(lambda _: result_type)
    for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(symbol, *kinds)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSING))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSING))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSING))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), _mask)
_define(operator.ge, lambda builder, a, b: builder.fcmp_ordered(">=", a, b), _mask)
_define(operator.and_, lambda builder, a, b: builder.and_(a, b), _mask)

magnitude = _unary(lambda builder, a: _call(builder, "fabs", a.type, a))
root = _unary(lambda builder, a: _call(builder, "sqrt", a.type, a))
# Where either is NaN, these two give the second.
larger = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
total = _unary(
    lambda builder, a: _call(
        builder, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0), a, fastmath=("reassoc",)
    ),
    lambda _: types.float32,
)
where: Untyped = intrinsic(
    lambda _, mask, a, b: _lowering(lambda builder, *v: builder.select(*v), _Vector, mask, a, b)
)
# Bit i is lane i of a mask.
bits = _unary(
    lambda builder, a: builder.zext(builder.bitcast(a, ir.IntType(a.type.count)), ir.IntType(64)),
    lambda _: types.uint64,
)


def _add_pair_products(builder: Any, sums: Any, a: Any, b: Any) -> Any:
    width = sums.type.count
    whole, wide = (ir.VectorType(ir.IntType(32), n) for n in (width, 2 * width))
    halves = (builder.bitcast(x, ir.VectorType(ir.IntType(16), 2 * width)) for x in (a, b))
    products = builder.mul(*(builder.sext(x, wide) for x in halves))
    pair = (
        builder.shuffle_vector(products, products, whole([*range(first, 2 * width, 2)]))
        for first in (0, 1)
    )
    return builder.bitcast(builder.add(builder.bitcast(sums, whole), builder.add(*pair)), sums.type)


# Here the lanes only carry bits: those of an int32 in `sums`, and of two int16 in `a` and in `b`.
add_pair_products: Untyped = intrinsic(
    lambda _, sums, a, b: _lowering(_add_pair_products, _Vector, sums, a, b)
)
sums_as_floats = _unary(
    lambda builder, a: builder.sitofp(
        builder.bitcast(a, ir.VectorType(ir.IntType(32), a.type.count)), a.type
    )
)


def aligned(*shape: int) -> NDArray[np.float32]:
    """Empty. NumPy aligns to 16 bytes, which would split vectors over two cache lines."""
    size = math.prod(shape)
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: _Vector) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, values[1:3])
    return builder.bitcast(first, lanes.llvm.as_pointer())


def loader(width: int) -> Untyped:
    """A function for `array[row, column : column + width]`, of a C-ordered float32 array."""
    lanes = _Vector(width)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, lanes)
        return builder.load(address, align=4, typ=lanes.llvm)

    made: Untyped = intrinsic(
        lambda _, array, row, column: (lanes(array, types.intp, types.intp), lower)
    )
    return made


def filler(width: int) -> Untyped:
    """A function for that many copies of a number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], signature.args[0], width)

    made: Untyped = intrinsic(lambda _, number: (_Vector(width)(number), lower))
    return made


def _store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    address = _address(context, builder, signature, values, signature.args[3])
    builder.store(values[3], address, align=4)


store: Untyped = intrinsic(
    lambda _, array, row, column, lanes: (types.void(array, types.intp, types.intp, lanes), _store)
)
