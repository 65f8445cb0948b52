"""Float32 correlations of one tile, with their slack: BLAS products and a numba epilogue."""

from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from coexa.kernels.pairs import TILE

Array = NDArray[Any]

EMPTY, COMPLETE, GAPPY = 0, 1, 2  # what a band is like in an experiment
ROUNDING = 2.0**-24


@njit(nogil=True, cache=True, error_model="numpy")
def standardise(values: Array, rows: Array, z: Array, first: int, state: Array) -> None:
    """Centre each gene, scale it to unit length and write it to z[band, first:, gene in band].

    z is NaN where a value is missing, and throughout a gene that is absent or constant.
    """
    samples = values.shape[1]
    shifted = np.empty(samples)
    for gene in range(len(rows)):
        row = rows[gene]
        origin, span, count = np.nan, 0.0, 0
        for s in range(samples if row >= 0 else 0):
            origin = values[row, s] if count == 0 else origin
            shifted[s] = values[row, s] - origin  # exact for nearly constant genes
            if not np.isnan(shifted[s]):
                span, count = max(span, abs(shifted[s])), count + 1
        if span == 0:
            continue
        total = squares = 0.0
        for s in range(samples):
            shifted[s] /= span
            if not np.isnan(shifted[s]):
                total, squares = total + shifted[s], squares + shifted[s] ** 2
        mean, scale = total / count, 1 / np.sqrt(squares - total * total / count)
        for s in range(samples):
            z[gene // TILE, first + s, gene % TILE] = (shifted[s] - mean) * scale
        state[gene // TILE] = max(state[gene // TILE], COMPLETE if count == samples else GAPPY)


@njit(nogil=True, cache=True)
def multiply(a: Array, b: Array, out: Array) -> None:
    """The one call of BLAS: out = a'b."""
    np.dot(a.T, b, out)


@njit(nogil=True, cache=True)
def complete_slack(samples: int) -> np.float32:
    """A product of unit vectors rounds once a sample, and once for each input and threshold."""
    return np.float32((samples + 5) * ROUNDING * 1.01)


@njit(nogil=True, cache=True, error_model="numpy", fastmath={"contract"})
def correlate_gappy(
    za: Array, zb: Array, r: Array, slack: Array, shared: Array, parts: Array, sums: Array
) -> None:
    """Pairwise-complete r of two bands. Where it may be undefined, r is 0 and slack infinite.

    `parts` (4, samples, TILE) and `sums` (8, TILE) are scratch.
    """
    samples = len(za)
    x, x_squared, y, y_seen = (
        parts[0, :samples],
        parts[1, :samples],
        parts[2, :samples],
        parts[3, :samples],
    )
    zero, one = np.float32(0), np.float32(1)
    x_count, y_count, y_sum, y_squares = sums[0], sums[1], sums[2], sums[3]
    for g in range(TILE):
        x_count[g] = y_count[g] = 0
    for s in range(samples):
        for g in range(TILE):
            has_x = not np.isnan(za[s, g])
            x[s, g] = za[s, g] if has_x else zero
            x_squared[s, g] = x[s, g] * x[s, g]
            x_count[g] += one if has_x else zero
        for g in range(TILE):
            y_seen[s, g] = zero if np.isnan(zb[s, g]) else one
            y[s, g] = zero if np.isnan(zb[s, g]) else zb[s, g]
            y_count[g] += y_seen[s, g]
    multiply(x, y, r)
    multiply(x, y_seen, slack)
    multiply(x_squared, y_seen, shared)

    rounding = np.float32(3.3 * (samples + 5) * ROUNDING)
    count = sums[4]
    chosen = np.empty(samples + 1, np.uint32)
    for a in range(TILE):
        # y's sums over x's samples: add those, or if it is less work take the rest from the whole.
        subtract = 2 * x_count[a] > samples
        whole, sign = (one, -one) if subtract else (zero, one)
        for b in range(TILE):
            y_sum[b], y_squares[b], count[b] = zero, whole, whole * y_count[b]
        taken = 0
        for s in range(samples):
            chosen[taken] = s
            taken += np.isnan(za[s, a]) == subtract
        for t in range(taken):
            at = chosen[t]
            for b in range(TILE):
                y_sum[b] += sign * y[at, b]
                y_squares[b] += sign * y[at, b] * y[at, b]
                count[b] += sign * y_seen[at, b]
        for b in range(TILE):
            n, x_sum, x_size = count[b], slack[a, b], count[b] * shared[a, b]
            x_spread = x_size - x_sum * x_sum
            y_spread = n * y_squares[b] - y_sum[b] * y_sum[b]
            y_size = y_count[b] if subtract else n * y_squares[b]
            inverse = one / np.sqrt(x_spread * y_spread)
            # Each spread has lost size / spread times the rounding to cancellation.
            error = rounding * (x_size * y_spread + y_size * x_spread) * inverse * inverse
            sound = (min(x_spread, y_spread) > np.float32(1e-12)) & (error < np.float32(0.05))
            r[a, b] = (n * r[a, b] - x_sum * y_sum[b]) * inverse if sound else zero
            slack[a, b] = error if sound else np.float32(np.inf)
            shared[a, b] = n


@njit(nogil=True, cache=True)
def drop_lower_triangle(r: Array) -> None:
    """In a band's tile with itself, keep each pair once."""
    for a in range(TILE):
        for b in range(a + 1):
            r[a, b] = np.nan
