"""The expression of a module's genes, and its eigengene."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from coexa.engine.compute import Compute
from coexa.engine.modules.mcode import Level
from coexa.engine.store.experiment import Experiment

# Relative to a gene's level: less spread than this is rounding.
_CONSTANT = 1e-12
_MODULES_A_TASK = 32


@dataclass(frozen=True)
class Profiles:
    """Some genes in the samples of several experiments, which begin at `starts`.

    In each experiment a gene's `values` have mean 0 and length 1, so that dot products are
    correlations. They are 0 where a value is missing, and throughout unless the gene `varies`
    there (genes x experiments).
    """

    values: NDArray[np.float32]
    varies: NDArray[np.bool_]
    starts: NDArray[np.int64]

    @staticmethod
    def read(
        experiments: Sequence[Experiment], rows: NDArray[np.intp], compute: Compute
    ) -> "Profiles":
        """`rows` are positions in the study's genes, or -1 for a gene that it lacks."""
        starts = np.cumsum([0, *(len(experiment.samples) for experiment in experiments)])
        values = np.zeros((len(rows), starts[-1]), np.float32)
        varies = np.zeros((len(rows), len(experiments)), bool)

        def fill(at: int) -> None:
            logs = log_values(experiments[at], rows)
            centred = np.nan_to_num(logs - row_means(logs))
            lengths = np.linalg.norm(centred, axis=1)
            varies[:, at] = live = lengths > _CONSTANT * np.linalg.norm(np.nan_to_num(logs), axis=1)
            values[live, starts[at] : starts[at + 1]] = centred[live] / lengths[live, None]

        compute.map("Reading expression", fill, range(len(experiments)))
        return Profiles(values, varies, starts)


def log_values(experiment: Experiment, rows: NDArray[np.intp]) -> NDArray[np.float64]:
    """`rows` x samples, NaN for a gene that the experiment lacks."""
    own = pd.Index(experiment.rows()).get_indexer(pd.Index(rows))
    return np.where(own[:, None] >= 0, experiment.log_values()[own], np.nan)


def row_means(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """A column of the means of what is not missing; 0 where all is."""
    present = np.count_nonzero(~np.isnan(values), axis=1, keepdims=True)
    return np.asarray(np.nansum(values, axis=1, keepdims=True) / np.maximum(present, 1))


def eigengenes(
    levels: Sequence[Level],
    rows: NDArray[np.intp],
    experiments: Sequence[Experiment],
    compute: Compute,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """For all levels in turn: modules x samples, the variance explained, and each member's r.

    `rows` gives each node's position in the study's genes.
    """
    members = np.concatenate([level.members for level in levels])
    bounds = np.cumsum(np.concatenate([[0], *(level.sizes for level in levels)]))
    nodes, local = np.unique(members, return_inverse=True)
    profiles = Profiles.read(experiments, rows[nodes], compute)
    widths = np.diff(profiles.starts)
    values = np.full((len(bounds) - 1, profiles.starts[-1]), np.nan)
    explained, correlations = np.full(len(values), np.nan), np.full(len(members), np.nan)

    def summarise(first: int) -> None:
        for module in range(first, min(first + _MODULES_A_TASK, len(values))):
            span = slice(bounds[module], bounds[module + 1])
            varies = profiles.varies[local[span]]
            if not varies.any():
                continue
            # Unit variance, not length, so that every sample counts alike.
            scaled = profiles.values[local[span]] * np.repeat(np.sqrt(widths), widths)
            component = _first_component(scaled)
            loadings = scaled @ component
            sign = np.copysign(1.0, loadings.sum())
            explained[module] = loadings @ loadings / (varies @ widths).sum()
            # A gene is correlated over the experiments that hold it.
            energy = varies @ np.add.reduceat(component**2, profiles.starts[:-1])
            lengths = np.sqrt(energy * (varies @ widths))
            np.divide(sign * loadings, lengths, out=correlations[span], where=lengths > 0)
            measured = np.repeat(varies.any(axis=0), widths)
            values[module, measured] = sign * component[measured] * np.sqrt(measured.sum())

    with threadpool_limits(1):
        compute.map("Eigengenes", summarise, range(0, len(values), _MODULES_A_TASK))
    return values, explained, correlations


def _first_component(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    """The first right singular vector, from the smaller of the two Gram matrices."""
    from scipy.linalg import eigh

    is_wide = len(matrix) < matrix.shape[1]
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    vector = eigh(gram, subset_by_index=(len(gram) - 1, len(gram) - 1))[1][:, 0]
    vector = vector @ matrix if is_wide else vector
    return np.asarray(vector / np.linalg.norm(vector))
