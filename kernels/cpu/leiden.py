"""The Leiden algorithm (Traag, Waltman and van Eck 2019) under the constant Potts model.

It maximises the sum over clusters of (edge weight inside) - resolution x (pairs of nodes inside).
A graph is symmetric, with positive weights and no loops, and comes as the three arrays of a CSR
matrix. The refinement is greedy, and does not test that a node is well connected to its cluster.
"""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import prefetch
from coexa.kernels.cpu.compiling import inlined, kernel

# Unsigned, so that numba tests no index for being negative: that nearly halves the time.
Integers = NDArray[np.uint32]
Weights = NDArray[np.float32]
Graph = tuple[Integers, Integers, Weights]

# A smaller gain is rounding, and could move a node back and forth for ever.
_LEAST_GAIN = 1e-9


def leiden(graph: Graph, resolution: float, start: Integers, rng: np.random.Generator) -> Integers:
    """One iteration from the clusters in `start`. Returns each node's cluster, from 0 upwards."""
    labels = start.astype(np.uint32)
    sizes = np.ones(len(labels))  # how many of the original nodes each stands for
    merged_into = np.arange(len(labels), dtype=np.uint32)
    while True:
        order = rng.permutation(len(labels)).astype(np.uint32)
        _move_nodes(
            *graph, sizes, resolution, np.resize(order, 1 << len(order).bit_length()), labels
        )
        parts = _renumbered(_refine(*graph, sizes, resolution, order, labels))
        count = int(parts.max()) + 1
        if count == len(labels):
            return _renumbered(labels)[merged_into]
        graph = _aggregate(*graph, parts, np.argsort(parts, kind="stable"), count)
        sizes, merged_into = np.bincount(parts, sizes).astype(float), parts[merged_into]
        of_parts = np.empty(count, np.uint32)
        of_parts[parts] = labels
        labels = _renumbered(of_parts)


def _renumbered(labels: Integers) -> Integers:
    return (np.cumsum(np.bincount(labels) > 0, dtype=np.uint32) - 1)[labels]


@inlined
def _fetch_edges(starts: Integers, neighbours: Integers, weights: Weights, node: int) -> None:
    """Nodes come in a random order, so the processor would wait for each one's edges."""
    for edge in range(np.int64(starts[node]), np.int64(starts[node + 1]), 16):
        prefetch(neighbours, edge)
        prefetch(weights, edge)


@kernel()
def _move_nodes(
    starts: Integers,
    neighbours: Integers,
    weights: Weights,
    sizes: NDArray[np.float64],
    resolution: float,
    ring: Integers,
    labels: Integers,
) -> None:
    """Move each node to its best cluster, and look again at the neighbours that it leaves.

    The queue is a `ring` that starts with all the nodes. Its length is a larger power of two.
    """
    n = len(labels)
    cluster_sizes, weight_to = np.zeros(n), np.zeros(n)
    for node in range(n):
        cluster_sizes[labels[node]] += sizes[node]
    empty, empties = np.empty(n, np.uint32), 0
    for cluster in range(n):
        if cluster_sizes[cluster] == 0:
            empty[empties] = cluster
            empties += 1
    adjacent, is_queued = np.empty(n + 1, np.uint32), np.ones(n, np.bool_)
    head, waiting, mask = 0, n, len(ring) - 1
    while waiting:
        node, head, waiting = ring[head & mask], head + 1, waiting - 1
        _fetch_edges(starts, neighbours, weights, ring[(head + 1) & mask])
        is_queued[node] = False
        count = 0
        for edge in range(starts[node], starts[node + 1]):
            cluster = labels[neighbours[edge]]
            adjacent[np.uint64(count)] = cluster
            count += weight_to[cluster] == 0  # a branch here would be mispredicted half the time
            weight_to[cluster] += weights[edge]
        own, cost = labels[node], resolution * sizes[node]
        cluster_sizes[own] -= sizes[node]
        best, best_gain = own, weight_to[own] - cost * cluster_sizes[own] + _LEAST_GAIN
        if best_gain < 0:
            best, best_gain = -1, 0.0
        for at in range(count):
            cluster = adjacent[at]
            gain = weight_to[cluster] - cost * cluster_sizes[cluster]
            if gain > best_gain:
                best, best_gain = cluster, gain
            weight_to[cluster] = 0
        if best < 0:
            empties -= 1
            best = empty[empties]
        cluster_sizes[best] += sizes[node]
        if best == own:
            continue
        labels[node] = best
        if cluster_sizes[own] == 0:
            empty[empties] = own
            empties += 1
        for edge in range(starts[node], starts[node + 1]):
            other = neighbours[edge]
            joins = (labels[other] != best) & ~is_queued[other]
            ring[np.uint64((head + waiting) & mask)] = other
            is_queued[other] |= joins
            waiting += joins


