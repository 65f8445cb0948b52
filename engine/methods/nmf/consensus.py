"""How far the restarts of one rank agree (Brunet et al. 2004; Kim and Park 2007).

C[i, j]    = the share of restarts in which samples i and j have the same most active metagene
cophenetic = Pearson's r of 1 - C with the distances in its average-linkage tree
dispersion = the mean of 4 (C[i, j] - 1/2)^2
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.methods.nmf.anls import Floats
from coexa.engine.methods.nmf.options import Scale
from coexa.engine.methods.nmf.restarts import Restarts

# Errors closer than this belong to the same optimum, and which is lower is a matter of rounding.
_SAME_ERROR = 1e-5


class Measures(NamedTuple):
    """One rank's row of the table of ranks."""

    best_error: float
    cophenetic: float
    dispersion: float
    stability: float
    median_error: float
    unconverged: int


@dataclass(frozen=True)
class Agreement:
    """`labels` is restarts x samples: each sample's most active component.

    `h` is that of the first restart with the least error, and `stability` is of its components.
    """

    measures: Measures
    labels: NDArray[np.uint8]
    clusters: NDArray[np.intp]
    h: Floats
    stability: Floats


def agreement(restarts: Restarts, scale: Scale) -> Agreement:
    from scipy.cluster.hierarchy import cophenet, fcluster, linkage
    from scipy.spatial.distance import squareform

    errors = np.array([fit.error for fit in restarts.fits])
    best = int(np.argmax(errors <= errors.min() + _SAME_ERROR))
    lengths = restarts.lengths if scale == "unit" else restarts.lengths > 0
    activity = restarts.h * lengths[:, :, None]
    labels = activity.argmax(axis=1).astype(np.uint8)
    distances = 1 - squareform(_times_together(labels), checks=False) / len(labels)
    # 4 (C - 1/2)^2 is 1 - 4 C (1 - C), and C is symmetric with ones on its diagonal.
    dispersion = 1 - 8 * (distances.sum() - distances @ distances) / labels.shape[1] ** 2
    tree = linkage(distances, "average")
    stability = _stability(activity, best)
    is_repeated = len(labels) > 1  # one restart would agree with itself perfectly
    measures = Measures(
        best_error=float(errors.min()),
        cophenetic=_correlation(distances, cophenet(tree)) if is_repeated else np.nan,
        dispersion=float(dispersion) if is_repeated else np.nan,
        stability=float(stability.mean()),
        median_error=float(np.median(errors)),
        unconverged=sum(not fit.converged for fit in restarts.fits),
    )
    clusters = pd.factorize(fcluster(tree, len(stability), "maxclust"))[0] + 1
    return Agreement(measures, labels, clusters, restarts.h[best].copy(), stability)


def consensus_matrix(labels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The share of restarts in which two samples have the same most active component."""
    return _times_together(labels) / len(labels)


def _times_together(labels: NDArray[np.uint8]) -> NDArray[np.unsignedinteger[Any]]:
    together = np.zeros((labels.shape[1],) * 2, np.min_scalar_type(len(labels)))
    for own in labels:
        together += (own[:, None] == own).view(np.uint8)
    return together


def centred_unit_rows(values: Floats) -> Floats:
    """Centred and of length 1, so that products are correlations. A constant row is all 0."""
    centred = values - values.mean(axis=-1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=-1, keepdims=True)
    return np.asarray(centred / np.where(lengths > 0, lengths, 1))


def _stability(activity: Floats, best: int) -> Floats:
    """Each best component's mean correlation with its one-to-one match in the other restarts."""
    from scipy.optimize import linear_sum_assignment

    if len(activity) == 1:
        return np.full(activity.shape[1], np.nan)
    unit = centred_unit_rows(activity)
    others = np.delete(unit[best] @ unit.transpose(0, 2, 1), best, axis=0)
    matched = [pairs[linear_sum_assignment(pairs, maximize=True)] for pairs in others]
    return np.asarray(np.minimum(np.mean(matched, axis=0, dtype=float), 1))


def _correlation(a: Floats, b: Floats) -> float:
    """Centres its arguments in place, as they may be large."""
    if not (np.ptp(a) and np.ptp(b)):
        return np.nan
    a -= a.mean()
    b -= b.mean()
    return min(float(a @ b / np.sqrt((a @ a) * (b @ b))), 1.0)
