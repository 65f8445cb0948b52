"""NMF on the GPU: cuBLAS for the large products, and a thread for each column's least squares."""

import sys
from functools import cache
from typing import Any, cast

import cupy
import numpy as np
from numpy.typing import NDArray

from coexa.kernels.checks import is_due, require
from coexa.kernels.checks import nmf as checks
from coexa.kernels.cuda import runtime
from coexa.kernels.cuda.runtime import DeviceArray, Program, blocks_for, on_gpu
from coexa.kernels.nmf import (
    MAX_PASSES,
    NEGLIGIBLE,
    Backend,
    FitRows,
    Multiplier,
    Solver,
    SolverPasses,
)

_BACKEND = cast(Backend, sys.modules[__name__])
_STACKS = Program(
    "NMF products", ("nmf_stacks.cu",), (), lambda: checks.self_check_stacks(_BACKEND)
)
_SPOT = 4  # rows and columns of a product that a spot check takes

own_queue = runtime.own_queue


@cache
def _solver(solver: Solver, width: int) -> tuple[Program, int, int]:
    """The program, its threads a block, and the columns that a block takes."""
    columns = 128 if width <= 64 else 64 if width <= 128 else 32  # to fit in 48 KB
    span = 2 if solver == "cd" and columns > 32 else 1
    macros = {"WIDTH": width, "THREADS": columns // span, "SPAN": span, "STRIP": 8 // span}
    macros |= {"MAX_PASSES": MAX_PASSES, "BY_GRADIENT": int(solver == "pg")}
    program = Program(
        f"NMF by {solver} up to rank {width}",
        ("nmf.cu",),
        (*(f"{name}={value}" for name, value in macros.items()), f"NEGLIGIBLE={NEGLIGIBLE}"),
        lambda: checks.self_check_solver(_BACKEND, solver, width),
    )
    return program, columns // span, columns


PROGRAMS = (_STACKS, _solver("cd", 48)[0], _solver("cd", 256)[0], _solver("pg", 16)[0])


class Array:
    """What the contract offers of an array. CuPy's arithmetic depends on the user's settings."""

    def __init__(self, data: DeviceArray) -> None:
        self.data, self.shape = data, data.shape

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, rows: slice) -> "Array":
        return Array(self.data[rows])

    @property
    def T(self) -> "Array":
        return Array(self.data.T)

    @_STACKS.running()
    def dot(self, other: "Array") -> "Array":
        out = runtime.product(self.data, other.data)
        if is_due("sgemm"):
            corner = out[-_SPOT:, :_SPOT], self.data[-_SPOT:], other.data[:, :_SPOT]
            found, rows, columns = (part.get() for part in corner)
            checks.check_product(found, rows, columns, "sgemm")
        return Array(out)


def multiplier(matrix: Array) -> Multiplier:
    return lambda stack: stack.dot(matrix)


@on_gpu()
def upload(values: NDArray[Any]) -> Array:
    uploaded = cupy.empty(values.shape, values.dtype)
    uploaded.set(np.ascontiguousarray(values))
    return Array(uploaded)


@on_gpu()
def download(values: Array) -> NDArray[Any]:
    return np.asarray(values.data.get())


@on_gpu()
def empty(rows: int, columns: int) -> Array:
    return Array(cupy.empty((rows, columns), np.float32))


@_STACKS.running()
def copy_rows(source: Array, rows: NDArray[Any], target: Array, to: NDArray[Any]) -> None:
    moves = upload(np.column_stack([rows, to]).astype(np.int32))
    _STACKS.launch(
        "copy_rows", (len(rows),), 256, source.data, target.data, moves.data, source.shape[1]
    )
    if len(rows) and is_due("copy_rows"):
        copied = target.data[int(to[-1])].get(), source.data[int(rows[-1])].get()
        require(np.array_equal(*copied, equal_nan=True), "copy_rows")


@_STACKS.running()
def grams(stack: Array, fit_rows: FitRows) -> Array:
    fits, side = len(fit_rows.starts) - 1, fit_rows.width // 8
    squares = side * (side + 1) // 2
    warps = min(squares, 7)
    out = cupy.empty((fits, fit_rows.width, fit_rows.width), np.float32)
    _STACKS.launch(
        *("grams", (blocks_for(squares, warps), fits), 32 * warps),
        *(stack.data, fit_rows.starts.data, out, stack.shape[1], fit_rows.width),
    )
    if is_due("grams"):
        own = download(stack[_last_fit(fit_rows)])
        checks.check_product(out[-1].get()[: len(own), : len(own)], own, own.T, "grams")
    return Array(out)


def nnls_update(
    stack: Array,
    targets: Array,
    grams: Array,
    fit_rows: FitRows,
    relaxation: Array,
    passes: SolverPasses,
) -> Array:
    program, threads, columns = _solver(passes.solver, fit_rows.width)
    with program.running():
        if checked := is_due("nnls_update") and _last_fit(fit_rows):
            before, b = download(stack[checked]), download(targets[checked])
        sums = cupy.zeros((len(grams), 2), np.float64)
        arrays = stack, targets, grams, fit_rows.starts, relaxation, fit_rows.orders
        program.launch(
            *("nnls_update", (blocks_for(stack.shape[1], columns), len(grams)), threads),
            *(array.data for array in arrays),
            *(sums, *stack.shape, passes.first_order, passes.number),
        )
        if checked:
            gram, after = grams.data[-1].get()[: len(b), : len(b)], download(stack[checked])
            checks.check_half_step(before, after, b, gram, download(relaxation)[-1], sums[-1].get())
    return Array(sums)


def _last_fit(fit_rows: FitRows) -> slice:
    return slice(*download(fit_rows.starts)[-2:].tolist())
