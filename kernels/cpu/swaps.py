"""Rewiring a graph while every node keeps its degree."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import random_below


@njit(nogil=True, cache=True)
def swap_edges(ends: NDArray[np.int32], attempts: int, enough: int, state: np.uint64) -> None:
    """Rewire `ends` (edges x 2) in place.

    An attempt turns two random edges a-b and c-d into a-c and b-d, unless that would make a loop
    or repeat an edge. It stops after `attempts`, or when `enough` have succeeded.
    """
    edges, size = len(ends), 4
    while size < 4 * edges:
        size *= 2
    table = np.zeros(size, np.uint64)
    for edge in range(edges):
        _add(table, _key(ends[edge, 0], ends[edge, 1]))
    for _ in range(attempts):
        if enough <= 0:
            break
        state, first = random_below(state, edges)
        state, second = random_below(state, 2 * edges)
        second, side = second >> 1, second & 1
        a, b, c, d = ends[first, 0], ends[first, 1], ends[second, side], ends[second, 1 - side]
        if a == c or b == d or table[_slot(table, _key(a, c))] or table[_slot(table, _key(b, d))]:
            continue
        _remove(table, _key(a, b))
        _remove(table, _key(c, d))
        _add(table, _key(a, c))
        _add(table, _key(b, d))
        ends[first, 1], ends[second, side] = c, b
        enough -= 1


@njit(cache=True)
def _key(a: int, b: int) -> np.uint64:
    """Well mixed, different for each pair, and never 0, which marks an empty slot."""
    return np.uint64(min(a, b) << 32 | max(a, b)) * np.uint64(0x9E3779B97F4A7C15)


@njit(cache=True)
def _home(key: np.uint64, mask: int) -> int:
    return int(np.int64(key >> np.uint64(32))) & mask


@njit(cache=True)
def _slot(table: NDArray[np.uint64], key: np.uint64) -> int:
    """Where the key is, or where it would go: a hash set with linear probing."""
    slot = _home(key, len(table) - 1)
    while table[slot] and table[slot] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@njit(cache=True)
def _add(table: NDArray[np.uint64], key: np.uint64) -> None:
    table[_slot(table, key)] = key


@njit(cache=True)
def _remove(table: NDArray[np.uint64], key: np.uint64) -> None:
    """Later keys of the run move back, so that no marker is left behind."""
    mask, gap = len(table) - 1, _slot(table, key)
    slot = (gap + 1) & mask
    while table[slot]:
        if (slot - _home(table[slot], mask)) & mask >= (slot - gap) & mask:
            table[gap], gap = table[slot], slot
        slot = (slot + 1) & mask
    table[gap] = 0
