"""Mutual rank over all experiments, after Obayashi and Kinoshita 2009 (DNA Res 16:249).

    MR(a, b) = sqrt(rank of b among a's neighbours x rank of a among b's)
    M = 0.6 / MR1 + 0.4 / MR2
    score^2 = M for one experiment, and 0.72 M + 0.28 / (MR3 + 5) for several

MR1 ranks genes by the cosine of their profiles (profiles.py), MR2 by their shared neighbours, and
MR3 by their correlations within single experiments. A pair that the data do not support
(pooled_test.py) scores 0.
"""

import numpy as np

from coexa.engine.core.compute import Compute
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.methods.network import pooled_test, profiles, ranking, screening
from coexa.engine.methods.network.experiments import GeneRows
from coexa.engine.methods.network.matrix_score import MatrixScore
from coexa.engine.methods.network.ranking import Sparse
from coexa.engine.methods.network.score import Genes, Request, Settings
from coexa.engine.methods.network.thresholds import TIE
from coexa.kernels.pairs import Floats

LIST_LENGTH = 400

_SAMPLED_GENES, _CLOSE_NEIGHBOURS = 8000, 30
_NEIGHBOUR_RANK, _NEIGHBOUR_DAMPING = 150, 10
_WEIGHT_OF_SHARED, _WEIGHT_OF_WITHIN = 0.4, 0.28
_WITHIN_DAMPING = 5
_LAST_RANK = 250
_BYTES_PER_LISTED = 40


class MutualRank(MatrixScore):
    is_positive = True
    references = (
        "Obayashi T, Kinoshita K (2009). Rank of correlation coefficient as a comparable measure "
        "for biological significance of gene coexpression. DNA Research 16:249-260.",
        pooled_test.REFERENCE,
    )

    def describe(self, settings: Settings, experiments_used: int) -> str:
        values = {"pearson": "log values", "spearman": "ranks", "biweight": "biweighted log values"}
        several = experiments_used > 1
        return (
            f"{screening.METHODS_TEXT} Each gene's {values[settings.correlation]} were centred "
            "within each experiment and partly standardised"
            + ", and joined with its mean in each experiment"
            * several
            + f". A gene's profile is its up to {profiles.DIMENSIONS} leading principal "
            "components, partly whitened and denoised, together with the quantiles of its "
            "expression level and variability. Genes were ranked as one another's partners by the "
            "cosine of their profiles"
            + ", by their correlations within single experiments,"
            * several
            + " and by the neighbours that they share. Each ranking gave a mutual rank (after "
            "Obayashi and Kinoshita 2009), and a pair's score is the square root of a weighted "
            "mean of their reciprocals. Only positive correlations counted. "
            + pooled_test.METHODS_TEXT
        )

    def matrix(self, rows: GeneRows, request: Request) -> Sparse:
        compute, count = request.compute, len(rows.genes)
        everyone = np.arange(count, dtype=np.int32)
        listed = count * LIST_LENGTH * _BYTES_PER_LISTED
        request.require_memory(max(profiles.bytes_needed(rows), listed))

        def close_neighbours(vectors: Floats) -> tuple[Genes, Genes]:
            some = everyone[:: -(-count // _SAMPLED_GENES)]
            with one_blas_thread():
                return some, ranking.nearest_by_angle(vectors, some, _CLOSE_NEIGHBOURS, compute)

        vectors = profiles.profiles(rows, close_neighbours, compute)
        with one_blas_thread():
            nearest = ranking.nearest_by_angle(vectors, everyone, LIST_LENGTH, compute)
        direct = ranking.inverse_mutual_ranks(nearest, compute)
        del vectors, nearest

        # Genes with the same close neighbours belong together too.
        close = _from(direct.copy(), 1 / _NEIGHBOUR_RANK + TIE)
        close.data = 1 / (1 / close.data + _NEIGHBOUR_DAMPING)
        nearest = ranking.nearest_by_overlap(ranking.symmetric(close), LIST_LENGTH, compute)
        shared = ranking.inverse_mutual_ranks(nearest, compute)
        direct *= 1 - _WEIGHT_OF_SHARED
        shared *= _WEIGHT_OF_SHARED
        blended = _from(direct + shared, 1 / _LAST_RANK)
        del direct, close, nearest, shared
        return _supported(blended, rows, compute).sqrt()


def _from(inverse_ranks: Sparse, least: float) -> Sparse:
    """Removes the smaller entries, in place."""
    inverse_ranks.data *= inverse_ranks.data >= least
    inverse_ranks.eliminate_zeros()
    return inverse_ranks


def _supported(inverse_ranks: Sparse, rows: GeneRows, compute: Compute) -> Sparse:
    """Without the pairs that the data do not support, and blended with the third mutual rank."""
    pairs = np.stack(inverse_ranks.nonzero(), axis=1, dtype=np.int32)
    kept, information = pooled_test.of_pairs(rows, pairs, 1, compute)
    inverse_ranks.data *= kept
    inverse_ranks.eliminate_zeros()
    if len(rows.experiments) == 1:
        return inverse_ranks

    # Pooling dilutes a pair that is tightly co-expressed in a few experiments only.
    within = inverse_ranks.copy()
    within.data[:] = information[kept]
    nearest, _ = ranking.best_in_rows(ranking.symmetric(within), LIST_LENGTH, compute)
    within = ranking.inverse_mutual_ranks(nearest, compute)
    within.data = 1 / (1 / within.data + _WITHIN_DAMPING)
    return (1 - _WEIGHT_OF_WITHIN) * inverse_ranks + _WEIGHT_OF_WITHIN * within


MUTUAL_RANK = MutualRank()
