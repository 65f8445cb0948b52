"""NMF on the CPU: BLAS for the large products, and 64 columns' least squares at a time."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu import thin_products
from coexa.kernels.cpu.compiling import inlined, inner, kernel
from coexa.kernels.cpu.lanes import aligned, filler, larger, loader, smaller, store, total
from coexa.kernels.nmf import ALIGNMENT, NEGLIGIBLE, FitRows, Multiplier, SolverPasses

Floats = NDArray[np.float32]

_GRAM_COLUMNS = 512
LANES = ALIGNMENT
load, full = loader(LANES), filler(LANES)
_FEW = 8  # nine sums of these fit in AVX2's registers, with their terms
_few, _few_copies = loader(_FEW), filler(_FEW)


def own_queue() -> AbstractContextManager[object]:
    return nullcontext()


def upload(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values)


def download(values: NDArray[Any]) -> NDArray[Any]:
    return values


def empty(rows: int, columns: int) -> Floats:
    return np.empty((rows, columns), np.float32)


def copy_rows(source: Floats, rows: NDArray[Any], target: Floats, to: NDArray[Any]) -> None:
    _copy_rows(source, rows, target, to)


def multiplier(matrix: Floats) -> Multiplier:
    if matrix.size > thin_products.MOST_VALUES:
        return lambda stack: stack.dot(matrix)
    return thin_products.Packed(matrix).left_times


def grams(stack: Floats, fit_rows: FitRows) -> Floats:
    fits, width = len(fit_rows.starts) - 1, fit_rows.width
    out = np.zeros((fits, width, width), np.float32)
    _grams(stack, fit_rows.starts, np.zeros((fits, width + 2, width + 2)), out)
    return out


def nnls_update(
    stack: Floats,
    targets: Floats,
    grams: Floats,
    fit_rows: FitRows,
    relaxation: Floats,
    passes: SolverPasses,
) -> NDArray[np.float64]:
    orders = fit_rows.orders[passes.first_order :] if passes.solver == "cd" else None
    scratch = np.empty(fit_rows.width, np.float32), *aligned(4, fit_rows.width, LANES)
    sums = np.zeros((len(grams), 2))
    _nnls_update(
        stack, targets, grams, fit_rows.starts, relaxation, orders, passes.number, sums, *scratch
    )
    return sums


@kernel()
def _copy_rows(source: Floats, rows: NDArray[Any], target: Floats, to: NDArray[Any]) -> None:
    for at in range(len(rows)):
        for column in range(0, source.shape[1], LANES):
            store(target, to[at], column, load(source, rows[at], column))


@kernel()
def _grams(stack: Floats, starts: NDArray[np.int32], sums: NDArray[Any], out: Floats) -> None:
    """Three rows by three at a time: BLAS is slow on so thin a product."""
    for fit in range(len(out)):
        first, last = starts[fit], starts[fit + 1] - 1
        rank = last + 1 - first
        for left in range(0, stack.shape[1], _GRAM_COLUMNS):
            for i in range(0, rank, 3):
                a, b, c = first + i, min(first + i + 1, last), min(first + i + 2, last)
                for j in range(0, i + 1, 3):
                    p, q, r = first + j, min(first + j + 1, last), min(first + j + 2, last)
                    ap = aq = ar = bp = bq = br = cp = cq = cr = _few_copies(0)
                    for at in range(left, min(left + _GRAM_COLUMNS, stack.shape[1]), _FEW):
                        x, y, z = _few(stack, p, at), _few(stack, q, at), _few(stack, r, at)
                        u, v, w = _few(stack, a, at), _few(stack, b, at), _few(stack, c, at)
                        ap, aq, ar = ap + u * x, aq + u * y, ar + u * z
                        bp, bq, br = bp + v * x, bq + v * y, br + v * z
                        cp, cq, cr = cp + w * x, cq + w * y, cr + w * z
                    parts = (ap, aq, ar, bp, bq, br, cp, cq, cr)
                    for cell in range(9):
                        sums[fit, i + cell // 3, j + cell % 3] += total(parts[cell])
        for i in range(rank):
            for j in range(i + 1):
                out[fit, i, j] = out[fit, j, i] = sums[fit, i, j]


@inlined
def _add_product(lanes: Any, gram: Floats, row: int, rank: int, tile: Floats) -> Any:
    for other in range(rank):
        lanes = lanes + gram[row, other] * load(tile, other, 0)
    return lanes


@kernel(fastmath=True, error_model="numpy")
def _nnls_update(
    stack: Floats,
    targets: Floats,
    grams: Floats,
    starts: NDArray[np.int32],
    relaxation: Floats,
    orders: NDArray[np.uint8] | None,
    passes: int,
    sums: NDArray[np.float64],
    inverse: Floats,
    x: Floats,
    slope: Floats,
    step: Floats,
    change: Floats,
) -> None:
    """`orders` is None for `pg`. numba then compiles only the solver that is used."""
    for fit in range(len(grams)):
        first, rank, gram = starts[fit], starts[fit + 1] - starts[fit], grams[fit]
        for c in range(rank):
            inverse[c] = 1 / gram[c, c] if gram[c, c] > NEGLIGIBLE else 0
        for column in range(0, stack.shape[1], LANES):
            for c in range(rank):
                store(x, c, 0, load(stack, first + c, column))
                store(slope, c, 0, 0 - load(targets, first + c, column))
            projected_gradient = full(0)
            for c in range(rank):
                at_zero = load(slope, c, 0)
                gradient = _add_product(at_zero, gram, c, rank, x)
                projected_gradient = (
                    projected_gradient + smaller(load(x, c, 0), gradient * inverse[c]) * gradient
                )
                sums[fit, 1] += total(load(x, c, 0) * (gradient + at_zero))
                # `pg` keeps the gradient at x, and `cd` the gradient at zero.
                store(
                    slope,
                    c,
                    0,
                    (gradient if orders is None else at_zero) + relaxation[fit] * gradient,
                )
            sums[fit, 0] += total(projected_gradient)
            if orders is None:
                _gradient_steps(x, slope, step, change, gram, inverse, rank, passes)
            else:
                for turn in range(passes):
                    for at in range(first, first + rank):
                        c = orders[turn, at]
                        gradient = _add_product(load(slope, c, 0), gram, c, rank, x)
                        store(x, c, 0, larger(load(x, c, 0) - gradient * inverse[c], 0))
            for c in range(rank):
                store(stack, first + c, column, load(x, c, 0))


@inner(fastmath=True, error_model="numpy")
def _gradient_steps(
    x: Floats,
    gradient: Floats,
    step: Floats,
    change: Floats,
    gram: Floats,
    inverse: Floats,
    rank: int,
    passes: int,
) -> None:
    """Try the last step's curvature as the step size, and stop short where that overshoots."""
    size = full(1)
    for _ in range(passes):
        descent = length = curvature = full(0)
        for c in range(rank):
            move = 0 - smaller(load(x, c, 0), size * inverse[c] * load(gradient, c, 0))
            store(step, c, 0, move)
            descent = descent - move * load(gradient, c, 0)
            length = length + move * move * gram[c, c]
        for c in range(rank):
            store(change, c, 0, _add_product(full(0), gram, c, rank, step))
            curvature = curvature + load(change, c, 0) * load(step, c, 0)
        curvature = larger(curvature, 1e-30)
        share = smaller(descent / curvature, 1)
        for c in range(rank):
            store(x, c, 0, load(x, c, 0) + share * load(step, c, 0))
            store(gradient, c, 0, load(gradient, c, 0) + share * load(change, c, 0))
        size = smaller(larger(length / curvature, 1 / rank), 1e3)
