"""The rank sweep: consensus and held-out error at each rank, for V and for a shuffled control.

The control shuffles each gene's values over the samples, after Frigyesi and Höglund 2008.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from coexa.engine.core.compute import Compute
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.methods.nmf.consensus import Agreement, Measures, agreement
from coexa.engine.methods.nmf.memory import tasks_at_once
from coexa.engine.methods.nmf.options import Scale
from coexa.engine.methods.nmf.rank_search import Errors, coarse_search, fine_search
from coexa.engine.methods.nmf.restarts import Factoriser, Fit, Restarts, loosened

T = TypeVar("T")

_FOLDS, _CONTROL_FOLDS = 6, 3
_CONTROL_RESTARTS = 10
# The counts, and half matrices of the distances, of the tree's, and of a working copy.
_BYTES_PER_SAMPLE_PAIR = 16


class RankSweep(NamedTuple):
    """By rank: the held-out error, which rank 1 has too, and the agreement between restarts."""

    held_out: Errors
    agreements: dict[int, Agreement]

    def table(self, ranks: list[int]) -> pd.DataFrame:
        """Indexed by rank, and empty where a measure was not taken."""
        measures = {rank: agreed.measures._asdict() for rank, agreed in self.agreements.items()}
        table = pd.DataFrame.from_dict(measures, orient="index", columns=list(Measures._fields))
        table = table.reindex(pd.Index(ranks, name="rank")).astype(float)
        unconverged = table["unconverged"].fillna(0).astype(int)
        return table.assign(unconverged=unconverged, held_out_error=pd.Series(self.held_out))


@dataclass(frozen=True)
class RankFitter:
    """Of one matrix. Each rank is fitted from so many `restarts`, and on so many `folds`."""

    factoriser: Factoriser
    restarts: int
    scale: Scale
    folds: int = _FOLDS
    label: str = "Fitting"

    def shuffled(self) -> "RankFitter":
        """The same with each gene's values shuffled.

        Noise takes three times the steps. Stopping it sooner would lower its consensus, and fewer
        genes would raise it.
        """
        real, restarts = self.factoriser, min(self.restarts, _CONTROL_RESTARTS)
        values = np.random.default_rng(real.seed).permuted(real.values, axis=1)
        control = replace(real, values=values, stopping=loosened(real.stopping))
        return RankFitter(control, restarts, self.scale, _CONTROL_FOLDS, "Shuffled control")

    def sweep(self, ranks: list[int]) -> RankSweep:
        return RankSweep(self.held_out(sorted({1, *ranks})), self.agreements(ranks))

    def held_out(self, ranks: list[int]) -> Errors:
        def attempt(compute: Compute) -> Errors:
            self._comparisons_at_once(compute, ranks)  # so that too small a budget is refused now
            planned = replace(self.factoriser, compute=compute)
            return planned.held_out(f"{self.label}, with values held out", ranks, self.folds)

        return self._within_memory(attempt)

    def agreements(self, ranks: list[int]) -> dict[int, Agreement]:
        checkpoints, scale = self.factoriser.checkpoints, self.scale

        def compare(fits: dict[int, list[Fit]]) -> dict[int, Agreement]:
            return {k: agreement(own, scale) for k, own in Restarts.read(checkpoints, fits).items()}

        def attempt(compute: Compute) -> dict[int, Agreement]:
            at_once = self._comparisons_at_once(compute, ranks)
            # The matrix leaves the device with this copy of the factoriser.
            fits = replace(self.factoriser, compute=compute).fit(self.label, ranks, self.restarts)
            by_record = [dict(own) for _, own in groupby(fits.items(), lambda i: i[1][0].record)]
            parts = compute.map(
                "Comparing restarts", compare, by_record, distributed=True, at_once=at_once
            )
            return {rank: found for part in parts for rank, found in part.items()}

        return self._within_memory(attempt)

    def _comparisons_at_once(self, compute: Compute, ranks: list[int]) -> int:
        values = self.factoriser.values
        samples = values.shape[1]
        each = samples * (_BYTES_PER_SAMPLE_PAIR * samples + 16 * self.restarts * ranks[-1])
        return tasks_at_once(compute.for_tasks, 3 * values.nbytes, each)

    def _within_memory(self, attempt: Callable[[Compute], T]) -> T:
        with one_blas_thread():
            return self.factoriser.compute.shrinking(attempt)


def full_sweep(real: RankFitter, ranks: list[int]) -> tuple[RankSweep, RankSweep]:
    """Every measure at every rank, as in the paper: for the values, and for their control."""
    return real.sweep(ranks), real.shuffled().sweep(ranks)


def searched(real: RankFitter, ranks: list[int]) -> tuple[RankSweep, RankSweep]:
    """Only the held-out errors that decide the rank: for the values, and for their control."""
    errors = fine_search(ranks, real.held_out)
    return RankSweep(errors, {}), RankSweep(coarse_search(ranks, real.shuffled().held_out), {})
