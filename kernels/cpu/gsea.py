"""The running sums of preranked GSEA. Weights are absolute values, in the order of the ranking."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import ONE, bit, lowest_bit, random_below
from coexa.kernels.cpu.compiling import kernel
from coexa.kernels.cpu.lanes import filler, larger, loader, smaller, store, where

# A null score this close to the real one is a tie: the null is in float32.
_TIE = 1e-5
_ROUNDING = 1e-14
LANES = 16
_load, _filled = loader(LANES), filler(LANES)


@kernel()
def enrichment_scores(
    weights: NDArray[np.float64], starts: NDArray[np.int64], places: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Each set's ES, and the member at which it is reached. NaN if no member has any weight.

    Set s stands at the rising `places[starts[s]:starts[s + 1]]` of the ranking.
    """
    scores, peaks = np.zeros(len(starts) - 1), starts[:-1].copy()
    for at in range(len(scores)):
        first, end = starts[at], starts[at + 1]
        total = gathered = 0.0
        for member in range(first, end):
            total += weights[places[member]]
        if total == 0:
            scores[at] = np.nan
            continue
        for member in range(first, end):
            missed = (places[member] - (member - first)) / (len(weights) - (end - first))
            before = gathered / total - missed
            gathered += weights[places[member]]
            for running in (before, gathered / total - missed):
                if abs(running) > abs(scores[at]) + _ROUNDING:
                    scores[at], peaks[at] = running, member
    return scores, peaks


@kernel()
def random_scores(
    weights: NDArray[np.float32], size: int, state: np.uint64, rounds: int
) -> NDArray[np.float32]:
    """Rounds x rankings: the ES of random sets of that size, or NaN for a set with no weight.

    `weights` is places x a multiple of `LANES` rankings. All rankings share the random places, and
    so the cost of drawing and sorting them, and they walk side by side in the lanes of a vector.
    """
    genes, rankings = weights.shape
    scores = np.empty((rounds, rankings), np.float32)
    taken, places = np.zeros(genes // 64 + 1, np.uint64), np.empty(size, np.uint32)
    miss = np.float32(1 / (genes - size))
    for at in range(rounds):
        for limit in range(genes - size + 1, genes + 1):  # Floyd's sampling
            state, place = random_below(state, limit)
            place = limit - 1 if taken[np.uint64(place >> 6)] & bit(place) else place
            taken[np.uint64(place >> 6)] |= bit(place)
        count = 0
        for word in range(len(taken)):
            bits, taken[word] = taken[word], 0
            while bits:
                places[np.uint64(count)] = 64 * word + lowest_bit(bits)
                count += 1
                bits &= bits - ONE
        for first in range(0, rankings, LANES):
            total = gathered = high = low = _filled(0)
            for member in range(size):
                total = total + _load(weights, places[member], first)
            for member in range(size):
                before = gathered - total * (np.float32(places[member] - member) * miss)
                weight = _load(weights, places[member], first)
                gathered = gathered + weight
                low, high = smaller(low, before), larger(high, before + weight)
            # The fall before the first member can equal the rise after the last: the first wins.
            store(scores, at, first, where(high + low > total * _TIE, high, low) / total)
    return scores


@kernel(error_model="numpy")
def normalise(
    scores: NDArray[np.float64], null: NDArray[np.float32], normalised: NDArray[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One set's NES and p in each ranking, from the result of `random_scores`.

    Each score is divided by the mean size of the null scores of its sign. `normalised` (rankings x
    rounds) receives the null after the same treatment.
    """
    nes, p = np.full(len(scores), np.nan), np.full(len(scores), np.nan)
    for lane in range(len(scores)):
        score = scores[lane]
        above = below = extreme = 0
        high = low = 0.0
        for value in null[:, lane]:
            if not np.isnan(value):
                above += value >= 0
                below += value < 0
                high += max(value, 0.0)
                low -= min(value, 0.0)
                extreme += ((value < 0) == (score < 0)) & (abs(value) >= abs(score) - _TIE)
        up, down = above / high, below / low
        for at in range(len(null)):
            value = null[at, lane]
            normalised[lane, at] = value * (up if value >= 0 else down)
        alike = below if score < 0 else above
        if alike and not np.isnan(score):
            nes[lane], p[lane] = score * (down if score < 0 else up), (1 + extreme) / (1 + alike)
    return nes, p
