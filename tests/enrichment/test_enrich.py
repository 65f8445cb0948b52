import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import hypergeom, mannwhitneyu, ttest_ind

import coexa
from coexa.engine.io.annotation import membership
from coexa.engine.methods.enrichment.comparisons import generality
from tests.modules import cases
from tests.modules.cases import GENES, PLANTED, read

TERMS = {
    "first": PLANTED[0],
    "first and more": [*PLANTED[0], *GENES[100:140]],
    "second": [*PLANTED[1][:15], *GENES[200:205]],
    "=bystanders": GENES[150:190],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    cases.network(folder)
    coexa.metagenes(folder, ranks=[6], restarts=2, device="cpu")
    return folder


@pytest.fixture
def study(built, tmp_path):
    folder = shutil.copytree(built, tmp_path / "study")
    rows = [(gene, term) for term, genes in TERMS.items() for gene in genes]
    pd.DataFrame(rows).to_csv(tmp_path / "terms.csv", index=False, header=False)
    return folder


def test_modules_get_their_planted_terms_against_the_analysed_genes():
    # Genes of one experiment only are annotated, but cannot have had an edge.
    data = cases.frames()
    data["e0"] = pd.concat([data["e0"], data["e0"].loc[GENES[100:]].rename(index="x{}".format)])
    terms = TERMS | {"first": [*PLANTED[0], "xg100", "xg101"]}
    result = coexa.enrich(cases.network(data=data), terms)

    level = result.modules[result.modules.cutoff == 0.2]
    assert level[["module", "term"]].to_numpy().tolist() == [[1, "first"], [2, "second"]]
    np.testing.assert_allclose(level.p, hypergeom.sf([29, 14], 240, [30, 20], [30, 20]))
    assert set(
        zip(*result.modules_redundant[["term", "redundant_with"]].T.values, strict=True)
    ) == {("first and more", "first")}
    assert result.gsea is None


def test_an_edge_lists_modules_are_tested_against_its_nodes():
    edges = cases.network().edges
    found = coexa.enrich(coexa.modules(edges, cutoffs=[0.2]), {"second": PLANTED[1]}).modules
    nodes = len({*edges.gene_a, *edges.gene_b})
    assert found.p.tolist() == pytest.approx([hypergeom.sf(19, nodes, 20, 20)], rel=1e-9, abs=0)


def test_the_command_explains_modules_and_metagenes(cli, study):
    (study.parent / "mine.txt").write_text("\n".join([*PLANTED[1], "absent"]))
    files = ("--annotation", study.parent / "terms.csv", "--gene-lists", study.parent / "mine.txt")
    assert "cutoff 0.2, module 1: first (30 of 30 genes" in cli("enrich", study, *files).stdout
    assert list(read(study / "networks/main/enrichment.tsv").columns[:6]) == [
        *("cutoff", "module", "term", "name", "p", "p_adjusted")
    ]

    saved = coexa.Enrichment.load(study).of_modules
    assert (saved.label, saved.parameters.ontology) == ("terms.csv", None)

    folder = study / "metagenes/main"
    ranked = read(folder / "gsea.tsv")
    assert set(ranked.term) == {"first", "first and more", "second", "'=bystanders"}
    discovered = set(ranked.term[(ranked.fdr < 0.01) & (ranked.nes > 0)])
    assert {"first", "second"} <= discovered
    assert "'=bystanders" not in discovered
    assert "second" in set(read(folder / "enrichment.tsv").term)

    factorised = set(read(folder / "weights.tsv").gene)
    members = read(folder / "members.tsv").groupby("metagene").gene.agg(set)
    modules = read(study / "networks/main/modules.tsv").groupby(["cutoff", "module"]).gene.agg(set)
    by_module, by_list = read(folder / "module_overlap.tsv"), read(folder / "list_overlap.tsv")
    assert (len(by_module), len(by_list)) == (12 * len(members), len(members))
    for row in [*by_module.itertuples(), *by_list.itertuples()]:
        other = factorised & (set(PLANTED[1]) if "mine" in row else modules[row.cutoff, row.module])
        ours = members[row.metagene]
        expected = hypergeom.sf(len(ours & other) - 1, len(factorised), len(other), len(ours))
        assert row.p == pytest.approx(expected, rel=1e-9, abs=0)
    assert by_list.p_adjusted.min() < 1e-6

    cli("modules", study, "--cutoffs", 0.3, "--force")
    assert not (study / "networks/main/enrichment.tsv").exists()
    assert not (folder / "module_overlap.tsv").exists()
    assert (folder / "gsea.tsv").exists()
    assert "a metagene and a module" in cli("enrich", study).stdout


def test_a_changed_annotation_or_option_is_a_new_result(study):
    first = coexa.enrich(study, TERMS)
    assert set(coexa.enrich(study, {"other": PLANTED[2]}).modules.term) == {"other"}
    assert set(read(study / "networks/main/enrichment.tsv").term) == {"other", "first", "second"}
    assert set(coexa.enrich(study, TERMS, min_size=35, force=True).modules.term) == {
        "first and more"
    }
    assert not coexa.enrich(study, TERMS, seed=1, force=True).gsea.equals(first.gsea)
    pd.testing.assert_frame_equal(
        coexa.enrich(study, TERMS, workers=1, force=True).gsea, first.gsea
    )
    assert coexa.enrich(study, TERMS, min_size=100, force=True).gsea.empty


def test_a_repeat_reads_the_annotation_only_if_the_file_has_changed(study, monkeypatch):
    file = study.parent / "terms.csv"
    first = coexa.enrich(study, file, gene_lists=[file])
    with monkeypatch.context() as patch:
        patch.setattr(membership, "assignments", None)
        pd.testing.assert_frame_equal(coexa.enrich(study, file, gene_lists=[file]).gsea, first.gsea)
    file.write_text(file.read_text().replace("second", "other"))
    changed = coexa.enrich(study, file, gene_lists=[file])
    assert "other" in set(changed.modules.term) & set(changed.list_overlap["list"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"annotation": None}, "give an `annotation`"),
        ({"gene_lists": TERMS}, "run `coexa.metagenes` first"),
        ({"alpha": 5}, "`alpha` is 5"),
        ({"permutations": 10}, "use 20 or more"),
        ({"name": "other"}, "no network or metagenes called other: it has main"),
        ({"name": "typo", "network": "main"}, "no metagenes in metagenes/typo"),
        ({"min_size": 0}, "`min_size` is 0"),
        ({"annotation": "nothing.gaf"}, "Check the path"),
    ],
)
def test_what_cannot_be_done_is_explained(options, cause):
    with pytest.raises(coexa.CoexaError, match=cause):
        coexa.enrich(cases.network().study, **{"annotation": TERMS} | options)


