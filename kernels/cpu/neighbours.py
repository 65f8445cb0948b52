"""`coexa.kernels.neighbours.Search`, and the selection of each row's largest products."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import ONE, lowest_bit
from coexa.kernels.cpu.compiling import inner, kernel
from coexa.kernels.cpu.lanes import (
    add_pair_products,
    aligned,
    bits,
    filler,
    loader,
    store,
    sums_as_floats,
)
from coexa.kernels.neighbours import PRODUCT_BITS, Candidates

Array = NDArray[Any]

LANES = 64
_SAMPLED = 16  # one product in so many gives a first guess of a row's threshold
_PANEL, _QUERIES_AT_ONCE = 32, 48
_load, _load_panel, _full = loader(LANES), loader(_PANEL), filler(_PANEL)


class CpuSearch:
    """The vectors' whole numbers fit in 16 bits, which multiply twice as fast as BLAS's floats."""

    def __init__(self, vectors: NDArray[np.float32]) -> None:
        padding = (0, -len(vectors) % LANES), (0, vectors.shape[1] % 2)
        self._pairs = np.pad(vectors.astype(np.int16, order="C"), padding).view(np.float32)
        panels = self._pairs.reshape(-1, _PANEL, self._pairs.shape[1]).swapaxes(1, 2)
        self._panels = aligned(len(panels) * panels.shape[1], _PANEL)
        self._panels.reshape(panels.shape)[:] = panels

    def candidates(self, queries: NDArray[np.int32], count: int) -> Candidates:
        chosen = Candidates(*np.zeros((2, len(queries), count), np.int32))
        products = aligned(_QUERIES_AT_ONCE, len(self._pairs))
        _choose_by_product(self._pairs[queries], self._panels, products, *chosen)
        return chosen


@kernel()
def _choose_by_product(
    queries: Array, panels: Array, products: Array, genes: Array, values: Array
) -> None:
    places, found = np.empty(products.shape[1], np.int32), np.empty(products.shape[1], np.float32)
    for start in range(0, len(queries), len(products)):
        some = queries[start : start + len(products)]
        _multiply(some, panels, products)
        for row in range(len(some)):
            choose_largest(products, row, places, found, genes[start + row], values[start + row])


@inner()
def _multiply(queries: Array, panels: Array, out: Array) -> None:
    """A panel has the pairs of a few genes side by side, and stays in the first cache."""
    last, pairs = len(queries) - 1, queries.shape[1]
    for column in range(0, out.shape[1], _PANEL):
        panel = column // _PANEL * pairs
        for row in range(0, len(queries), 3):
            a, b, c = np.uint64(row), np.uint64(min(row + 1, last)), np.uint64(min(row + 2, last))
            x = y = z = _full(0)
            for pair in range(pairs):
                others, at = _load_panel(panels, panel + pair, 0), np.uint64(pair)
                x = add_pair_products(x, others, queries[a, at])
                y = add_pair_products(y, others, queries[b, at])
                z = add_pair_products(z, others, queries[c, at])
            store(out, a, column, sums_as_floats(x))
            store(out, b, column, sums_as_floats(y))
            store(out, c, column, sums_as_floats(z))


@inner()
def choose_largest(
    products: Array, row: int, places: Array, found: Array, genes: Array, values: Array
) -> None:
    """Fill `genes` and `values` from a row, whose length is a multiple of `LANES`.

    `places` and `found` are scratch space, as long as the row.
    """
    count, sampled = len(genes), products.shape[1] // _SAMPLED
    for at in range(sampled):
        found[at] = products[row, at * _SAMPLED]
    expected = count / _SAMPLED
    guess = _largest(found[:sampled], int(expected + 2.5 * np.sqrt(expected)) + 2)
    listed = _list_from(guess, products, row, places, found)
    if listed < count and guess > 1:
        listed = _list_from(_largest(products[row], count), products, row, places, found)
    least = _largest(found[:listed], count)
    ties, filled = count - _count_from(least + 1, found[:listed]), 0
    for at in range(listed):
        ties -= found[at] == least
        if found[at] > least or (found[at] == least and ties >= 0):
            genes[filled], values[filled] = places[at], found[at]
            filled += 1


@inner()
def _list_from(least: int, products: Array, row: int, places: Array, found: Array) -> int:
    listed = 0
    for column in range(0, products.shape[1], LANES):
        reaching = bits(_load(products, row, column) >= least)
        while reaching:
            gene = np.uint64(column + lowest_bit(reaching))
            places[np.uint64(listed)], found[np.uint64(listed)] = gene, products[row, gene]
            listed, reaching = listed + 1, reaching & (reaching - ONE)
    return listed


@inner()
def _largest(values: Array, rank: int) -> int:
    """The whole number of that rank, and at least 1. Counting is vectorised, unlike sorting."""
    largest = 0
    for bit in range(PRODUCT_BITS - 1, -1, -1):
        if _count_from(largest | 1 << bit, values) >= rank:
            largest |= 1 << bit
    return max(largest, 1)


@inner()
def _count_from(least: int, values: Array) -> int:
    count, bound = np.int32(0), np.float32(least)
    for at in range(len(values)):
        count = np.int32(count + (values[at] >= bound))
    return int(count)
