from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import false_discovery_control, hypergeom

from coexa.engine.core.compute import Compute
from coexa.engine.core.statistics import adjusted_p
from coexa.engine.methods.enrichment.gene_sets import GeneSets
from coexa.engine.methods.enrichment.over_representation import Criteria, over_represented
from coexa.engine.methods.enrichment.significance import log_overlap_p
from tests.enrichment.cases import load_annotation


def names(count):
    return pd.Index([f"g{gene:04}" for gene in range(count)])


def tested(sets, annotation, workers=2, **criteria):
    members = pd.DataFrame(
        [(at, g) for at, genes in enumerate(sets) for g in genes], columns=["set", "gene"]
    )
    sets = GeneSets.of(members, ["set"], annotation.genes)
    compute = Compute.choose("cpu", workers=workers)
    return over_represented(sets, annotation, Criteria(**criteria), compute)


tested.__test__ = False


@given(st.sampled_from([2, 30, 20_000]), st.data())
def test_tails_match_scipy(genes, data):
    term, size = (data.draw(st.integers(0, min(genes, 3000))) for _ in range(2))
    shared = np.unique(np.linspace(0, min(term, size), 12).astype(int))
    found = log_overlap_p(shared, np.full_like(shared, term), np.full_like(shared, size), genes)
    expected = hypergeom.logsf(shared - 1, genes, term, size)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def test_benjamini_hochberg_matches_scipy_and_passes_over_nan():
    p = np.random.default_rng(0).random(50).round(1) ** 3
    np.testing.assert_allclose(adjusted_p([np.nan, *p]), [np.nan, *false_discovery_control(p)])


def test_the_correction_converges_on_that_of_all_possible_sets():
    rng, genes = np.random.default_rng(0), names(14)
    terms = {
        f"t{at}": set(rng.choice(genes, size, False)) for at, size in enumerate([3, 4, 4, 6, 7])
    }
    annotation = load_annotation(terms, genes)
    sets = [rng.choice(genes, size, False) for size in (3, 5, 5, 8)] + [terms["t1"]]
    table = tested(sets, annotation, alpha=1, permutations=20_000)

    assert len(table) == sum(len(term & set(s)) >= 2 for term in terms.values() for s in sets)
    sizes = [len(term) for term in terms.values()]
    for size, rows in table.groupby("size"):
        shared = np.array(
            [[len(t & set(s)) for t in terms.values()] for s in combinations(genes, size)]
        )
        best = np.where(shared >= 2, hypergeom.sf(shared - 1, 14, sizes, size), 1).min(axis=1)
        for row in rows.itertuples():
            assert set(row.genes.split(",")) == terms[row.term] & set(sets[row.set])
            assert row.p == pytest.approx(
                hypergeom.sf(row.overlap - 1, 14, len(terms[row.term]), size)
            )
            assert row.p_adjusted == pytest.approx(np.mean(best <= row.p + 1e-12), abs=0.012)


def test_a_result_depends_on_neither_the_workers_nor_the_other_sets():
    genes = names(200)
    annotation = load_annotation({f"t{at}": genes[at::7] for at in range(7)}, genes)
    alone = tested([genes[:40:7]], annotation, workers=1)
    together = tested([genes[:40:7], genes[:90:2], genes[:21:7]], annotation, workers=3)
    assert len(alone) == 1
    pd.testing.assert_frame_equal(alone, together[together.set == 0])


def test_redundancy_matches_a_plain_conditional_test():
    rng, genes = np.random.default_rng(0), names(300)
    starts = rng.integers(0, 60, 40)
    terms = {f"t{at:02}": set(genes[s : s + rng.integers(8, 70)]) for at, s in enumerate(starts)}
    sets = [
        set(genes[rng.random(300) < np.where(np.arange(300) < top, 0.7, 0.03)]) for top in (60, 90)
    ]
    table = tested(sets, load_annotation(terms, genes))

    def chance(chosen, weak, strong):
        parts = (strong, set(genes) - strong)
        masses = [hypergeom.pmf(range(100), len(p), len(p & weak), len(p & chosen)) for p in parts]
        return np.convolve(*masses)[len(chosen & weak) :].sum()

    for at, rows in table.groupby("set"):
        kept = []
        assert rows.p.is_monotonic_increasing
        for row in rows.itertuples():
            reasons = (k for k in kept if chance(sets[at], terms[row.term], terms[k]) > 0.05)
            assert row.redundant_with == next(reasons, "")
            kept += [] if row.redundant_with else [row.term]
        assert 1 < len(kept) < len(rows)


def test_one_random_set_in_twenty_has_a_real_go_term(shared):
    go = shared / "data/go"
    genes = pd.read_csv(shared / "data/ath-rnaseq-a/GSE38400.counts.tsv.gz", sep="\t").gene[::2]
    annotation = load_annotation(
        go / "arabidopsis_tair_2015.tsv.gz",
        pd.Index(genes),
        ontology=go / "go-2015-07-11.cut.obo.gz",
    ).among(pd.Index(genes), 5, 3000)
    rng = np.random.default_rng(0)
    sets = [genes.array[rng.choice(len(genes), size, False)] for size in [6, 20, 60, 200] * 500]
    assert 0.035 < tested(sets, annotation).set.nunique() / len(sets) < 0.065
