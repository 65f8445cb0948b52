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
    if shared < max(0, term + size - genes) or shared > min(term, size):
        return -math.inf
    margins = f[term] + f[genes - term] + f[size] + f[genes - size] - f[genes]
    cells = f[shared] + f[term - shared] + f[size - shared] + f[genes - term - size + shared]
    return float(margins - cells)


@inner()
def _log_tail(f: NDArray[np.float64], shared: int, term: int, size: int, genes: int) -> float:
    """ln P(overlap >= shared). Sums run away from the mean, where their terms only shrink."""
    if shared <= max(0, term + size - genes):
        return 0.0
    if shared > min(term, size):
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
def log_tails(log_factorials: NDArray[np.float64], tests: NDArray[np.int64]) -> NDArray[np.float64]:
    """ln p for each row of `tests`: the overlap, and the sizes of the two sets."""
    genes, result = len(log_factorials) - 1, np.empty(len(tests))
    for at in range(len(tests)):
        result[at] = _log_tail(log_factorials, tests[at, 0], tests[at, 1], tests[at, 2], genes)
    return result


@kernel()
def best_of_random_sets(
    log_factorials: NDArray[np.float64],
    starts: NDArray[np.int64],
    terms: NDArray[np.int64],
    term_sizes: NDArray[np.int64],
    sizes: NDArray[np.int64],
    min_overlap: int,
    states: NDArray[np.uint64],
) -> NDArray[np.float64]:
    """States x sizes (rising): the least ln p, over all terms, of a random set of that size.

    Gene g has the `terms[starts[g]:starts[g + 1]]`. A round's sets are nested, so its genes are
    counted once. Of the terms with one overlap the smallest has the least p: only it is tested.
    """
    genes = len(starts) - 1
    best = np.zeros((len(states), len(sizes)))
    for at in range(len(states)):
        state, pool, drawn, most = states[at], np.arange(genes), 0, 0
        overlaps = np.zeros(len(term_sizes), np.int32)
        smallest = np.full(sizes[-1] + 1, genes)
        for column in range(len(sizes)):
            while drawn < sizes[column]:
                state, pick = random_below(state, genes - drawn)
                gene, pool[drawn + pick] = pool[drawn + pick], pool[drawn]
                drawn += 1
                for term in terms[starts[gene] : starts[gene + 1]]:
                    overlaps[term] += 1
                    smallest[overlaps[term]] = min(smallest[overlaps[term]], term_sizes[term])
                    most = max(most, overlaps[term])
            least = 0.0
            for shared in range(min_overlap, most + 1):
                test = (shared, smallest[shared], drawn, genes)
                if _log_mass(log_factorials, *test) < least:  # a tail is no less than its mass
                    least = min(least, _log_tail(log_factorials, *test))
            best[at, column] = least
    return best


@kernel()
def explained_by(
    log_factorials: NDArray[np.float64],
    members: NDArray[np.uint64],
    hits: NDArray[np.int64],
    most_p: float,
) -> NDArray[np.int64]:
    """For each hit, the earlier one that makes it redundant, or -1.

    `members` holds each term's genes as bits. A row of `hits` is: a group, within which they come
    best first; the term; the overlap; the term's size; the set's size. A hit is redundant if, given
    the set's overlap with a kept term, one as large as its own has a chance above `most_p`.
    """
    f, genes = log_factorials, len(log_factorials) - 1
    stronger, first = np.full(len(hits), -1), 0
    for weak in range(len(hits)):
        group, term, shared, term_size, size = hits[weak]
        if group != hits[first, 0]:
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
            for within in range(min(both, hits[kept, 2]) + 1):
                enough_outside += math.exp(_log_mass(f, shared - within, *outside))
                chance += math.exp(_log_mass(f, within, *inside)) * enough_outside
            if chance > most_p:
                stronger[weak] = kept
                break
    return stronger
