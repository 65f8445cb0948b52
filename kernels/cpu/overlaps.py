"""Products of sparse vectors, where so many meet that a dense row holds them best."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coexa.kernels.cpu.compiling import kernel
from coexa.kernels.cpu.neighbours import largest_products
from coexa.kernels.neighbours import Candidates

_Rows = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


class SparseSearch:
    """`coexa.kernels.neighbours.Search`, for sparse vectors and for any device."""

    def __init__(self, vectors: "csr_array[np.float64]") -> None:
        self._genes = vectors.shape[0]
        self._rows, self._columns = (
            (m.indptr.astype(np.uint64), m.indices.astype(np.uint32), m.data.astype(np.float32))
            for m in (vectors, vectors.T.tocsr())
        )

    def candidates(self, queries: NDArray[np.int32], count: int) -> Candidates:
        products = np.zeros((len(queries), self._genes), np.float32)
        _add_products(self._rows, self._columns, np.array(queries), products)
        return largest_products(products, count)


@kernel()
def _add_products(rows: _Rows, columns: _Rows, queries: NDArray[Any], out: NDArray[Any]) -> None:
    (row_starts, places, values), (column_starts, genes, others) = rows, columns
    for at in range(len(queries)):
        for entry in range(row_starts[queries[at]], row_starts[queries[at] + 1]):
            place, value = places[entry], values[entry]
            for other in range(column_starts[place], column_starts[place + 1]):
                out[at, genes[other]] += value * others[other]
