"""Neighbour voting, cross-validated."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.compiling import kernel

Array = NDArray[Any]

FOLDS = 3


@kernel()
def cross_validate(
    starts: Array,
    neighbours: Array,
    weights: Array,
    degrees: Array,
    members: Array,
    folds: Array,
    aurocs: Array,
) -> None:
    """For one term and each fold, the chance that a hidden member outvotes a gene not in the term.

    The network is in CSR form. A gene's vote is the share of its `degrees` that links it to the
    members left in view. `aurocs` (FOLDS,) is left as it is for a fold with no member.
    """
    genes = len(degrees)
    votes, touched = np.zeros((genes, FOLDS)), np.empty(genes, np.uint32)
    state = np.zeros(genes, np.uint8)  # 1 once touched, 2 for a member
    hidden, count = np.empty(len(members)), 0
    for member in members:
        state[member] = 2
    for at, member in enumerate(members):
        for edge in range(starts[member], starts[member + 1]):
            gene = np.uint32(neighbours[edge])
            for fold in range(FOLDS):
                votes[gene, fold] += weights[edge] * (fold != folds[at])
            if state[gene] == 0:
                state[gene], touched[count] = 1, gene
                count += 1
    outside = genes - len(members)
    for fold in range(FOLDS):
        size = 0
        for at, member in enumerate(members):
            if folds[at] == fold:
                hidden[size] = votes[member, fold] / max(degrees[member], 1e-30)
                size += 1
        halves = 0  # a win is two, and a tie one
        for at in range(size):
            halves += (outside - count) * (1 + (hidden[at] > 0))
        for gene in touched[:count]:
            vote = votes[gene, fold] / max(degrees[gene], 1e-30)
            for at in range(size):
                halves += int(hidden[at] > vote) + int(hidden[at] >= vote)
        if size and outside:
            aurocs[fold] = halves / (2 * size * outside)
