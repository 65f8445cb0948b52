"""The two float32 sweeps over tiles. `coexa.kernels.pairs` says what they return."""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from coexa.kernels.cpu.pairs_tiles import (
    EMPTY,
    GAPPY,
    ROUNDING,
    Array,
    complete_slack,
    correlate_gappy,
    drop_lower_triangle,
    multiply,
)
from coexa.kernels.pairs import SCORE_BINS, TALLY_BINS, TILE

# Multiplying eight bytes of 0 or 1 by this gathers them as the bits of the top byte.
_GATHER_BYTES = np.uint64(0x0102040810204080)


@njit(nogil=True, cache=True, error_model="numpy")
def tally(
    z: Array,
    state: Array,
    tiles: Array,
    bracket: Array,
    listed: Array,
    histogram: Array,
    tile: Array,
    parts: Array,
    sums: Array,
    flag_words: Array,
    flags: Array,
) -> tuple[int, int, int]:
    """Returns the listed, tested and above. `flags` is `flag_words` seen as TILE bytes."""
    samples = z.shape[1]
    r, slack, shared = tile[0], tile[1], tile[2]
    row_floor, row_high, row_slack, row_shared = sums[4], sums[5], sums[6], sums[7]
    found = tested = above = 0
    for t in range(len(tiles)):
        first, second = tiles[t, 0], tiles[t, 1]
        if min(state[first], state[second]) == EMPTY:
            continue
        gappy = max(state[first], state[second]) == GAPPY
        if gappy:
            correlate_gappy(z[first], z[second], r, slack, shared, parts, sums)
        else:
            multiply(z[first], z[second], r)
            for b in range(TILE):
                row_floor[b], row_high[b] = bracket[samples, 0], bracket[samples, 2]
                row_slack[b], row_shared[b] = complete_slack(samples), samples
        if first == second:
            drop_lower_triangle(r)
        for a in range(TILE):
            for b in range(TILE if gappy else 0):
                n = np.uint32(shared[a, b])
                row_floor[b], row_high[b] = bracket[n, 0], bracket[n, 2]
                row_slack[b], row_shared[b] = slack[a, b], shared[a, b]
            row_tested = row_above = np.int32(0)
            for b in range(TILE):
                strength = abs(r[a, b])
                over = strength - row_slack[b] > row_high[b]
                row_tested = np.int32(row_tested + (not np.isnan(strength + row_high[b])))
                row_above = np.int32(row_above + over)
                flags[b] = (strength + row_slack[b] >= row_floor[b]) & (not over)
            tested, above = tested + int(row_tested), above + int(row_above)
            # Visiting the flagged pairs by their bits spares a mispredicted branch for each.
            for half in range(TILE // 64):
                bits = np.uint64(0)
                for word in range(8):
                    gathered = (flag_words[8 * half + word] * _GATHER_BYTES) >> np.uint64(56)
                    bits |= gathered << np.uint64(8 * word)
                while bits:
                    at = np.uint64(64 * half) + trailing_zeros(bits)  # type: ignore[call-arg]
                    bits &= bits - np.uint64(1)
                    n = np.uint32(row_shared[at])
                    distance = bracket[n, 1] - (abs(r[a, at]) + row_slack[at])
                    if distance > 0:
                        cell = np.uint32(np.sqrt(abs(distance * bracket[n, 3])))
                        histogram[n, min(cell, np.uint32(TALLY_BINS - 1))] += 1
                        continue
                    if found < len(listed):
                        listed[found, 0], listed[found, 1] = first * TILE + a, second * TILE + at
                    found += 1
    return found, tested, above


@njit(nogil=True, cache=True)
def _strength(r: np.float32, sign: int) -> np.float32:
    return np.float32(sign) * r if sign else abs(r)


@njit(nogil=True, cache=True)
def _vote(margin: np.float32, slack: np.float32, weight: np.float32) -> np.float32:
    """Doubt is an infinite vote, which outlasts the sum."""
    return weight if margin > slack else np.float32(np.inf) if margin >= -slack else np.float32(0)


@njit(nogil=True, cache=True, error_model="numpy")
def screen(
    z: Array,
    state: Array,
    firsts: Array,
    present: Array,
    tiles: Array,
    critical: Array,
    weights: Array,
    sign: int,
    min_held: int,
    min_hits: int,
    min_score: float,
    listed: Array,
    histogram: Array,
    best: Array,
    tile: Array,
    parts: Array,
    sums: Array,
) -> int:
    """Returns the number listed."""
    r, slack, shared, gained = tile[0], tile[1], tile[2], tile[3]
    hits = np.empty((TILE, TILE), np.uint16)
    weighted = np.empty((len(weights), TILE), np.float32)
    least = sums[5]
    rounding = (2 * len(weights) + 6) * ROUNDING
    found = 0
    for t in range(len(tiles)):
        first, second = tiles[t, 0], tiles[t, 1]
        for a in range(TILE):
            for b in range(TILE):
                gained[a, b], hits[a, b] = 0, 0
        for k in range(len(weights)):
            weight, table = weights[k], np.uint64(firsts[k] + k)
            for a in range(TILE):
                weighted[k, a] = weight * present[first, k, a]
            if min(state[k, first], state[k, second]) == EMPTY:
                continue
            za, zb = z[first, firsts[k] : firsts[k + 1]], z[second, firsts[k] : firsts[k + 1]]
            if max(state[k, first], state[k, second]) == GAPPY:
                correlate_gappy(za, zb, r, slack, shared, parts, sums)
                for a in range(TILE):
                    for b in range(TILE):
                        least[b] = critical[table + np.uint32(shared[a, b])]
                    for b in range(TILE):
                        margin = _strength(r[a, b], sign) - least[b]
                        gained[a, b] += _vote(margin, slack[a, b], weight)
                        hits[a, b] += margin > 0
            else:
                multiply(za, zb, r)
                threshold, error = critical[table + np.uint64(len(za))], complete_slack(len(za))
                for a in range(TILE):
                    for b in range(TILE):
                        margin = _strength(r[a, b], sign) - threshold
                        gained[a, b] += _vote(margin, error, weight)
                        hits[a, b] += margin > 0

        possible, held = slack, shared
        multiply(weighted, present[second], possible)
        multiply(present[first], present[second], held)
        if first == second:
            drop_lower_triangle(held)
        for a in range(TILE):
            for b in range(TILE):
                if not held[a, b] >= min_held:
                    continue
                i, j = first * TILE + a, second * TILE + b
                score = gained[a, b] / max(possible[a, b], np.float32(1e-30))
                least_score, most_score = (
                    min(score, 2) * (1 - rounding),
                    min(score, 2) * (1 + rounding),
                )
                cell = np.int64(np.ceil(least_score * SCORE_BINS))
                supported = hits[a, b] >= min_hits
                if (
                    (score > 2)
                    | (min(most_score, 1) * SCORE_BINS > cell)
                    | (supported & (most_score > min_score))
                ):
                    if found < len(listed):
                        listed[found, 0], listed[found, 1] = i, j
                    found += 1
                else:
                    histogram[np.int64(supported), cell] += 1
                    best[i], best[j] = (
                        max(best[i], cell * supported),
                        max(best[j], cell * supported),
                    )
    return found
