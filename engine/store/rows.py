"""Statistics of each row of a matrix with gaps, where NumPy's own are slow."""

import numpy as np
from numpy.typing import NDArray


def count_by_row(flags: NDArray[np.bool_]) -> NDArray[np.int32]:
    """`flags.sum(axis=1)`, for rows as short as an experiment's."""
    if not flags.any():
        return np.zeros(len(flags), np.int32)
    counts: NDArray[np.int32] = np.einsum("ij->i", flags.view(np.uint8), dtype=np.int32)
    return counts


def median_by_row(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """`np.nanmedian(values, axis=1, keepdims=True)`, with no warning for an empty row."""
    known = values.shape[1] - count_by_row(np.isnan(values))[:, None]
    middle = np.concatenate([(known - 1) // 2, known // 2], axis=1)
    ascending = np.sort(np.ascontiguousarray(values))
    return np.asarray(np.take_along_axis(ascending, middle, axis=1).mean(axis=1, keepdims=True))
