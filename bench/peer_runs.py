"""What bench.peers runs in the peers' own environment, where there is no coexa.

PYTHON -m bench.peer_runs PEER MATRIX.npy THREADS [RANK] prints the seconds and the answer as JSON.
"""

import contextlib
import json
import sys
import time

import numpy as np

_ALPHA = 0.05


def corals(matrix, threads):
    """Its whole matrix, then its own p-values and BH on the upper triangle: the quickest way."""
    from corals.correlation.full.default import cor_full
    from corals.correlation.utils import derive_pvalues, multiple_test_correction

    genes, samples = matrix.shape
    p = derive_pvalues(cor_full(matrix.T)[~np.tri(genes, dtype=bool)], samples)
    return int(np.sum(multiple_test_correction(p, genes, "fdr_bh", minimal_pvalues=True) <= _ALPHA))


def napypi(matrix, threads):
    from napypi import pearsonr

    marked = np.nan_to_num(matrix, nan=-999)
    (adjusted,) = pearsonr(marked, -999, threads=threads, return_types=["p_benjamini_hb"]).values()
    return int(np.sum(adjusted <= _ALPHA)) // 2


def nmf(matrix, threads, rank):
    """The relative errors of three restarts."""
    from nmf import run_nmf

    fits = [run_nmf(matrix, rank, "random", n_jobs=threads, random_state=seed) for seed in range(3)]
    return [float(np.linalg.norm(matrix - w @ h) / np.linalg.norm(matrix)) for w, h, _ in fits]


if __name__ == "__main__":
    peer = {"corals": corals, "napypi": napypi, "nmf": nmf}[sys.argv[1]]
    values, numbers = np.load(sys.argv[2]), [int(word) for word in sys.argv[3:]]
    with contextlib.redirect_stdout(sys.stderr):
        peer(values[:64, :64], *numbers)  # imports and compiles
        start = time.perf_counter()
        answer = peer(values, *numbers)
    print(json.dumps([time.perf_counter() - start, answer]))
