"""Which pairs of genes the experiments together support.

In experiment k, genes a and b have the correlation r_k on df_k degrees of freedom, and the weight
w_k is the product of how much they vary there. Their weighted mean correlation is tested as one:

    r = sum of w_k r_k / sum of w_k,    df = (sum of w_k)^2 / sum of (w_k^2 / df_k)
    z^2 = -(df - 1.5) ln(1 - r^2)       (Student's t as a normal deviate, Wallace 1959)

Some pairs reach any level by chance, so one of the two genes must also have more such partners
than chance would give it; or else r must be sizeable, in data whose genes are clearly correlated
as a whole. Values and degrees of freedom are those of independence.py.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.core.compute import Compute
from coexa.engine.core.statistics import adjusted_p, count_by_row
from coexa.engine.methods.network.experiments import GeneRows, parts_of
from coexa.engine.methods.network.independence import (
    Flags,
    damped,
    degrees_of_freedom,
    merged,
    robust_deviations,
)
from coexa.engine.methods.network.significance import ALPHA
from coexa.kernels.pairs import Floats, Pairs

_LEVELS = 10 ** -np.arange(1.5, 12.5, 0.5)  # the p-values at which a gene's partners are counted
_OVER_CHANCE = 2
_CLEAR_INFLATION, _SIZEABLE_R = 1.1, 0.4
_FEW_DEGREES = 10
_TINY = 1e-30

METHODS_TEXT = (
    "A pair was kept only if its correlation, pooled over the experiments after winsorising each "
    f"gene's most extreme value, had p ≤ {ALPHA} on the effective degrees of freedom (after Efron "
    "2009), and if one of its genes had more such partners than chance gives (false discovery rate "
    f"{ALPHA}) or, in data with widespread co-expression, the correlation reached {_SIZEABLE_R}."
)
REFERENCE = (
    "Efron B (2009). Are a set of microarrays independent of each other? Annals of Applied "
    "Statistics 3:922-942."
)


class PooledTest(NamedTuple):
    """For each pair. `information` is the sum of -df_k ln(1 - r_k^2) where r_k is positive."""

    is_supported: Flags
    information: NDArray[np.float32]


def of_pairs(rows: GeneRows, pairs: Pairs, sign: int, compute: Compute) -> PooledTest:
    """Test for correlations of that `sign`, or of either if it is 0."""
    from scipy.special import ndtr

    from coexa.kernels.cpu.pooling import LARGEST_R

    degrees = degrees_of_freedom([experiment.structure for experiment in rows.experiments])
    weighted_r, weight, variance, information = _sums(rows, pairs, degrees.shares, compute).T
    r = np.clip(weighted_r / (weight + _TINY), -LARGEST_R, LARGEST_R)
    z = np.sqrt(-np.maximum(weight**2 / (variance + _TINY) - 1.5, 0) * np.log1p(-r * r))
    p = ndtr(-np.copysign(z, sign * r)) if sign else 2 * ndtr(-z)
    has_partners = _beats_chance(pairs, p, len(rows.genes))
    is_credible = has_partners.take(pairs[:, 0]) | has_partners.take(pairs[:, 1])
    if degrees.inflation > _CLEAR_INFLATION:
        # A few samples can show that genes are co-expressed, yet fail to single out which.
        is_credible |= np.abs(r) >= _SIZEABLE_R
    is_supported = is_credible & (p <= ALPHA)
    if degrees.total < _FEW_DEGREES and is_supported.any():
        messages.warn(
            f"The samples give only about {degrees.total:.0f} degrees of freedom, so trust groups "
            "of genes more than single edges."
        )
    return PooledTest(is_supported, information.copy())


def _sums(rows: GeneRows, pairs: Pairs, shares: Floats, compute: Compute) -> NDArray[np.float32]:
    """Pairs x the four sums over experiments: of w r, w and w^2 / df, and the information."""
    from coexa.kernels.cpu.pooling import add_experiment

    sums = np.zeros((len(pairs), 4), np.float32)
    parts = parts_of(pairs)

    def prepared(k: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        values, expressed = rows.values_in(k)
        values = merged(values, rows.experiments[k].structure.groups)
        deviations = damped(robust_deviations(values, expressed), expressed).astype(np.float32)
        # Values tied at a gene's floor, such as counts of 0, are no evidence. Half a degree of
        # freedom goes to the value that was drawn in.
        above_floor = count_by_row(values > np.fmin.reduce(values, axis=1, keepdims=True))
        degrees = np.maximum(shares[k] * (above_floor - 0.5), 1)
        lengths = np.linalg.norm(deviations, axis=1)
        return deviations, np.stack([lengths, degrees], axis=1, dtype=np.float32)

    def add(experiment: tuple[NDArray[np.float32], NDArray[np.float32]], part: slice) -> None:
        add_experiment(*experiment, pairs[part], sums[part])

    for experiment in rows.each_experiment(prepared, compute):
        compute.map(None, partial(add, experiment), parts)
    return sums


def _beats_chance(pairs: Pairs, p: NDArray[np.float32], genes: int) -> Flags:
    """Which genes have over twice the partners that chance gives at some level of p.

    The counts are tested as Poisson's, corrected for the levels, and then by BH over the genes.
    """
    from scipy.special import pdtrc

    levels, cells = np.searchsorted(-_LEVELS, -p), genes * (len(_LEVELS) + 1)
    counts = sum(np.bincount(levels * genes + ends, minlength=cells) for ends in pairs.T)
    partners = np.reshape(counts, (-1, genes))[:0:-1].cumsum(axis=0)[::-1]
    expected = _OVER_CHANCE * (genes - 1) * _LEVELS[:, None]
    tails = np.where(partners > 0, pdtrc(np.maximum(partners - 1, 0), expected), 1)
    return np.asarray(adjusted_p(np.minimum(tails.min(axis=0) * len(_LEVELS), 1)) <= ALPHA)
