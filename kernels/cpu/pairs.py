"""`coexa.kernels.pairs.Panel` on the CPU."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu import pairs_exact, pairs_screen, pairs_tally, pairs_tiles
from coexa.kernels.pairs import (
    SCORE_BINS,
    TALLY_BINS,
    TILE,
    Bracket,
    Floats,
    Pairs,
    Screen,
    Support,
    Tally,
    Votes,
    bands_for,
)


class CpuPanel:
    WORK_PER_CALL: ClassVar[int] = 1 << 15
    PILOT_SHARE: ClassVar[float] = 1 / 32

    @staticmethod
    def place(values: Floats) -> Floats:
        return values

    def __init__(self, values: Sequence[Floats], rows: NDArray[np.int32], has_gaps: bool) -> None:
        bands = bands_for(rows.shape[1])
        self._rows = np.array(rows, np.int32, order="C")
        self._values = np.concatenate([matrix.ravel() for matrix in values])
        self._starts = np.cumsum([0, *(matrix.size for matrix in values)])
        self._firsts = np.cumsum([0, *(matrix.shape[1] for matrix in values)])
        self._z = np.full((bands, self._firsts[-1], TILE), np.nan, np.float32)
        self._state = np.zeros((len(values), bands), np.int32)
        present = np.zeros((len(values), bands * TILE), np.float32)
        present[:, : rows.shape[1]] = rows >= 0
        self._present = present.reshape(len(values), bands, TILE).transpose(1, 0, 2).copy()
        for k, matrix in enumerate(values):
            own = self._values[self._starts[k] : self._starts[k + 1]].reshape(matrix.shape)
            pairs_tiles.standardise(own, self._rows[k], self._z, self._firsts[k], self._state[k])

    def tally(self, tiles: Pairs, bracket: Bracket, room: int) -> Tally:
        listed = np.empty((room, 2), np.int32)
        samples = len(bracket.low) - 1
        histogram = np.zeros((samples + 1) * TALLY_BINS + 2, np.int64)
        scratch = (
            *self._scratch(),
            np.empty(TILE * TILE // pairs_tiles.LANES, np.uint32),
            np.empty((2, TILE * TILE), np.uint32),
        )
        found, tested, above = pairs_tally.tally(
            self._z, self._state[0], tiles, bracket.as_table(), listed, histogram, *scratch
        )
        histogram = histogram[:-2].reshape(-1, TALLY_BINS)
        return Tally(found, listed[:found].copy(), tested - above - found, above, histogram)

    def correlations(self, pairs: Pairs) -> tuple[Floats, NDArray[np.int32]]:
        r, shared = np.empty(len(pairs)), np.empty(len(pairs), np.int32)
        pairs_exact.correlations(self._values, self._rows[0], self._firsts[1], pairs, r, shared)
        return r, shared

    def screen(
        self, tiles: Pairs, votes: Votes, min_held: int, min_hits: int, min_score: float, room: int
    ) -> Screen:
        listed = np.empty((room, 2), np.int32)
        histogram = np.zeros((2, SCORE_BINS + 1), np.int64)
        best = np.zeros(self._rows.shape[1], np.int32)
        panel = (self._z, self._state, self._firsts, self._present)
        voting = (votes.critical.astype(np.float32), votes.weights.astype(np.float32), votes.sign)
        rules = (min_held, min_hits, float(min_score))
        results = (listed, histogram, best)
        scratch = (*self._scratch(), _aligned(len(votes.weights), TILE))
        found = pairs_screen.screen(*panel, tiles, *voting, *rules, *results, *scratch)
        return Screen(found, listed[:found].copy(), histogram, best)

    def support(self, pairs: Pairs, votes: Votes) -> Support:
        result = Support(np.zeros((len(pairs), 3), np.int32), np.zeros((len(pairs), 2)))
        layout = (self._values, self._starts, self._firsts, self._rows)
        pairs_exact.support(*layout, *votes, pairs, *result)
        return result

    def _scratch(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.uint32]]:
        most_samples = np.diff(self._firsts).max()
        order = np.empty((TILE, most_samples + 1), np.uint32)
        return _aligned(5, TILE, TILE), _aligned(most_samples, 2 * pairs_tiles.LANES), order


def _aligned(*shape: int) -> NDArray[np.float32]:
    """NumPy aligns to 16 bytes, which would split every other vector over two cache lines."""
    size = int(np.prod(shape))
    memory = np.empty(size + 16, np.float32)
    return memory[-memory.ctypes.data % 64 // 4 :][:size].reshape(shape)
