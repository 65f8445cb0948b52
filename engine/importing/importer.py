"""Import expression tables into a study."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from coexa.engine.compute import Compute
from coexa.engine.store.addition import adding_to
from coexa.engine.store.experiment import Measurements
from coexa.engine.store.study import PathLike, Study
from coexa.engine.store.treatment import KindChoice

StudyLike = Study | PathLike | pd.DataFrame | Mapping[str, pd.DataFrame]


def import_study(
    data: PathLike | Sequence[PathLike] | pd.DataFrame | Mapping[str, pd.DataFrame],
    out: PathLike | None = None,
    *,
    values: KindChoice = "auto",
    force: bool = False,
) -> Study:
    """Add experiments to the study at `out`, or with no `out` to a new study in memory."""
    if isinstance(data, pd.DataFrame):
        data = {"experiment": data}
    if not isinstance(data, Mapping):
        paths = [Path(path) for path in (data if isinstance(data, list | tuple) else [data])]
        data = {
            path.name.split(".")[0]: pd.read_csv(
                path, sep="\t", index_col=0, float_precision="round_trip"
            )
            for path in paths
        }
    study = Study(out, create=True)
    with adding_to(study, replace=force) as addition:

        def add(named: tuple[str, pd.DataFrame]) -> None:
            name, table = named
            matrix = np.array(table, dtype=np.float64, order="C")
            samples = [str(sample) for sample in table.columns]
            addition.add(Measurements(name, table.index.astype(str), samples, matrix), values)

        Compute.choose("cpu").map("Importing", add, data.items())
    return study


def as_study(data: StudyLike) -> Study:
    """What an analysis was handed: a study, its folder, or DataFrames to import in memory."""
    if isinstance(data, Study):
        return data
    return import_study(data) if isinstance(data, pd.DataFrame | Mapping) else Study(data)
