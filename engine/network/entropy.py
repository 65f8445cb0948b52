"""The entropy-weighted score of Atias et al., and the choice of its threshold."""

import math
from logging import INFO, WARNING

import numpy as np

from coexa.engine.errors import some_of
from coexa.engine.network.blocks import Blocks, Layout
from coexa.engine.network.request import TIE, Built, Request, threshold_for
from coexa.engine.network.scoring import Scored, Scorer
from coexa.engine.network.sources import votes_of
from coexa.kernels.pairs import SCORE_BINS, Counts

PAPER_THRESHOLD = 0.3

_THRESHOLDS = np.arange(SCORE_BINS + 1) / SCORE_BINS


def build(request: Request, sign: int = 0) -> Built:
    """With a `sign` of 1 or -1, only significant correlations of that sign add to a score."""
    options = request.options
    used = [e for e in request.sources if e.calibration.significant]
    weights = {e.name: math.log(e.calibration.tested / e.calibration.significant) for e in used}
    _explain_weights(request, weights)
    min_held = options.min_held(len(used))
    # Pairs that few experiments hold reach a high score on one lucky correlation.
    min_hits = 2 if options.min_score is None and len(used) > 1 else 1
    layout = Layout.of(used, len(request.study.genes), min_held)
    limit = options.edge_limit(len(layout.genes))
    min_score = PAPER_THRESHOLD if options.min_score is None else options.min_score

    scored = Scored.nothing(len(layout.genes))
    if len(layout.genes) > 1:
        votes = votes_of(used, list(weights.values()), sign)
        scorer = Scorer(Blocks(layout, request.sweeper), votes, min_held, min_hits)
        scored = _candidates(request, scorer, min_score, limit)
    edges, scores = scored.edges, scored.scores
    if limit is not None and len(scores) > limit:
        start, min_score = min_score, threshold_for(scores, limit)
        keep = scores > min_score + TIE
        edges, scores = edges.compress(keep, axis=0), scores[keep]
        note = (
            f"Raised the threshold from {start:g} to {min_score:.4g}, for at most {limit:,} edges"
        )
        if len(scores) > limit:
            note = f"Kept the {len(scores):,} edges that tie for the top score, not just {limit:,}"
        request.notes.append((INFO, f"{note} (--max-edges, --min-score)."))
    if min_hits > 1:
        request.notes.append(
            (INFO, "With no --min-score, edges must be significant in two experiments.")
        )
    if used and not len(scores):
        request.notes.append((WARNING, _why_empty(scored, weights, min_held, min_score)))

    nodes = _exceeding(np.bincount(scored.best, minlength=SCORE_BINS + 1))
    return Built(
        analysed=np.sort(layout.genes),
        edges=np.concatenate([layout.genes[edges[:, :2]], edges[:, 2:]], axis=1),
        scores=scores,
        min_score=min_score,
        min_experiments=min_held,
        weights=weights,
        thresholds={
            "min_score": _THRESHOLDS[:-1].tolist(),
            "nodes": nodes.tolist(),
            "edges": _exceeding(scored.histogram[1]).tolist(),
        },
        distribution={
            "above": [None, *_THRESHOLDS[:-1].tolist()],
            "up_to": _THRESHOLDS.tolist(),
            "pairs": scored.histogram.sum(axis=0).tolist(),
        },
    )


def _candidates(request: Request, scorer: Scorer, min_score: float, limit: int | None) -> Scored:
    """The edges above `min_score`, or above a higher score if over `limit` exceed even that."""
    sampled, scale = scorer.sample()
    exceeding = _exceeding(sampled[1])

    def floor_leaving(enough: float, exceeding: Counts) -> float:
        return float(_THRESHOLDS[:-1][exceeding > enough].max(initial=min_score))

    floor = min_score if limit is None else floor_leaving(2 * limit / scale + 50, exceeding)
    request.require_room_for(scale * exceeding[min(math.ceil(floor * SCORE_BINS), SCORE_BINS - 1)])
    scored = scorer.score(floor, request.study.records, request.folder)
    if limit is not None and floor > min_score and len(scored.scores) <= limit:  # a bad sample
        floor = floor_leaving(limit, _exceeding(scored.histogram[1]))
        scored = scorer.score(floor, request.study.records, request.folder)
    return scored


def _exceeding(histogram: Counts) -> Counts:
    """How many lie above each of the thresholds 0, 0.01, ... 0.99."""
    return np.cumsum(histogram[:0:-1])[::-1]


def _explain_weights(request: Request, weights: dict[str, float]) -> None:
    left_out = [e for e in request.sources if e.name not in weights]
    untested = [e.name for e in left_out if not e.calibration.tested]
    empty = [e.name for e in left_out if e.calibration.tested]
    if untested:
        reason = "no pair could be tested (it takes two genes that vary over 5 shared samples)"
        request.notes.append((WARNING, f"Left out, as {reason}: {some_of(untested, 12)}"))
    if empty:
        reason = "no pair is significant, which would make the weight infinite"
        request.notes.append((WARNING, f"Left out, as {reason}: {some_of(empty, 12)}"))
    if not weights:
        request.notes.append((WARNING, "The network is empty, as no experiment is left."))


def _why_empty(scored: Scored, weights: dict[str, float], min_held: int, min_score: float) -> str:
    if not scored.histogram.any():
        reason = (
            f"no two genes are together in {min_held} of the {len(weights)} experiments. "
            "Lower --min-experiments"
        )
    elif not any(weights.values()):
        reason = "every tested pair is significant, which makes every experiment's weight 0"
    else:
        reason = f"no pair scores above {min_score:g}. See thresholds.tsv, and lower --min-score"
    return f"The network is empty, as {reason}."
