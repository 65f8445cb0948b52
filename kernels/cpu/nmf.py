"""NMF on the CPU: BLAS for the large products, and 64 columns' least squares at a time."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.cpu.compiling import inlined, kernel
from coexa.kernels.cpu.lanes import filler, larger, loader, smaller, store, total
from coexa.kernels.nmf import ALIGNMENT, NEGLIGIBLE, Effort, Layout

Floats = NDArray[np.float32]

_GRAM_COLUMNS = 512
LANES = ALIGNMENT
load, full = loader(LANES), filler(LANES)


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


def grams(stack: Floats, layout: Layout) -> Floats:
    return _grams(stack, layout.starts, layout.width)


def improve(
    stack: Floats, targets: Floats, grams: Floats, layout: Layout, push: Floats, effort: Effort
) -> NDArray[np.float64]:
    orders = layout.orders[effort.first_order :][: effort.sweeps]
    return _improve(stack, targets, grams, layout.starts, push, orders, effort.solver == "pg")


@kernel()
def _copy_rows(source: Floats, rows: NDArray[Any], target: Floats, to: NDArray[Any]) -> None:
    for at in range(len(rows)):
        for column in range(0, source.shape[1], LANES):
            store(target, to[at], column, load(source, rows[at], column))


@kernel(fastmath=True)
def _grams(stack: Floats, starts: NDArray[np.int32], width: int) -> Floats:
    """Three rows by three at a time: BLAS is slow on so thin a product."""
    grams = np.zeros((len(starts) - 1, width, width), np.float32)
    sums = np.empty((width + 2, width + 2))
    for fit in range(len(grams)):
        first, last = starts[fit], starts[fit + 1] - 1
        rank = last + 1 - first
        sums[: rank + 2, : rank + 2] = 0
        for left in range(0, stack.shape[1], _GRAM_COLUMNS):
            right = min(left + _GRAM_COLUMNS, stack.shape[1])
            for i in range(0, rank, 3):
                a, b, c = first + i, min(first + i + 1, last), min(first + i + 2, last)
                for j in range(0, i + 1, 3):
                    p, q, r = first + j, min(first + j + 1, last), min(first + j + 2, last)
                    ap = aq = ar = bp = bq = br = cp = cq = cr = np.float32(0)
                    for at in range(np.uint64(left), np.uint64(right)):
                        x, y, z = stack[p, at], stack[q, at], stack[r, at]
                        u, v, w = stack[a, at], stack[b, at], stack[c, at]
                        ap, aq, ar = ap + u * x, aq + u * y, ar + u * z
                        bp, bq, br = bp + v * x, bq + v * y, br + v * z
                        cp, cq, cr = cp + w * x, cq + w * y, cr + w * z
                    for cell, part in enumerate((ap, aq, ar, bp, bq, br, cp, cq, cr)):
                        sums[i + cell // 3, j + cell % 3] += part
        for i in range(rank):
            for j in range(i + 1):
                grams[fit, i, j] = grams[fit, j, i] = sums[i, j]
    return grams


@inlined
def _add_product(lanes: Any, gram: Floats, row: int, rank: int, tile: Floats) -> Any:
    for other in range(rank):
        lanes = lanes + gram[row, other] * load(tile, other, 0)
    return lanes


@kernel(fastmath=True, error_model="numpy")
def _improve(
    stack: Floats,
    targets: Floats,
    grams: Floats,
    starts: NDArray[np.int32],
    push: Floats,
    orders: NDArray[np.uint8],
    by_gradient: bool,
) -> NDArray[np.float64]:
    width = grams.shape[1]
    sums = np.zeros((len(grams), 2))
    inverse = np.empty(width, np.float32)
    # Tiles start on a cache line, or half of all loads would straddle two.
    memory = np.empty(4 * width * LANES + 16, np.float32)
    skip = (64 - np.int64(memory.ctypes.data) % 64) // 4
    tiles = memory[skip : skip + 4 * width * LANES].reshape(4, width, LANES)
    x, slope, step, change = tiles[0], tiles[1], tiles[2], tiles[3]
    for fit in range(len(grams)):
        first, rank, gram = starts[fit], starts[fit + 1] - starts[fit], grams[fit]
        for c in range(rank):
            inverse[c] = 1 / gram[c, c] if gram[c, c] > NEGLIGIBLE else 0
        for column in range(0, stack.shape[1], LANES):
            for c in range(rank):
                store(x, c, 0, load(stack, first + c, column))
                store(slope, c, 0, 0 - load(targets, first + c, column))
            pull = full(0)
            for c in range(rank):
                at_zero = load(slope, c, 0)
                gradient = _add_product(at_zero, gram, c, rank, x)
                pull = pull + smaller(load(x, c, 0), gradient * inverse[c]) * gradient
                sums[fit, 1] += total(load(x, c, 0) * (gradient + at_zero))
                # `pg` keeps the gradient at x, and `cd` the gradient at zero.
                store(slope, c, 0, (gradient if by_gradient else at_zero) + push[fit] * gradient)
            sums[fit, 0] += total(pull)
            if by_gradient:
                _gradient_steps(x, slope, step, change, gram, inverse, rank, len(orders))
            else:
                for sweep in range(len(orders)):
                    for at in range(first, first + rank):
                        c = orders[sweep, at]
                        gradient = _add_product(load(slope, c, 0), gram, c, rank, x)
                        store(x, c, 0, larger(load(x, c, 0) - gradient * inverse[c], 0))
            for c in range(rank):
                store(stack, first + c, column, load(x, c, 0))
    return sums


@inlined
def _gradient_steps(
    x: Floats,
    gradient: Floats,
    step: Floats,
    change: Floats,
    gram: Floats,
    inverse: Floats,
    rank: int,
    sweeps: int,
) -> None:
    """Try the last step's curvature as the step size, and stop short where that overshoots."""
    size = full(1)
    for _ in range(sweeps):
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
