"""NMF by alternating non-negative least squares, for many fits of one matrix at once.

    minimise ||V - W H||^2  over W >= 0 and H >= 0,  for W and for H in turn

Each half step takes a few passes of coordinate descent (HALS; Cichocki and Phan 2009) or of
projected gradient (Lin 2007), with over-relaxation. A fit stops by its projected gradient.
All the fits of a batch share the large matrix products, and each leaves when it has converged.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.kernels.nmf import (
    ALIGNMENT,
    MAX_PASSES,
    Array,
    Backend,
    FitRows,
    Multiplier,
    Solver,
    SolverPasses,
    width_for,
)

Floats = NDArray[np.floating[Any]]

# The longer factor's passes cost most, so the shorter one takes more of them.
_PASSES: dict[Solver, tuple[int, int]] = {"cd": (3, 16), "pg": (8, 16)}
_MAX_RELAXATION = 0.75
_ORDERS = 37
_CHECK_EVERY = 4
_ROUNDING = 1e-6


class Stopping(NamedTuple):
    """A fit has converged when its projected gradient is under `tolerance` times ||V||."""

    tolerance: float = 1e-4
    max_steps: int = 2000


class Operator(NamedTuple):
    """A matrix on the device, as a product of factors; its transpose; and its squared norm."""

    factors: tuple[Multiplier, ...]
    transposed: tuple[Multiplier, ...]
    total: float

    @staticmethod
    def of(backend: Backend, factors: Sequence[Array], total: float) -> "Operator":
        transposed = tuple(backend.multiplier(factor.T) for factor in reversed(factors))
        return Operator(tuple(map(backend.multiplier, factors)), transposed, total)

    @property
    def T(self) -> "Operator":
        return Operator(self.transposed, self.factors, self.total)

    def left_times(self, stack: Array) -> Array:
        """`stack @ matrix`."""
        for multiplied in self.factors:
            stack = multiplied(stack)
        return stack


class Matrix:
    """A genes x samples matrix on the device, padded, and divided by `scale` for float32's sake."""

    def __init__(self, backend: Backend, values: Floats, scale: float | None = None) -> None:
        self.backend = backend
        self.shape: tuple[int, int] = values.shape
        norm = float(np.sqrt(np.einsum("ij,ij->", values, values, dtype=np.float64)))
        self.scale = scale or norm / np.sqrt(values.size) or 1.0
        padded = np.zeros([padded_length(length) for length in values.shape], np.float32)
        np.divide(values, self.scale, out=padded[: len(values), : values.shape[1]])
        with backend.own_queue():
            self._values = backend.upload(padded)
        self.exact = Operator.of(backend, [self._values], (norm / self.scale) ** 2)
        self._sketches: dict[int, Operator | None] = {}
        self._lock = threading.Lock()

    def sketch(self, width: int) -> Operator | None:
        """A low-rank stand-in for fits of that width, if one is both cheaper and close."""
        with self._lock:
            if width not in self._sketches:
                with self.backend.own_queue():
                    self._sketches[width] = self._sketch(width)
            return self._sketches[width]

    def _sketch(self, width: int) -> Operator | None:
        size, (genes, samples) = 2 * width + 32, self.shape
        if 2 * size * (genes + samples) > genes * samples:
            return None
        backend, values = self.backend, self._values
        basis = np.random.default_rng(0).standard_normal((size, values.shape[1]), np.float32)
        for _ in range(3):  # subspace iteration, towards the leading right singular vectors
            image = backend.download(backend.upload(basis).dot(values.T).dot(values))
            orthonormal, triangle = np.linalg.qr(image.T)
            basis = orthonormal.T
        variances = np.linalg.svd(triangle, compute_uv=False)
        if variances[-1] > 0.5 * variances[width // 2]:
            return None
        right = backend.upload(basis)
        return Operator.of(backend, [values.dot(right.T), right], self.exact.total)


@dataclass(frozen=True)
class Fits:
    """Where fits of these `ranks` stand in a stack."""

    backend: Backend
    ranks: NDArray[np.intp]

    @cached_property
    def fit_rows(self) -> FitRows:
        starts = np.r_[0, np.cumsum(self.ranks)].astype(np.int32)
        orders = np.hstack([_orders(rank) for rank in self.ranks.tolist()])
        upload = self.backend.upload
        return FitRows(upload(starts), upload(orders), width_for(self.ranks.max()))

    @cached_property
    def no_relaxation(self) -> Array:
        return self.backend.upload(np.zeros(len(self.ranks), np.float32))

    def rows(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.flatnonzero(np.repeat(chosen, self.ranks))

    def split(self, stack: Floats) -> list[Floats]:
        return np.split(stack, np.cumsum(self.ranks)[:-1])


@dataclass(frozen=True)
class Solution:
    """Stacks `w` and `h` on the device, and for each fit its relative error and how it ended."""

    fits: Fits
    w: Array
    h: Array
    errors: NDArray[np.float64]
    steps: NDArray[np.intp]
    converged: NDArray[np.bool_]

    def lengths(self) -> Floats:
        """The length of each component's gene weights."""
        backend = self.fits.backend
        squares = backend.download(backend.grams(self.w, self.fits.fit_rows)).diagonal(0, 1, 2)
        return np.asarray(np.sqrt(squares[np.arange(squares.shape[1]) < self.fits.ranks[:, None]]))


def factorise(
    matrix: Matrix, jobs: Sequence[tuple[int, int]], seed: int, solver: Solver, stopping: Stopping
) -> Solution:
    """Fit each (rank, restart) from its own random start. The ranks have one width.

    Most steps are taken on the matrix's sketch, and the last ones on the matrix itself.
    """
    backend, (genes, samples) = matrix.backend, matrix.shape
    fits = Fits(backend, np.array([rank for rank, _ in jobs]))
    starts = np.zeros((fits.ranks.sum(), padded_length(samples)), np.float32)
    for (rank, restart), start in zip(jobs, fits.split(starts), strict=True):
        random = np.random.default_rng([seed, rank, restart]).random((rank, samples), np.float32)
        start[:, :samples] = random * (2 / rank)
    h = backend.upload(starts)
    w = _filled(backend, len(starts), genes, 0.5)
    sketch = matrix.sketch(fits.fit_rows.width)
    early = 0 if sketch is None else descend(sketch, fits, w, h, solver, stopping).steps
    solution = descend(matrix.exact, fits, w, h, solver, stopping)
    solution.steps[:] += early
    return solution


def descend(
    matrix: Operator, fits: Fits, w: Array, h: Array, solver: Solver, stopping: Stopping
) -> Solution:
    """Update the stacks `w` and `h` in place, until each fit stops."""
    backend, count = fits.backend, len(fits.ranks)
    done = Solution(fits, w, h, np.zeros(count), np.zeros(count, np.intp), np.zeros(count, bool))
    w_passes, h_passes = _PASSES[solver][:: 1 if w.shape[1] >= h.shape[1] else -1]
    transposed, total = matrix.T, matrix.total or 1.0
    live, original_rows = np.arange(count), np.arange(len(w))
    max_relaxation, before = np.full(count, _MAX_RELAXATION, np.float32), np.full(count, np.inf)
    relaxation = fits.no_relaxation
    for step in range(1, stopping.max_steps + 1):
        fit_rows = fits.fit_rows
        passes = SolverPasses(solver, w_passes, step * (w_passes + h_passes) % _ORDERS)
        of_w = backend.nnls_update(
            w, transposed.left_times(h), backend.grams(h, fit_rows), fit_rows, relaxation, passes
        )
        last = step == stopping.max_steps  # then H stays, so that the error is that of the result
        passes = SolverPasses(
            solver, 0 if last else h_passes, (passes.first_order + w_passes) % _ORDERS
        )
        of_h = backend.nnls_update(
            h, matrix.left_times(w), backend.grams(w, fit_rows), fit_rows, relaxation, passes
        )
        if step % _CHECK_EVERY and step > _CHECK_EVERY and not last:
            continue

        gradient, objective = backend.download(of_h).T / total
        converged = gradient + backend.download(of_w)[:, 0] / total < stopping.tolerance**2
        done.errors[live] = np.sqrt(np.maximum(matrix.total / total + objective, 0))
        done.steps[live], done.converged[live] = step, converged
        # Over-relaxation can overshoot when passes solve the half steps poorly.
        max_relaxation[live[objective > before[live] + _ROUNDING]] *= 0.8
        before[live] = objective
        staying = ~(converged | last)
        if not staying.all():
            left, kept = fits.rows(~staying), fits.rows(staying)
            if w is not done.w:
                backend.copy_rows(w, left, done.w, original_rows[left])
                backend.copy_rows(h, left, done.h, original_rows[left])
            if not staying.any():
                break
            w, h = _taken(backend, w, kept), _taken(backend, h, kept)
            fits, live, original_rows = (
                Fits(backend, fits.ranks[staying]),
                live[staying],
                original_rows[kept],
            )
        relaxation = backend.upload(np.minimum(max_relaxation[live], np.float32(step / (step + 2))))
    return done


def solve_other_factor(matrix: Operator, fits: Fits, fixed: Array, tolerance: float) -> Array:
    """For each fit the x >= 0 that brings `fixed.T @ x` closest to the matrix."""
    backend, fit_rows = fits.backend, fits.fit_rows
    targets, grams = matrix.left_times(fixed), backend.grams(fixed, fit_rows)
    stack = _filled(backend, len(targets), targets.shape[1], 0)
    for turn in range(50):
        passes = SolverPasses("cd", MAX_PASSES, turn * MAX_PASSES % _ORDERS)
        sums = backend.nnls_update(stack, targets, grams, fit_rows, fits.no_relaxation, passes)
        if backend.download(sums)[:, 0].max() <= tolerance**2 * matrix.total:
            break
    return stack


def squared_errors(matrix: Operator, fits: Fits, w: Array, h: Array) -> NDArray[np.float64]:
    """Each fit's ||V - WH||^2."""
    backend, fit_rows = fits.backend, fits.fit_rows
    targets, grams = matrix.left_times(w), backend.grams(w, fit_rows)
    sums = backend.nnls_update(
        h, targets, grams, fit_rows, fits.no_relaxation, SolverPasses("cd", 0)
    )
    return np.asarray(matrix.total + backend.download(sums)[:, 1])


def padded_length(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT


@cache
def _orders(rank: int) -> NDArray[np.uint8]:
    """Coordinate descent in one fixed order is slow on correlated components, so it shuffles."""
    in_order = np.tile(np.arange(rank, dtype=np.uint8), (_ORDERS + MAX_PASSES, 1))
    return np.random.default_rng(rank).permuted(in_order, axis=1)


def _filled(backend: Backend, rows: int, columns: int, fill: float) -> Array:
    row = np.zeros((1, padded_length(columns)), np.float32)
    row[:, :columns] = fill
    return _taken(backend, backend.upload(row), np.zeros(rows, np.intp))


def _taken(backend: Backend, stack: Array, rows: NDArray[np.intp]) -> Array:
    taken = backend.empty(len(rows), stack.shape[1])
    backend.copy_rows(stack, rows, taken, np.arange(len(rows)))
    return taken
