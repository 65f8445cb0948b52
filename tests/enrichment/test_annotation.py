import gzip
import logging

import networkx as nx
import pandas as pd
import pytest

from coexa import CoexaError
from coexa.engine.io.annotation.ontology import read_ontology
from coexa.engine.io.annotation.source import annotation_key
from tests.enrichment.cases import load_annotation

GENES = pd.Index(["AT1G01010", "AT1G01020", "AT1G01030", "NA"])
A, B, C = "GO:0000001", "GO:0000002", "GO:0000003"
ROWS = [("AT1G01010", A, "IDA"), ("AT1G01020", A, "IEA"), ("AT1G01020", B, "IMP"), ("NA", B, "IDA")]
EXPECTED = {A: {"AT1G01010", "AT1G01020"}, B: {"AT1G01020", "NA"}}
GAF = "DB\tID{n}\tSYM{n}\t{note}\t{term}\tREF\t{code}\tGO:0000009\tP\tname\tx|{gene}\tgene"
TAIR = "{gene}\tlocus:1\t{gene}.1\t{note} involved in\ta name\t{term}\t5\tP\tslim\t{code}\tx"
GENE2GO = "3702\t{gene}\t{term}\t{code}\t{note}\ta name\t-\tProcess"
OBO = """format-version: 1.2
default-namespace: process

[Term]
id: GO:0000001
name: leaf\\, really ! a comment
is_a: GO:0000004 ! middle
relationship: part_of GO:0000006 {note="another namespace"}
relationship: regulates GO:0000007
intersection_of: part_of GO:0000007

[Term]
id: GO:0000004
name: middle
alt_id: GO:0000002
relationship: part_of GO:0000005
is_a: GO:0009999 ! not in this file

[Term]
id: GO:0000005
name: root

[Term]
id: GO:0000006
name: place
namespace: component

[Term]
id: GO:0000007
name: regulated

[Term]
id: GO:0000003
name: gone
is_obsolete: true

[Term]
id: GO:0000008
name: renamed
is_obsolete: true
replaced_by: GO:0000007

[Typedef]
id: part_of
name: part of
is_a: GO:0000007
"""


def lines(pattern, header="", negated=False):
    rows = [(*row, "") for row in ROWS] + [("AT1G01030", C, "IDA", "NOT")] * negated
    return header + "".join(
        pattern.format(gene=gene, term=term, code=code, note=note, n=n, lower=gene.lower()) + "\n"
        for n, (gene, term, code, note) in enumerate(rows, 1)
    )


def as_sets(annotation):
    dense = annotation.membership.toarray()
    return {
        term: set(annotation.genes[dense[:, at]]) for at, term in enumerate(annotation.terms.term)
    }


