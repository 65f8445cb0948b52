"""`coexa.kernels.pairs.Panel` on the CPU."""

import threading
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu import pairs_exact, pairs_screen, pairs_tally, pairs_tiles
from coexa.kernels.cpu.lanes import aligned
from coexa.kernels.pairs import (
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


class _Bands(NamedTuple):
    z: NDArray[np.float32]  # bands x samples x TILE
    state: NDArray[np.int32]  # experiments x bands
    present: NDArray[np.float32]  # bands x experiments x TILE


class CpuPanel:
    WORK_PER_CALL: ClassVar[int] = 1 << 15
    PILOT_SHARE: ClassVar[float] = 1 / 32
    USES_COARSE_BINS: ClassVar[bool] = True

    @staticmethod
    def place(values: Floats) -> Floats:
        return values

    def __init__(
        self, values: Sequence[Floats], rows: NDArray[np.int32], has_gaps: bool, centred: bool
    ) -> None:
        self._rows, self._centred = np.array(rows, np.int32, order="C"), centred
        flat = [matrix.ravel() for matrix in values]
        # Read-only, as stored values are, or numba would compile its kernels for both kinds.
        self._values = np.concatenate(flat) if len(flat) > 1 else flat[0].view()
        self._values.flags.writeable = False
        self._starts = np.cumsum([0, *(matrix.size for matrix in values)])
        self._firsts = np.cumsum([0, *(matrix.shape[1] for matrix in values)])
        self._bands: _Bands | None = None
        self._standardising = threading.Lock()

    def tally(self, tiles: Pairs, bracket: Bracket, room: int) -> Tally:
        listed = np.empty((room, 2), np.int32)
        bands, samples = self._standardised(), len(bracket.low) - 1
        histogram = np.zeros((samples + 1) * TALLY_BINS + 2, np.int64)
        scratch = (
            *self._scratch(),
            np.empty(TILE * TILE // pairs_tiles.LANES, np.uint32),
            np.empty((2, TILE * TILE), np.uint32),
        )
        slack, coarse = pairs_tiles.complete_slack(samples), list(bracket.coarse)
        floor, high = bracket.floor[samples] - slack, bracket.high[samples] + slack
        steps = np.maximum(bracket.edges(samples)[coarse] - slack, floor)
        levels = np.array([floor, *steps, high], np.float32)
        reaching = np.zeros(1 + len(levels), np.int64)
        panel = (bands.z, bands.state[0], self._centred)
        found = pairs_tally.tally(
            *panel, tiles, bracket.as_table(), levels, listed, histogram, reaching, *scratch
        )
        by_shared = histogram[:-2].reshape(-1, TALLY_BINS)
        np.add.at(by_shared[samples], coarse, -np.diff(reaching[1:-1]))
        tested, above = int(reaching[0]), int(reaching[-1] + histogram[-2])
        return Tally(found, listed[:found].copy(), tested - above - found, above, by_shared)

    def correlations(self, pairs: Pairs) -> tuple[Floats, NDArray[np.int32]]:
        r, shared = np.empty(len(pairs)), np.empty(len(pairs), np.int32)
        pairs_exact.correlations(
            self._values, self._centred, self._rows[0], self._firsts[1], pairs, r, shared
        )
        return r, shared

    def screen(
        self, tiles: Pairs, votes: Votes, min_held: int, min_hits: int, min_score: float, room: int
    ) -> Screen:
        listed = np.empty((room, 2), np.int32)
        counts = np.zeros(pairs_screen.COUNTS_SHAPE, np.int64)
        best = np.zeros(self._rows.shape[1], np.int32)
        bands = self._standardised()
        panel = (bands.z, bands.state, self._centred, self._firsts, bands.present)
        voting = (votes.critical.astype(np.float32), votes.weights.astype(np.float32), votes.sign)
        rules = (min_held, min_hits, float(min_score))
        results = (listed, counts, best)
        scratch = (*self._scratch(), aligned(len(votes.weights), TILE))
        found = pairs_screen.screen(*panel, tiles, *voting, *rules, *results, *scratch)
        return Screen(found, listed[:found].copy(), counts.sum(axis=0)[:-2].reshape(2, -1), best)

    def support(self, pairs: Pairs, votes: Votes) -> Support:
        result = Support(np.zeros((len(pairs), 3), np.int32), np.zeros((len(pairs), 2)))
        layout = (self._values, self._centred, self._starts, self._firsts, self._rows)
        pairs_exact.support(*layout, *votes, pairs, *result)
        return result

    def _standardised(self) -> _Bands:
        """Made when a sweep first needs it."""
        with self._standardising:
            if self._bands is None:
                (experiments, genes), count = self._rows.shape, bands_for(self._rows.shape[1])
                z = aligned(count, self._firsts[-1], TILE)
                z.fill(np.nan)
                state = np.zeros((experiments, count), np.int32)
                for k, flat in enumerate(np.split(self._values, self._starts[1:-1])):
                    own = flat.reshape(-1, self._firsts[k + 1] - self._firsts[k])
                    pairs_tiles.standardise(
                        own, self._rows[k], z, self._firsts[k], self._centred, state[k]
                    )
                present = np.zeros((experiments, count, TILE), np.float32)
                present.reshape(experiments, -1)[:, :genes] = self._rows >= 0
                self._bands = _Bands(z, state, present.transpose(1, 0, 2).copy())
            return self._bands

    def _scratch(self) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.uint32]]:
        most_samples = np.diff(self._firsts).max()
        order = np.empty((TILE, most_samples + 1), np.uint32)
        return aligned(5, TILE, TILE), aligned(most_samples, 2 * pairs_tiles.LANES), order
