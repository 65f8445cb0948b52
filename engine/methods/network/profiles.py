"""One vector for each gene, from all experiments, such that related genes point the same way.

The constants were chosen by how well the resulting network predicts function; docs/network.md
gives the steps in order.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core.compute import Compute
from coexa.engine.methods.network.correlations import transformed
from coexa.engine.methods.network.experiments import FilteredExperiment, GeneRows
from coexa.engine.methods.network.independence import (
    Flags,
    centred,
    damped,
    down_weighted,
    typical_length,
    unit_rows,
    winsorised,
)
from coexa.kernels.pairs import Floats

DIMENSIONS, _LEAST_DIMENSIONS = 256, 64
_WIDEST = 4 * DIMENSIONS  # more columns than this are reduced as they arrive
_WEIGHT_OF_MEANS, _WEIGHT_OF_LEVEL, _WEIGHT_OF_VARIABILITY = 0.4, 0.2, 0.2
_MOST_EXTREME = 4  # times a gene's second most extreme value in an experiment
_WHITENING, _SHARPENING = 0.6, 0.8  # 0 leaves the variances alone, and 1 would make them equal

Nearest = Callable[[Floats], tuple[NDArray[np.int32], NDArray[np.int32]]]


def bytes_needed(rows: GeneRows) -> int:
    sizes = [experiment.samples for experiment in rows.experiments]
    widest = min(sum(sizes) + len(sizes), _WIDEST) + max(sizes)
    return 8 * len(rows.genes) * (2 * widest + 4 * len(sizes))


def profiles(rows: GeneRows, nearest: Nearest, compute: Compute) -> Floats:
    """Unit vectors for these genes. `nearest` gives some genes' close neighbours."""
    genes, experiments = len(rows.genes), rows.experiments
    columns: list[Floats] = []
    means, spreads = np.empty((2, genes, len(experiments)))
    each = rows.each_experiment(lambda k: _responses(experiments[k], *rows.values_in(k)), compute)
    for k, (responses, mean, spread) in enumerate(each):
        means[:, k], spreads[:, k] = mean, spread
        columns.append(responses)
        if sum(block.shape[1] for block in columns) > _WIDEST:
            columns = [_principal(_joined(columns), 2 * DIMENSIONS)[0]]

    level, mean_pattern = _overall_and_pattern(means)
    variability, _ = _overall_and_pattern(spreads)
    columns.append(np.sqrt(len(experiments)) * _WEIGHT_OF_MEANS * mean_pattern)
    components, variances = _principal(_joined(columns), DIMENSIONS)
    kept = slice(-max(_above_noise(variances, genes), _LEAST_DIMENSIONS), None)
    components, variances = components[:, kept], variances[kept]
    # A few large responses would otherwise drown the many that tell functions apart.
    vectors = unit_rows(components * variances ** (-_WHITENING / 2))
    traits = np.hstack([_WEIGHT_OF_LEVEL * _arc(level), _WEIGHT_OF_VARIABILITY * _arc(variability)])
    sampled, neighbours = nearest(unit_rows(np.hstack([vectors, traits])))
    return unit_rows(np.hstack([_sharpened(vectors, sampled, neighbours), traits]))


def _responses(
    experiment: FilteredExperiment, values: Floats, expressed: Flags
) -> tuple[Floats, Floats, Floats]:
    """Each gene's deviations from its mean (0 in a gap), that mean, and the log of their length."""
    values = winsorised(down_weighted(values, experiment.structure.groups), _MOST_EXTREME)
    deviations, means = centred(values)
    lengths = np.linalg.norm(deviations, axis=1)
    if experiment.correlation != "pearson":
        shape = transformed(values, experiment.correlation)
        shape = centred(shape)[0] if experiment.is_centred else np.nan_to_num(shape)
        deviations = unit_rows(shape) * lengths[:, None]
    typical = typical_length(lengths[expressed])
    return (
        damped(deviations, expressed),
        means,
        np.where(np.isnan(means), np.nan, np.log(lengths + typical / 10)),
    )


def _overall_and_pattern(table: Floats) -> tuple[Floats, Floats]:
    """Of genes x experiments, each put on one scale: a gene's mean, and its departures from it."""
    columns, _ = centred(table.T)
    scales = np.sqrt((columns**2).sum(axis=1) / np.maximum((~np.isnan(table)).sum(axis=0), 1))
    standard = np.where(np.isnan(table), np.nan, columns.T / np.where(scales > 0, scales, 1))
    # Rounded, so that rounding errors neither break ties nor pass for a pattern.
    pattern, overall = centred(standard.round(9))
    return overall.round(9), damped(pattern, np.ones(len(table), bool))


def _arc(values: Floats) -> Floats:
    """Quantiles as points on a half circle, where near ones have a large product."""
    ranks = transformed(values[None], "spearman")[0]
    angles = np.pi * (ranks - 0.5) / len(values)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _joined(columns: list[Floats]) -> Floats:
    """Side by side. The list is emptied, to free its memory."""
    joined = np.hstack(columns)
    columns.clear()
    return joined


def _principal(x: Floats, most: int) -> tuple[Floats, Floats]:
    """The leading uncentred principal components, and their sums of squares."""
    variances, axes = np.linalg.eigh(x.T @ x)
    leading = np.flatnonzero(variances > 1e-6 * variances[-1])[-most:]
    return x @ axes[:, leading], variances[leading]


def _above_noise(variances: Floats, genes: int) -> int:
    """How many of these rising variances count: all, unless most are as even as white noise's.

    Those of noise lie within the Marchenko-Pastur limits, (1 +- sqrt(dimensions / genes))^2.
    """
    root = min(np.sqrt(len(variances) / genes), 0.2)
    even = np.count_nonzero(variances <= variances[:1] * 1.1 * ((1 + root) / (1 - root)) ** 2)
    return len(variances) - int(even if 2 * even > len(variances) else 0)


def _sharpened(
    vectors: Floats, sampled: NDArray[np.int32], neighbours: NDArray[np.int32]
) -> Floats:
    """Shrink the directions in which genes differ from their neighbours: those are noise."""
    around = np.zeros((len(sampled), vectors.shape[1]))
    for column in neighbours.T:
        around += vectors[np.where(column >= 0, column, sampled)]
    noise = vectors[sampled] - around / neighbours.shape[1]
    variances, axes = np.linalg.eigh(noise.T @ noise)
    floor = 0.05 * variances.sum() / max(len(variances), 1) + 1e-12
    return unit_rows(vectors @ (axes * (variances + floor) ** (-_SHARPENING / 2)))