@pytest.fixture
def load(tmp_path):
    def load(text, name="annotation.txt", genes=GENES, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_annotation(tmp_path / name, pd.Index(genes), **options)

    return load


WITH_CODES = [
    lines(GAF, "!gaf-version: 2.2\n!\n", negated=True),
    lines(GAF.replace("{note}", "{note}|enables"), negated=True),
    lines(TAIR, "!Project_name: TAIR\n", negated=True),
    lines(
        GENE2GO, "#tax_id\tGeneID\tGO_ID\tEvidence\tQualifier\tGO_term\tPubMed\tCategory\n", True
    ),
    lines("{gene}\t{term}\tP\t{code}", "gene\tgo_id\taspect\tevidence\n"),
    lines("{term},{code},{lower}"),
    lines('"{n}","{gene}","{term}","{code}"', '"","gene","go","evidence"\n'),
]


@pytest.mark.parametrize(
    "text",
    [
        *WITH_CODES,
        lines("{gene}\t{term}"),
        lines(" {lower} ; {term} ;;", "\ufeffMy terms\n\nGene;GO\n").replace("\n", "\r\n")
        + ";;\r\n",
        lines("{gene} {term}").replace("GO:", "go_").replace("01010", "01010.2"),
        lines('{gene},{term},"a, b"', "Gene stable ID,GO term accession,GO term name\n")
        + "AT1G01030,,\n",
        f"AT1G01010\t{A}\nAT1G01020\tone [{A}]; two [{B}]\nNA\t{B}\nAT1G01030\t\n",
        f"AT1G01010\t{A}\nAT1G01020\t{A}\t{B}\nNA\t{B}\n",
        f"{A}\tna\tAT1G01010\tAT1G01020\n{B}\t\tAT1G01020\tNA\n",
        gzip.compress(lines("{gene}\t{term}").encode(), mtime=0),
    ],
)
def test_every_layout_gives_the_same_terms(load, text):
    assert as_sets(load(text)) == EXPECTED


@pytest.mark.parametrize("text", WITH_CODES)
def test_evidence_is_filtered(load, text):
    assert as_sets(load(text, exclude_evidence=["iea"])) == {**EXPECTED, A: {"AT1G01010"}}
    assert as_sets(load(text, evidence=["IMP", "IEA"])) == {A: {"AT1G01020"}, B: {"AT1G01020"}}


def test_an_evidence_filter_that_cannot_work_says_so(load, caplog):
    with pytest.raises(CoexaError, match=r"IAE is no evidence code.*IDA, IEA, IMP"):
        load(WITH_CODES[0], exclude_evidence=["IAE"])
    with pytest.raises(CoexaError, match=r"leaves nothing.*no evidence codes"):
        load(lines("{gene}\t{term}"), evidence=["IDA"])
    caplog.set_level(logging.INFO)
    load("up\t\tNA\tAT1G01010\n", "sets.gmt", exclude_evidence=["IEA"])
    load("NA\tup\nAT1G01010\tup\n", exclude_evidence=["IEA"])
    load(lines("{gene}\t{term}"), exclude_evidence=["IEA"])
    assert "evidence" not in caplog.text


def test_a_dataframe_is_read_as_its_file_is():
    frame = pd.DataFrame(ROWS, columns=["gene", "go", "evidence"])
    for table in (frame, frame.set_index("gene"), frame.iloc[::-1, ::-1]):
        assert as_sets(load_annotation(table, GENES)) == EXPECTED
    entrez = pd.DataFrame({"gene": [7157, 672, None], "pathway": ["up", "up", "up"]})
    assert as_sets(load_annotation(entrez, pd.Index(["672", "7157"]))) == {"up": {"672", "7157"}}
    assert annotation_key(frame) == annotation_key(frame.copy()) != annotation_key(frame[1:])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("x.gmt", "up\thttp://x\tNA\tAT1G01010\t\t\nnone\tna\n", {"up": {"NA", "AT1G01010"}}),
        ("up.txt", "gene\nNA\nAT1G01010\n", {"up": {"NA", "AT1G01010"}}),
        ("up.csv", "gene,logFC\nNA,1.5\nAT1G01010,1.5\n", {"up": {"NA", "AT1G01010"}}),
        (
            "x.csv",
            "up,down\nNA,AT1G01020\nAT1G01010,\n",
            {"up": {"NA", "AT1G01010"}, "down": {"AT1G01020"}},
        ),
        (
            "x.tsv",
            "a b\tNA\na\xa0b\tAT1G01010\n7\tNA\n7\tx\n",
            {"a b": {"NA", "AT1G01010"}, "7": {"NA"}},
        ),
        (
            "x.csv",
            "gene,symbol,pathway\nNA,n,p\nNA,n,q\nAT1G01010,m,p\n",
            {"p": {"NA", "AT1G01010"}, "q": {"NA"}},
        ),
        ("x.csv", "NA,IDA,up\nAT1G01010,IDA,up\n", {"up": {"NA", "AT1G01010"}}),
    ],
)
def test_sets_that_are_not_go(load, name, text, expected):
    assert as_sets(load(text, name)) == expected


def test_names_and_namespaces_come_from_the_file_without_an_ontology(load, caplog):
    for text in WITH_CODES[2:4]:
        assert load(text).terms.iloc[0, :3].tolist() == [A, "a name", "biological_process"]
    assert "`ontology`" in caplog.text


def test_a_synonym_does_not_annotate_another_gene_of_that_symbol(load):
    text = lines(GAF).replace("x|NA", "SYM1")
    assert as_sets(load(text, genes=["SYM1", "SYM3"])) == {A: {"SYM1"}, B: {"SYM3"}}


def test_case_counts_where_it_tells_genes_apart(load):
    found = load(f"dl\t{A}\nDl\t{B}\nDL\t{C}\nWG\t{C}\n", genes=["dl", "Dl", "wg"])
    assert as_sets(found) == {A: {"dl"}, B: {"Dl"}, C: {"wg"}}


def test_few_or_no_matching_ids_are_reported_with_examples_of_both_sides(load, caplog):
    probes = "".join(f"2449{n:02}_at\t{A}\n" for n in range(9))
    with pytest.raises(CoexaError, match=r"none of the 4 genes.*244902_at.*AT1G01020"):
        load(probes)
    load(probes + f"NA\t{A}\n")
    assert "only 1 of the 4 genes" in caplog.text
    assert "244902_at" in caplog.text


