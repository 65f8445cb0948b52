"""Result tables as TSV."""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_ROWS_AT_ONCE = 1 << 18
_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def save_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns, not the index, under a temporary name and then rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.unfinished")
    try:
        with draft.open("wb") as file:
            write_tsv(table, file)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_tsv(table: pd.DataFrame, file: BinaryIO) -> None:
    """UTF-8, numbers to full precision, and an empty cell for a missing value."""
    file.write("\t".join(_as_cell(str(name)) for name in table.columns).encode() + b"\n")
    columns = [_as_arrow(column) for _, column in table.items()]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        cells = [column.slice(start, _ROWS_AT_ONCE).cast(pa.string()) for column in columns]
        lines = pc.binary_join_element_wise(*cells, "\t", null_handling="replace")
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
        file.write(text[0].as_buffer())
        file.write(b"\n")


def _as_arrow(column: "pd.Series[float]") -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    labels = pd.Categorical(column)
    cells = pa.array([_as_cell(str(label)) for label in labels.categories.tolist()], pa.string())
    codes = np.asarray(labels.codes)
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), cells)


def _as_cell(text: str) -> str:
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"  # or a spreadsheet would run it
    if '"' in text or "\t" in text or "\n" in text or "\r" in text:
        text = '"{}"'.format(text.replace('"', '""'))
    return text
