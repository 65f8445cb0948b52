"""Lists of each gene's nearest neighbours, and the mutual ranks that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coexa.engine.core.compute import Compute
from coexa.engine.methods.network.score import Genes
from coexa.kernels.backends import overlaps_for, search_class
from coexa.kernels.neighbours import (
    LENGTH,
    MOST_GENES,
    Search,
)
from coexa.kernels.pairs import Floats

Sparse = csr_array[np.float64]

_PRODUCTS_PER_TASK = 1 << 23
_MOST_QUERIES = 1 << 10


@dataclass
class _Vectors:
    """Whole numbers, in rows. Each process that searches them copies them to its device once."""

    whole: NDArray[np.float32] | Sparse
    compute: Compute

    @cached_property
    def search(self) -> Search:
        if isinstance(self.whole, np.ndarray):
            return search_class(self.compute.device)(self.whole)
        return overlaps_for(self.compute.device).sparse_search(self.whole)


def nearest_by_angle(unit_vectors: Floats, queries: Genes, count: int, compute: Compute) -> Genes:
    """Each query's `count` nearest other genes, in order; -1 once none is at an acute angle."""
    whole = np.rint(unit_vectors * LENGTH).astype(np.float32)
    return _nearest("Ranking neighbours", _Vectors(whole, compute.on_device), queries, count)


def nearest_by_overlap(weights: Sparse, count: int, compute: Compute) -> Genes:
    """The same for all genes, by how much the rows of `weights`, scaled to sum to 1, overlap."""
    whole, scales = weights.copy(), LENGTH / np.maximum(weights.sum(axis=1), 1e-300)
    whole.data = np.rint(whole.data * np.repeat(scales, np.diff(whole.indptr)))
    everyone = np.arange(weights.shape[0], dtype=np.int32)
    return _nearest(
        "Ranking shared neighbours", _Vectors(whole, compute.on_device), everyone, count
    )


def inverse_mutual_ranks(nearest: Genes, compute: Compute) -> Sparse:
    """1 / sqrt(rank of b for a x rank of a for b), for a < b that are in each other's lists."""
    products = overlaps_for(compute.device).mutual_rank_products(nearest)
    return csr_array(
        (1 / np.sqrt(products.data), products.indices, products.indptr), products.shape
    )


def symmetric(upper: Sparse) -> Sparse:
    return upper + upper.T


def best_in_rows(matrix: Sparse, count: int, compute: Compute) -> tuple[Genes, Floats]:
    """Each gene's best, in order; the partner -1 and the score 0 once there are no more."""
    partners = np.full((matrix.shape[0], count), -1, np.int32)
    scores = np.zeros(partners.shape)

    def fill(start: int) -> None:
        batch = slice(start, start + _MOST_QUERIES)
        rows = matrix[batch]
        lengths = np.diff(rows.indptr)
        filled = np.arange(max(lengths.max(), 1)) < lengths[:, None]
        values, others = np.zeros(filled.shape), np.full(filled.shape, -1, np.int32)
        values[filled], others[filled] = rows.data, rows.indices
        best = np.argsort(-values, axis=1, kind="stable")[:, :count]
        partners[batch, : best.shape[1]] = np.take_along_axis(others, best, axis=1)
        scores[batch, : best.shape[1]] = np.take_along_axis(values, best, axis=1)

    compute.map(None, fill, range(0, len(partners), _MOST_QUERIES))
    return partners, scores


def _nearest(label: str, vectors: _Vectors, queries: Genes, count: int) -> Genes:
    def task(batch: Genes) -> Genes:
        others, products = vectors.search.candidates(batch, count + 1)  # one may be itself
        products = products * (others != batch[:, None])
        # One sort of whole numbers orders them by falling product, and then by gene.
        keys = np.sort(products * np.int64(-MOST_GENES) + others)[:, :count]
        return np.where(keys < 0, keys & (MOST_GENES - 1), -1).astype(np.int32)

    genes = vectors.whole.shape[0]
    size = max(1, min(_PRODUCTS_PER_TASK // genes, _MOST_QUERIES))
    batches = [queries[start : start + size] for start in range(0, len(queries), size)]
    return np.concatenate(
        vectors.compute.within(16 * size * genes).map(label, task, batches, distributed=True)
    )
