"""P-values that several tests share."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def log_factorials(genes: int) -> NDArray[np.float64]:
    return np.array([math.lgamma(n + 1) for n in range(genes + 1)])


def log_overlap_p(
    shared: NDArray[Any], first_size: NDArray[Any], second_size: NDArray[Any], genes: int
) -> NDArray[np.float64]:
    """ln of the chance that random sets of those sizes, among `genes`, share as many or more."""
    from coexa.kernels.cpu.hypergeometric import log_tails

    tests = np.stack([shared, first_size, second_size], axis=1).astype(np.int64)
    log_tails(log_factorials(genes), tests, log_p := np.empty(len(tests)))
    return log_p


def as_p(log_p: NDArray[np.float64]) -> NDArray[np.float64]:
    """No less than 1e-300, so that a p-value can always be drawn on a log scale."""
    return np.maximum(np.exp(log_p), 1e-300)


def benjamini_hochberg(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjusted p-values. A NaN is no test, and stays."""
    p = np.array(p_values, np.float64)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    scaled = p[order] * len(order) / np.arange(1, len(order) + 1)
    p[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return p


# scipy.stats has the next two, but takes longer to import than all of the modules take to test.
def t_test(first: ArrayLike, second: ArrayLike) -> float:
    """Student's two-sided p. NaN unless each side has two values."""
    from scipy.special import stdtr

    a, b = np.asarray(first), np.asarray(second)
    if min(len(a), len(b)) < 2:
        return math.nan
    freedom = len(a) + len(b) - 2
    variance = (len(a) * a.var() + len(b) * b.var()) / freedom * (1 / len(a) + 1 / len(b))
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(2 * stdtr(freedom, -abs(a.mean() - b.mean()) / np.sqrt(variance)))


def mann_whitney(greater: ArrayLike, lesser: ArrayLike) -> float:
    """The one-sided p: exact if a side has up to 8 values and none tie. NaN unless each has two."""
    a, b = np.asarray(greater), np.sort(lesser)
    few, many = sorted((len(a), len(b)))
    if few < 2:
        return math.nan
    wins = (b.searchsorted(a, "left") + b.searchsorted(a, "right")).sum() / 2
    ties, total = np.unique(np.append(a, b), return_counts=True)[1], few + many
    if few <= 8 and len(ties) == total:
        # The orders with each number of wins, as the coefficients of a Gaussian binomial.
        orders = np.array([1] + [0] * (few * many), object)
        for step in range(1, few + 1):
            orders[many + step :] -= orders[: -many - step].copy()
            for first in range(step):
                orders[first::step] = orders[first::step].cumsum()
        return float(orders[int(wins) :].sum() / math.comb(total, few))
    variance = few * many / 12 * (total + 1 - (ties**3 - ties).sum() / (total * (total - 1)))
    return (
        math.erfc((wins - few * many / 2 - 0.5) / math.sqrt(2 * variance)) / 2 if variance else 1.0
    )
