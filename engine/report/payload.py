"""The data that the page's script reads. Genes are given by their positions in the study."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from isal import igzip
from numpy.typing import NDArray

from coexa.engine.analyses import page_values
from coexa.engine.analyses.analysis import ReportTable
from coexa.engine.analyses.data import data_and_analyses
from coexa.engine.analyses.results import Results
from coexa.engine.analyses.samples import Z_LIMIT, z_scores
from coexa.engine.store.store import Store

# These bound the page's size, whatever the study's.
_MOST_VALUES, _MOST_ROWS = 4_000_000, 20_000
_STEPS_AN_SD = 4


def payload(results: Results, tables: Sequence[ReportTable]) -> str:
    parts = [analysis.page_data(results) for analysis in data_and_analyses()]
    content = {name: value for part in parts for name, value in part.values.items()}
    wanted = [part.genes for part in parts if part.genes is not None]
    content["expression"] = _expression(results.store, wanted)
    content["tables"] = [_table(each) for each in tables]
    return _packed(content)


def _packed(content: Mapping[str, object]) -> str:
    """Base64 of gzip of: the JSON's length, the JSON, and the arrays that it points to."""
    arrays = bytearray()

    def point_to(values: NDArray[Any]) -> dict[str, Any]:
        start = len(arrays)
        arrays.extend(values.astype(values.dtype.newbyteorder("<")).tobytes())
        return {"$array": values.dtype.name, "start": start, "end": len(arrays)}

    text = json.dumps(content, default=point_to, separators=(",", ":"), allow_nan=False).encode()
    whole = b"".join([len(text).to_bytes(4, "little"), text, arrays])
    return base64.b64encode(igzip.compress(whole, 3, mtime=0)).decode()


def _table(shown: ReportTable) -> dict[str, object]:
    table, note = shown.table.head(_MOST_ROWS).rename(columns=str), shown.note
    if len(table) < len(shown.table):
        note += f" This page holds the first {len(table):,} of the {len(shown.table):,} rows."
    return {
        "section": shown.section,
        "title": shown.title,
        "note": note,
        "meanings": dict(shown.meanings or {}),
        "rows": page_values.rows(table),
    }


def _expression(store: Store, wanted: list[NDArray[Any]]) -> dict[str, object]:
    """Of as many genes as fit. The shortest lists come first, so that they are whole."""
    samples = sum(len(experiment.samples) for experiment in store.experiments)
    if not samples:  # single cells, with no metacells yet
        return {"genes": page_values.small([]), "quarters": np.zeros(0, np.int8)}
    lists = sorted((pd.unique(genes) for genes in wanted), key=len)
    by_priority = pd.unique(np.concatenate([*lists, np.arange(len(store.genes))]))
    genes = by_priority[: _MOST_VALUES // samples]
    quarters = _STEPS_AN_SD * z_scores(store, genes).clip(-Z_LIMIT, Z_LIMIT)
    return {"genes": page_values.small(genes), "quarters": page_values.signed_bytes(quarters)}
