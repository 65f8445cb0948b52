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
_columns: WeakKeyDictionary[object, tuple[Catalogue, list[pd.DataFrame]]] = WeakKeyDictionary()


def described(
    subject: Result[Any, Any], summary: pd.DataFrame, keys: Sequence[str]
) -> pd.DataFrame:
    """The summary of modules or metagenes, with each one's leading `term` ("" for none)."""
    catalogue, known = subject.store.catalogue, _columns.get(subject)
    if known is None or known[0] is not catalogue:
        each = (analysis.summary_columns(subject) for analysis in ANALYSES.values())
        known = _columns[subject] = catalogue, [added for added in each if added is not None]
    for added in known[1]:
        summary = summary.merge(added, "left", keys)
    return summary.assign(term=summary["term"].fillna("") if "term" in summary else "")


def node_table(results: Results, nodes: pd.DataFrame) -> pd.DataFrame:
    """`nodes` is indexed by gene. That becomes the column `name`, which Cytoscape looks for."""
    names = results.store.gene_names.known_of(nodes.index)
    added = (analysis.gene_columns(results) for analysis in ANALYSES.values())
    parts = [names, nodes, *(part.reindex(nodes.index) for part in added if part is not None)]
    return pd.concat(parts, axis=1).reset_index(names="name")
