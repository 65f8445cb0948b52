"""Which columns and cells are terms, and which genes they go to."""

import gzip
import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from coexa import CoexaError
from coexa.engine.core.gene_names import GeneNames
from coexa.engine.io.annotation.ontology import read_ontology
from coexa.engine.io.annotation.source import EXPRESSION_EVIDENCE
from coexa.engine.io.reading import long_table
from tests.enrichment.cases import load_annotation
from tests.enrichment.test_annotation import as_sets

LOCI = [f"Zq{n % 5}g{n:04}" for n in range(60)]
SYMBOLS = [f"{'abcdefghij'[n % 10]}{'klmnop'[n // 10]}Q" for n in range(60)]
A, B = "GO:0000001", "GO:0000002"
HALVES = {A: set(LOCI[:30]), B: set(LOCI[30:])}


@pytest.fixture
def load(tmp_path):
    def load(rows, header="", genes=LOCI, name="up.tsv", **options):
        (tmp_path / name).write_text(header + "".join(f"{row}\n" for row in rows))
        return as_sets(load_annotation(tmp_path / name, pd.Index(genes), **options))

    return load


def names_of(genes, symbols, synonyms=""):
    columns = {"symbol": symbols, "synonyms": synonyms, "description": ""}
    return GeneNames(pd.DataFrame(columns, pd.Index(genes, name="gene")))


def gaf_row(symbol, term, synonyms="", code="IDA", aspect="P"):
    return (
        f"DB\tP-{symbol}\t{symbol}\t\t{term}\tREF\t{code}\t\t{aspect}\ta protein\t{synonyms}\tgene"
    )


@pytest.mark.parametrize("separator", [",", ", ", ";", " | ", " /// "])
@pytest.mark.parametrize("spelling", ["ko{:05}", "pathway number {}"])
def test_a_cell_may_hold_several_terms_or_none(load, separator, spelling):
    terms = [[spelling.format(n % 3), spelling.format(3 + n % 4)][: 1 + n % 5] for n in range(50)]
    cells = [*map(separator.join, terms), *["NA", "-", ".", "", "#N/A"] * 2]
    expected = pd.Series(terms, LOCI[:50]).explode()
    found = load(map("\t".join, zip(LOCI, cells, strict=True)), "query\tKEGG\n")
    assert found == {term: set(own.index) for term, own in expected.groupby(expected)}


def test_terms_get_the_names_that_always_stand_beside_them():
    rows = [
        (g, f"R-ZQA-10{n % 4}", f"https://x/{n % 4}", f"way {n % 4}") for n, g in enumerate(LOCI)
    ]
    found = load_annotation(pd.DataFrame(rows).map("'{}'".format), pd.Index(LOCI)).terms
    assert found[["term", "name"]].iloc[-1].tolist() == ["R-ZQA-103", "way 3"]


def test_a_comma_within_a_name_does_not_split_it(load):
    names = ["Glycine, serine and threonine metabolism", "Valine, leucine and isoleucine", "TCA"]
    found = load(f"{gene}\t{names[n % 3]}" for n, gene in enumerate(LOCI))
    assert found == {name: set(LOCI[at::3]) for at, name in enumerate(names)}


@pytest.mark.parametrize("spelling", ["zqa:{}", "{}.t1", "{}_i{}.p1", "gene:{}-RA", "sp|{}|X_{}"])
def test_regular_affixes_are_mapped_on_either_side(load, spelling):
    spelt = [spelling.format(gene, n % 3) for n, gene in enumerate(LOCI)]
    rows = [f"TRUE\t{gene}\t{300 + n}\tP:{A if n < 30 else B}" for n, gene in enumerate(spelt)]
    assert load(rows, "\tSeqName\tLength\tGO IDs\n") == HALVES
    rows = [f"{gene}\t{A if n < 30 else B}" for n, gene in enumerate(LOCI)]
    assert load(rows, genes=spelt) == {A: set(spelt[:30]), B: set(spelt[30:])}


