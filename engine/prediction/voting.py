"""How well edges predict terms: neighbour voting, after EGAD (Ballouz et al. 2017)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from coexa.engine.compute import Compute
from coexa.engine.network.correlations import transformed
from coexa.kernels.pairs import Floats

_TERMS_PER_TASK = 128


class Aurocs(NamedTuple):
    """For each term: by voting, and by a gene's degree alone."""

    voting: Floats
    degree: Floats


class Judge:
    """`labels` is genes x terms. Every network is judged on the same folds."""

    def __init__(self, labels: "csr_array[np.bool_]", seed: int, compute: Compute) -> None:
        from coexa.kernels.cpu.voting import FOLDS

        self._labels, self._compute = csc_array(labels), compute
        self._members = np.split(self._labels.indices.astype(np.int64), self._labels.indptr[1:-1])
        rng = np.random.default_rng(seed)
        self._folds = [rng.permutation(len(members)) % FOLDS for members in self._members]

    def aurocs(self, first: NDArray[np.intp], second: NDArray[np.intp], scores: Floats) -> Aurocs:
        """Of edges between rows of the labels."""
        from coexa.kernels.cpu.voting import FOLDS, cross_validate

        genes, terms = self._labels.shape
        ends = (np.append(first, second), np.append(second, first))
        network = csr_array((np.append(scores, scores), ends), shape=(genes, genes))
        degrees: Floats = network.sum(axis=1)
        arrays = (network.indptr.astype(np.int64), network.indices.astype(np.int32), network.data)
        by_fold = np.full((terms, FOLDS), np.nan)

        def task(start: int) -> None:
            for term in range(start, min(start + _TERMS_PER_TASK, terms)):
                cross_validate(
                    *arrays, degrees, self._members[term], self._folds[term], by_fold[term]
                )

        self._compute.map("Voting", task, range(0, terms, _TERMS_PER_TASK))
        sizes = np.diff(self._labels.indptr)
        rank_sums = self._labels.T @ transformed(degrees[None], "spearman")[0]
        return Aurocs(by_fold.mean(axis=1), (rank_sums / sizes - (sizes + 1) / 2) / (genes - sizes))
