"""`coexa.kernels.neighbours.Search` with BLAS and NumPy's vectorised selection."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.neighbours import Candidates

_SAMPLED = 8  # one product in so many gives a first guess of a row's threshold


class CpuSearch:
    def __init__(self, vectors: NDArray[np.float32]) -> None:
        self._vectors = vectors

    def candidates(self, queries: NDArray[np.int32], count: int) -> Candidates:
        return largest_products(self._vectors[queries] @ self._vectors.T, count)


def largest_products(products: NDArray[np.float32], count: int) -> Candidates:
    sampled = count / _SAMPLED
    guess = _largest(products[:, ::_SAMPLED], int(sampled + 3 * np.sqrt(sampled)) + 1)
    chosen = products >= guess
    short = np.flatnonzero((np.count_nonzero(chosen, axis=1) < count) & (guess[:, 0] > 1))
    chosen[short] = products[short] >= _largest(products[short], count)
    places = np.flatnonzero(chosen)
    rows, genes = np.divmod(places, products.shape[1])
    return Candidates(rows, genes, products.take(places).astype(np.int64))


def _largest(products: NDArray[np.float32], rank: int) -> NDArray[np.float32]:
    """Each row's product of that rank, as a column, and at least 1."""
    at = max(products.shape[1] - rank, 0)
    return np.maximum(np.partition(products, at, axis=1)[:, at, None], 1)
