"""MCODE's growing of clusters. Node v's neighbours are `neighbours[starts[v]:starts[v + 1]]`."""

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.compiling import kernel

Starts = NDArray[np.int64]
Nodes = NDArray[np.int32]


@kernel()
def walk(
    starts: Starts,
    neighbours: Nodes,
    scores: NDArray[np.float64],
    by_score: NDArray[np.int64],
    cutoff: float,
    max_depth: int,
    group: Nodes,
    path: NDArray[np.int64],
) -> None:
    """Fill `group`, all -1, with the place in `by_score` of the seed that reaches each node.

    Neighbours must be sorted. `path` (nodes x 2) is room for each step's next edge and last one.
    """
    for place in range(len(by_score)):
        node = by_score[place]
        if group[node] >= 0:
            continue
        # Written as MCODE has it: score * (1 - cutoff) rounds differently.
        threshold = scores[node] - scores[node] * cutoff
        group[node], depth = place, 0
        edge, end = starts[node], starts[node + 1]
        if end - edge < 2:
            continue
        while edge < end or depth:
            if edge == end:
                depth -= 1
                edge, end = path[depth, 0], path[depth, 1]
                continue
            node = neighbours[edge]
            edge += 1
            if (group[node] < 0) & (scores[node] >= threshold):
                group[node] = place
                if depth + 1 < max_depth:
                    path[depth, 0], path[depth, 1] = edge, end
                    edge, end, depth = starts[node], starts[node + 1], depth + 1


@kernel()
def peel(
    starts: Starts, neighbours: Nodes, group: Nodes, k: int, degree: Nodes, queue: Nodes
) -> None:
    """Leave a `degree` of k or more to just those in their group's k-core. Group -1 is skipped."""
    dropped = done = 0
    for node in range(len(group)):
        if group[node] >= 0:
            count = 0
            for edge in range(starts[node], starts[node + 1]):
                count += group[neighbours[edge]] == group[node]
            degree[node], queue[dropped] = count, node
            dropped += count < k
    while done < dropped:
        node = queue[done]
        done += 1
        for edge in range(starts[node], starts[node + 1]):
            other = neighbours[edge]
            degree[other] -= group[other] == group[node]
            if (degree[other] == k - 1) & (group[other] == group[node]):
                queue[dropped] = other
                dropped += 1


@kernel()
def induce(
    starts: Starts,
    neighbours: Nodes,
    members: NDArray[np.intp],
    bounds: NDArray[np.int64],
    position: Nodes,
    new_starts: Starts,
    new_neighbours: Nodes,
    edges: NDArray[np.int64],
) -> None:
    """The subgraphs of the groups `members[bounds[g]:bounds[g + 1]]`, side by side as one graph.

    Its nodes are the positions in `members`, and its `edges` are places in `neighbours`. There must
    be room for all of the members' edges. `position`, all -1, has one entry a node.
    """
    end = 0
    for group in range(len(bounds) - 1):
        first, last = bounds[group], bounds[group + 1]
        for at in range(first, last):
            position[members[at]] = at
        for at in range(first, last):
            for edge in range(starts[members[at]], starts[members[at] + 1]):
                other = position[neighbours[edge]]
                new_neighbours[end], edges[end] = other, edge
                end += other >= first
            new_starts[at + 1] = end
