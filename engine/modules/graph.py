"""An undirected graph, in the arrays that the kernels take."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from coexa.kernels.cpu.cores import BitRows


@dataclass(frozen=True)
class Graph:
    """Node v's sorted neighbours, and the edges' weights, are at `starts[v]:starts[v + 1]`."""

    starts: NDArray[np.int64]
    neighbours: NDArray[np.int32]
    weights: NDArray[np.float64]
    has_loop: NDArray[np.bool_]

    @staticmethod
    def of(
        nodes: int,
        first: NDArray[np.integer[Any]],
        second: NDArray[np.integer[Any]],
        weights: NDArray[np.float64] | None = None,
    ) -> "Graph":
        """From edges that are each listed once."""
        from scipy.sparse import csr_array

        has_loop, joins = np.zeros(nodes, bool), first != second
        has_loop[first[~joins]] = True
        first, second = first[joins].astype(np.int32), second[joins].astype(np.int32)
        weights = np.ones(len(first)) if weights is None else weights[joins]
        ends = (np.concatenate([first, second]), np.concatenate([second, first]))
        matrix = csr_array((np.tile(weights, 2), ends), shape=(nodes, nodes))
        starts, neighbours = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return Graph(starts, neighbours, matrix.data, has_loop)

    @property
    def degrees(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def sum_by_node(self, per_edge: NDArray[Any]) -> NDArray[np.float64]:
        """The total, for each node, of values laid out like `neighbours`."""
        sums = np.add.reduceat(np.append(per_edge, 0.0), self.starts[:-1])
        return np.where(self.degrees > 0, sums, 0.0)

    def induced(self, members: NDArray[np.int32], bounds: NDArray[np.int64]) -> "Graph":
        """The subgraph of each `members[bounds[g]:bounds[g + 1]]`, on positions in `members`."""
        from coexa.kernels.cpu.clusters import induced

        arrays = induced(self.starts, self.neighbours, self.weights, members, bounds)
        return Graph(*arrays, self.has_loop[members])

    def bit_rows(self, label: NDArray[np.integer[Any]]) -> "BitRows":
        """With node v renamed `label[v]`. Neighbours with close labels share their words."""
        from coexa.kernels.cpu.cores import bit_rows

        return bit_rows(self.starts, self.neighbours, label.astype(np.int32))

    def triangles(self) -> NDArray[np.int64]:
        """The edges among each node's neighbours."""
        from coexa.kernels.cpu.cores import triangles

        return triangles(self.bit_rows(np.arange(len(self.has_loop))))
