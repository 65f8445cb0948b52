"""Where to draw the nodes of a graph. Positions are complex numbers, about the unit circle."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import csr_array

Points = NDArray[np.complex128]
Ends = NDArray[np.integer[Any]]

MOST_GENES, _EDGES_A_GENE = 150, 5  # that are drawn of one module

_GRID, _REACH = 96, 1.3
_GRAVITY, _MOMENTUM, _SPAN = 0.1, 0.85, 0.15


class Subgraph(NamedTuple):
    """Some `genes`, where they are drawn, and the strongest of their `edge_count` edges."""

    genes: Ends
    points: Points
    edges: NDArray[np.int32]  # (edges, 2): positions in `genes`
    is_negative: NDArray[np.bool_]
    edge_count: int


class Subgraphs:
    """Of one network, whose `ends` are (edges, 2), with the strongest first."""

    def __init__(self, nodes: int, ends: Ends, is_negative: NDArray[np.bool_]) -> None:
        signed_ranks = np.arange(1, len(ends) + 1, dtype=np.int32)
        signed_ranks[is_negative] *= -1
        self._one_way = csr_array((signed_ranks, tuple(ends.T)), shape=(nodes, nodes))
        self._known: dict[bytes, Subgraph] = {}

    def of(self, genes: Ends) -> Subgraph:
        """For the first `MOST_GENES` of them."""
        genes = genes[:MOST_GENES]
        if (key := genes.tobytes()) not in self._known:
            self._known[key] = self._laid_out(genes)
        return self._known[key]

    def _laid_out(self, genes: Ends) -> Subgraph:
        inside = self._one_way[genes][:, genes].toarray()
        inside = inside + inside.T
        first, second = (edges := _strongest(np.abs(inside))).T
        linked = np.zeros(inside.shape, bool)
        linked[first, second] = True
        points, count = by_distance(linked | linked.T), int(np.count_nonzero(inside)) // 2
        return Subgraph(genes, points, edges, inside[first, second] < 0, count)


def by_distance(linked: NDArray[np.bool_], steps: int = 40) -> Points:
    """For a small graph: nodes lie as far apart as their shortest path (stress majorisation)."""
    count, paths = len(linked), _path_lengths(linked)
    if count < 2:
        return np.zeros(count, complex)
    squares = paths**2 - (paths**2).mean(axis=0)
    products = (squares.mean(axis=1, keepdims=True) - squares) / 2
    lengths, vectors = eigh(products, subset_by_index=(count - 2, count - 1), check_finite=False)
    points = vectors * np.sqrt(np.abs(lengths)) @ np.array([1j, 1])
    # Nodes with the same neighbours start on one spot.
    points += 0.1 * np.exp(2.4j * np.arange(count))
    weights = np.divide(1, paths**2, out=np.zeros_like(paths), where=paths > 0)
    weights /= weights.sum(axis=1, keepdims=True)
    weights, pushes, plane = (
        each.astype(np.float32)
        for each in (weights, weights * paths, np.c_[points.real, points.imag])
    )
    for _ in range(steps):
        x, y = plane.T
        away = pushes / np.sqrt((x[:, None] - x) ** 2 + (y[:, None] - y) ** 2 + np.float32(1e-8))
        plane = (weights - away) @ plane + away.sum(axis=1, keepdims=True) * plane
    points = plane @ np.array([1, 1j])
    points -= (
        complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
    )
    return np.asarray(points / np.abs(points).max())


def _path_lengths(linked: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Nodes that no path joins are one step further apart than any others.

    On hundreds of small graphs, SciPy's search takes as long as the rest of their layouts.
    """
    reached, lengths = np.eye(len(linked), dtype=bool), np.zeros(linked.shape)
    step = (linked | reached).astype(np.float32)
    while True:
        lengths += ~reached
        if np.array_equal(reached, further := reached @ step > 0):
            return lengths
        reached = further


