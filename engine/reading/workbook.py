"""Excel and OpenDocument workbooks, as tab-separated text."""

import csv
import io
import zipfile
from pathlib import Path

from coexa.engine.errors import CoexaError
from coexa.engine.reading import files

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _OLD_EXCEL))


def sheets_as_text(path: Path, content: bytes) -> dict[str, str]:
    """Each visible sheet that is not empty, by name. A line is a row; numbers stay exact."""
    import python_calamine as calamine

    try:
        if content.startswith(_ZIP):
            _check_archive(path, zipfile.ZipFile(io.BytesIO(content)))
        book = calamine.load_workbook(io.BytesIO(content))
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        }
    except (calamine.CalamineError, zipfile.BadZipFile, NotImplementedError, OSError) as error:
        raise files.damaged(path, error) from error
    texts = {}
    for name, rows in sheets.items():
        if rows:
            text = io.StringIO()
            writer = csv.writer(text, delimiter="\t", lineterminator="\n")
            writer.writerows(map(_as_text, row) for row in rows)
            texts[name] = text.getvalue()
    return texts or {"": ""}


def _check_archive(path: Path, archive: zipfile.ZipFile) -> None:
    if not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise CoexaError(f"{path} is a zip archive, not a workbook: unpack it first")
    files.check_size(path, sum(member.file_size for member in archive.infolist()))


def _as_text(cell: object) -> str:
    # Workbooks keep every number as a float, the gene 7157 included.
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
