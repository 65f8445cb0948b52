"""Exact Benjamini-Hochberg counts of one experiment, with no p-value matrix and no full sort.

A sample of the pairs suggests a narrow bracket of p-values for the BH cutoff. One sweep then
counts the pairs on either side of it, lists those inside for float64, and takes a histogram that
proves that no larger cutoff exists. The guess affects only the time: if it was wrong, the bracket
moves and the sweep is repeated.
"""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.engine.compute import Result
from coexa.engine.network.significance import (
    ALPHA,
    bh_count_between,
    critical_r,
    p_values,
)
from coexa.engine.network.sweeper import Sweeper, triangle
from coexa.kernels.pairs import (
    TALLY_BINS,
    Bracket,
    Counts,
    Floats,
    Pairs,
    Panel,
    Placed,
    Tally,
    bands_for,
)

_SIGMAS = 3  # half the bracket's width, in sampling errors
_BIN_EDGES = (np.arange(TALLY_BINS + 1) / TALLY_BINS) ** 2


class Calibration(NamedTuple):
    """All that the network needs to know of an experiment's p-values."""

    tested: int
    significant: int

    @property
    def cutoff(self) -> float:
        """Half way across the gap that BH leaves after the last significant p-value."""
        return ALPHA * (self.significant + 0.5) / max(self.tested, 1)


class _Census(NamedTuple):
    """A sweep after its listed pairs were settled in float64."""

    tested: int
    above: int
    near: int  # between the floor and the bracket, yet not in the histogram
    histogram: Counts
    strengths: Floats  # of the pairs inside the bracket
    shared: NDArray[np.int32]


def calibrate(
    values: Placed,
    kept: NDArray[np.bool_],
    gappy: NDArray[np.bool_],
    centred: bool,
    sweeper: Sweeper,
) -> Calibration:
    """Test all pairs of the `kept` rows of `values`. `gappy` marks those of them with gaps."""
    genes, samples = int(np.count_nonzero(kept)), values.shape[1]
    if genes < 2:
        return Calibration(0, 0)
    shuffled = _shuffle(len(values))
    rows = shuffled[kept[shuffled]]
    with_gaps = int(np.count_nonzero(gappy))
    panel = sweeper.kernels([values], rows[None], with_gaps > 0, centred)
    bottom, top = guess_bracket(panel, genes, samples, sweeper)
    if 0 < with_gaps < 0.7 * genes:  # or too few tiles would be complete
        panel = sweeper.kernels(
            [values], rows[None, np.argsort(gappy[rows], kind="stable")], True, centred
        )

    ceiling, width = ALPHA, 1.1  # the cutoff is known not to exceed the ceiling
    while True:
        bracket = Bracket(*(critical_r(p, samples) for p in (ceiling, top, bottom)))
        census = _take_census(panel, triangle(bands_for(genes)), bracket, sweeper)
        if not census.tested:
            return Calibration(0, 0)
        reach = _largest_possible_cutoff(census, bracket, top) if top < ceiling else top
        if reach > top:
            top = ceiling = min(reach, ceiling)
            bottom = max(bottom, top / width)
            continue
        significant = bh_count_between(
            bottom, top, census.strengths, census.shared, census.above, census.tested
        )
        cutoff = ALPHA * significant / census.tested
        if cutoff >= bottom or not significant:
            return Calibration(census.tested, significant)
        top = ceiling = cutoff
        bottom, width = top / width if significant > 1000 else 0.0, width**2


