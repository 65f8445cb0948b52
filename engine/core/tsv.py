"""Result tables as TSV."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coexa.engine.core.compute import Compute
from coexa.engine.core.files import Writer

_CELLS_AT_ONCE = 1 << 20
_PARTS_AT_ONCE = 8
_FORMULA = re.compile(r"\s*[=+\-@]")
_NOT_PLAIN = r'^[^A-Za-z0-9]|["\t\r\n]'  # all that `_as_cell` could change
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def save_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write the columns, and not the index."""
    with path.open("wb") as file:
        write_tsv(table, file)


def tsv_writers(tables: Mapping[str, pd.DataFrame]) -> dict[str, Writer]:
    """For `OutputFolder`, from tables by file name."""
    return {name: partial(save_tsv, table) for name, table in tables.items()}


def write_tsv(table: pd.DataFrame, file: BinaryIO) -> None:
    """UTF-8, numbers to full precision, and an empty cell for a missing value."""
    file.write("\t".join(_as_cell(str(name)) for name in table.columns).encode() + b"\n")
    write_lines([_as_arrow(column) for _, column in table.items()], "\t", file)


def write_wide_tsv(matrix: pd.DataFrame, file: BinaryIO) -> None:
    """As `write_tsv` with the index first, but quicker for many columns of floats, row-major."""
    write_tsv(pd.DataFrame(columns=[matrix.index.name, *matrix.columns]), file)
    cells = pa.array(matrix.to_numpy().ravel(), from_pandas=True)
    rows = pa.FixedSizeListArray.from_arrays(cells, matrix.shape[1])
    write_lines([_as_arrow(matrix.index.to_series()), rows], "\t", file)


def write_lines(columns: Sequence[pa.Array | str], separator: str, file: BinaryIO) -> None:
    """A line a row, with nothing for a null. A `str` is in every row; a list is several cells."""
    arrays = [column for column in columns if not isinstance(column, str)]
    count = max(map(len, arrays), default=0)
    width = len(columns) + sum(getattr(array.type, "list_size", 0) for array in arrays)
    rows = max(1, _CELLS_AT_ONCE // max(width, 1))

    def as_text(part: pa.Array) -> pa.Array:
        if not pa.types.is_fixed_size_list(part.type):
            return part.cast(pa.string())
        cells = part.flatten().cast(pa.string()).fill_null("")
        return _joined(cells, part.type.list_size, separator)

    def text_from(start: int) -> pa.Buffer:
        cells = [c if isinstance(c, str) else as_text(c.slice(start, rows)) for c in columns]
        lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
        return _joined(lines, len(lines), "\n")[0].as_buffer()

    starts, compute = range(0, count, rows), Compute.choose("cpu")
    # A few at a time, so that text does not pile up before a slow disk.
    for at in range(0, len(starts), _PARTS_AT_ONCE):
        for text in compute.map(None, text_from, starts[at : at + _PARTS_AT_ONCE]):
            file.write(text)
            file.write(b"\n")


def _joined(texts: pa.Array, each: int, separator: str) -> pa.Array:
    bounds = np.arange(0, len(texts) + 1, each)
    return pc.binary_join(pa.ListArray.from_arrays(bounds, texts), separator)


def _as_arrow(column: "pd.Series[float]") -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return pa.array(column, from_pandas=True)
    labels = pd.Categorical(column)
    texts = list(map(str, labels.categories.tolist()))
    for at in np.flatnonzero(pc.match_substring_regex(pa.array(texts, pa.string()), _NOT_PLAIN)):
        texts[at] = _as_cell(texts[at])
    cells = pa.array(texts, pa.string())
    codes = np.asarray(labels.codes)
    return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), cells)


def escape_formula(text: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _as_cell(text: str) -> str:
    text = escape_formula(text)
    if '"' in text or "\t" in text or "\n" in text or "\r" in text:
        text = '"{}"'.format(text.replace('"', '""'))
    return text


def aligned(table: pd.DataFrame) -> str:
    """For people to read in a terminal."""
    if table.empty:
        return "none"
    return table.to_string(index=False, float_format="{:.3g}".format, na_rep="-", max_colwidth=50)
