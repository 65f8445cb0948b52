"""The sweep that scores pairs over all experiments."""

import numpy as np

from coexa.kernels.cpu.compiling import inner, kernel
from coexa.kernels.cpu.lanes import bits, magnitude, store, where
from coexa.kernels.cpu.pairs_tiles import (
    DEPTH,
    EMPTY,
    GAPPY,
    LANES,
    Array,
    correlate_gappy,
    drop_lower_triangle,
    full,
    load,
    multiply,
)
from coexa.kernels.pairs import SCORE_BINS, TILE

# After the histogram's cells, one for the pairs to list and one for those that too few hold.
_LISTED = 2 * (SCORE_BINS + 1)
_TOO_FEW = _LISTED + 1
# Neighbours mostly fall in the same cell: each counts in its own copy, so that none waits.
COUNTS_SHAPE = (4, _TOO_FEW + 1)


@kernel(error_model="numpy")
def screen(
    z: Array,
    state: Array,
    centred: bool,
    firsts: Array,
    present: Array,
    tiles: Array,
    critical: Array,
    weights: Array,
    sign: int,
    errors: Array,
    rules: Array,
    listed: Array,
    counts: Array,
    best: Array,
    tile: Array,
    columns: Array,
    order: Array,
    weighted: Array,
) -> int:
    """Returns the number listed. `errors` are each experiment's slack in complete tiles.

    `rules` are min_held, min_hits, min_score and the relative rounding of a score. Doubtful votes
    are added up apart, as among many experiments one seldom moves a score to another cell.
    """
    r, slack, shared = tile[0], tile[1], tile[2]
    gained, recent, doubt, hits = tile[3], tile[4], tile[5], tile[6]
    cells, reached = np.empty(TILE, np.uint32), np.empty(TILE, np.int32)
    found = 0
    for t in range(len(tiles)):
        first, second = tiles[t, 0], tiles[t, 1]
        for a in range(TILE):
            for b in range(TILE):
                gained[a, b] = recent[a, b] = doubt[a, b] = hits[a, b] = 0
        for k in range(len(weights)):
            weight, table = weights[k], np.uint64(firsts[k] + k)
            x, y = z[first, firsts[k] : firsts[k + 1]], z[second, firsts[k] : firsts[k + 1]]
            if k and k % DEPTH == 0:
                for a in range(TILE):
                    for b in range(0, TILE, LANES):
                        store(gained, a, b, load(gained, a, b) + load(recent, a, b))
                        store(recent, a, b, full(0))
            for b in range(0, TILE, LANES):
                store(weighted, k, b, load(present[first], k, b) * weight)
            if min(state[k, first], state[k, second]) == EMPTY:
                continue
            gappy = max(state[k, first], state[k, second]) == GAPPY
            if gappy:
                correlate_gappy(x, y, centred, order, columns, r, slack, shared)
                for a in range(TILE):
                    for b in range(TILE):
                        shared[a, b] = critical[table + np.uint32(shared[a, b])]
            else:
                multiply(x, y, r)
            least, error = full(critical[table + np.uint64(len(x))]), full(errors[k])
            at_most = 1.01 * weight + 1e-9  # covers rounding, and shows doubt at a weight of 0
            for a in range(TILE):
                for b in range(0, TILE, LANES):
                    if gappy:
                        least, error = load(shared, a, b), load(slack, a, b)
                    margin = (load(r, a, b) * sign if sign else magnitude(load(r, a, b))) - least
                    hit, unsure = margin > error, error >= magnitude(margin)
                    store(recent, a, b, load(recent, a, b) + where(hit, weight, 0))
                    store(hits, a, b, load(hits, a, b) + where(hit, 1, 0))
                    if bits(unsure):
                        store(doubt, a, b, load(doubt, a, b) + where(unsure, at_most, 0))

        possible, held = slack, shared
        multiply(weighted, present[second], possible)
        multiply(present[first], present[second], held)
        if first == second:
            drop_lower_triangle(held)
        for b in range(TILE):
            reached[b] = 0
        for a in range(TILE):
            i = first * TILE + a
            highest = _place_row(tile, a, rules, cells, reached)
            for b in range(TILE):
                counts[b % COUNTS_SHAPE[0], cells[b]] += 1
            if highest:
                best[i] = max(best[i], highest)
            for b in range(TILE):
                if cells[b] == _LISTED:
                    if found < len(listed):
                        listed[found, 0], listed[found, 1] = i, second * TILE + b
                    found += 1
        for b in range(TILE):
            if reached[b]:
                best[second * TILE + b] = max(best[second * TILE + b], reached[b])
    return found


@inner(error_model="numpy")
def _place_row(tile: Array, a: int, rules: Array, cells: Array, reached: Array) -> np.int32:
    """Fill in `cells`, raise each column's `reached`, and return the row's. It is vectorised."""
    possible, held = tile[1, a], tile[2, a]
    gained, recent, doubt, hits = tile[3, a], tile[4, a], tile[5, a], tile[6, a]
    min_held, min_hits, min_score, rounding = rules[0], rules[1], rules[2], rules[3]
    one, bins, highest = np.float32(1), np.float32(SCORE_BINS), np.int32(0)
    for b in range(TILE):
        sure, share = gained[b] + recent[b], one / max(possible[b], np.float32(1e-20))
        most = (sure + doubt[b]) * share * (one + rounding)
        cell, supported = np.ceil(sure * share * (one - rounding) * bins), hits[b] >= min_hits
        may_change = most > min_score if supported else doubt[b] > 0
        doubtful = may_change | (min(most, one) * bins > cell)
        counted = (held[b] >= min_held) & ~doubtful
        own = np.int32(cell if counted & supported else np.float32(0))
        highest, reached[b] = max(highest, own), max(reached[b], own)
        other = np.float32(_LISTED) if held[b] >= min_held else np.float32(_TOO_FEW)
        cell = cell + bins + one if supported else cell
        cells[b] = np.int32(cell if counted else other)
    return highest
