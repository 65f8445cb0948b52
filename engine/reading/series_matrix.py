"""GEO series matrix files."""

from pathlib import Path

from coexa.engine.reading import files, geo
from coexa.engine.reading.grid import read_grid
from coexa.engine.reading.matrix import Matrix, as_columns
from coexa.engine.reading.text import lines_of, rows_of

SIGNATURE = r"(?i)\s*\"?!(series_\w+\"?\t|sample_\w+\"?\t|series_matrix_table_begin)"


def read(path: Path, text: str) -> list[Matrix]:
    table = geo.marked_table(path, text)
    if table is None:
        is_whole = "!series_matrix_table_end" in text
        raise geo.no_values(path) if is_whole else files.damaged(path, "it has no table")
    names, body = table
    samples = range(1, len(names))
    lines = (line.replace("!", "", 1) for line in lines_of(text[: -len(body.text)]))
    attributes = [
        row
        for line in lines
        if line.lstrip('"').startswith("Sample_")
        for row in rows_of(path, line, "\t")
    ]
    described = [
        geo.description((f"!{row.cells[0]}", row.cell(at)) for row in attributes) for at in samples
    ]
    matrix = read_grid(path, body, names, samples).matrix(0, samples)
    return [matrix.with_metadata(as_columns(described))]
