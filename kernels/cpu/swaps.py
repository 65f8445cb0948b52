"""Rewiring a graph while every node keeps its degree."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import prefetch, random_below
from coexa.kernels.cpu.compiling import inlined, inner, kernel

_BATCH = 32


@kernel()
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
    # A pick is one end of an edge; its other end is at pick ^ 1.
    flat, picks = ends.reshape(-1), np.empty((_BATCH, 2), np.int64)
    for done in range(0, attempts, _BATCH):
        # Nearly every read would miss the cache, so a batch first asks for all that it will need.
        for at in range(_BATCH):
            for side in range(2):
                state, picks[at, side] = random_below(state, 2 * edges)
                prefetch(flat, picks[at, side])
        for at in range(_BATCH):
            for key in _four_keys(flat, picks[at, 0], picks[at, 1]):
                prefetch(table, _home(key, size - 1))
        for at in range(min(_BATCH, attempts - done)):
            first, second = picks[at, 0], picks[at, 1]
            ab, cd, ac, bd = _four_keys(flat, first, second)
            if flat[first] == flat[second] or flat[first ^ 1] == flat[second ^ 1]:
                continue
            if table[_slot(table, ac)] or table[_slot(table, bd)]:
                continue
            if not enough:
                return
            _remove(table, ab)
            _remove(table, cd)
            _add(table, ac)
            _add(table, bd)
            flat[first ^ 1], flat[second] = flat[second], flat[first ^ 1]
            enough -= 1


@inlined
def _four_keys(flat: NDArray[np.int32], first: int, second: int) -> tuple[np.uint64, ...]:
    a, b, c, d = flat[first], flat[first ^ 1], flat[second], flat[second ^ 1]
    return _key(a, b), _key(c, d), _key(a, c), _key(b, d)


@inner()
def _key(a: int, b: int) -> np.uint64:
    """Well mixed, different for each pair, and never 0, which marks an empty slot."""
    return np.uint64(min(a, b) << 32 | max(a, b)) * np.uint64(0x9E3779B97F4A7C15)


@inner()
def _home(key: np.uint64, mask: int) -> int:
    return int(np.int64(key >> np.uint64(32))) & mask


@inner()
def _slot(table: NDArray[np.uint64], key: np.uint64) -> int:
    """Where the key is, or where it would go: a hash set with linear probing."""
    slot = _home(key, len(table) - 1)
    while table[slot] and table[slot] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inner()
def _add(table: NDArray[np.uint64], key: np.uint64) -> None:
    table[_slot(table, key)] = key


@inner()
def _remove(table: NDArray[np.uint64], key: np.uint64) -> None:
    """Later keys of the run move back, so that no marker is left behind."""
    mask, gap = len(table) - 1, _slot(table, key)
    slot = (gap + 1) & mask
    while table[slot]:
        if (slot - _home(table[slot], mask)) & mask >= (slot - gap) & mask:
            table[gap], gap = table[slot], slot
        slot = (slot + 1) & mask
    table[gap] = 0
