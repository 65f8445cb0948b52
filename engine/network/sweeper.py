"""Running a kernel over many tiles, on all workers and in bounded memory."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

import numpy as np

from coexa.engine.compute import Compute
from coexa.kernels.pairs import TILE, Pairs, Panel, Screen, Tally, panel_class

Swept = TypeVar("Swept", Tally, Screen)
Settled = TypeVar("Settled")

ROOM = 1 << 20  # the most pairs that one call of a kernel may list


@dataclass(frozen=True)
class Sweeper:
    """All tasks share its pool, so that even a single task keeps every core busy."""

    compute: Compute
    panel: type[Panel]
    pool: ThreadPoolExecutor

    def sweep(
        self,
        tiles: Pairs,
        samples: int,
        kernel: Callable[[Pairs, int], Swept],
        settle: Callable[[Swept], Settled],
    ) -> list[Settled]:
        """`settle(kernel(some tiles, room))`, for lots that together are all the tiles."""

        def run(lot: Pairs) -> list[Settled]:
            room = min(len(lot) * TILE * TILE, max(ROOM, TILE * TILE))
            swept = kernel(lot, room)
            if swept.found <= room:
                return [settle(swept)]
            parts = np.array_split(lot, min(len(lot), 2 * swept.found // room))
            return [settled for part in parts for settled in run(part)]

        size = max(1, self.panel.WORK_PER_CALL // samples)
        lots = [tiles[start : start + size] for start in range(0, len(tiles), size)]
        results = self.pool.map(run, lots) if len(lots) > 1 else map(run, lots)
        return [settled for result in results for settled in result]


@contextmanager
def sweeping(compute: Compute) -> Iterator[Sweeper]:
    with ThreadPoolExecutor(compute.workers) as pool:
        yield Sweeper(compute, panel_class(compute.device), pool)


@lru_cache(maxsize=8)
def triangle(bands: int) -> Pairs:
    """The tiles that hold every pair of genes once."""
    return np.stack(np.triu_indices(bands), axis=1, dtype=np.int32)
