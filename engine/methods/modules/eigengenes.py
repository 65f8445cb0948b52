"""Module eigengenes and module membership (Langfelder and Horvath 2008, BMC Bioinformatics 9:559).

    X = U D V' (members x samples, standardised),  eigengene E = v_1,  kME(i) = cor(x_i, E)

Each gene is centred within each experiment, so differences between experiments do not enter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core.compute import Compute
from coexa.engine.core.expression import Block
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.core.statistics import ratio, row_means

# Relative to a gene's level: less spread than this is rounding.
_CONSTANT = 1e-12
_MODULES_PER_TASK = 32
# Up to this order of matrix, finding all eigenvectors is quicker than iterating for one.
_SMALL_MATRIX = 64


@dataclass(frozen=True)
class Profiles:
    """Some genes in the samples of several experiments, which begin at `starts`.

    In each experiment a gene's `values` have mean 0 and length 1, so that dot products are
    correlations. They are 0 where a value is missing, and throughout unless the gene `varies`
    there. `lengths` (genes x experiments) are those before the scaling, and 0 where it does not.
    """

    values: NDArray[np.float32]
    lengths: NDArray[np.float64]
    starts: NDArray[np.int64]

    @property
    def varies(self) -> NDArray[np.bool_]:
        return self.lengths > 0

    @staticmethod
    def read(experiments: Sequence[Block], rows: NDArray[np.intp], compute: Compute) -> "Profiles":
        """`rows` are positions in the index of genes, or -1 for a gene that it lacks."""
        starts = np.cumsum([0, *(len(experiment.samples) for experiment in experiments)])
        values = np.zeros((len(rows), starts[-1]), np.float32)
        lengths = np.zeros((len(rows), len(experiments)))

        def fill(at: int) -> None:
            _, level, change = level_and_change(experiments[at].values_of(rows))
            own = np.sqrt(np.vecdot(change, change))
            varies = own > _CONSTANT * np.sqrt(np.vecdot(level, level))
            lengths[:, at] = own * varies
            values[:, starts[at] : starts[at + 1]] = change / np.where(varies, own, np.inf)[:, None]

        compute.map("Reading expression", fill, range(len(experiments)))
        return Profiles(values, lengths, starts)

    def standard_lengths(
        self, *, pooled: bool, experiments: int | None = None
    ) -> NDArray[np.float64]:
        """The lengths that give each gene variance 1 in each experiment; or if `pooled`, over all.

        Pooled, an experiment in which a gene hardly changes counts little for that gene. Only the
        first `experiments` set the scale.
        """
        samples = self.varies * np.diff(self.starts)
        if not pooled:
            return np.sqrt(samples)
        totals = (self.lengths[:, :experiments] ** 2).sum(axis=1, keepdims=True)
        counts = samples[:, :experiments].sum(axis=1, keepdims=True)
        return np.asarray(self.lengths * np.sqrt(counts / np.where(totals > 0, totals, np.inf)))

    @property
    def varies_in_half(self) -> NDArray[np.bool_]:
        """Which genes vary in at least half of the experiments."""
        return np.asarray(2 * self.varies.sum(axis=1) >= self.varies.shape[1])

    def unit_rows(self, genes: NDArray[np.intp], *, pooled: bool) -> NDArray[np.float32]:
        """Of length 1 over all the experiments, which weigh as their `standard_lengths` do."""
        lengths = self.standard_lengths(pooled=pooled)[genes]
        shares = np.nan_to_num(ratio(lengths, np.linalg.norm(lengths, axis=1, keepdims=True)))
        return self.values[genes] * np.repeat(shares.astype(np.float32), np.diff(self.starts), 1)


def level_and_change(
    logs: NDArray[np.float64],
) -> tuple[NDArray[np.bool_], NDArray[np.float64], NDArray[np.float64]]:
    """What is present; the values; and those less their gene's mean. Both are 0 where missing."""
    present = ~np.isnan(logs)
    return present, np.where(present, logs, 0), np.where(present, logs - row_means(logs), 0)


@dataclass(frozen=True)
class Eigengenes:
    """`values` is modules x samples, with variance 1. `kme` has a value for each member."""

    values: NDArray[np.float64]
    variance_explained: NDArray[np.float64]
    kme: NDArray[np.float64]


def eigengenes(
    members: NDArray[np.intp],
    sizes: NDArray[np.int64],
    experiments: Sequence[Block],
    compute: Compute,
    *,
    shown: Sequence[Block] = (),
    pooled: bool = False,
) -> Eigengenes:
    """`members` are those of one module after another, as positions in the index of genes.

    An eigengene has the sign of its members' mean, and is NaN in an experiment where none varies.
    It is fitted in `experiments`, and given for those, or else for the `shown` by projection.
    """
    bounds = np.append(0, np.cumsum(sizes))
    rows, local = np.unique(members, return_inverse=True)
    blocks = {id(block): block for block in [*experiments, *shown]}
    profiles = Profiles.read(list(blocks.values()), rows, compute)
    standard = profiles.standard_lengths(pooled=pooled, experiments=len(experiments))
    widths, starts = np.diff(profiles.starts), profiles.starts[: len(experiments)]
    own = profiles.starts[len(experiments)]
    values = np.full((len(bounds) - 1, profiles.starts[-1]), np.nan)
    explained, correlations = np.full(len(values), np.nan), np.full(len(members), np.nan)

    def summarise(first: int) -> None:
        for module in range(first, min(first + _MODULES_PER_TASK, len(values))):
            span = slice(bounds[module], bounds[module + 1])
            lengths = standard[local[span]]
            varies, squares = lengths > 0, (lengths[:, : len(starts)] ** 2).sum(axis=1)
            if not squares.any():
                continue
            scaled = profiles.values[local[span]] * np.repeat(lengths, widths, axis=1)
            component = first_component(scaled[:, :own])
            loadings = scaled[:, :own] @ component
            sign = np.copysign(1.0, loadings.sum())
            explained[module] = loadings @ loadings / squares.sum()
            # A gene is correlated over the experiments that hold it.
            energy = varies[:, : len(starts)] @ np.add.reduceat(component**2, starts)
            products = np.sqrt(energy * squares)
            np.divide(sign * loadings, products, out=correlations[span], where=products > 0)
            projected = loadings @ scaled[:, own:] / (loadings @ loadings)
            measured = np.repeat(varies.any(axis=0), widths)
            eigengene = sign * np.append(component, projected) * np.sqrt(measured[:own].sum())
            values[module, measured] = eigengene[measured]

    with one_blas_thread():
        compute.map("Eigengenes", summarise, range(0, len(values), _MODULES_PER_TASK))
    by_block = dict(zip(blocks, np.split(values, profiles.starts[1:-1], axis=1), strict=True))
    values = np.hstack([by_block[id(block)] for block in shown or experiments])
    return Eigengenes(values, explained, correlations)


def first_component(matrix: NDArray[np.floating]) -> NDArray[np.float64]:
    """The first right singular vector, from the smaller of the two Gram matrices."""
    is_wide = len(matrix) < matrix.shape[1]
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    vector = top_eigenvector(gram.astype(np.float64, copy=False))
    vector = vector @ matrix if is_wide else vector
    return np.asarray(vector / np.linalg.norm(vector))


def top_eigenvector(gram: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(gram) <= _SMALL_MATRIX:
        return np.linalg.eigh(gram)[1][:, -1]
    from scipy.sparse.linalg import eigsh

    start = np.random.default_rng(0).normal(size=len(gram))
    return np.asarray(eigsh(gram, k=1, v0=start, ncv=10, tol=1e-12)[1][:, 0])
