"""Leiden clusters at every resolution, and which of them stand apart from the rest of the network.

No one resolution suits both an operon and the cell cycle. So clusters of all resolutions compete,
on the share of their genes' edge weight that stays inside them (1 - conductance). That share rises
with size by itself, so it is taken as z, the standardised residual from a quadratic in log size.

    merit = z + 0.3 ln(genes) + 2 (stability - mean stability)
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, triu, vstack

from coexa.engine.core.compute import Compute
from coexa.engine.methods.modules import gene_sets
from coexa.engine.methods.modules.gene_sets import Sets

if TYPE_CHECKING:
    from coexa.kernels.cpu.leiden import Graph

Weights = csr_array[np.float32]

BROAD_RESOLUTION = 0.7  # of the network's density
REPEATS = 5
EDGES_SAMPLED = 0.8
# Edges under this share of both genes' strongest would double the time, and change little.
_WEAK_EDGE = 0.06
_FINEST_RESOLUTION = 0.25  # of the strongest edge
_BROAD_ITERATIONS = 4
# Chosen by how well the modules match known regulons and GO terms: see docs/performance.md.
_WEIGHT_OF_SIZE, _WEIGHT_OF_STABILITY, _MIN_MERIT = 0.3, 2.0, 2.25
_MIN_SHARE_INSIDE, _ALWAYS_FOUND = 0.4, 0.95


class Repeat(NamedTuple):
    """The clusters of one random sample of the edges: at the broad resolution, and at all.

    `inside` is the share of edge weight that each of `every` keeps inside, in the whole network.
    """

    broad: Sets
    every: Sets
    inside: NDArray[np.float64]


class Clustering:
    """The broad resolution follows the density, so that large networks get few clusters too."""

    def __init__(self, weights: Weights, relative_resolution: float) -> None:
        self._strengths = weights.sum(axis=1, dtype=np.float64)
        strongest, edges = weights.max(axis=1).toarray(), triu(weights, format="coo")
        kept = edges.data >= _WEAK_EDGE * np.minimum(strongest[edges.row], strongest[edges.col])
        # Both have each edge once.
        self._whole = _as_graph(edges.tocsr())
        self._strong = csr_array(
            (edges.data[kept], (edges.row[kept], edges.col[kept])), edges.shape
        )
        density = 2 * self._strong.sum(dtype=np.float64) / np.count_nonzero(strongest) ** 2
        self.resolution = float(relative_resolution * BROAD_RESOLUTION * density)
        self._alone = np.arange(len(strongest), dtype=np.uint32)

    def broad(self, rng: np.random.Generator) -> Sets:
        from coexa.kernels.cpu.leiden import leiden

        graph, labels = _as_graph(self._strong + self._strong.T), self._alone
        for _ in range(_BROAD_ITERATIONS):
            labels = leiden(graph, self.resolution, labels, rng)
        return gene_sets.from_labels(labels)

    def repeat(self, number: int, rng: np.random.Generator) -> Repeat:
        """Halve the resolution from fine to broad, and start each step from the last."""
        from coexa.kernels.cpu.leiden import leiden, weights_inside

        sampled = self._strong.copy()
        sampled.data *= (rng.random(sampled.nnz) < EDGES_SAMPLED) / np.float32(EDGES_SAMPLED)
        sampled.eliminate_zeros()
        graph, labels = _as_graph(sampled + sampled.T), self._alone
        octaves = np.log2(_FINEST_RESOLUTION * self._strong.data.max() / self.resolution)
        # Each repeat takes other steps, so that together they miss no resolution.
        steps = np.arange((number + 1) / REPEATS, octaves)[::-1]
        found, inside = [], []
        for step in [*steps, 0]:
            labels = leiden(graph, self.resolution * 2.0**step, labels, rng)
            found.append(clusters := gene_sets.from_labels(labels))
            within = 2 * weights_inside(*self._whole, labels)
            inside.append((clusters @ within) / (clusters @ self._strengths))
        return Repeat(found[-1], vstack(found, format="csr"), np.concatenate(inside))


def stability(sets: Sets, repeats: Sequence[Sets], compute: Compute) -> NDArray[np.float64]:
    """Each set's Jaccard index with its best match in a repeat, averaged over the repeats."""

    def best_in(found: Sets) -> NDArray[np.float64]:
        best = np.zeros(sets.shape[0])
        if sets.shape[0] and found.shape[0]:
            # The matrix's own `max` would first sort every row.
            indices = gene_sets.jaccard(sets, found)
            matched = np.flatnonzero(np.diff(indices.indptr))
            best[matched] = np.maximum.reduceat(indices.data, indices.indptr[matched])
        return best

    return np.asarray(np.mean(compute.map(None, best_in, repeats), axis=0))


def outstanding(repeats: Sequence[Repeat], compute: Compute) -> tuple[Sets, NDArray[np.float64]]:
    """The clusters that stand apart, best first, and their stability in the other repeats."""
    found = [repeat.every for repeat in repeats]
    clusters = vstack(found, format="csr")
    once = gene_sets.unique(clusters)
    if not len(once):
        return clusters, np.zeros(0)
    clusters, inside = clusters[once], np.concatenate([repeat.inside for repeat in repeats])[once]
    log_sizes = np.log(gene_sets.sizes(clusters))
    trend = np.vander(log_sizes, 3)
    excess = (inside - trend @ np.linalg.lstsq(trend, inside)[0]).round(6)
    merit = excess / (excess.std() or 1) + _WEIGHT_OF_SIZE * log_sizes

    rows = np.flatnonzero(inside >= _MIN_SHARE_INSIDE)
    # A cluster matches itself in the repeat that found it.
    stable = (stability(clusters[rows], found, compute) * len(repeats) - 1) / (len(repeats) - 1)
    merit = merit[rows] + _WEIGHT_OF_STABILITY * (stable - stable.sum() / max(len(stable), 1))
    # Where all clusters are clear, none stands out from the rest, but every repeat finds them.
    is_clear = (stable >= _ALWAYS_FOUND) & (inside[rows] >= 0.5)
    kept = np.flatnonzero((merit >= _MIN_MERIT) | is_clear)
    kept = kept[np.argsort(-merit[kept], kind="stable")]
    return clusters[rows[kept]], stable[kept]


def _as_graph(matrix: Weights) -> "Graph":
    return matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data
