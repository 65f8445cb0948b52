"""Users' text files, and tables of text cells as people and spreadsheets save them."""

import csv
import io
import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from coexa.engine.errors import CoexaError
from coexa.engine.reading import files, workbook

log = logging.getLogger(__name__)

COMMENTS = ("#", "!", "```")
_LINES_SAMPLED = 200
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_GUARDED_FORMULA = re.compile(r"'\s*[=+\-@]")


@dataclass(frozen=True)
class Row:
    """`cells` have no outer spaces or quotes, and the last of them is not empty."""

    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_text(path: Path) -> str:
    """A UTF-8 file, packed or not, with every line ending in \\n; or a workbook's first sheet."""
    content = files.read_bytes(path)
    if not workbook.is_workbook(content):
        return as_text(path, content)
    (name, text), *others = workbook.sheets_as_text(path, content).items()
    if others:
        log.warning(f"{path} has several sheets: only the first, {name}, is read")
    return text


def as_text(path: Path, content: bytes) -> str:
    """A byte that is not UTF-8 stays visible and distinct, as \\xb5."""
    if b"\0" in content:
        raise CoexaError(
            f"{path} is not UTF-8 text: it is UTF-16, binary or damaged. "
            "From a spreadsheet, save it as CSV UTF-8 or as .xlsx"
        )
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="backslashreplace").read()


def read_rows(path: Path) -> list[Row]:
    """A table's rows, header included, which may differ in length. There is at least one.

    The delimiter is found; comments, blank rows and titles above the table are left out.
    Every cell stays text, so a gene called NA is still that.
    """
    text = read_text(path)
    rows = without_titles(path, list(rows_of(path, text, delimiter_of(text))))
    if not rows:
        raise CoexaError(f"{path} is empty: check that it was saved or downloaded whole")
    return rows


def lines_of(text: str) -> Iterator[str]:
    """Lines with their ends, split only as far as they are read."""
    return (line[0] for line in _LINE.finditer(text))


def delimiter_of(text: str) -> str:
    """A tab if the rows have any; else a semicolon or comma, whichever is steadier; else spaces."""
    wanted = (line for line in lines_of(text) if line.strip() and not line.startswith(COMMENTS))
    lines = [re.sub(r'"[^"]*"', "x", line) for line in islice(wanted, _LINES_SAMPLED)]
    below_titles = lines[len(lines) // 2 :]

    def steadiness(delimiter: str) -> int:
        if 2 * sum(delimiter in line for line in below_titles) < len(below_titles):
            return 0
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return max(counts.values(), default=0)

    for rivals in ("\t", ";,", " "):
        best = max(rivals, key=steadiness)
        if steadiness(best):
            return best
    return "\t"


def rows_of(path: Path, text: str, delimiter: str, first_line: int = 1) -> Iterator[Row]:
    """The rows that are neither blank nor comments."""
    lines = enumerate(lines_of(text), first_line)
    for number, line in lines:
        if line.startswith(COMMENTS):
            continue
        if '"' not in line:
            cells = line.split(None if delimiter == " " else delimiter)
        else:
            cells = _quoted_cells(path, number, line, (rest for _, rest in lines), delimiter)
        cells = [tidy(cell) for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(number, cells)


def tidy(cell: str) -> str:
    """Without outer spaces, or the apostrophe that keeps a spreadsheet from running it."""
    cell = cell.strip()
    if cell.startswith("'") and _GUARDED_FORMULA.match(cell):
        cell = cell[1:]
    return cell if cell.isascii() else unicodedata.normalize("NFC", cell)


def without_titles(path: Path, rows: list[Row]) -> list[Row]:
    """Titles are lone cells above a wider table, and narrow rows that a blank row sets off."""
    top = rows[:_LINES_SAMPLED]
    widths = Counter(len(row.cells) for row in reversed(top[len(top) // 2 :]))
    width = max(widths, key=lambda w: (widths[w], w), default=0)
    start = 0
    for at, (row, below) in enumerate(pairwise(top)):
        filled = sum(map(bool, row.cells))
        if (len(row.cells) >= width and filled > 1) or width == 1:
            break
        # R writes a header that is one cell short, and pandas one whose first cell is empty.
        is_lone = len(row.cells) == 1 and at == start
        if is_lone or (below.line > row.line + 1 and len(below.cells) > len(row.cells)):
            start = at + 1
    if start:
        log.info(f"{path}: the table begins on line {rows[start].line}, below a title")
    return rows[start:]


def _quoted_cells(
    path: Path, number: int, line: str, rest: Iterator[str], delimiter: str
) -> list[str]:
    """A quoted cell may run on over the next lines."""

    def source() -> Iterator[str]:
        yield line.strip() + "\n" if delimiter == " " else line
        yield from islice(rest, _LINES_SAMPLED)

    try:
        return next(csv.reader(source(), delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        # Databases write tab-separated text with no quoting, so a quote there may be just a quote.
        if delimiter == "\t" and line.count('"') % 2 == 0:
            return line.split("\t")
        raise CoexaError(
            f"{path}, line {number}: a quote is not closed where its cell ends. "
            "Mend the line, or save the table again"
        ) from error