def test_a_suffix_stays_where_the_ids_match_without_mapping(load):
    rows = [f"{gene}\t{A}" for gene in SYMBOLS] + [f"{gene}-AS1\t{B}" for gene in SYMBOLS[:20]]
    assert load(rows, genes=SYMBOLS) == {A: set(SYMBOLS)}
    with pytest.raises(CoexaError, match="none of the 60 genes"):
        load([f"{n}\t{A}" for n in range(60)], genes=[f"gene_{n}" for n in range(60)])


def test_a_change_of_case_gives_no_gene_the_terms_of_another(load):
    rest = [f"{gene}\t{B}" for gene in SYMBOLS]
    genes = ["Dl", *SYMBOLS]
    assert load([f"dl\t{A}", *rest], genes=genes) == {B: set(SYMBOLS)}
    assert load([f"dl\t{A}", f"Dl\t{B}"], genes=["Dl"]) == {B: {"Dl"}}
    assert load([f"DL\t{A}", *map(str.upper, rest)], genes=genes) == {A: {"Dl"}, B: set(SYMBOLS)}


def test_one_outdated_symbol_does_not_switch_on_synonyms(load):
    rows = [gaf_row(gene, B) for gene in SYMBOLS]
    rows += [gaf_row("DFFB", A, "CAD"), gaf_row("TIRAP", A, "MAL"), gaf_row("PRKN", B, "PARK2")]
    assert load(rows, genes=["CAD", "MAL", "PARK2", SYMBOLS[0]]) == {B: {SYMBOLS[0]}}


def test_an_annotation_by_symbol_or_other_id_works_on_a_study_by_id(load):
    entrez = [f"{1000 + n}" for n in range(60)]
    names = names_of(LOCI, SYMBOLS, [f"old|{number}" for number in entrez])
    terms = [A] * 30 + [B] * 30
    for spelt in (SYMBOLS, entrez, [*SYMBOLS[:20], *LOCI[20:]]):
        assert load(map("\t".join, zip(spelt, terms, strict=True)), names=names) == HALVES
    assert load(map(gaf_row, SYMBOLS, terms), names=names) == HALVES
    assert load(["\t".join(["up", "na", *SYMBOLS[:9]])], names=names) == {"up": set(LOCI[:9])}
    assert load([f"{SYMBOLS[0]}\t{A}", f"old\t{B}"], names=names) == {A: {LOCI[0]}}
    probes = names_of(["p1", "p2", "p3"], ["Actg", "Actg", "Eno"])
    assert load([f"Actg\t{A}"], genes=probes.table.index, names=probes) == {A: {"p1", "p2"}}


def test_other_ontologies_keep_their_evidence_from_expression(load, tmp_path):
    rows = [gaf_row(gene, "PO:0009005", code="IEP", aspect="A") for gene in LOCI[:9]]
    assert load(rows, exclude_evidence=EXPRESSION_EVIDENCE) == {"PO:0009005": set(LOCI[:9])}
    rows = [gaf_row(gene, A, code=code) for gene, code in zip(LOCI, ["IEP", "IEA"], strict=False)]
    assert load(rows, exclude_evidence=EXPRESSION_EVIDENCE) == {A: {LOCI[1]}}

    obo = tmp_path / "a.obo"
    obo.write_text(
        '[Term]\nid: X:1\nname: a\\Wb\nis_a: X:2 {gci_relation="part_of"}\nis_a: X:3{source="s"}\n'
        "\n[Term]\nid: X:2\n\n[Term]\nid: X:3\n"
    )
    assert read_ontology(obo).terms["name"].iloc[0] == "a b"
    found = load([f"{gene}\t{A}\troot (X:1)" for gene in LOCI], ontology=obo)
    assert found == {"X:1": set(LOCI), "X:3": set(LOCI)}


