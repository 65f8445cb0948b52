"""Scores that compute a sparse genes x genes matrix, and leave the rest to this module."""

from abc import ABC, abstractmethod

import numpy as np
from scipy.sparse import csr_array, triu

from coexa.engine.core.compute import Compute
from coexa.engine.methods.network.experiments import GeneRows, pooled_r, with_cutoffs
from coexa.engine.methods.network.ranking import Sparse, best_in_rows, symmetric
from coexa.engine.methods.network.score import (
    Genes,
    Partners,
    Request,
    SavedNetwork,
    Score,
    ScoredNetwork,
)
from coexa.engine.methods.network.screening import informative, with_structures
from coexa.engine.methods.network.thresholds import (
    TIE,
    score_bins,
    strongest,
    threshold_for,
    warn_of_no_edges,
    warn_of_no_structure,
)
from coexa.kernels.pairs import SCORE_BINS, Counts, Floats, Pairs

PARTNERS = 100  # saved for each gene, whatever the threshold


class MatrixScore(Score, ABC):
    """A subclass gives `matrix` and `describe`. Every informative experiment has the weight 1."""

    edges_per_gene, min_samples = 50, 4
    references: tuple[str, ...] = ()
    is_positive = False  # whether an edge needs a positive pooled r

    @abstractmethod
    def matrix(self, rows: GeneRows, request: Request) -> Sparse:
        """The scores of `rows.genes`, from 0 to 1. Only those above the diagonal are read."""

    def build(self, request: Request) -> ScoredNetwork:
        settings, compute, ids = request.settings, request.compute, request.expression.genes
        experiments = with_cutoffs(request.filtered_experiments(), request.checkpoints, compute)
        experiments = with_structures(experiments, compute)
        used = informative(experiments)
        min_experiments = settings.experiments_needed(len(used))
        rows = GeneRows.of(used, len(ids), min_experiments)
        rows = rows.ordered(ids[rows.genes].argsort())  # so that ties do not depend on the import
        genes, count = rows.genes, len(rows.genes)
        matrix = self.matrix(rows, request) if count > 1 else csr_array((count, count))
        upper = triu(matrix, k=1, format="coo")
        partners, partner_scores = best_in_rows(symmetric(upper.tocsr()), PARTNERS, compute)
        pairs, scores = np.stack([upper.row, upper.col], axis=1, dtype=np.int32), upper.data
        del matrix, upper

        start, limit = settings.min_score or 0.0, settings.edge_limit(self.edges_per_gene * count)
        min_score = threshold_for(scores[scores > start + TIE], start, limit)
        above = np.flatnonzero(scores > min_score + TIE)
        request.require_space_for(len(above))
        support = rows.support(pairs[above], [1.0] * len(used), 0, compute)
        r = pooled_r(support.r_sums)
        kept = r > 0 if self.is_positive else np.ones(len(r), bool)
        scores[above[~kept]] = 0
        kept &= strongest(scores[above], r, pairs[above], limit)
        if not scores.any() and (count > 1 or not used):
            warn_of_no_structure()
        elif not kept.any():
            warn_of_no_edges(min_score, min_experiments, has_pairs=count > 1)

        histogram, best = _counted_by_bin(pairs, scores, count)
        return ScoredNetwork(
            experiments=experiments,
            weights={experiment.name: 1.0 for experiment in used},
            analysed=np.sort(genes),
            edges=np.hstack([genes[pairs[above[kept]]], support.experiments[kept]]),
            scores=scores[above[kept]],
            r=r[kept],
            min_score=min_score,
            min_experiments=min_experiments,
            histogram=histogram,
            best=best,
            arrays={
                "partners": np.where(partners >= 0, genes[partners], -1)[np.argsort(genes)],
                "partner_scores": partner_scores[np.argsort(genes)],
            },
        )

    def partners(self, saved: SavedNetwork, queries: Genes, top: int, compute: Compute) -> Partners:
        totals, rows = np.zeros(len(saved.genes)), np.searchsorted(saved.analysed, queries)
        np.add.at(totals, saved.array("partners")[rows], saved.array("partner_scores")[rows])
        return saved.best_partners(totals / len(queries), queries, top, compute)


def _counted_by_bin(pairs: Pairs, scores: Floats, genes: int) -> tuple[Counts, Genes]:
    """`ScoredNetwork.histogram` and `best`. Pairs that are not listed score 0."""
    bins, histogram = score_bins(scores), np.zeros((2, SCORE_BINS + 1), np.int64)
    histogram[1] = np.bincount(bins, minlength=SCORE_BINS + 1)
    histogram[0, 0] = genes * (genes - 1) // 2 - len(scores)
    best = np.zeros(genes, np.int32)
    for ends in pairs.T:
        np.maximum.at(best, ends, bins)
    return histogram, best
