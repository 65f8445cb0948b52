"""Columns that later analyses add to the tables of earlier ones, which do not import them."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from coexa.engine.analyses.registry import ANALYSES
from coexa.engine.analyses.results import Results
from coexa.engine.store.catalogue import Catalogue
from coexa.engine.store.result import Result

# Nearly every figure asks. An answer holds until the study changes.
_described: WeakKeyDictionary[Result[Any, Any], tuple[Catalogue, pd.DataFrame]] = (
    WeakKeyDictionary()
)


def described(
    subject: Result[Any, Any], summary: pd.DataFrame, keys: Sequence[str]
) -> pd.DataFrame:
    """The summary of modules or metagenes, with each one's leading `term` ("" for none)."""
    catalogue, known = subject.store.catalogue, _described.get(subject)
    if known is None or known[0] is not catalogue:
        for analysis in ANALYSES.values():
            if (added := analysis.summary_columns(subject)) is not None:
                summary = summary.merge(added, "left", keys)
        terms = summary["term"].fillna("") if "term" in summary else ""
        known = _described[subject] = catalogue, summary.assign(term=terms)
    return known[1].copy()


def node_table(results: Results, nodes: pd.DataFrame) -> pd.DataFrame:
    """`nodes` is indexed by gene. That becomes the column `name`, which Cytoscape looks for."""
    names = results.store.gene_names.known_of(nodes.index)
    added = (analysis.gene_columns(results) for analysis in ANALYSES.values())
    parts = [names, nodes, *(part.reindex(nodes.index) for part in added if part is not None)]
    return pd.concat(parts, axis=1).reset_index(names="name")
