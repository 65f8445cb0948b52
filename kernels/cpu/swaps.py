"""Rewiring a graph while every node keeps its degree."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import GOLDEN_RATIO, prefetch, random_below
from coexa.kernels.cpu.compiling import inner, kernel

_AHEAD = 16


def swap_edges(ends: NDArray[np.int32], attempts: int, enough: int, state: np.uint64) -> None:
    """Rewire `ends` (edges x 2) in place.

    An attempt turns two random edges a-b and c-d into a-c and b-d, unless that would make a loop
    or repeat an edge. It stops after `attempts`, or when `enough` have succeeded.
    """
    table = np.zeros(1 << (8 * len(ends)).bit_length(), np.uint64)
    # Until the first picks have their turn, one edge is tried with itself, which fails.
    if len(ends):
        _swap(ends.reshape(-1), attempts, enough, state, table, np.zeros((_AHEAD, 2), np.int64))


@kernel()
def _swap(
    ends: NDArray[np.int32],
    attempts: int,
    enough: int,
    state: np.uint64,
    table: NDArray[np.uint64],
    picks: NDArray[np.int64],
) -> None:
    """A pick is one end of an edge, whose other end is at pick ^ 1. `table` is a set of edges."""
    for end in range(0, len(ends), 2):
        key = _key(ends[end], ends[end + 1])
        table[_slot(table, key)] = key
    for now in range(-_AHEAD, attempts):
        # Nearly every read would miss the cache. So an attempt is drawn well ahead, and asks for
        # its edges, and half way to its turn for their slots.
        near, here = (now + _AHEAD // 2) % _AHEAD, now % _AHEAD
        first, second = picks[near, 0], picks[near, 1]
        a, b, c, d = ends[first], ends[first ^ 1], ends[second], ends[second ^ 1]
        for key in (_key(a, b), _key(c, d), _key(a, c), _key(b, d)):
            prefetch(table, _home(table, key))
        first, second = picks[here, 0], picks[here, 1]
        for side in range(2):
            state, picks[here, side] = random_below(state, len(ends))
            prefetch(ends, picks[here, side])
        if not enough:
            return

        a, b, c, d = ends[first], ends[first ^ 1], ends[second], ends[second ^ 1]
        ac, bd = _key(a, c), _key(b, d)
        for_ac, for_bd = _slot(table, ac), _slot(table, bd)
        if a == c or b == d or table[for_ac] | table[for_bd]:
            continue
        table[for_ac] = ac
        table[_slot(table, bd) if for_bd == for_ac else for_bd] = bd
        _remove(table, _key(a, b))
        _remove(table, _key(c, d))
        ends[first ^ 1], ends[second] = c, b
        enough -= 1


@inner()
def _key(a: int, b: int) -> np.uint64:
    """Well mixed, different for each pair, and never 0, which marks an empty slot."""
    return np.uint64(a << 32 | b if a < b else b << 32 | a) * GOLDEN_RATIO


@inner()
def _home(table: NDArray[np.uint64], key: np.uint64) -> np.int64:
    return np.int64(key >> 32) & (len(table) - 1)


@inner()
def _slot(table: NDArray[np.uint64], key: np.uint64) -> np.int64:
    """Where the key is, or where it would go: a hash set with linear probing."""
    slot = _home(table, key)
    while table[slot] and table[slot] != key:
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inner()
def _remove(table: NDArray[np.uint64], key: np.uint64) -> None:
    """Later keys of the run move back, so that no marker is left behind."""
    mask, gap = len(table) - 1, _slot(table, key)
    slot = (gap + 1) & mask
    while table[slot]:
        if (slot - _home(table, table[slot])) & mask >= (slot - gap) & mask:
            table[gap], gap = table[slot], slot
        slot = (slot + 1) & mask
    table[gap] = 0
