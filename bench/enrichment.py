"""GSEA beside gseapy's permutation method, and `coexa enrich` on Arabidopsis.

gseapy takes one metagene and a tenth of the sets, and its time is scaled to all of them.
"""

import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import coexa
from bench.measure import COEXA, Timing, report, run, timed
from bench.modules import SHARED, make_study
from bench.workloads import term_sizes
from coexa.engine.core.compute import Compute
from coexa.engine.core.machine import cores
from coexa.engine.io.annotation.membership import assignments
from coexa.engine.methods.enrichment.gsea import gsea

_SAMPLED = 10


def main(out: Path, quick: bool) -> None:
    timings = _time_gsea(*((1000, 2, 40, 100) if quick else (7000, 15, 3000, 1000)))
    if not quick and SHARED.is_dir():
        timings += _time_arabidopsis()
    report(out, "enrichment", timings)


def _time_gsea(genes: int, metagenes: int, terms: int, permutations: int) -> list[Timing]:
    rng = np.random.default_rng(0)
    names = pd.Index([f"G{gene:06}" for gene in range(genes)])
    weights = pd.DataFrame(rng.gamma(0.3, size=(genes, metagenes)), names)
    sizes = term_sizes(terms)
    sets = {f"T{at:04}": list(names[rng.choice(genes, n, False)]) for at, n in enumerate(sizes)}
    case = f"GSEA, {metagenes} x {terms:,} sets x {permutations:,}"

    def ours(rounds: int) -> pd.DataFrame:
        return gsea(
            weights, assignments(sets, names).annotation(), rounds, 0, Compute.choose("cpu")
        )

    ours(1)  # loads the compiled kernels
    table, seconds = timed(lambda: ours(permutations))
    timings = [Timing(case, "coexa", seconds)]
    if importlib.util.find_spec("gseapy") is None:
        print("gseapy is not installed, so it is not timed: pip install gseapy")
        return timings
    import gseapy

    some = dict(list(sets.items())[_SAMPLED // 2 :: _SAMPLED])
    options = {"permutation_num": permutations, "threads": cores(), "method": "permutation"}
    theirs, seconds = timed(lambda: gseapy.prerank(weights[0], some, no_plot=True, **options).res2d)
    both = theirs.merge(table[table["metagene"] == 0], left_on="Term", right_on="term")
    if (gap := (both["ES"] - both["es"]).abs().max()) > 1e-6 or len(both) != len(some):
        raise AssertionError(f"the ES differs from gseapy's by {gap}")
    note = f"scaled from {seconds:.1f} s; ES within {gap:.0e}"
    return [
        *timings,
        Timing(case, f"gseapy {gseapy.__version__}", seconds * metagenes * _SAMPLED, note=note),
    ]


def _time_arabidopsis() -> list[Timing]:
    go = SHARED / "data/go"
    flags = ("--annotation", go / "arabidopsis_tair_2015.tsv.gz")
    flags += ("--ontology", go / "go-2015-07-11.cut.obo.gz")
    with tempfile.TemporaryDirectory() as folder:
        study = make_study(Path(folder), quick=False)
        case = f"GO, {len(coexa.modules(coexa.network(study)).summary)} Arabidopsis modules"
        alone = run(*COEXA, "enrich", study, *flags)
        coexa.metagenes(study, ranks=[15], restarts=2)
        both = run(*COEXA, "enrich", study, *flags, "--seed", 1, "--force")
    return [
        Timing(case, "coexa enrich", alone.seconds, alone.peak_mb),
        Timing(case, "coexa enrich, and 15 metagenes", both.seconds, both.peak_mb),
    ]
