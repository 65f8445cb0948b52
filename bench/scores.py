"""How well each score predicts GO processes, on the real compendia in ../shared/data."""

from pathlib import Path

import pandas as pd

import coexa
from bench.measure import ROOT

DATA = ROOT.parent / "shared/data"


def main(out: Path, quick: bool) -> None:
    if not DATA.is_dir():
        print(f"scores: skipped, as {DATA} is missing")
        return
    series = sorted((DATA / "ath-rnaseq-a").glob("GSE*"))
    probes = DATA / "ath1-probes/affy_ATH1_ID_mapping.tab.gz"
    compendia = {
        "RNA-seq, all ten series": (series, None),
        "RNA-seq, the five used for tuning": (series[::2], None),
        "RNA-seq, the other five": (series[1::2], None),
        "ATH1 arrays": (sorted((DATA / "ath1-mini").glob("*.gz")), probes),
    }
    rows = []
    for name, (files, probe_map) in list(compendia.items())[-1 if quick else 0 :]:
        study = coexa.import_study(files, probes=probe_map)
        genes = len(coexa.network(study, score="mutual-rank", name="mutual-rank").analysed_genes())
        coexa.network(study, min_score=0.1, max_edges=75 * genes, name="entropy")
        table = coexa.evaluate(
            study,
            DATA / "go/arabidopsis_tair_2015.tsv.gz",
            ontology=DATA / "go/go-2015-07-11.cut.obo.gz",
            max_edges=50 * genes,
        ).networks
        rows.append(table.iloc[:, 1:5].assign(compendium=name))
    result = pd.concat(rows)
    print(result.to_string(index=False))
    out.mkdir(parents=True, exist_ok=True)
    result.to_csv(out / "scores.tsv", sep="\t", index=False)
