"""Float64 correlations of listed pairs, from the values themselves."""

import numpy as np

from coexa.kernels.cpu.compiling import inner, kernel
from coexa.kernels.cpu.pairs_tiles import Array

_CLOSE_CALL = 1e-9


@inner(fastmath=False)
def _deviation(value: float, origin: float, scale: float) -> float:
    """On its own, because only the sums may be reordered (which lets them be vectorised)."""
    return (value - origin) * scale


@inner(error_model="numpy", fastmath={"reassoc", "contract"})
def _correlation(values: Array, x: int, y: int, samples: int, centred: bool) -> tuple[float, int]:
    """r and the shared count of the rows that start at values[x] and values[y]."""
    first = 0
    while first < samples and (np.isnan(values[x + first]) or np.isnan(values[y + first])):
        first += 1
    if first == samples:
        return np.nan, 0
    # Measuring from a shared value leaves little to cancel, and a constant gene exactly zero.
    x_origin, y_origin = (values[x + first], values[y + first]) if centred else (0.0, 0.0)
    x_scale = y_scale = 1.0
    for _ in range(2):
        n, x_sum, y_sum, xx, yy, xy = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for s in range(first, samples):
            dx = _deviation(values[np.uint64(x + s)], x_origin, x_scale)
            dy = _deviation(values[np.uint64(y + s)], y_origin, y_scale)
            both = not (np.isnan(dx) | np.isnan(dy))
            dx, dy = (dx if both else 0.0), (dy if both else 0.0)
            n, x_sum, y_sum = n + both, x_sum + dx, y_sum + dy
            xx, yy, xy = xx + dx * dx, yy + dy * dy, xy + dx * dy
        if min(xx, yy) > 1e-200 and max(xx, yy) < 1e200:
            break
        # The squares may have left float64's range: scale by a power of two and try again.
        x_scale = 2.0**600 if xx <= 1e-200 else 2.0**-600 if xx >= 1e200 else 1.0
        y_scale = 2.0**600 if yy <= 1e-200 else 2.0**-600 if yy >= 1e200 else 1.0
    x_sum, y_sum = (x_sum, y_sum) if centred else (0.0, 0.0)
    spread = np.sqrt(n * xx - x_sum * x_sum) * np.sqrt(n * yy - y_sum * y_sum)
    return (n * xy - x_sum * y_sum) / spread, n


@inner(error_model="numpy", fastmath={"reassoc", "contract"})
def _moments(values: Array, x: int, samples: int, centred: bool) -> tuple[float, float]:
    """A row's mean, and 1 / the length of its deviations: NaN if it has a gap or hardly varies."""
    total = squares = 0.0
    for s in range(samples):
        total += values[np.uint64(x + s)]
    mean = total / samples if centred else 0.0
    for s in range(samples):
        squares += _deviation(values[np.uint64(x + s)], mean, 1.0) ** 2
    is_plain = 1e-200 + 1e-10 * mean**2 < squares < 1e200
    return mean, 1 / np.sqrt(squares) if is_plain else np.nan


@inner(fastmath={"reassoc", "contract"})
def _product(values: Array, x: int, y: int, samples: int, x_mean: float, y_mean: float) -> float:
    total = 0.0
    for s in range(samples):
        dx = _deviation(values[np.uint64(x + s)], x_mean, 1.0)
        total += dx * _deviation(values[np.uint64(y + s)], y_mean, 1.0)
    return total


@kernel()
def correlations(
    values: Array, centred: bool, rows: Array, samples: int, pairs: Array, r: Array, shared: Array
) -> None:
    for p in range(len(pairs)):
        x, y = rows[pairs[p, 0]], rows[pairs[p, 1]]
        r[p], shared[p] = _correlation(values, x * samples, y * samples, samples, centred)


@kernel()
def support(
    values: Array,
    centred: bool,
    starts: Array,
    firsts: Array,
    rows: Array,
    critical: Array,
    weights: Array,
    sign: int,
    pairs: Array,
    experiments: Array,
    sums: Array,
    r_sums: Array,
) -> None:
    moments, measured_in = np.empty((rows.shape[1], 2)), np.full(rows.shape[1], -1)
    # One experiment at a time, so that its values stay in the cache.
    for k in range(len(weights)):
        samples = firsts[k + 1] - firsts[k]
        for p in range(len(pairs)):
            a, b = pairs[p, 0], pairs[p, 1]
            if rows[k, a] < 0 or rows[k, b] < 0:
                continue
            x, y = starts[k] + rows[k, a] * samples, starts[k] + rows[k, b] * samples
            for gene, start in ((a, x), (b, y)):
                if measured_in[gene] != k:
                    moments[gene, 0], moments[gene, 1] = _moments(values, start, samples, centred)
                    measured_in[gene] = k
            # Most pairs need one sum of the six. It rounds otherwise, so it decides no close call.
            r, n = moments[a, 1] * moments[b, 1], samples
            if r > 0:
                r *= _product(values, x, y, samples, moments[a, 0], moments[b, 0])
            if not abs(abs(r) - critical[firsts[k] + k + n]) > _CLOSE_CALL:
                r, n = _correlation(values, x, y, samples, centred)
            least = critical[firsts[k] + k + n]
            experiments[p, 0] += 1
            experiments[p, 1] += r >= least
            experiments[p, 2] += -r >= least
            sums[p, 0] += weights[k] if (sign * r if sign else abs(r)) >= least else 0.0
            sums[p, 1] += weights[k]
            if n >= 3 and abs(r) < 2:  # false for NaN
                r_sums[p, 0] += (n - 1) * r
                r_sums[p, 1] += n - 1
