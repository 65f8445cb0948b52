"""The highest k-core of each node's neighbourhood, which is nearly all of MCODE's work.

A node's neighbours are kept as the non-empty 64-bit words of its row of the adjacency matrix. One
AND and a popcount then count up to 64 shared neighbours, and memory grows only with the edges.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import ONE, bit, lowest_bit, popcount
from coexa.kernels.cpu.compiling import inlined, kernel


class BitRows(NamedTuple):
    """Node v has the `words[starts[v]:starts[v + 1]]`, which stand at those `places` of its row."""

    starts: NDArray[np.int64]
    places: NDArray[np.uint32]
    words: NDArray[np.uint64]


@kernel()
def bit_rows(
    starts: NDArray[np.int64], neighbours: NDArray[np.int32], label: NDArray[np.int32]
) -> BitRows:
    """The graph with each node v renamed `label[v]`."""
    nodes = len(label)
    node_of = np.empty(nodes, np.int32)
    for node in range(nodes):
        node_of[label[node]] = node
    row = np.zeros(nodes // 64 + 1, np.uint64)
    word_starts = np.zeros(nodes + 1, np.int64)
    places, words = np.empty(len(neighbours), np.uint32), np.empty(len(neighbours), np.uint64)
    end = 0
    for new in range(nodes):
        for at in range(starts[node_of[new]], starts[node_of[new] + 1]):
            other = label[neighbours[at]]
            if not row[other >> 6]:
                places[end] = other >> 6
                end += 1
            row[other >> 6] |= bit(other)
        for at in range(word_starts[new], end):
            words[at], row[places[at]] = row[places[at]], 0
        word_starts[new + 1] = end
    return BitRows(word_starts, places[:end], words[:end])


@inlined
def _list_neighbours(
    rows: BitRows, node: int, marked: NDArray[np.uint64], listed: NDArray[np.uint32]
) -> int:
    count = 0
    for at in range(rows.starts[node], rows.starts[node + 1]):
        word = marked[rows.places[at]] = rows.words[at]
        while word:
            listed[count] = 64 * rows.places[at] + lowest_bit(word)
            count += 1
            word &= word - ONE
    return count


@inlined
def _clear(rows: BitRows, node: int, marked: NDArray[np.uint64]) -> None:
    for at in range(rows.starts[node], rows.starts[node + 1]):
        marked[rows.places[at]] = 0


@inlined
def _count_among(rows: BitRows, node: int, alive: NDArray[np.uint64]) -> int:
    count = 0
    for at in range(np.uint64(rows.starts[node]), np.uint64(rows.starts[node + 1])):
        count += popcount(rows.words[at] & alive[rows.places[at]])
    return count


@kernel()
def neighbourhood_cores(
    rows: BitRows, has_loop: NDArray[np.bool_], first: int, step: int, out: NDArray[np.int64]
) -> None:
    """For the nodes `first::step`, each taken together with its neighbours, fill `out[node]`.

    Its columns are the highest core's k, nodes, edges and loops.
    """
    nodes = len(has_loop)
    alive = np.zeros(nodes // 64 + 1, np.uint64)
    degree = np.zeros(nodes, np.int32)
    left, dropped = np.empty(nodes, np.uint32), np.empty(nodes, np.uint32)
    for node in range(first, nodes, step):
        # The node touches all its neighbours, so it joins their highest core and adds 1 to its k.
        count = _list_neighbours(rows, node, alive, left)
        k, recount = -1, True
        while count > k + 1:  # a higher core needs k + 2 nodes
            if recount:
                for at in range(count):
                    degree[left[at]] = _count_among(rows, left[at], alive)
            least, ends = count, 0
            for at in range(count):
                least = min(least, degree[left[at]])
                ends += degree[left[at]]
            # Some core has k >= edges / nodes, so the ones below that need no visit.
            k = max(k, (ends - 1) // (2 * count))
            if least > k:
                k = least
                loops = int(has_loop[node])
                for at in range(count):
                    loops += has_loop[left[at]]
                out[node, 0], out[node, 1] = k + 1, count + 1
                out[node, 2], out[node, 3] = ends // 2 + count, loops

            # Drop all that cannot be in a higher core. The rest are then counted afresh, or told
            # of each lost neighbour, whichever is less work.
            kept = gone = cost_of_recount = cost_of_update = 0
            for at in range(count):
                other = left[at]
                length = rows.starts[other + 1] - rows.starts[other]
                if degree[other] > k:
                    left[kept] = other
                    kept += 1
                    cost_of_recount += length
                else:
                    dropped[gone] = other
                    gone += 1
                    alive[other >> 6] ^= bit(other)
                    cost_of_update += length + 6 * degree[other]
            count, recount = kept, cost_of_recount < cost_of_update
            for other in dropped[: 0 if recount else gone]:
                for at in range(np.uint64(rows.starts[other]), np.uint64(rows.starts[other + 1])):
                    word = rows.words[at] & alive[rows.places[at]]
                    while word:
                        degree[np.uint64(64 * rows.places[at] + lowest_bit(word))] -= 1
                        word &= word - ONE
        _clear(rows, node, alive)


@kernel()
def triangles(rows: BitRows) -> NDArray[np.int64]:
    """The edges among each node's neighbours."""
    nodes = len(rows.starts) - 1
    marked, neighbours = np.zeros(nodes // 64 + 1, np.uint64), np.empty(nodes, np.uint32)
    ends = np.zeros(nodes, np.int64)
    for node in range(nodes):
        for other in neighbours[: _list_neighbours(rows, node, marked, neighbours)]:
            if other > node:
                shared = _count_among(rows, other, marked)
                ends[node] += shared
                ends[other] += shared
        ends[node] //= 2
        _clear(rows, node, marked)
    return ends
