"""Choosing the rank from held-out errors."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

# Gains are shares of the held-out squared error that rank 1, one overall pattern, leaves.
_WORTHWHILE = 0.01
_MINOR = 0.03
_CLEAR_STEP = 3
_ROUNDING = 2e-3


class Choice(NamedTuple):
    rank: int
    reason: str


def has_structure(errors: Mapping[int, float], shuffled: Mapping[int, float]) -> bool:
    """Whether some rank gains more on rank 1 than it does with each gene's values shuffled."""
    return min(_left(errors).values()) < min(_left(shuffled).values()) - _WORTHWHILE


def choose_rank(ranks: Sequence[int], errors: Mapping[int, float]) -> Choice:
    """The rank after which the gains drop in a clear step, or else stop being worthwhile.

    `errors` has the held-out relative error of the sorted `ranks`, and of rank 1.
    """
    left = _left(errors)
    tried = sorted({1, *ranks})
    gains = -np.diff([left[rank] for rank in tried]) / np.diff(tried)
    steps = [
        (least / max(most, 1e-9), rank, least, most)
        for at, rank in enumerate(tried[1:-1], 1)
        for least, most in [(gains[:at].min(), max(gains[at:].max(), 0))]
        if least > max(_CLEAR_STEP * most, _WORTHWHILE / 2) and most < _MINOR
    ]
    if steps:
        _, rank, least, most = max(steps)
        return Choice(
            rank,
            f"each metagene up to it predicts at least {least:.1%} more of the held-out "
            f"variation, and no later one more than {most:.1%}",
        )
    rank = min(ranks, key=lambda rank: left[rank] + _WORTHWHILE * rank)
    reason = f"it predicts {1 - left[rank]:.0%} of the held-out variation, and "
    if rank == ranks[-1]:
        return Choice(rank, reason + "is the highest rank tried: a higher one may be better")
    reason += f"further metagenes add under {_WORTHWHILE:.0%} each"
    lowest = rank == ranks[0] > 2
    return Choice(rank, reason + (". It is the lowest rank tried: fewer may do" if lowest else ""))


def _left(errors: Mapping[int, float]) -> dict[int, float]:
    """The share of rank 1's squared error that each rank leaves."""
    floored = {rank: max(error, _ROUNDING) for rank, error in errors.items()}
    return {rank: (error / floored[1]) ** 2 for rank, error in floored.items()}
