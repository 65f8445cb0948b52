"""Which of a study's genes belong to which terms."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from coexa.engine.core import messages
from coexa.engine.core.annotation import Annotation
from coexa.engine.core.errors import CoexaError, some_of
from coexa.engine.core.files import PathLike
from coexa.engine.core.gene_matching import GeneMatcher, factorized
from coexa.engine.core.gene_names import GeneNames
from coexa.engine.io.annotation.evidence import with_evidence
from coexa.engine.io.annotation.formats import read_assignments
from coexa.engine.io.annotation.ontology import Ontology, read_ontology
from coexa.engine.io.annotation.source import AnnotationLike
from coexa.engine.io.reading.long_table import name_of


@dataclass(frozen=True)
class Assignments:
    """What an annotation says of some `genes`, whatever its evidence. A `row` is one of them."""

    source: str
    genes: "pd.Index[str]"
    rows: pd.DataFrame
    ontology: tuple[Ontology, str] | None  # with its file's name

    def annotation(
        self, evidence: Collection[str] | None = None, exclude_evidence: Collection[str] = ()
    ) -> Annotation:
        """With only those `evidence` codes, and none of the excluded ones."""
        rows, genes = with_evidence(self.source, self.rows, evidence, exclude_evidence), self.genes
        column, ids = factorized(rows["term"])
        firsts = rows.drop_duplicates("term").set_axis(ids.rename("term"))
        described = {field: firsts.get(field, "") for field in ("name", "namespace")}
        terms = pd.DataFrame(described, firsts.index).astype(str)
        membership = _matrix(rows["row"].to_numpy(), column, (len(genes), len(ids)))
        if self.ontology:
            terms, implied = _propagation(terms, *self.ontology)
            membership = membership @ implied
        elif ids.str.startswith("GO:").any():
            messages.warn(
                "With no `ontology`, genes count only for their own GO terms and not for the "
                "broader ones above them: give go.obo or go-basic.obo"
            )
        order = terms.index.argsort()
        terms = (
            terms.reindex(columns=["name", "namespace", "descendants"]).iloc[order].reset_index()
        )
        return Annotation(genes, terms, membership[:, order]).among(genes)


def assignments(
    annotation: AnnotationLike,
    genes: "pd.Index[str]",
    names: GeneNames | None = None,
    ontology: PathLike | None = None,
) -> Assignments:
    """The terms of `genes` (unique IDs), from a file, a DataFrame or a mapping of term to genes.

    With their `names`, the annotation may go by symbol. With an OBO `ontology`, a gene also belongs
    to all that lies above its terms.
    """
    matcher = GeneMatcher(genes, names or GeneNames())
    hierarchy = None if ontology is None else read_ontology(Path(ontology))
    if isinstance(annotation, Mapping):
        source = "the gene sets"
        pairs = [(str(gene), str(term)) for term, ids in annotation.items() for gene in ids]
        rows = pd.DataFrame(pairs, columns=["gene", "term"], dtype="string")
    else:
        given = annotation if isinstance(annotation, pd.DataFrame) else Path(annotation)
        source = name_of(given)
        rows = read_assignments(given, matcher, hierarchy.prefix if hierarchy else "GO")
    if rows.empty:
        raise CoexaError(f"{source} gives no gene a term: check that it is the right file")
    codes, distinct = factorized(rows["gene"])
    found = matcher.checked(distinct, source)
    rows = rows.assign(id=codes).merge(pd.DataFrame({"id": found.ids, "row": found.genes}))
    return Assignments(source, genes, rows, (hierarchy, str(ontology)) if hierarchy else None)


def _matrix(
    rows: NDArray[np.intp], columns: NDArray[np.intp], shape: tuple[int, int]
) -> "csr_array[np.bool_]":
    return csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)


def _propagation(
    terms: pd.DataFrame, ontology: Ontology, source: str
) -> tuple[pd.DataFrame, "csr_array[np.bool_]"]:
    """The terms after propagation, and which of them each of `terms` implies."""
    known = len(ontology.terms)
    ids = terms.index.tolist()
    is_unknown = np.array([term not in ontology.current for term in ids])
    positions = np.array([ontology.current.get(term, -1) for term in ids])
    positions[is_unknown] = known + np.arange(is_unknown.sum())
    if obsolete := terms.index[positions < 0].tolist():
        messages.info(f"Left out as obsolete, with no replacement: {some_of(obsolete, 3)}")
    if unknown := terms.index[is_unknown].tolist():
        messages.warn(
            f"{source} lacks {len(unknown):,} of the annotation's {len(terms):,} terms "
            f"({some_of(unknown, 3)}). They are used with no propagation: a newer ontology may "
            "have them"
        )
    live = np.flatnonzero(positions >= 0)
    own = _matrix(live, positions[live], (len(terms), known + len(unknown)))
    implied = hstack([own[:, :known] @ ontology.ancestors, own[:, known:]], format="csr")
    return pd.concat([ontology.terms, terms[is_unknown]]), implied
