"""Metagenes: the solvers against scikit-learn, the paper's sweep, and the choice of rank.

The paper's sweep needs a GPU or many cores, and is left out without.
"""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import coexa
from bench.measure import COEXA, ROOT, Timing, gpu_name, report, run, timed
from bench.workloads import as_frames, nmf_matrix
from coexa.engine.core.checkpoints import MemoryCheckpoints
from coexa.engine.core.compute import Compute
from coexa.engine.core.machine import cores
from coexa.engine.methods.nmf.anls import Stopping
from coexa.engine.methods.nmf.restarts import Factoriser

SOLVERS = ("cd", "pg")
PLANTED = [(1500, 160, rank) for rank in range(3, 15)]  # genes, samples and programs
_SIZES = ((1500, 200), (3000, 300), (5000, 500), (7000, 783))
PLANTED_LARGE = [(*_SIZES[at % 4], round(4 + at * 21 / 11)) for at in range(12)]


def main(out: Path, quick: bool) -> None:
    matrix = nmf_matrix(300, 60, 4) if quick else nmf_matrix()
    timings = [t for rank in ([4] if quick else [15, 45]) for t in against_peer(matrix, rank)]
    timings += [two_optima(matrix, 9, 2 if quick else 150, solver) for solver in SOLVERS]
    with tempfile.TemporaryDirectory() as scratch:
        timings += all_planted_ranks([(800, 60, 4)] if quick else PLANTED)
        if not quick:
            large = planted_ranks(PLANTED_LARGE, nmf_matrix, "none")
            timings.append(large._replace(case=f"{large.case}, up to the paper's size"))
        if not quick and (gpu_name() or cores() >= 16):
            timings += papers_sweep(matrix, Path(scratch, "paper"))
        real = sorted(ROOT.parent.glob("shared/data/ath-rnaseq-a/GSE*"))
        if real and not quick:
            coexa.import_study(real, study := Path(scratch, "real"))
            timings.append(command("ath-rnaseq-a, no flags", study))
    report(out, "metagenes", timings)


def fitted_errors(matrix, ranks, restarts, solver, device):
    """From the array in host memory to every fit's H in host memory."""
    compute = Compute.choose(device)
    factoriser = Factoriser(
        matrix.astype(np.float32), MemoryCheckpoints(), compute, solver, 0, Stopping()
    )
    fits = factoriser.fit("Fitting", ranks, restarts)
    return {rank: np.array([fit.error for fit in fits[rank]]) for rank in ranks}


def against_peer(matrix, rank):
    from sklearn.decomposition import NMF

    case, restarts, timings = f"a restart at k = {rank}, CPU", max(16, 2 * cores()), []
    for solver in SOLVERS:
        fitted_errors(matrix[:64, :64], [rank], 1, solver, "cpu")
        errors, seconds = timed(lambda s=solver: fitted_errors(matrix, [rank], restarts, s, "cpu"))
        note = f"median error {np.median(errors[rank]):.6f}"
        timings.append(Timing(case, f"coexa {solver}", seconds / restarts, note=note))
    models = [NMF(rank, init="random", solver="cd", random_state=seed) for seed in range(3)]
    with warnings.catch_warnings(action="ignore"):  # that it hit its step limit
        errors, seconds = timed(lambda: [model.fit(matrix).reconstruction_err_ for model in models])
    note = f"median error {np.median(errors) / np.linalg.norm(matrix):.6f}"
    return [*timings, Timing(case, "scikit-learn", seconds / len(models), note=note)]


def two_optima(matrix, rank, restarts, solver):
    errors, seconds = timed(lambda: fitted_errors(matrix, [rank], restarts, solver, "cpu")[rank])
    note = (
        f"{np.mean(errors < errors.min() + 1e-5):.0%} end at {errors.min():.6f}, and "
        f"{np.mean(errors > errors.max() - 1e-5):.0%} at {errors.max():.6f}"
    )
    return Timing(f"{restarts} restarts at k = {rank}, CPU", f"coexa {solver}", seconds, note=note)


def papers_sweep(matrix, study):
    case, timings = "k = 5..45, 50 restarts", []
    for solver in SOLVERS:
        if gpu_name():  # to compile the kernels and fill the memory pool
            fitted_errors(matrix, range(5, 46), 50, solver, "auto")
        errors, seconds = timed(lambda s=solver: fitted_errors(matrix, range(5, 46), 50, s, "auto"))
        note = "median error " + ", ".join(f"{np.median(errors[k]):.6f} at {k}" for k in (15, 45))
        timings.append(Timing(case, f"coexa {solver}, warm", seconds, note=note))
    coexa.import_study(as_frames([matrix]), study, values="log")
    return [*timings, command(case, study, "--prepare=none", "--ranks=5:45", "--restarts=50")]


def command(case, study, *flags):
    finished = run(*COEXA, "metagenes", study, *flags)
    note = f"rank {coexa.Metagenes.load(study).rank}"
    return Timing(case, "coexa metagenes", finished.seconds, finished.peak_mb, note)


def sparse_programs(genes, samples, rank, seed):
    """Log expression, in which each program is 2% of the genes and the rest is noise."""
    rng, size = np.random.default_rng(seed), genes // 50
    loadings = np.zeros((genes, rank))
    loadings[: rank * size] = np.repeat(np.eye(rank), size, axis=0)
    loadings *= rng.uniform(0.7, 1.1, (genes, 1))
    signal = loadings @ (3 * rng.random((rank, samples)) ** 3)
    return rng.normal(8, 1.5, (genes, 1)) + signal + rng.normal(0, 0.3, (genes, samples))


def all_planted_ranks(shapes):
    cases = ((nmf_matrix, "none"), (nmf_matrix, "default"), (sparse_programs, "default"))
    return [planted_ranks(shapes, simulate, prepare) for simulate, prepare in cases]


def planted_ranks(shapes, simulate, prepare):
    def analysed(matrix):
        study = coexa.import_study(as_frames([matrix]), values="log")
        return coexa.metagenes(study, prepare=prepare)

    matrices = [simulate(*shape, seed=5000 + at) for at, shape in enumerate(shapes)]
    chosen, seconds = timed(lambda: [analysed(matrix).rank for matrix in matrices])
    misses = np.abs(np.subtract(chosen, [rank for _, _, rank in shapes]))
    shuffled = analysed(np.random.default_rng(0).permuted(matrices[0], axis=1))
    note = (
        f"{np.sum(misses == 0)} of {len(shapes)} exact, {np.sum(misses <= 1)} within 1; shuffled "
        f"values have {'some' if shuffled.statistics.has_structure else 'no'} structure"
    )
    case = f"planted ranks of {simulate.__name__}"
    return Timing(case, f"coexa --prepare {prepare}", seconds / len(shapes), note=note)
