"""What coexa's network is timed against, on NumPy and SciPy or on their CuPy twins.

`DirectNetwork` is the paper's direct method in float64: the whole correlation matrix, a p-value for
every pair, and one sort an experiment. `screened_count` is the strongest plain-array way to one
experiment's BH count: in tiles, with p-values only of pairs that pass alpha uncorrected.
"""

from types import ModuleType
from typing import Any

import numpy as np
import scipy.special

Array = Any  # NumPy's or CuPy's

ALPHA, MIN_SHARED = 0.05, 5
TIE = 1e-12  # a score this close to the threshold does not exceed it


def centre(x: Array, xp: ModuleType) -> Array:
    """Rows with mean 0 and range 1; NaN where constant. Safe for tiny or nearly constant rows."""
    span = xp.nanmax(x, axis=1, keepdims=True) - xp.nanmin(x, axis=1, keepdims=True)
    x = (x - xp.nanmean(x, axis=1, keepdims=True)) / xp.where(span > 0, span, xp.nan)
    return x - xp.nanmean(x, axis=1, keepdims=True)  # the first mean was rounded


def pair_correlations(x: Array, i: Array, j: Array, xp: ModuleType) -> tuple[Array, Array]:
    """Two-pass r (NaN where a gene is constant) and shared counts of listed pairs, in batches."""
    r, n = xp.empty(len(i)), xp.empty(len(i))
    step = max(1, (1 << 22) // x.shape[1])
    for start in range(0, len(i), step):
        part = slice(start, start + step)
        a, b = x[i[part]], x[j[part]]
        both = ~(xp.isnan(a) | xp.isnan(b))
        n[part] = both.sum(axis=1)
        a, b = _centred_on(both, a, xp), _centred_on(both, b, xp)
        r[part] = (a * b).sum(axis=1) / xp.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    return r, n


def _centred_on(both: Array, v: Array, xp: ModuleType) -> Array:
    # Subtracting a shared value first makes a constant gene exactly zero.
    v = xp.where(both, v - v[xp.arange(len(v)), both.argmax(axis=1)][:, None], 0)
    v /= xp.abs(v).max(axis=1, keepdims=True)
    return xp.where(both, v - (v.sum(axis=1) / both.sum(axis=1))[:, None], 0)


def expressed(x: Array) -> Array:
    """Genes whose largest value exceeds the experiment's lower quartile."""
    return np.where(np.isnan(x), -np.inf, x).max(axis=1) > np.nanquantile(x, 0.25)


def correlations(x: Array, xp: ModuleType) -> tuple[Array, Array]:
    """Pairwise-complete Pearson r (NaN where a gene is constant) and the shared counts."""
    seen = ~xp.isnan(x)
    raw, x = x, xp.where(seen, centre(x, xp), 0)
    if seen.all():
        z = x / xp.sqrt((x * x).sum(axis=1, keepdims=True))
        return z @ z.T, xp.broadcast_to(xp.float64(x.shape[1]) * xp.ones(1), (len(x), len(x)))
    seen = seen.astype(xp.float64)
    n, total, squares = seen @ seen.T, x @ seen.T, (x * x) @ seen.T
    spread = squares - total * total / n
    r = (x @ x.T - total * total.T / n) / xp.sqrt(spread * spread.T)
    shaky = spread <= 1e-4 * squares + 1e-20  # the one-pass sums cancelled
    i, j = xp.nonzero(xp.triu(shaky | shaky.T))
    r[i, j] = r[j, i] = pair_correlations(raw, i, j, xp)[0]
    return r, n


def significant(
    x: Array, xp: ModuleType = np, special: ModuleType = scipy.special
) -> tuple[Array, int]:
    """Return the upper-triangular matrix of BH-significant pairs and the number tested."""
    with np.errstate(all="ignore"):
        r, n = correlations(xp.asarray(x), xp)
    tested = xp.triu((n >= MIN_SHARED) & ~xp.isnan(r), 1)
    r, n = r[tested], n[tested]
    p = special.betainc((n - 2) / 2, 0.5, xp.clip(1 - r * r, 0, 1))
    ordered = xp.sort(p)
    passing = xp.flatnonzero(ordered <= ALPHA * xp.arange(1, len(p) + 1) / len(p))
    result = xp.zeros_like(tested)
    if len(passing):
        result[tested] = p <= ordered[passing[-1]]
    return result, len(p)


class DirectNetwork:
    """`counts` has the (genes, tested, significant) of each experiment added."""

    def __init__(self, genes: int, xp: ModuleType = np, special: ModuleType = scipy.special):
        self.xp, self.special = xp, special
        self.gained = xp.zeros((genes, genes))
        self.present: list[Array] = []
        self.weights: list[float] = []
        self.counts: list[tuple[int, int, int]] = []

    def add(self, x: Array) -> None:
        keep = expressed(x)
        hits, tested = significant(x[keep], self.xp, self.special)
        found = int(hits.sum())
        self.counts.append((int(keep.sum()), tested, found))
        if found:  # without a significant pair the weight would be infinite
            rows = self.xp.asarray(np.flatnonzero(keep))
            self.weights.append(np.log(tested / found))
            self.present.append(keep)
            self.gained[self.xp.ix_(rows, rows)] += self.weights[-1] * hits

    def edges(self, min_score: float, min_experiments: int) -> tuple[Array, Array, Array]:
        """Rows i < j and their scores, in order of i and then j."""
        present = self.xp.asarray(np.array(self.present, dtype=np.float64))
        with np.errstate(all="ignore"):
            score = self.gained / (present.T * self.xp.asarray(np.array(self.weights)) @ present)
        i, j = self.xp.nonzero((score > min_score + TIE) & (present.T @ present >= min_experiments))
        return i, j, score[i, j]


@np.errstate(all="ignore")
def screened_count(
    x: Array, xp: ModuleType = np, special: ModuleType = scipy.special
) -> tuple[int, int]:
    """Return (tested, significant) for a genes x samples matrix."""
    rows = 128 if xp is np else 2048
    shared = np.arange(x.shape[1] + 1)
    least = xp.asarray(1 - scipy.special.betaincinv(np.maximum(shared - 2, 1) / 2, 0.5, ALPHA))
    x = xp.asarray(x)
    seen = (~xp.isnan(x)).astype(xp.float64)
    complete = bool(seen.all())
    z = xp.nan_to_num(centre(x, xp))
    z /= xp.sqrt((z * z).sum(axis=1, keepdims=True))
    squares, tested, kept = z * z, 0, [xp.empty(0)]
    for start in range(0, len(x), rows):
        a, b = slice(start, start + rows), slice(start, None)
        xy = z[a] @ z[b].T
        if complete:
            r2, n = xy * xy, xp.asarray(x.shape[1])
        else:
            n, sx, sy = seen[a] @ seen[b].T, z[a] @ seen[b].T, seen[a] @ z[b].T
            vx, vy = n * (squares[a] @ seen[b].T) - sx * sx, n * (seen[a] @ squares[b].T) - sy * sy
            r2, n = (n * xy - sx * sy) ** 2 / (vx * vy), n.astype(xp.int32)
            shaky = (vx <= 1e-4 * sx * sx + 1e-20) | (vy <= 1e-4 * sy * sy + 1e-20)
            i, j = xp.nonzero(xp.triu(shaky & (n >= MIN_SHARED), 1))
            r2[i, j] = pair_correlations(x, start + i, start + j, xp)[0] ** 2
        valid = xp.triu(xp.isfinite(r2) & (n >= MIN_SHARED), 1)
        passing = valid & (r2 >= least[n])
        tested += int(valid.sum())
        half_df = ((n if complete else n[passing]) - 2) / 2
        kept.append(special.betainc(half_df, 0.5, xp.clip(1 - r2[passing], 0, 1)))
    p = xp.sort(xp.concatenate(kept))
    below = xp.flatnonzero(p <= ALPHA * xp.arange(1, len(p) + 1) / tested)
    return tested, int(below[-1]) + 1 if len(below) else 0
