"""Gene IDs as they are written in files."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from coexa.engine.errors import some_of

log = logging.getLogger(__name__)

_MONTH = "(jan|feb|mar|mär|mrz|apr|may|mai|jun|jul|aug|sep|sept|oct|okt|nov|dec|dez)"
# Not Sep-1 or Oct-4, which are names; a spreadsheet writes Sep-01.
_DATE = (
    rf"(?i)^(\d\d?[-. ] ?{_MONTH}([-. ]\d{{2,4}})?|{_MONTH}-\d\d"
    r"|\d{4}-\d\d-\d\d([ T][0:]+)?|\d\d?/\d\d?/\d{2,4}|\d\d\.\d\d\.\d{4})$"
)


def turned_into_dates(path: Path | str, ids: pa.Array | list[str]) -> NDArray[np.bool_]:
    """Which IDs a spreadsheet made dates of. Warns that they are left out."""
    ids = pa.array(ids, pa.large_string())
    dates = pc.match_substring_regex(ids, _DATE)
    if found := ids.filter(dates).to_pylist():
        log.warning(
            f"{path}: a spreadsheet has turned gene names into dates ({some_of(found)}). "
            "They are left out, as 1-Mar may be MARCH1 or MARC1: restore the names to keep them"
        )
    return np.asarray(dates)
