"""Choosing the threshold on a network's scores, and counting scores by threshold."""

import math

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.methods.network.independence import Flags
from coexa.kernels.pairs import SCORE_BINS, Counts, Floats

TIE = 1e-12  # a score this close to a threshold does not exceed it
THRESHOLDS = np.arange(SCORE_BINS) / SCORE_BINS


def threshold_for(
    scores: Floats, start: float, max_edges: int | None, *, splits_ties: bool = False
) -> float:
    """`start`, or what it must rise to if too many of these scores above it would be edges.

    Pairs that tie at the limit fall below it. If theirs is the top score, or with `splits_ties`,
    they stay above it, and `strongest` then chooses among them.
    """
    if max_edges is None or len(scores) <= max_edges:
        return start
    threshold = float(np.partition(scores, -max_edges - 1)[-max_edges - 1])
    above = np.count_nonzero(scores > threshold + TIE)
    note = f"Edges come from the {above:,} strongest pairs, which score above {threshold:.4g}"
    if not above or (splits_ties and above < max_edges):
        note = (
            f"Kept the {max_edges:,} strongest edges. Of the pairs that tie at the score "
            f"{threshold:.4g}, those are the most correlated"
        )
        least = max(just_under(threshold), start)
        threshold = float(scores[scores < threshold - TIE].max(initial=least))
    messages.info(f"{note} (`max_edges`, `min_score`).")
    return threshold


def just_under(score: float) -> float:
    """The highest threshold of four decimals that the score exceeds."""
    return (math.ceil((score - 2 * TIE) * 1e4) - 1) / 1e4


def strongest(scores: Floats, r: Floats, ends: NDArray[np.integer], count: int | None) -> Flags:
    """Marks the best `count` pairs: by score, then by |r|, then by the numbers at their `ends`."""
    if count is None or len(scores) <= count:
        return np.ones(len(scores), bool)
    last = np.partition(scores, -count)[-count]
    chosen, tied = scores > last + TIE, np.flatnonzero(np.abs(scores - last) <= TIE)
    order = np.lexsort((ends[tied].max(axis=1), ends[tied].min(axis=1), -np.abs(r[tied])))
    chosen[tied[order[: count - np.count_nonzero(chosen)]]] = True
    return np.asarray(chosen)


def warn_of_no_edges(min_score: float, min_experiments: int, has_pairs: bool) -> None:
    reason = (
        f"no pair scores above {min_score:g}. Lower `min_score`"
        if has_pairs
        else f"no two genes are in {min_experiments} experiments. Lower `min_experiments`"
    )
    messages.warn(f"The network is empty, as {reason}.")


def warn_of_no_structure() -> None:
    messages.warn(
        "The network is empty, as coexa found no structure: no genes are more correlated than "
        "chance would make them in so many independent samples."
    )


def score_bins(scores: Floats) -> NDArray[np.int32]:
    """How many of the `THRESHOLDS` each score exceeds."""
    return np.ceil((scores - TIE) * SCORE_BINS).astype(np.int32)


def exceeding(histogram: Counts) -> Counts:
    """From counts by score bin, how many lie above each of the `THRESHOLDS`."""
    return np.cumsum(histogram[:0:-1])[::-1]
