"""Bit counting, prefetching and random numbers, for use inside other kernels."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from coexa.kernels.cpu.compiling import inlined

ONE = np.uint64(1)
GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_FIRST_MIX, _SECOND_MIX = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def _bit(typing_context: Any, position: Any) -> Any:
    """Its bit within the word `position >> 6`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        return builder.shl(word(1), builder.and_(arguments[0], word(63)))

    return types.uint64(types.int64), generate


def _popcount(typing_context: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate


def _lowest_bit(typing_context: Any, word: Any) -> Any:
    """The position of the lowest bit that is set. There must be one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], context.get_constant(types.boolean, True))

    return types.int64(types.uint64), generate


def _prefetch(typing_context: Any, array: Any, element: Any) -> Any:
    """Begin loading `array.flat[element]` into the cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), cgutils.voidptr_t)
        for_reading, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, keep_close, is_data])

    return types.void(array, types.intp), generate


bit = cast(Callable[[Any], np.uint64], intrinsic(_bit))
prefetch = cast(Callable[[Any, Any], None], intrinsic(_prefetch))
popcount = cast(Callable[[Any], int], intrinsic(_popcount))
lowest_bit = cast(Callable[[Any], int], intrinsic(_lowest_bit))


@inlined
def random_below(state: np.uint64, limit: int) -> tuple[np.uint64, np.int64]:
    """A step of SplitMix64: the next state, and a number from 0 to `limit` - 1 (below 2^32)."""
    state += GOLDEN_RATIO
    z = (state ^ (state >> 30)) * _FIRST_MIX
    z = (z ^ (z >> 27)) * _SECOND_MIX
    return state, np.int64(((z >> 32) * np.uint64(limit)) >> 32)


def random_states(count: int, *seed: int) -> NDArray[np.uint64]:
    """The starts of independent streams. The first ones do not depend on `count`."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64).view(np.uint64)
