"""python -m tests.survival.make_stored_study: store a study, once for each new format."""

import contextlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import coexa
from coexa.engine.store.catalogue import FORMAT_VERSION


def make(study: str) -> None:
    """Three experiments on three programs of 20 genes. Their files stay beside the study."""
    random, genes = np.random.default_rng(0), [f"G{number:02}" for number in range(60)]
    for name, rows in {"cold": np.s_[:], "heat": np.s_[5:], "salt": np.s_[::-1]}.items():
        logs = 8 + random.normal(size=(3, 12)).repeat(20, axis=0) + random.normal(0, 0.4, (60, 12))
        logs[random.random(logs.shape) < 0.02] = np.nan
        values = (2**logs if name == "heat" else logs).round(2)
        pd.DataFrame(values, genes).add_prefix(name)[rows].to_csv(f"{name}.csv")
    sheet = pd.DataFrame(
        {"experiment": ["cold", "heat", "salt"], "tissue": ["leaf", "leaf", "root"]}
    )
    coexa.import_study(["cold.csv", "heat.csv", "salt.csv"], study, samples=sheet)
    coexa.network(study, score="mutual-rank", name="mutual-rank", max_edges=50)
    coexa.modules(coexa.network(study, min_score=0.1), cutoffs=[0.2])
    coexa.robustness(study, repeats=2)
    coexa.metagenes(study, ranks=[2], restarts=2)
    terms = {f"term {start}": genes[start : start + 25] for start in (0, 20, 35)}
    annotation = pd.DataFrame([(gene, term) for term in terms for gene in terms[term]])
    annotation.to_csv("terms.tsv", sep="\t", index=False, header=["gene", "term"])
    coexa.enrich(study, "terms.tsv", permutations=20)
    coexa.evaluate(study, "terms.tsv")


if __name__ == "__main__":
    archive = Path(__file__).absolute().with_name(f"format-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make("study")
        shutil.make_archive(str(archive), "xztar")