def test_generality_compares_each_modules_most_abundant_term():
    stable, dependent = [3, 0, 14, 9], [71, 10, 300]
    kinds = ["stable"] * 4 + ["cutoff-dependent"] * 4
    summary = pd.DataFrame({"cutoff": 0.2, "module": range(8), "kind": kinds})
    abundant = pd.DataFrame({"module": range(7), "overlap": 9, "descendants": stable + dependent})
    enriched = pd.concat([abundant.assign(overlap=4, descendants=1), abundant]).assign(cutoff=0.2)
    t_test = ttest_ind(stable, dependent).pvalue
    mann_whitney = mannwhitneyu(stable, dependent, alternative="less").pvalue
    expected = [0.2, 4, 6.5, 6, 3, 127, 71, t_test, mann_whitney]
    np.testing.assert_allclose(generality(summary, enriched).squeeze(), expected)


def test_arabidopsis_has_ribosome_and_photosynthesis_modules(shared):
    study = coexa.import_study(sorted((shared / "data/ath-rnaseq-a").glob("GSE*"))[::3])
    go = shared / "data/go"
    result = coexa.enrich(
        coexa.network(study, device="cpu"),
        go / "arabidopsis_tair_2015.tsv.gz",
        ontology=go / "go-2015-07-11.cut.obo.gz",
    )
    assert {"ribosome", "photosynthesis"} <= set(result.modules.query("p_adjusted < 0.01").name)
    assert result.generality is None  # which is of MCODE's cutoffs


def test_the_papers_modules_get_the_test_of_generality(tmp_path):
    terms = "".join(f"\n[Term]\nid: {term}\nname: {term}\nis_a: root\n" for term in "ab")
    (obo := tmp_path / "terms.obo").write_text(f"[Term]\nid: root\nname: root\n{terms}")
    found = coexa.enrich(cases.network(), {"a": PLANTED[0], "b": PLANTED[1]}, ontology=obo)
    assert found.generality["cutoff"].tolist() == [0.2, 0.15, 0.1, 0.05]