def test_propagation(load, tmp_path, caplog):
    (tmp_path / "go.obo").write_text(OBO)
    caplog.set_level(logging.INFO)
    text = (
        f"AT1G01010\t{A}\nAT1G01020\t{B}\nAT1G01030\t{C}\nAT1G01030\tGO:0000008\nNA\tGO:0007777\n"
    )
    found = load(text, ontology=tmp_path / "go.obo")
    both = {"AT1G01010", "AT1G01020"}
    assert as_sets(found) == {
        A: {"AT1G01010"},
        "GO:0000004": both,
        "GO:0000005": both,
        "GO:0000007": {"AT1G01030"},
        "GO:0007777": {"NA"},
    }
    assert found.terms.name.tolist() == ["leaf, really", "middle", "root", "regulated", ""]
    assert found.terms.descendants.dropna().tolist() == [0, 1, 2, 0]
    assert f"obsolete, with no replacement: {C}" in caplog.text
    assert "lacks 1 of the annotation's 5 terms (GO:0007777)" in caplog.text
    with pytest.raises(CoexaError, match="must be an OBO file"):
        load(text, ontology=tmp_path / "annotation.txt")


def test_the_key_follows_the_content_and_name_of_both_files(tmp_path):
    terms, obo = tmp_path / "terms.tsv", tmp_path / "go.obo"
    keys = []
    for path, text in ((terms, "a"), (obo, "b"), (terms, "c"), (obo, "d"), (obo, "d")):
        path.write_text(text)
        keys.append(annotation_key(terms, obo if obo.exists() else None))
    keys.append(annotation_key(terms.rename(tmp_path / "up.txt"), obo))
    assert pd.factorize(pd.Index(keys))[0].tolist() == [0, 1, 2, 3, 3, 4]
    assert annotation_key({"up": ["a", "b"]}) == annotation_key({"up": {"b", "a"}})
    assert annotation_key({"up": ["a", "b"]}) != annotation_key({"up": ["a"]})
    once = {"up": iter(["NA"])}
    assert annotation_key(once) != annotation_key(once)
    assert as_sets(load_annotation(once, GENES)) == {"up": {"NA"}}


def test_the_real_ontology_agrees_with_fastobo_and_networkx(shared):
    fastobo = pytest.importorskip("fastobo")
    path, graph = shared / "data/formats/go-head.obo.gz", nx.DiGraph()
    with gzip.open(path) as file:
        frames = [f for f in fastobo.load(file) if isinstance(f, fastobo.term.TermFrame)]
    clauses = {str(f.id): [(c.raw_tag(), c.raw_value()) for c in f] for f in frames}
    live = {term: dict(tags) for term, tags in clauses.items() if "is_obsolete" not in dict(tags)}
    graph.add_nodes_from(live)
    for term, fields in live.items():
        for tag, value in clauses[term]:
            parent = value.removeprefix("part_of ") if tag in ("is_a", "relationship") else None
            if parent in live and live[parent]["namespace"] == fields["namespace"]:
                graph.add_edge(term, parent)

    ontology = read_ontology(path)
    ids = ontology.terms.index
    assert ontology.terms.name.to_dict() == {term: fields["name"] for term, fields in live.items()}
    found = set(zip(*(ids[side] for side in ontology.ancestors.nonzero()), strict=True))
    assert found == set(nx.transitive_closure(graph, reflexive=True).edges)


@pytest.mark.parametrize(
    ("name", "gene", "term", "negated"),
    [
        ("gene_association.sgd.gaf.gz", lambda f: f[10].split("|")[0], 4, lambda f: "NOT" in f[3]),
        ("ATH_GO_GOSLIM.txt.gz", lambda f: f[0].upper(), 5, lambda f: False),
    ],
)
def test_real_downloads(shared, name, gene, term, negated):
    with gzip.open(shared / "data/formats" / name, "rt", errors="replace") as file:
        rows = [line.split("\t") for line in file if not line.startswith("!")]
    rows = [fields for fields in rows if gene(fields).startswith(("Y", "AT"))]
    genes = pd.Index(sorted({gene(fields) for fields in rows}))
    found = as_sets(load_annotation(shared / "data/formats" / name, genes))
    expected = {(fields[term], gene(fields)) for fields in rows if not negated(fields)}
    assert {(term, gene) for term, members in found.items() for gene in members} == expected
