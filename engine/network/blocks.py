"""Splitting the genes into blocks, so that any two of them fit in memory across all experiments."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from coexa.engine.errors import CoexaError
from coexa.engine.network.sources import BYTES_PER_VALUE, Source
from coexa.engine.network.sweeper import Sweeper, triangle
from coexa.kernels.pairs import TILE, Pairs, Panel, Placed, bands_for


@dataclass(frozen=True)
class Layout:
    """The genes that enough experiments hold, in the order of the sweep."""

    sources: Sequence[Source]
    genes: NDArray[np.int32]  # positions in the study
    rows: NDArray[np.int32]  # experiments x genes: the row in that experiment, or -1

    @staticmethod
    def of(sources: Sequence[Source], study_genes: int, min_held: int) -> "Layout":
        rows = np.full((len(sources), study_genes), -1, np.int32)
        gaps = np.zeros(study_genes, np.int32)
        positions: dict[str, NDArray[np.int32]] = {}
        for own, source in zip(rows, sources, strict=True):
            experiment = source.experiment
            if experiment.rows_key not in positions:
                positions[experiment.rows_key] = experiment.rows()
            at, kept = positions[experiment.rows_key], np.flatnonzero(source.kept)
            own[at[kept]] = kept
            gaps[at[source.gappy]] += 1
        genes = np.flatnonzero(np.count_nonzero(rows >= 0, axis=0) >= min_held)
        # Genes without gaps go together, so that more tiles take the cheaper way.
        genes = genes[np.argsort(gaps[genes], kind="stable")]
        return Layout(sources, genes.astype(np.int32), rows.take(genes, axis=1))

    @cached_property
    def samples(self) -> int:
        return sum(source.samples for source in self.sources)


@dataclass(frozen=True)
class BlockPair:
    """One or two blocks' genes, as positions in the layout, and the tiles that they add."""

    index: int
    members: NDArray[np.int32]
    tiles: Pairs


class Blocks:
    """`pairs` together hold each pair of genes once."""

    def __init__(self, layout: Layout, sweeper: Sweeper) -> None:
        self.layout, self.sweeper = layout, sweeper
        self.size = _block_size(len(layout.genes), layout.samples, sweeper.compute.memory)
        self.pairs: list[BlockPair] = []
        self._loading = threading.Lock()
        self._loaded: dict[int, Panel] = {}
        genes = np.arange(len(layout.genes), dtype=np.int32)
        blocks = [genes[start : start + self.size] for start in range(0, len(genes), self.size)]
        for at, first in enumerate(blocks):
            bands = bands_for(len(first))
            self.pairs.append(BlockPair(len(self.pairs), first, triangle(bands)))
            for second in blocks[at + 1 :]:
                across = np.mgrid[:bands, bands : bands + bands_for(len(second))].reshape(2, -1)
                tiles = np.ascontiguousarray(across.T, np.int32)
                self.pairs.append(BlockPair(len(self.pairs), np.append(first, second), tiles))

    def panel(self, pair: BlockPair) -> Panel:
        """Read from the store. Tasks come in the order of `pairs`, so only the last is kept."""
        with self._loading:
            if pair.index not in self._loaded:
                self._loaded.clear()
                self._loaded[pair.index] = self._load(pair.members)
            return self._loaded[pair.index]

    def _load(self, members: NDArray[np.int32]) -> Panel:
        rows = self.layout.rows.take(members, axis=1)
        sources = self.layout.sources

        def place(k: int) -> Placed:
            if sources[k].placed is not None:
                return sources[k].placed
            values, held = sources[k].values(), rows[k] >= 0
            if 1.5 * len(members) < len(values):  # or it is not worth a copy
                wanted, rows[k, held] = rows[k, held], np.arange(np.count_nonzero(held))
                values = values.take(wanted, axis=0)
            return self.sweeper.panel.place(values)

        placed = list(self.sweeper.pool.map(place, range(len(sources))))
        return self.sweeper.panel(placed, rows, any(source.gappy.any() for source in sources))


def _block_size(genes: int, samples: int, memory: int) -> int:
    """Halving keeps it the same from run to run, as free memory varies, so that runs resume."""
    fitting = memory // 2 // (samples * BYTES_PER_VALUE)
    bands = max(bands_for(genes), 1)
    if genes <= fitting:
        return bands * TILE
    if fitting < 2 * TILE:
        needed = 4 * TILE * samples * BYTES_PER_VALUE
        raise CoexaError(
            f"{samples:,} samples need at least {needed / 1e6:,.1f} MB, and there are "
            f"{memory / 1e6:,.1f}: raise --memory or use fewer experiments"
        )
    while 2 * bands * TILE > fitting:
        bands = -(-bands // 2)
    return bands * TILE
