"""The sweep that scores pairs over all experiments."""

import numpy as np

from coexa.kernels.cpu.compiling import kernel
from coexa.kernels.cpu.lanes import magnitude, store, where
from coexa.kernels.cpu.pairs_tiles import (
    EMPTY,
    GAPPY,
    LANES,
    ROUNDING,
    Array,
    complete_slack,
    correlate_gappy,
    drop_lower_triangle,
    full,
    load,
    multiply,
)
from coexa.kernels.pairs import SCORE_BINS, TILE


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
    min_held: int,
    min_hits: int,
    min_score: float,
    listed: Array,
    histogram: Array,
    best: Array,
    tile: Array,
    columns: Array,
    order: Array,
    weighted: Array,
) -> int:
    """Returns the number listed."""
    r, slack, shared, gained, hits = tile[0], tile[1], tile[2], tile[3], tile[4]
    rounding = np.float32((2 * len(weights) + 8) * ROUNDING)
    found = 0
    for t in range(len(tiles)):
        first, second = tiles[t, 0], tiles[t, 1]
        for a in range(TILE):
            for b in range(0, TILE, LANES):
                store(gained, a, b, full(0))
                store(hits, a, b, full(0))
        for k in range(len(weights)):
            weight, table = weights[k], np.uint64(firsts[k] + k)
            x, y = z[first, firsts[k] : firsts[k + 1]], z[second, firsts[k] : firsts[k + 1]]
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
            least, error = full(critical[table + np.uint64(len(x))]), full(complete_slack(len(x)))
            for a in range(TILE):
                for b in range(0, TILE, LANES):
                    if gappy:
                        least, error = load(shared, a, b), load(slack, a, b)
                    margin = (load(r, a, b) * sign if sign else magnitude(load(r, a, b))) - least
                    hit = margin + error >= 0
                    # Doubt is an infinite vote, which outlasts the sum.
                    vote = where(margin > error, weight, np.inf)
                    store(gained, a, b, load(gained, a, b) + where(hit, vote, 0))
                    store(hits, a, b, load(hits, a, b) + where(hit, 1, 0))

        possible, held = slack, shared
        multiply(weighted, present[second], possible)
        multiply(present[first], present[second], held)
        if first == second:
            drop_lower_triangle(held)
        for a in range(TILE):
            for b in range(TILE):
                if not held[a, b] >= min_held:
                    continue
                i, j = np.uint64(first * TILE + a), np.uint64(second * TILE + b)
                score = min(gained[a, b] / max(possible[a, b], np.float32(1e-30)), np.float32(2))
                most = score * (1 + rounding)
                cell = np.uint32(np.ceil(score * (1 - rounding) * SCORE_BINS))
                supported = hits[a, b] >= min_hits
                if (
                    (score == 2)
                    | (min(most, 1) * SCORE_BINS > cell)
                    | (supported & (most > min_score))
                ):
                    if found < len(listed):
                        listed[found, 0], listed[found, 1] = i, j
                    found += 1
                else:
                    histogram[np.uint64(supported), cell] += 1
                    reached = np.int32(cell * supported)
                    best[i], best[j] = max(best[i], reached), max(best[j], reached)
    return found
