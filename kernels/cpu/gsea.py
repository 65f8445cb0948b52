"""The running sums of preranked GSEA. Weights are absolute values, in the order of the ranking."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import ONE, bit, popcount, random_below
from coexa.kernels.cpu.compiling import kernel
from coexa.kernels.cpu.lanes import filler, larger, loader, smaller, store, where

# Null scores this close are tied: they are in float32.
TIE = 1e-5
LANES = 16
_ROUNDING = 1e-14
_load, _filled = loader(LANES), filler(LANES)


@kernel()
def enrichment_scores(
    weights: NDArray[np.float64],
    starts: NDArray[np.int64],
    places: NDArray[np.int64],
    scores: NDArray[np.float64],
    peaks: NDArray[np.int64],
) -> None:
    """Fill in each set's ES, and the member at which it is reached. NaN if no member has weight.

    Set s stands at the rising `places[starts[s]:starts[s + 1]]` of the ranking.
    """
    for at in range(len(scores)):
        first, end = starts[at], starts[at + 1]
        total = gathered = score = 0.0
        for member in range(first, end):
            total += weights[places[member]]
        peaks[at] = first
        for member in range(first, end if total else first):
            missed = (places[member] - (member - first)) / (len(weights) - (end - first))
            before = gathered / total - missed
            gathered += weights[places[member]]
            for running in (before, gathered / total - missed):
                if abs(running) > abs(score) + _ROUNDING:
                    score, peaks[at] = running, member
        scores[at] = score if total else np.nan


def random_scores(
    weights: NDArray[np.float32], size: int, state: np.uint64, rounds: int
) -> NDArray[np.float32]:
    """Rounds x rankings: the ES of random sets of that size, or NaN for a set with no weight.

    `weights` is places x a multiple of `LANES` rankings. All rankings share the random places, and
    so the cost of drawing and sorting them, and they walk side by side in the lanes of a vector.
    """
    scores = np.empty((rounds, weights.shape[1]), np.float32)
    taken, earlier = np.zeros((2, len(weights) // 64 + 1), np.uint64)
    drawn, places = np.empty((2, size), np.uint32)
    _random_scores(weights, state, taken, earlier, drawn, places, scores)
    return scores


@kernel()
def _random_scores(
    weights: NDArray[np.float32],
    state: np.uint64,
    taken: NDArray[np.uint64],
    earlier: NDArray[np.uint64],
    drawn: NDArray[np.uint32],
    places: NDArray[np.uint32],
    scores: NDArray[np.float32],
) -> None:
    genes, size = len(weights), len(places)
    miss = np.float32(1 / (genes - size))
    for at in range(len(scores)):
        for member in range(size):  # Floyd's sampling
            last = genes - size + member
            state, place = random_below(state, last + 1)
            drawn[member] = last if taken[np.uint64(place >> 6)] & bit(place) else place
            taken[drawn[member] >> 6] |= bit(drawn[member])
        # A sort with no branch to mispredict: a place's rank is the number of bits below its own.
        count = 0
        for word in range(len(taken)):
            earlier[word] = count
            count += popcount(taken[word])
        for member in range(size):
            own = drawn[member]
            places[earlier[own >> 6] + np.uint64(popcount(taken[own >> 6] & (bit(own) - ONE)))] = (
                own
            )
        for word in range(len(taken)):
            taken[word] = 0
        for first in range(0, weights.shape[1], LANES):
            total = gathered = high = low = _filled(0)
            for member in range(size):
                total = total + _load(weights, places[member], first)
            for member in range(size):
                before = gathered - total * (np.float32(places[member] - member) * miss)
                weight = _load(weights, places[member], first)
                gathered = gathered + weight
                low, high = smaller(low, before), larger(high, before + weight)
            # The fall before the first member can equal the rise after the last: the first wins.
            store(scores, at, first, where(high + low > total * TIE, high, low) / total)
