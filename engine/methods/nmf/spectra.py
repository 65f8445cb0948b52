"""The consensus of the restarts' gene weights, or spectra, as in cNMF (Kotliar et al. 2019).

All spectra are scaled to length 1. One is an outlier if its mean distance to its 0.3 x restarts
nearest others is 0.5 or more. The rest are clustered by k-means, and each cluster's median, gene
by gene, is a consensus spectrum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.engine.methods.cells.embedding import group_means, k_means
from coexa.engine.methods.nmf import anls
from coexa.engine.methods.nmf.anls import Floats
from coexa.engine.methods.nmf.consensus import centred_unit_rows
from coexa.engine.methods.nmf.restarts import Factoriser, Restarts
from coexa.kernels.nmf import Backend

OUTLIER_DISTANCE = 0.5

_NEIGHBOURS, _STARTS = 0.3, 10
_SAME_SPECTRUM = 0.95
_NNLS_TOLERANCE = 1e-5


class Consensus(NamedTuple):
    """`spectra` is rank x genes, and each sums to 1. `outliers` of the restarts' were left out.

    `stability` is each one's mean correlation with its best match in every restart. The
    `silhouette` is that of the clusters of all spectra, by which cNMF compares ranks.
    """

    spectra: Floats
    stability: Floats
    silhouette: float
    outliers: int


def consensus_of(restarts: Floats) -> Consensus:
    """From restarts x rank x genes."""
    count, rank, genes = restarts.shape
    pooled = _of_length_1(restarts.reshape(-1, genes).astype(np.float64))
    squares = np.einsum("ij,ij->i", pooled, pooled)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * pooled @ pooled.T, 0))
    neighbours = int(_NEIGHBOURS * count)
    local = np.sort(distances, axis=1)[:, 1 : neighbours + 1].sum(axis=1) / max(neighbours, 1)
    kept, starts = local < OUTLIER_DISTANCE, pooled.reshape(restarts.shape)[:_STARTS]

    def clustered(points: Floats) -> tuple[NDArray[np.intp], Floats]:
        labels = min((k_means(points, start) for start in starts), key=lambda fit: fit[1])[0]
        return labels, np.stack([np.median(points[labels == at], axis=0) for at in range(rank)])

    labels, medians = clustered(pooled)
    outliers = 0
    if rank <= kept.sum() < len(kept):
        filtered = clustered(pooled[kept])[1]
        # Where all versions of one program are outliers, k-means would give another one twice.
        if np.triu(_of_length_1(filtered) @ _of_length_1(filtered).T, 1).max() < _SAME_SPECTRUM:
            medians, outliers = filtered, int((~kept).sum())
    matches = (
        (centred_unit_rows(pooled) @ centred_unit_rows(medians).T)
        .reshape(count, rank, rank)
        .max(axis=1)
    )
    stability = np.minimum(matches.mean(axis=0), 1) if count > 1 else np.full(rank, np.nan)
    return Consensus(summing_to_1(medians), stability, _silhouette(distances, labels), outliers)


def consensus_fit(
    factoriser: Factoriser, rank: int, restarts: int
) -> tuple[Consensus, Floats, float]:
    """For genes x samples: the consensus, the H that suits it, and their relative error."""
    backend, values = factoriser.backend, factoriser.values

    def other_factor(fixed: Floats, matrix: Floats) -> Floats:
        exact = fixed.astype(np.float64)
        return non_negative_solution(backend, exact @ exact.T, fixed.astype(np.float32) @ matrix)

    fits = Restarts.read(factoriser.checkpoints, factoriser.fit("Fitting", [rank], restarts))[rank]
    agreed = consensus_of(np.stack([other_factor(h, values.T) for h in fits.h]))
    h = other_factor(agreed.spectra, values)
    left = values - agreed.spectra.T.astype(np.float32) @ h.astype(np.float32)
    squares = [np.einsum("ij,ij->", each, each, dtype=np.float64) for each in (left, values)]
    return agreed, h, float(np.sqrt(squares[0] / squares[1]))


def summing_to_1(rows: Floats) -> Floats:
    totals = rows.sum(axis=1, keepdims=True)
    return np.asarray(rows / np.where(totals > 0, totals, 1))


def non_negative_solution(backend: Backend, gram: Floats, targets: Floats) -> Floats:
    """For each column b of `targets`, the x >= 0 that minimises x'Gx - 2b'x.

    With G = R'R this is the least squares of R x against R'^-1 b, which has only as many rows as G.
    """
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1), dtype=np.float64)
    variances, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
    roots = np.sqrt(np.where(variances > 1e-10, variances, 0))
    reduced = (axes / np.where(roots > 0, roots, np.inf)).T @ (targets / lengths[:, None])
    # Each column is solved to the same relative precision, however small it is.
    sizes = np.linalg.norm(reduced, axis=0)
    matrix = anls.Matrix(backend, reduced / np.where(sizes > 0, sizes, 1))
    fixed = np.zeros((len(gram), anls.padded_length(len(gram))), np.float32)
    fixed[:, : len(gram)] = axes * roots
    with backend.own_queue():
        fits = anls.Fits(backend, np.array([len(gram)]))
        stack = anls.solve_other_factor(matrix.exact, fits, backend.upload(fixed), _NNLS_TOLERANCE)
        solved = backend.download(stack)[:, : targets.shape[1]]
    return np.asarray(solved * (matrix.scale * sizes) / lengths[:, None])


def _of_length_1(rows: Floats) -> Floats:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))


def _silhouette(distances: Floats, labels: NDArray[np.intp]) -> float:
    """Rousseeuw 1987. A spectrum that is alone in its cluster counts as 0."""
    sizes, each = np.bincount(labels), np.arange(len(labels))
    if not 1 < len(sizes) < len(labels):
        return np.nan
    means = group_means(distances, labels, len(sizes)).T
    within = means[each, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
    means[each, labels] = np.inf
    between = means.min(axis=1)
    widths = (between - within) / np.maximum(np.maximum(between, within), 1e-12)
    return float(np.mean(widths * (sizes[labels] > 1)))