def by_forces(nodes: int, first: Ends, second: Ends, steps: int = 150) -> Points:
    """For a large graph: edges pull, and nodes repel through a grid's FFT."""
    from scipy.fft import fft2, ifft2

    links = _adjacency(nodes, first, second, np.ones(len(first), np.single))
    mass = np.sqrt(links.sum(axis=1))
    stiffness = mass.sum() / links.nnz
    spacing = 2 * _REACH / _GRID
    offsets = np.fft.fftfreq(2 * _GRID, 1 / (2 * _GRID)) * spacing
    apart = offsets[:, None] + 1j * offsets
    # At this strength, repulsion and gravity balance on the unit circle.
    law = fft2(_GRAVITY / mass.sum() * apart / (np.abs(apart) ** 2 + spacing**2 / 4)).astype(
        np.csingle
    )
    rng = np.random.default_rng(0)
    points = np.sqrt(rng.random(nodes)) * np.exp(2j * np.pi * rng.random(nodes))
    points, speed = points.astype(np.csingle), np.zeros(nodes, np.csingle)
    corners = np.array([[0], [1], [2 * _GRID], [2 * _GRID + 1]])
    starts = np.repeat(np.arange(nodes), np.diff(links.indptr))
    for step in range(steps):
        if step % 10 == 0:
            # Once untangled, an edge's pull hardly grows with its length: clusters draw apart.
            lengths = np.abs(points[starts] - points[links.indices]) * (step > steps / 5)
            links.data = stiffness * _SPAN / (lengths + _SPAN / 4)
            held = links.sum(axis=1)
        places = np.clip((np.stack([points.real, points.imag]) + _REACH) / spacing, 0, _GRID - 2)
        (x, y), (row, column) = places - np.floor(places), places.astype(np.intp)
        cells = row * 2 * _GRID + column + corners
        shares = np.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y])
        density = np.bincount(cells.ravel(), (shares * mass).ravel(), law.size)
        field = ifft2(fft2(density.astype(np.single).reshape(law.shape)) * law).ravel()
        pull = links @ points.real + 1j * (links @ points.imag) - held * points
        force = pull + mass * ((field[cells] * shares).sum(axis=0) - _GRAVITY * points)
        speed = _MOMENTUM * speed + 0.6 * force / np.maximum(held, mass)
        points += speed
    return _spaced(points + 1e-4 * rng.normal(size=(nodes, 2)).view(complex).ravel())


def _spaced(points: Points, steps: int = 24) -> Points:
    """Push apart what is closer than the grid can tell, or a small cluster would be one dot."""
    from scipy.spatial import KDTree

    least, nearest = min(0.9 / np.sqrt(len(points)), 0.05), range(2, min(len(points), 9) + 1)
    for step in range(steps):
        if step % 6 == 0:
            plane = points.view(float).reshape(-1, 2)
            others = KDTree(plane, balanced_tree=False).query(plane, list(nearest))[1]
        apart = points[:, None] - points[others]
        shortfall = np.maximum(least / (np.abs(apart) + 1e-12) - 1, 0)
        points = points + 0.5 * (shortfall * apart).sum(axis=1)
    return points


def _adjacency(nodes: int, first: Ends, second: Ends, values: NDArray[Any]) -> "csr_array[Any]":
    ends = tuple(
        np.concatenate(both, dtype=np.int32) for both in ([first, second], [second, first])
    )
    return csr_array((np.tile(values, 2), ends), shape=(nodes, nodes))


def _strongest(ranks: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each gene keeps its own best edge, so that none seems unconnected."""
    best = np.where(ranks > 0, ranks, ranks.max() + 1).min(axis=1)
    edges = np.argwhere(np.triu(ranks)).astype(np.int32)
    own = ranks[edges[:, 0], edges[:, 1]]
    order = np.lexsort((own, (own[:, None] != best[edges]).all(axis=1)))
    return edges[order[: _EDGES_A_GENE * len(ranks)]]
