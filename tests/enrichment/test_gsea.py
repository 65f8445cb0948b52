from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from coexa.engine.core.compute import Compute
from coexa.engine.methods.enrichment.gsea import false_discovery, gsea
from coexa.kernels.cpu.gsea import normalise
from tests.enrichment.cases import load_annotation

COMPUTE = Compute.choose("cpu", workers=2)


def running_sum_peak(weights, inside):
    steps = np.where(inside, np.abs(weights) / np.abs(weights[inside]).sum(), -1 / (~inside).sum())
    return max(steps.cumsum().round(12), key=abs)


def read(shared, name, **options):
    return pd.read_csv(shared / "golden/gsea" / name, sep="\t", index_col=0, **options)


@pytest.mark.parametrize("name", ["signed", "nmf"])
def test_against_the_broad_institutes_gsea_and_fgsea(shared, name):
    weights = read(shared, f"{name}.rnk.gz", header=None).rename(index=str)
    sets = load_annotation(shared / "golden/gsea/sets.gmt.gz", weights.index)
    found = gsea(weights, sets.among(weights.index, 15, 500), 10_000, 0, COMPUTE).set_index("term")
    broad, fgsea = read(shared, f"{name}.broad.tsv.gz"), read(shared, f"{name}.fgsea.tsv.gz")
    assert set(broad.index) - set(found.index) == ({"ALL_ZERO"} if name == "nmf" else set())
    broad, fgsea = broad.loc[found.index], fgsea.loc[found.index]

    assert found["size"].tolist() == broad["size"].tolist()
    np.testing.assert_allclose(found.es, broad.es, rtol=0, atol=1e-6)
    np.testing.assert_allclose(found.es, fgsea.es, rtol=0, atol=1e-12)
    assert [set(cell.split(",")) for cell in found.leading_edge] == [
        set(cell.split(",")) for cell in fgsea.leading_edge
    ]
    # Four standard errors of Broad's 1,000 rounds, of which a third may have a set's sign.
    np.testing.assert_allclose(found.nes, broad.nes, rtol=4 * 0.25 / np.sqrt(330))
    assert (abs(found.p - broad.p) < 4 * np.sqrt(found.p * (1 - found.p) / 330) + 0.003).all()
    assert abs(found.fdr - broad.fdr).mean() < 0.02


@pytest.mark.parametrize("name", ["signed", "nmf"])
def test_given_broads_own_null_the_later_steps_are_the_same(shared, name):
    broad = read(shared, f"{name}.broad.tsv.gz").dropna(subset="nes")
    rows = read(shared, f"{name}.broad_null.tsv.gz").null_es[broad.index]
    null = np.array([row.split(",") for row in rows], np.float32)
    nes, p = np.empty((2, len(null)))
    normalise(np.array(broad.es), null, nes, p)
    np.testing.assert_allclose(nes, broad.nes, atol=1e-4)
    np.testing.assert_allclose(p, broad.p, atol=0.006)
    np.testing.assert_allclose(false_discovery(nes, null), broad.fdr, atol=0.012)


def test_the_null_converges_on_that_of_all_possible_sets():
    genes = pd.Index(list("abcdefghijkl"))
    columns = {
        "signed": np.exp(np.linspace(2, -1, 12)) - 1,
        "zeros": np.expm1(np.arange(7, -5, -1).clip(0) / 3) * 1e-60,
    }
    weights = pd.DataFrame(columns, genes)
    sets = {"top": "abd", "spread": "bfgik", "bottom": "gijkl", "unweighted": "ijk"}
    table = gsea(weights, load_annotation(sets, genes), 40_000, 0, COMPUTE)

    assert len(table) == 7
    assert table.query("metagene == 'zeros' and term == 'unweighted'").empty
    for row in table.itertuples():
        column = weights[row.metagene].to_numpy()
        possible = (genes.isin(chosen) for chosen in combinations(genes, row.size))
        null = np.array([running_sum_peak(column, s) for s in possible if column[s].any()])
        alike = np.abs(null[(null < 0) == (row.es < 0)])
        assert row.es == pytest.approx(running_sum_peak(column, genes.isin(list(sets[row.term]))))
        assert row.nes == pytest.approx(row.es / alike.mean(), rel=0.015)
        assert row.p == pytest.approx(np.mean(alike >= abs(row.es) - 1e-9), abs=0.03)


def test_random_sets_are_not_discoveries_whatever_the_memory_or_workers():
    rng, genes = np.random.default_rng(0), pd.Index([f"g{gene}" for gene in range(1500)])
    weights = pd.DataFrame(rng.gamma(0.3, size=(1500, 19)) * (rng.random((1500, 19)) < 0.7), genes)
    sets = {f"t{at}": genes[rng.choice(1500, rng.integers(15, 40), False)] for at in range(300)}
    annotation = load_annotation(sets, genes)
    table = gsea(weights, annotation, 500, 0, COMPUTE)
    assert 0.04 < (table.p <= 0.05).mean() < 0.06
    assert table[(table.fdr <= 0.05) & (table.nes > 0)].metagene.nunique() <= 3
    pd.testing.assert_frame_equal(
        table, gsea(weights, annotation, 500, 0, Compute.choose("cpu", "7MB", 1)), rtol=1e-5
    )


def test_each_namespace_has_its_own_fdr():
    rng, genes = np.random.default_rng(0), pd.Index([f"g{gene}" for gene in range(400)])
    weights = pd.DataFrame({"M1": np.linspace(1, -1, 400)}, genes)
    sets = {f"t{at:02}": genes[rng.choice(400, 20, False)] for at in range(30)}
    annotation = load_annotation(sets, genes)
    annotation.terms.loc[0, "namespace"] = "alone"
    row = gsea(weights, annotation, 2000, 0, COMPUTE).set_index("term").loc["t00"]
    assert row.fdr == pytest.approx(row.p, abs=0.003)
