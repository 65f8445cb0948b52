"""Products of a few rows with one small matrix, again and again.

BLAS copies the matrix into panels at every call, which takes longer than so thin a product does.
Here it is copied once.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.compiling import kernel
from coexa.kernels.cpu.lanes import aligned, filler, loader, store

Floats = NDArray[np.float32]

MOST_VALUES = 2_000_000  # a larger matrix leaves the cache, and its stacks have many rows
_LANES = 32  # three sums of these fit in AVX2's registers, with room for their terms
_DEPTH = 128  # rows of a panel that stay in the first cache
_load, _full = loader(_LANES), filler(_LANES)


class Packed:
    """A matrix with a multiple of 32 columns."""

    def __init__(self, matrix: Floats) -> None:
        self._matrix = matrix

    @cached_property
    def _panels(self) -> Floats:
        rows = len(self._matrix)
        panels = aligned(self._matrix.shape[1] // _LANES, rows, _LANES)
        panels[:] = self._matrix.reshape(rows, -1, _LANES).swapaxes(0, 1)
        return panels.reshape(-1, _LANES)

    def left_times(self, stack: Floats) -> Floats:
        """`stack @ matrix`."""
        out = aligned(len(stack), self._matrix.shape[1])
        _multiply(np.ascontiguousarray(stack), self._panels, out)
        return out


@kernel()
def _multiply(stack: Floats, panels: Floats, out: Floats) -> None:
    last, terms = len(stack) - 1, stack.shape[1]
    for column in range(0, out.shape[1], _LANES):
        panel = column // _LANES * terms
        for first in range(0, terms, _DEPTH):
            for row in range(0, len(stack), 3):
                a = np.uint64(row)
                b, c = np.uint64(min(row + 1, last)), np.uint64(min(row + 2, last))
                x = y = z = _full(0)
                for term in range(first, min(first + _DEPTH, terms)):
                    values, at = _load(panels, panel + term, 0), np.uint64(term)
                    x = x + values * stack[a, at]
                    y = y + values * stack[b, at]
                    z = z + values * stack[c, at]
                if first:
                    x, y = x + _load(out, a, column), y + _load(out, b, column)
                    z = z + _load(out, c, column)
                store(out, a, column, x)
                store(out, b, column, y)
                store(out, c, column, z)
