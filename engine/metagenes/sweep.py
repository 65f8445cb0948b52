"""Many fits as Dask tasks. Each task saves its results, and a fit that is saved is not redone."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from coexa.engine.compute import Compute
from coexa.engine.errors import CoexaError
from coexa.engine.metagenes import anls
from coexa.engine.metagenes.anls import Floats, Stopping
from coexa.engine.store.keys import key_of
from coexa.engine.store.records import Records
from coexa.kernels.nmf import Backend, Solver, backend_for, width_for

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = tuple[int, int]

VERSION = 1
_FOLDS = 3
# The factors, the copies that are still moving, and the products that they move towards.
_BYTES_A_CELL = 4 * 4
# The matrix before and after its negatives are treated, its control, and both on the device.
_SHARED_COPIES = 5
_MOST_ROWS = 1 << 15


class Fit(NamedTuple):
    """A saved fit. Its H starts at `row` of its record, and W follows from H."""

    error: float
    steps: int
    converged: bool
    record: str
    row: int


class Restarts(NamedTuple):
    """All fits of one rank. `h` is restarts x rank x samples, with W's columns of `lengths`."""

    fits: list[Fit]
    h: Floats
    lengths: Floats


@dataclass(frozen=True)
class Sweep:
    """Fits of one matrix, which has no missing value."""

    values: Floats
    records: Records
    compute: Compute
    solver: Solver
    seed: int
    stopping: Stopping

    @cached_property
    def backend(self) -> Backend:
        return backend_for(self.compute.device)

    @cached_property
    def matrix(self) -> anls.Matrix:
        return anls.Matrix(self.backend, self.values)

    @cached_property
    def _key(self) -> str:
        return key_of(VERSION, self.values, self.solver, self.seed, self.stopping)

    def fit(self, label: str, ranks: Sequence[int], restarts: int) -> dict[int, list[Fit]]:
        """Each rank's fits, in order of restart."""
        folder = f"fits/{self._key}"
        found: dict[Job, Fit] = {}

        def note(record: str, rows: Iterable[Sequence[float]]) -> None:
            at = 0
            for rank, restart, error, steps, converged in rows:
                found[int(rank), int(restart)] = Fit(error, int(steps), bool(converged), record, at)
                at += int(rank)

        def run(jobs: list[Job]) -> None:
            with self.backend.own_queue():
                solved = anls.factorise(matrix, jobs, self.seed, self.solver, self.stopping)
                h = self.backend.download(solved.h)[:, : matrix.shape[1]]
                arrays = {"h": h, "lengths": solved.lengths()}
            rows = np.column_stack([jobs, solved.errors, solved.steps, solved.converged]).tolist()
            record = f"{folder}/{key_of(jobs)}"
            self.records.save(record, arrays, {"fits": rows})
            note(record, rows)

        for record in self.records.under(folder):
            note(record, self.records.facts(record)["fits"])
        if jobs := [job for job in itertools.product(ranks, range(restarts)) if job not in found]:
            compute, rows = self._plan(max(ranks), own_copies=0)
            share = -(-sum(rank for rank, _ in jobs) // compute.workers)
            matrix = self.matrix
            one_thread_each(compute, label, run, _batches(jobs, min(rows, share)))
        return {rank: [found[rank, restart] for restart in range(restarts)] for rank in ranks}

    def read(self, rank: int, fits: list[Fit]) -> Restarts:
        def gathered(name: str) -> Floats:
            parts = []
            for record, together in itertools.groupby(fits, lambda fit: fit.record):
                stack = self.records.array(record, name)
                parts += [stack[fit.row : fit.row + rank].copy() for fit in together]
            return np.stack(parts)

        return Restarts(fits, gathered("h"), gathered("lengths"))

    def held_out(self, label: str, ranks: Sequence[int], folds: int) -> dict[int, float]:
        """Each rank's relative error on blocks of genes x samples that its fits did not see."""
        folder = f"held-out/{self._key}"
        found: dict[Job, tuple[float, float]] = {}

        def note(rows: Iterable[Sequence[float]]) -> None:
            found.update(((int(rank), int(fold)), (error, of)) for rank, fold, error, of in rows)

        def run(jobs: list[Job]) -> None:
            with self.backend.own_queue():
                results = self._predict(jobs, rows)
            self.records.save(f"{folder}/{key_of(jobs)}", {}, {"errors": results})
            note(results)

        for record in self.records.under(folder):
            note(self.records.facts(record)["errors"])
        by_fold = ([(k, fold) for k in ranks if (k, fold) not in found] for fold in range(folds))
        if tasks := [jobs for jobs in by_fold if jobs]:
            compute, rows = self._plan(max(ranks), own_copies=2)
            one_thread_each(compute, label, run, tasks)
        sums = {k: np.sum([found[k, fold] for fold in range(folds)], axis=0) for k in ranks}
        return {k: float(np.sqrt(max(error, 0) / (of or 1))) for k, (error, of) in sums.items()}

    def refine(self, h: Floats) -> tuple[Floats, Floats, float]:
        """W transposed, H and the error of a saved fit, taken on to the limit of float32."""
        backend, matrix, (genes, samples) = self.backend, self.matrix, self.values.shape
        stopping = Stopping(min(self.stopping.tolerance, 2e-6), min(self.stopping.max_steps, 500))
        fits = anls.Fits(backend, np.array([len(h)]))
        with backend.own_queue():
            stack = backend.upload(np.pad(h, ((0, 0), (0, anls.padded_length(samples) - samples))))
            w = anls.partner(matrix.exact.T, fits, stack, stopping.tolerance)
            (error,) = anls.descend(matrix.exact, fits, w, stack, self.solver, stopping).errors
            w, h = backend.download(w)[:, :genes], backend.download(stack)[:, :samples]
        half = np.sqrt(matrix.scale)
        return w.astype(np.float64) * half, h.astype(np.float64) * half, float(error)

    def _predict(self, jobs: list[Job], rows: int) -> list[list[float]]:
        """Bi-cross-validation (Owen and Perry 2009) on the one fold that the jobs share."""
        backend, (split, part) = self.backend, divmod(jobs[0][1], _FOLDS)
        random = np.random.default_rng([self.seed, split])
        genes, samples = (random.permutation(size) % _FOLDS == part for size in self.values.shape)

        def block(
            of_genes: NDArray[np.bool_], of_samples: NDArray[np.bool_], scale: float | None
        ) -> anls.Matrix:
            return anls.Matrix(backend, self.values[of_genes].compress(of_samples, axis=1), scale)

        seen = block(~genes, ~samples, None)
        new_genes = block(genes, ~samples, seen.scale).exact
        new_samples = block(~genes, samples, seen.scale).exact
        unseen = block(genes, samples, seen.scale).exact
        stopping = rough(self.stopping)
        results = []
        for batch in _batches(jobs, rows):
            solved = anls.factorise(seen, batch, self.seed, self.solver, stopping)
            w = anls.partner(new_genes.T, solved.fits, solved.h, stopping.tolerance)
            h = anls.partner(new_samples, solved.fits, solved.w, stopping.tolerance)
            errors = anls.squared_errors(unseen, solved.fits, w, h)
            sums = np.column_stack([errors, np.full(len(batch), unseen.total)]) * seen.scale**2
            results += np.column_stack([batch, sums]).tolist()
        return results

    def _plan(self, rank: int, own_copies: int) -> tuple[Compute, int]:
        """How many tasks fit in memory at once, and the most rows that a batch may have."""
        genes, samples = map(anls.padded_length, self.values.shape)
        copy, row = 4 * genes * samples, _BYTES_A_CELL * (genes + samples)
        shared = _SHARED_COPIES * copy
        compute = within_memory(self.compute, shared, own_copies * copy + rank * row)
        free = (compute.memory - shared) // compute.workers - own_copies * copy
        return compute, min(free // row, self.backend.BATCH_CELLS // (genes + samples), _MOST_ROWS)


def rough(stopping: Stopping) -> Stopping:
    """For fits that are only compared with others, and never shown."""
    return Stopping(max(stopping.tolerance, 5e-4), min(stopping.max_steps, 200))


def within_memory(compute: Compute, shared: int, each: int) -> Compute:
    """With no more workers than the budget allows, if all need `shared` bytes and `each` more."""
    workers = (compute.memory - shared) // each
    if workers < 1:
        raise CoexaError(
            f"these metagenes need {(shared + each) / 1e6:,.1f} MB of memory, and there are "
            f"{compute.memory / 1e6:,.1f} MB: raise --memory, or use fewer genes or experiments"
        )
    return replace(compute, workers=min(compute.workers, workers))


def one_thread_each(
    compute: Compute, label: str, task: Callable[[Item], Result], items: Sequence[Item]
) -> list[Result]:
    """`compute.map`, without BLAS's own threads competing with the tasks."""
    with threadpool_limits(1):
        return compute.map(label, task, items)


def _batches(jobs: list[Job], rows: int) -> list[list[Job]]:
    """Even batches of one width and at most `rows` rows, or of one fit. The slowest come first."""
    batches: list[list[Job]] = []
    for _, group in itertools.groupby(sorted(jobs, reverse=True), lambda job: width_for(job[0])):
        alike = list(group)
        total = sum(rank for rank, _ in alike)
        even = -(-total // -(-total // max(rows, 1)))
        filled = rows + even
        for job in alike:
            if filled >= even or filled + job[0] > rows:
                batches.append([])
                filled = 0
            batches[-1].append(job)
            filled += job[0]
    return batches
