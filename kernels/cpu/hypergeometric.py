"""Over-representation: hypergeometric tails, their resampled null, and conditional tests.

`log_factorials[i]` is ln(i!), up to the number of genes in the background.
"""

import math

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.bits import popcount, random_below
from coexa.kernels.cpu.compiling import inner, kernel


@inner()
def _log_mass(f: NDArray[np.float64], shared: int, term: int, size: int, genes: int) -> float:
    if shared < 0 or shared < term + size - genes or shared > term or shared > size:
        return -math.inf
    margins = f[term] + f[genes - term] + f[size] + f[genes - size] - f[genes]
    cells = f[shared] + f[term - shared] + f[size - shared] + f[genes - term - size + shared]
    return float(margins - cells)


@inner()
def _log_tail(f: NDArray[np.float64], shared: int, term: int, size: int, genes: int) -> float:
    """ln P(overlap >= shared). Sums run away from the mean, where their terms only shrink."""
    if shared <= 0 or shared <= term + size - genes:
        return 0.0
    if shared > term or shared > size:
        return -math.inf
    rest = genes - term - size
    is_upper = shared * genes > term * size
    x = first = shared if is_upper else shared - 1
    total = ratio = 1.0
    while ratio > 1e-17:
        if is_upper:
            ratio *= (term - x) * (size - x) / ((x + 1) * (rest + x + 1))
            x += 1
        else:
            ratio *= x * (rest + x) / ((term - x + 1) * (size - x + 1))
            x -= 1
        total += ratio
    log_sum = _log_mass(f, first, term, size, genes) + math.log(total)
    return log_sum if is_upper else math.log1p(-math.exp(log_sum))


@kernel()
def log_tails(
    log_factorials: NDArray[np.float64], tests: NDArray[np.int64], out: NDArray[np.float64]
) -> None:
    """ln p for each row of `tests`: the overlap, and the sizes of the two sets."""
    genes = len(log_factorials) - 1
    for at in range(len(tests)):
        out[at] = _log_tail(log_factorials, tests[at, 0], tests[at, 1], tests[at, 2], genes)


@kernel()
def best_of_random_sets(
    log_factorials: NDArray[np.float64],
    starts: NDArray[np.int64],
    terms: NDArray[np.int64],
    term_sizes: NDArray[np.int64],
    sizes: NDArray[np.int64],
    min_overlap: int,
    state: np.uint64,
    pool: NDArray[np.int64],
    overlaps: NDArray[np.int64],
    smallest: NDArray[np.int64],
    out: NDArray[np.float64],
) -> None:
    """For each of the rising `sizes`, the least ln p, over all terms, of a random set of that size.

    Gene g has the `terms[starts[g]:starts[g + 1]]`. The sets are nested, so their genes are counted
    once. Of the terms with one overlap the smallest has the least p: only it is tested.
    At first `pool` is all genes, each term's `overlaps` 0, and each overlap's `smallest` too large.
    """
    genes, drawn, most = len(pool), 0, 0
    for column in range(len(sizes)):
        while drawn < sizes[column]:
            state, pick = random_below(state, genes - drawn)
            gene, pool[drawn + pick] = pool[drawn + pick], pool[drawn]
            drawn += 1
            for at in range(starts[gene], starts[gene + 1]):
                term = terms[at]
                shared = overlaps[term] = overlaps[term] + 1
                if term_sizes[term] < smallest[shared]:
                    smallest[shared] = term_sizes[term]
                    most += shared > most
        least = 0.0
        for shared in range(min_overlap, most + 1):
            test = (shared, smallest[shared], sizes[column], genes)
            if _log_mass(log_factorials, *test) < least:  # a tail is no less than its mass
                tail = _log_tail(log_factorials, *test)
                least = tail if tail < least else least
        out[column] = least


@kernel()
def explained_by(
    log_factorials: NDArray[np.float64],
    members: NDArray[np.uint64],
    hits: NDArray[np.int64],
    most_p: float,
    stronger: NDArray[np.int64],
) -> None:
    """Put in `stronger`, all -1, the earlier hit that makes each redundant.

    `members` holds each term's genes as bits. A row of `hits` is: a group, within which they come
    best first; the term; the overlap; the term's size; the set's size. A hit is redundant if, given
    the set's overlap with a kept term, one as large as its own has a chance above `most_p`.
    """
    f, genes, first = log_factorials, len(log_factorials) - 1, 0
    for weak in range(len(hits)):
        term, shared, term_size, size = hits[weak, 1], hits[weak, 2], hits[weak, 3], hits[weak, 4]
        if hits[weak, 0] != hits[first, 0]:
            first = weak
        for kept in range(first, weak):
            if stronger[kept] >= 0:
                continue
            both = 0
            for word in range(members.shape[1]):
                both += popcount(members[term, word] & members[hits[kept, 1], word])
            inside = (both, hits[kept, 2], hits[kept, 3])
            outside = (term_size - both, size - hits[kept, 2], genes - hits[kept, 3])
            chance, enough_outside = 0.0, math.exp(_log_tail(f, shared + 1, *outside))
            for within in range((both if both < hits[kept, 2] else hits[kept, 2]) + 1):
                enough_outside += math.exp(_log_mass(f, shared - within, *outside))
                chance += math.exp(_log_mass(f, within, *inside)) * enough_outside
            if chance > most_p:
                stronger[weak] = kept
                break
