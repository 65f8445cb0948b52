"""The highest k-core of each node's neighbourhood, which is nearly all of MCODE's work.

A node's neighbours are kept as the non-empty 64-bit words of its row of the adjacency matrix. One
AND and a popcount then count up to 64 shared neighbours, and memory grows only with the edges.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import ONE, bit, lowest_bit, popcount, prefetch
from coexa.kernels.cpu.compiling import inner, kernel

# Unsigned, so that numba does not check an index for counting from the end.
Words = NDArray[np.uint64]
Spans = NDArray[np.uint64]
Places = NDArray[np.uint32]


class BitRows(NamedTuple):
    """Node v has the `words[slice(*spans[v])]`, which stand at those `places` of its row."""

    spans: Spans
    places: Places
    words: Words

    @staticmethod
    def empty(nodes: int, words: int) -> "BitRows":
        """With one word to spare: to avoid a branch, kernels write a word and then decide on it."""
        spans = np.empty((nodes, 2), np.uint64)
        return BitRows(spans, np.empty(words + 1, np.uint32), np.empty(words + 1, np.uint64))

    def blank_row(self) -> Words:
        return np.zeros(len(self.spans) // 64 + 1, np.uint64)


def bit_rows(
    starts: NDArray[np.int64], neighbours: NDArray[np.int32], order: NDArray[np.intp]
) -> BitRows:
    """The graph with node `order[v]` renamed v. Neighbours with close names share their words."""
    rows = BitRows.empty(len(order), len(neighbours))
    _pack(starts, neighbours, order, np.argsort(order), rows.blank_row(), *rows)
    return rows


def neighbourhood_cores(
    rows: BitRows, has_loop: NDArray[np.bool_], first: int, step: int, out: NDArray[np.int64]
) -> None:
    """For the nodes `first::step`, each taken together with its neighbours, fill `out[node]`.

    Its columns are the highest core's k, nodes, edges and loops.
    """
    nodes = len(has_loop)
    local, alive = BitRows.empty(nodes, int(rows.spans.max(initial=0))), rows.blank_row()
    (left, dropped), degree = np.empty((2, nodes), np.uint32), np.empty(nodes, np.int32)
    _cores(*rows, has_loop, first, step, *local, alive, left, dropped, degree, out)


def triangles(rows: BitRows) -> NDArray[np.int64]:
    """The edges among each node's neighbours."""
    ends = np.zeros(len(rows.spans), np.int64)
    _count_shared(*rows, rows.blank_row(), np.empty(len(ends), np.uint32), ends)
    return ends // 2


@kernel()
def _pack(
    starts: NDArray[np.int64],
    neighbours: NDArray[np.int32],
    order: NDArray[np.intp],
    name: NDArray[np.intp],
    row: Words,
    spans: Spans,
    places: Places,
    words: Words,
) -> None:
    end = 0
    for node in range(len(order)):
        first = end
        for at in range(starts[order[node]], starts[order[node] + 1]):
            other = name[neighbours[at]]
            places[end] = other >> 6
            end += not row[other >> 6]
            row[other >> 6] |= bit(other)
        for at in range(first, end):
            words[at], row[places[at]] = row[places[at]], 0
        spans[node, 0], spans[node, 1] = first, end


@inner()
def _mark(spans: Spans, places: Places, words: Words, node: int, row: Words, listed: Places) -> int:
    """Put the node's neighbours in `row` and in `listed`, and count them."""
    count = 0
    for at in range(spans[node, 0], spans[node, 1]):
        word = row[places[at]] = words[at]
        while word:
            listed[count] = 64 * places[at] + lowest_bit(word)
            count += 1
            word &= word - ONE
    return count


@kernel()
def _count_shared(
    spans: Spans, places: Places, words: Words, row: Words, listed: Places, out: NDArray[np.int64]
) -> None:
    for node in range(len(spans)):
        for neighbour in range(_mark(spans, places, words, node, row, listed)):
            other = listed[neighbour]
            if other > node:
                shared = 0
                for at in range(spans[other, 0], spans[other, 1]):
                    shared += popcount(words[at] & row[places[at]])
                out[node] += shared
                out[other] += shared
        for at in range(spans[node, 0], spans[node, 1]):
            row[places[at]] = 0


@inner()
def _narrow(
    spans: Spans,
    places: Places,
    words: Words,
    alive: Words,
    left: Places,
    count: int,
    new_spans: Spans,
    new_places: Places,
    new_words: Words,
    degree: NDArray[np.int32],
) -> None:
    """Copy the rows of `left[:count]`, maybe onto themselves, with only the nodes still alive."""
    end = np.uint64(0)
    for each in range(count):
        node, first, ones = left[each], end, 0
        # Rows are short and far apart, so the processor would wait for each.
        coming = left[each + 1 if each + 1 < count else each]
        for ahead in range(np.int64(spans[coming, 0]), np.int64(spans[coming, 1]), 8):
            prefetch(words, ahead)
            prefetch(places, ahead)
        for at in range(spans[node, 0], spans[node, 1]):
            place = places[at]
            word = words[at] & alive[place]
            new_places[end], new_words[end] = place, word
            end += np.uint64(word != 0)
            ones += popcount(word)
        new_spans[node, 0], new_spans[node, 1], degree[node] = first, end, ones


@kernel()
def _cores(
    all_spans: Spans,
    all_places: Places,
    all_words: Words,
    has_loop: NDArray[np.bool_],
    first: int,
    step: int,
    spans: Spans,
    places: Places,
    words: Words,
    alive: Words,
    left: Places,
    dropped: Places,
    degree: NDArray[np.int32],
    out: NDArray[np.int64],
) -> None:
    for node in range(first, len(has_loop), step):
        # The node touches all its neighbours, so it joins their highest core and adds 1 to its k.
        count, k = _mark(all_spans, all_places, all_words, node, alive, left), -1
        _narrow(all_spans, all_places, all_words, alive, left, count, spans, places, words, degree)
        while count > k + 1:  # a higher core needs k + 2 nodes
            least, ends, loops = count, 0, 0
            for at in range(count):
                own = degree[left[at]]
                least = own if own < least else least
                ends += own
                loops += has_loop[left[at]]
            # Some core has k >= edges / nodes, so the ones below that need no visit.
            if ends > 2 * count * (k + 1):
                k = (ends - 1) // (2 * count)
            if least > k:
                k = least
                out[node, 0], out[node, 1] = k + 1, count + 1
                out[node, 2], out[node, 3] = ends // 2 + count, loops + has_loop[node]

            # Drop all that cannot be in a higher core. The rest are then counted afresh, or told
            # of each lost neighbour, whichever is less work.
            kept = gone = cost_of_recount = cost_of_update = 0
            for at in range(count):
                other = left[at]
                length: Any = np.int64(spans[other, 1] - spans[other, 0])
                if degree[other] > k:
                    left[kept] = other
                    kept += 1
                    cost_of_recount += length
                else:
                    dropped[gone] = other
                    gone += 1
                    alive[other >> 6] ^= bit(other)
                    cost_of_update += length + 6 * degree[other]
            count = kept
            if cost_of_recount < cost_of_update:
                _narrow(spans, places, words, alive, left, count, spans, places, words, degree)
                continue
            for at in range(gone):
                for entry in range(spans[dropped[at], 0], spans[dropped[at], 1]):
                    word = words[entry] & alive[places[entry]]
                    while word:
                        degree[np.uint64(64 * places[entry] + lowest_bit(word))] -= 1
                        word &= word - ONE
        for at in range(count):
            alive[left[at] >> 6] = 0