@pytest.mark.parametrize(
    "row",
    [
        "DB\t{}\t{}|enables\t{}\tPMID:1\t{}\tGO:0000008\t\t20240101\tDB\toccurs_in(GO:0000009)\t",
        "DB:{}\t{}\tRO:0002327\t{}\tPMID:1\t{}\t\t\t2024-01-01\tDB\tBFO:0000066(GO:0000009)\t",
        "{}\t{}\t{}\t{}\toccurs_in(GO:0000009)",
    ],
)
def test_only_the_term_of_a_gpad_row_is_an_annotation(load, row):
    rows = [row.format(LOCI[0], "NOT", B, "ECO:0000314")]
    rows += [row.format(gene, "", A, "ECO:0000314") for gene in LOCI[:30]]
    rows += [row.format(gene, "", B, "ECO:0007669") for gene in LOCI[30:]]
    assert load(rows[::-1]) == HALVES
    assert load(rows[::-1], exclude_evidence=["IEA"]) == {A: HALVES[A]}


def test_gene2go_is_streamed_past_the_limit_on_size(tmp_path, monkeypatch):
    monkeypatch.setattr(long_table, "_BYTES_AT_ONCE", 1000)
    monkeypatch.setattr("coexa.engine.io.reading.files.read_bytes", None)
    rows = [
        f"{organism}\t{organism * 1000 + n}\t{A if n % 2 else B}\tIDA\t-\tname\t5001\tProcess\n"
        for organism in range(1, 9)
        for n in range(40)
    ]
    header = "#tax_id\tGeneID\tGO_ID\tEvidence\tQualifier\tGO_term\tPubMed\tCategory\n"
    (tmp_path / "gene2go.gz").write_bytes(gzip.compress("".join([header, *rows]).encode()))
    genes = [str(5000 + n) for n in range(40)]
    found = as_sets(load_annotation(tmp_path / "gene2go.gz", pd.Index(genes)))
    assert found == {A: set(genes[1::2]), B: set(genes[::2])}


def descriptors(rng, rows):
    """Columns that say something of each gene, and are no terms."""
    return {
        "symbol": [SYMBOLS[n] if n % 3 else LOCI[n] for n in rows],
        "chr": [str(n % 5 + 1) for n in rows],
        "where": [f"Chr{n % 5}" for n in rows],
        "start": [str(n * 1000) for n in rows],
        "strand": ["+-"[n % 2] for n in rows],
        "gene_biotype": ["protein_coding" if n % 4 else "lncRNA" for n in rows],
        "note": [f"protein of family {n}" if n % 5 < 2 else "hypothetical protein" for n in rows],
        "logFC": rng.normal(size=60).round(1)[rows],
        "padj": np.where(np.arange(60) % 2, "1e-05", "0")[rows],
    }


@given(st.integers(0, 10**6), st.integers(1, 9), st.booleans(), st.booleans())
def test_further_columns_change_neither_a_list_nor_an_annotation(seed, count, has_terms, is_named):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(60)[:24]
    further = pd.DataFrame(descriptors(rng, rows)).sample(count, axis=1, random_state=rng)
    table = further.assign(gene=np.array(LOCI)[rows])
    expected = {"gene list": set(table["gene"])}
    if has_terms:
        table["pathway"] = [f"way {n % 3}" for n in range(24)]
        expected = table.groupby("pathway")["gene"].agg(set).to_dict()
    table = table.sample(frac=1, axis=1, random_state=rng)
    names = names_of(LOCI, SYMBOLS) if is_named else None
    assert as_sets(load_annotation(table, pd.Index(LOCI), names=names)) == expected


def test_lists_may_be_ticked_and_unused_columns_are_named(load, caplog):
    caplog.set_level(logging.INFO)
    rows = [f"{gene}\t{int(n < 30)}\t{n >= 30}" for n, gene in enumerate(LOCI)]
    assert load(rows, "gene\tup\tdown\n") == {"up": HALVES[A], "down": HALVES[B]}
    assert load([f"{gene}\t{gene[2]}" for gene in LOCI], "gene\tchr\n") == {"up": set(LOCI)}
    assert "other columns (chr) are not used" in caplog.text
