"""Lists of each gene's nearest neighbours, and the mutual ranks that follow from them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coexa.engine.compute import Compute
from coexa.kernels.neighbours import (
    LENGTH,
    MOST_GENES,
    PRODUCT_BITS,
    Candidates,
    Search,
    search_class,
)
from coexa.kernels.pairs import Floats

Genes = NDArray[np.int32]
Sparse = csr_array[np.float64]

_PRODUCTS_PER_TASK = 1 << 23
_MOST_QUERIES = 1 << 10


class _Vectors:
    def __init__(self, unit_vectors: Floats, compute: Compute) -> None:
        self.whole, self.compute = np.rint(unit_vectors * LENGTH).astype(np.float32), compute

    @cached_property
    def search(self) -> Search:
        return search_class(self.compute.device)(self.whole)


def nearest_by_angle(unit_vectors: Floats, queries: Genes, count: int, compute: Compute) -> Genes:
    """Each query's `count` nearest other genes, in order; -1 once none is at an acute angle."""
    vectors = _Vectors(unit_vectors, compute)

    def candidates(lot: Genes) -> Candidates:
        return vectors.search.candidates(lot, count + 1)  # one may be the gene itself

    return _nearest("Ranking neighbours", candidates, queries, len(unit_vectors), count, compute)


def nearest_by_overlap(weights: Sparse, count: int, compute: Compute) -> Genes:
    """The same for all genes, by how much the rows of `weights`, scaled to sum to 1, overlap."""
    whole = weights.copy()
    whole.data *= np.repeat(LENGTH / np.maximum(weights.sum(axis=1), 1e-300), np.diff(whole.indptr))
    whole = csr_array(
        (np.rint(whole.data).astype(np.int32), whole.indices, whole.indptr), whole.shape
    )
    transposed = whole.T.tocsr()

    def candidates(lot: Genes) -> Candidates:
        products = whole[lot] @ transposed
        rows = np.repeat(np.arange(len(lot)), np.diff(products.indptr))
        return Candidates(rows, products.indices, np.asarray(products.data, np.int64))

    genes = weights.shape[0]
    queries = np.arange(genes, dtype=np.int32)
    return _nearest("Ranking shared neighbours", candidates, queries, genes, count, compute)


def inverse_mutual_ranks(nearest: Genes) -> Sparse:
    """1 / sqrt(rank of b for a x rank of a for b), for genes that are in each other's lists."""
    genes, count = nearest.shape
    listed = nearest >= 0
    ranks = np.broadcast_to(np.arange(1, count + 1, dtype=np.int32), nearest.shape)[listed]
    starts = np.append(0, listed.sum(axis=1).cumsum()).astype(
        np.int32 if nearest.size < 2**31 else int
    )
    backward = csr_array((ranks, nearest[listed], starts), shape=(genes, genes)).T.tocsr()
    products = backward.multiply(backward.T.tocsr())  # transposing has sorted both
    return csr_array(
        (1 / np.sqrt(products.data), products.indices, products.indptr), products.shape
    )


def _nearest(
    label: str,
    candidates: Callable[[Genes], Candidates],
    queries: Genes,
    genes: int,
    count: int,
    compute: Compute,
) -> Genes:
    def task(lot: Genes) -> Genes:
        rows, others, products = candidates(lot)
        # One sort of whole numbers orders them by query, then falling product, then gene.
        keys = ((rows.astype(np.int64) + 1 << PRODUCT_BITS) - products) * MOST_GENES + others
        keys = np.sort(keys[(others != lot.take(rows)) & (products > 0)])
        bounds = np.searchsorted(keys, (np.arange(len(lot) + 1) << PRODUCT_BITS) * MOST_GENES)
        places = bounds[:-1, None] + np.arange(count)
        listed = np.append(keys, 0).take(places, mode="clip") & (MOST_GENES - 1)
        return np.where(places < bounds[1:, None], listed, -1).astype(np.int32)

    size = max(1, min(_PRODUCTS_PER_TASK // genes, _MOST_QUERIES))
    lots = [queries[start : start + size] for start in range(0, len(queries), size)]
    return np.concatenate(compute.within(16 * size * genes).spread(label, task, lots))