def guess_bracket(panel: Panel, genes: int, samples: int, sweeper: Sweeper) -> tuple[float, float]:
    """Two p-values that very likely enclose the BH cutoff, from a panel in random order."""
    # Every band takes part equally often, which cancels the differences between genes.
    bands = bands_for(genes)
    first = np.tile(np.arange(bands, dtype=np.int32), max(1, int(bands * panel.PILOT_SHARE / 2)))
    second = (first + 1 + np.arange(len(first), dtype=np.int32) // bands) % bands
    tiles = np.stack([np.minimum(first, second), np.maximum(first, second)], axis=1)
    tiles = tiles[:1] if bands == 2 else tiles

    least_p = ALPHA / genes**2
    strongest = critical_r(least_p, samples)
    bracket = Bracket(critical_r(ALPHA, samples), strongest, strongest)
    histogram, sides = _tally(panel, tiles, bracket, sweeper, lambda t: (t.below, t.above))
    below, above = np.sum(sides, axis=0).tolist()
    tested = below + above
    shared, edges = _bin_p_values(histogram, bracket)

    log_p = np.linspace(np.log(least_p), np.log(ALPHA), 400)
    counts = np.full(len(log_p), float(above))
    # Counts grow nearly as a power of p, so logarithms interpolate well.
    log_counts = np.log1p(np.cumsum(histogram[shared], axis=1))
    for log_edges, row in zip(np.log(edges[:, 1:] + 1e-300), log_counts, strict=True):
        counts += np.expm1(np.interp(log_p, log_edges, row, left=0))

    def cutoff(counts: Floats) -> float:
        excess = np.log(np.maximum(ALPHA * counts / max(tested, 1), 1e-300)) - log_p
        passing = np.flatnonzero(excess >= 0)
        if not len(passing) or passing[-1] == len(log_p) - 1:
            return ALPHA if len(passing) else 0.0
        falling = slice(passing[-1], passing[-1] + 2)
        return float(np.exp(np.interp(0, -excess[falling], log_p[falling])))

    error = _SIGMAS * np.sqrt(counts * (1 - panel.PILOT_SHARE)) + 2e-4 * counts + 2 * _SIGMAS
    return min(cutoff(counts - error), ALPHA / 1.001), cutoff(counts + error)


@lru_cache(maxsize=8)
def _shuffle(size: int) -> NDArray[np.int32]:
    # An unusual seed: simulated data often plants its modules by the permutation of seed 0.
    return np.random.default_rng(20090903).permutation(size).astype(np.int32)


def _tally(
    panel: Panel,
    tiles: Pairs,
    bracket: Bracket,
    sweeper: Sweeper,
    settle: Callable[[Tally], Result],
) -> tuple[Counts, list[Result]]:
    """Histograms are added up as they come: with thousands of samples, each takes megabytes."""
    histogram, adding = np.zeros((len(bracket.low), TALLY_BINS), np.int64), threading.Lock()

    def add(tally: Tally) -> Result:
        with adding:
            np.add(histogram, tally.histogram, out=histogram)
        return settle(tally)

    samples = len(bracket.low) - 1
    return histogram, sweeper.sweep(
        tiles, samples, lambda lot, room: panel.tally(lot, bracket, room), add
    )


def _take_census(panel: Panel, tiles: Pairs, bracket: Bracket, sweeper: Sweeper) -> _Census:
    def settle(tally: Tally) -> tuple[int, int, int, Floats, NDArray[np.int32]]:
        r, shared = panel.correlations(tally.listed)
        strengths = np.abs(r)
        floor, low, high = (table.take(shared) for table in bracket)
        over, reaching = strengths > high, strengths >= low
        inside = reaching & ~over
        tested = tally.below + tally.above + int(np.count_nonzero(~np.isnan(strengths + low)))
        above = tally.above + int(np.count_nonzero(over))
        near = int(np.count_nonzero(~reaching & (strengths >= floor)))
        return tested, above, near, strengths[inside], shared[inside]

    histogram, parts = _tally(panel, tiles, bracket, sweeper, settle)
    tested, above, near, strengths, shared = zip(*parts, strict=True)
    return _Census(
        sum(tested),
        sum(above),
        sum(near),
        histogram,
        np.concatenate(strengths),
        np.concatenate(shared),
    )


def _largest_possible_cutoff(census: _Census, bracket: Bracket, top: float) -> float:
    """The BH cutoff if every pair had the smallest p-value that it could, and none under `top`."""
    shared, edges = _bin_p_values(census.histogram, bracket, margin=5e-7)
    p = np.append(top, np.maximum(edges[:, :-1], top))
    counts = np.append(census.above + len(census.strengths) + census.near, census.histogram[shared])
    order = np.argsort(p)
    cutoffs = ALPHA * np.cumsum(counts[order]) / census.tested
    return float(cutoffs[p[order] <= cutoffs].max(initial=0))


def _bin_p_values(
    histogram: Counts, bracket: Bracket, margin: float = 0
) -> tuple[NDArray[np.intp], Floats]:
    """The shared counts that occur, and for each the rising p-values at its bins' edges."""
    shared = np.flatnonzero(histogram.any(axis=1))
    low, span = bracket.low[shared, None], bracket.span[shared, None]
    return shared, p_values(low - span * _BIN_EDGES + margin, shared[:, None])