@kernel()
def _refine(
    starts: Integers,
    neighbours: Integers,
    weights: Weights,
    sizes: NDArray[np.float64],
    resolution: float,
    order: Integers,
    labels: Integers,
) -> Integers:
    """Split each cluster into connected parts: a node that is still alone joins its best part."""
    n = len(labels)
    parts, part_sizes = np.arange(n).astype(np.uint32), sizes.copy()
    weight_to, adjacent, inside = np.zeros(n), np.empty(n + 1, np.uint32), np.empty(n, np.uint32)
    for turn in range(n):
        node = order[turn]
        _fetch_edges(starts, neighbours, weights, order[min(turn + 2, n - 1)])
        if part_sizes[node] != sizes[node]:
            continue
        count = shared = 0
        for edge in range(starts[node], starts[node + 1]):
            other = neighbours[edge]
            inside[np.uint64(shared)] = edge
            shared += labels[other] == labels[node]
        for at in range(shared):
            part = parts[neighbours[inside[at]]]
            adjacent[np.uint64(count)] = part
            count += weight_to[part] == 0
            weight_to[part] += weights[inside[at]]
        best, best_gain = node, -_LEAST_GAIN
        for at in range(count):
            part = adjacent[at]
            gain = weight_to[part] - resolution * sizes[node] * part_sizes[part]
            if gain > best_gain:
                best, best_gain = part, gain
            weight_to[part] = 0
        parts[node] = best
        part_sizes[node] -= sizes[node]
        part_sizes[best] += sizes[node]
    return parts


@kernel()
def _aggregate(
    starts: Integers,
    neighbours: Integers,
    weights: Weights,
    parts: Integers,
    by_part: NDArray[np.intp],
    count: int,
) -> Graph:
    """The graph whose nodes are the parts. `by_part` lists the nodes in order of their parts."""
    new_starts = np.zeros(count + 1, np.uint32)
    new_neighbours = np.empty(len(neighbours) + 1, np.uint32)
    new_weights = np.empty(len(neighbours), np.float32)
    weight_to = np.zeros(count)
    at = end = 0
    for part in range(count):
        weight_to[part] = 1  # so that the part is not listed as its own neighbour
        while at < len(by_part) and parts[by_part[at]] == part:
            _fetch_edges(starts, neighbours, weights, by_part[min(at + 2, len(by_part) - 1)])
            for edge in range(starts[by_part[at]], starts[by_part[at] + 1]):
                other = parts[neighbours[edge]]
                new_neighbours[np.uint64(end)] = other
                end += weight_to[other] == 0
                weight_to[other] += weights[edge]
            at += 1
        for edge in range(new_starts[part], end):
            new_weights[edge] = weight_to[new_neighbours[edge]]
            weight_to[new_neighbours[edge]] = 0
        new_starts[part + 1], weight_to[part] = end, 0
    return new_starts, new_neighbours[:end], new_weights[:end]


@kernel()
def weights_inside(
    starts: Integers, neighbours: Integers, weights: Weights, labels: Integers
) -> NDArray[np.float64]:
    """Each node's total weight of edges to the nodes that have its label."""
    totals = np.zeros(len(labels))
    for node in range(len(labels)):
        label, total = labels[node], 0.0
        for edge in range(starts[node], starts[node + 1]):
            total += weights[edge] * (labels[neighbours[edge]] == label)
        totals[node] = total
    return totals
