"""MCODE's growing of clusters. Node v's neighbours are `neighbours[starts[v]:starts[v + 1]]`."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.compiling import kernel


@kernel()
def grow(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    scores: NDArray[np.float64],
    by_score: NDArray[np.int64],
    is_fluff: NDArray[np.bool_],
    cutoff: float,
    k_core: int,
    haircut: bool,
    max_depth: int,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each membership's seed and node, with the clusters in the order that they were found.

    Neighbours must be sorted. `is_fluff` marks the nodes that may be added as fluff.
    """
    nodes = len(scores)
    used, inside = np.zeros(nodes, np.bool_), np.zeros(nodes, np.bool_)
    members, path = np.empty(nodes, np.int32), np.empty(nodes, np.int32)
    degree, next_edge = np.empty(nodes, np.int32), starts[:-1].copy()
    # A node is a member once, and fluff at most once for each of its edges.
    seeds = np.empty(nodes + len(neighbours), np.int32)
    found, total = np.empty(len(seeds), np.int32), 0
    for seed in by_score:
        if used[seed]:
            continue
        # Written as MCODE has it: score * (1 - cutoff) rounds differently.
        threshold = scores[seed] - scores[seed] * cutoff
        used[seed], members[0], path[0] = True, seed, seed
        count = depth = 1
        while depth:
            node = path[depth - 1]
            is_leaf = depth > max_depth or starts[node + 1] - starts[node] < 2
            if is_leaf or next_edge[node] == starts[node + 1]:
                depth -= 1
                continue
            other = neighbours[next_edge[node]]
            next_edge[node] += 1
            if not used[other] and scores[other] >= threshold:
                used[other], members[count], path[depth] = True, other, other
                count += 1
                depth += 1
        grown = members[:count]
        if count < 2 or not _core(starts, neighbours, grown, k_core, inside, degree, path):
            continue
        _core(starts, neighbours, grown, 2 if haircut else 0, inside, degree, path)
        first = total
        for node in grown:
            if inside[node]:
                found[total] = node
                total += 1
        for node in found[first:total]:
            for other in neighbours[starts[node] : starts[node + 1]]:
                if is_fluff[other] and not used[other] and not inside[other]:
                    inside[other], found[total] = True, other
                    total += 1
        for at in range(first, total):
            inside[found[at]], seeds[at] = False, seed
    return seeds[:total].copy(), found[:total].copy()


@kernel()
def _core(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    members: NDArray[np.int32],
    k: int,
    inside: NDArray[np.bool_],
    degree: NDArray[np.int32],
    queue: NDArray[np.int32],
) -> int:
    """Leave the members' k-core marked in `inside`, and return its size."""
    for node in members:
        inside[node] = True
    dropped = done = 0
    for node in members:
        count = 0
        for other in neighbours[starts[node] : starts[node + 1]]:
            count += inside[other]
        degree[node] = count
        if count < k:
            queue[dropped] = node
            dropped += 1
    while done < dropped:
        node = queue[done]
        inside[node] = False
        done += 1
        for other in neighbours[starts[node] : starts[node + 1]]:
            if inside[other]:
                degree[other] -= 1
                if degree[other] == k - 1:
                    queue[dropped] = other
                    dropped += 1
    return len(members) - dropped


@kernel()
def induced(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    weights: NDArray[np.float64],
    members: NDArray[np.int32],
    bounds: NDArray[np.int64],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    """The subgraphs of the groups `members[bounds[g]:bounds[g + 1]]`, side by side as one graph.

    Its nodes are the positions in `members`.
    """
    room = 0
    for node in members:
        room += starts[node + 1] - starts[node]
    new_starts = np.zeros(len(members) + 1, np.int64)
    new_neighbours, new_weights = np.empty(room, np.int32), np.empty(room, np.float64)
    position, end = np.zeros(len(starts) - 1, np.int32), 0
    for group in range(len(bounds) - 1):
        for at in range(bounds[group], bounds[group + 1]):
            position[members[at]] = at + 1
        for at in range(bounds[group], bounds[group + 1]):
            for edge in range(starts[members[at]], starts[members[at] + 1]):
                if position[neighbours[edge]] > bounds[group]:
                    new_neighbours[end] = position[neighbours[edge]] - 1
                    new_weights[end] = weights[edge]
                    end += 1
            new_starts[at + 1] = end
    return new_starts, new_neighbours[:end], new_weights[:end]
