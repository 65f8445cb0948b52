"""Mutual rank beside the entropy score, and `coexa evaluate` and `gene`, at the paper's size."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import coexa
from bench import workloads
from bench.measure import COEXA, Timing, report, run


def main(out: Path, quick: bool) -> None:
    timings = []
    with tempfile.TemporaryDirectory() as folder:
        frames = workloads.as_frames(workloads.compendium(*((400, 5) if quick else (20852, 43))))
        imported, study = coexa.import_study(frames, Path(folder, "s")), Path(folder, "copy")
        genes, rng = imported.genes.to_numpy(), np.random.default_rng(0)
        terms = [
            (gene, f"T{term}")
            for term in range(20 if quick else 1200)
            for gene in rng.choice(genes[::2], int(30 * 2 ** rng.uniform(0, 4)))
        ]
        annotation = Path(folder, "terms.tsv")
        pd.DataFrame(terms, columns=["gene", "term"]).to_csv(annotation, sep="\t", index=False)

        for score in ("entropy", "mutual-rank"):
            shutil.rmtree(study, ignore_errors=True)
            shutil.copytree(str(imported.path), study)
            steps = {
                "network": ["--score", score],
                "evaluate": ["--annotation", annotation],
                "gene": [],
            }
            for command, flags in steps.items():
                if command == "gene":  # with all that it can show
                    coexa.modules(study)
                    coexa.metagenes(study, ranks=[3], restarts=2, top_genes=1000)
                    flags = [coexa.Network.load(study).edges["gene_a"][0]]
                done = run(*COEXA, command, study, *flags)
                timings.append(Timing(command, f"coexa, {score}", done.seconds, done.peak_mb))
    report(out, "prediction", sorted(timings, key=lambda timing: list(steps).index(timing.case)))
