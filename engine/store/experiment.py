"""One experiment: its entry in the study's catalogue, and its stored values."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core.checkpoints import Checkpoints
from coexa.engine.core.expression import Block, GeneFlags
from coexa.engine.store.records import DamagedError

Kind = Literal["counts", "linear", "log-ratio", "log"]
KindChoice = Literal["auto", "counts", "linear", "log-ratio", "log"]


@dataclass(frozen=True)
class ImportOptions:
    """How a file is read. `sheet` and `probes` are digests of the sample sheet and probe map."""

    values: KindChoice = "auto"
    samples_in_rows: bool = False
    id_column: str | None = None
    columns: tuple[str, ...] = ()
    measure: str | None = None
    layer: str | None = None
    sheet: str | None = None
    probes: str | None = None


@dataclass(frozen=True)
class SourceFile:
    """A file that an experiment was read from. `path` is absolute."""

    path: str
    digest: str


@dataclass(frozen=True, kw_only=True)
class ExperimentEntry:
    """What the catalogue lists. `values_key` also changes with the calls and the kind of values.

    Samples with equal `checksums` have equal values. Store format 1 had neither those nor `files`.
    """

    name: str
    samples: list[str]
    metadata: dict[str, list[str]]
    gene_count: int
    missing_count: int
    size_factors: list[float]
    values_key: str
    rows_key: str
    kind: Kind
    expressed_count: int
    has_calls: bool
    source: str
    files: tuple[SourceFile, ...] = ()
    options: ImportOptions = ImportOptions()
    checksums: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Experiment(ExperimentEntry, Block):
    """A stored experiment, whose arrays are read when they are asked for."""

    records: Checkpoints = field(repr=False, compare=False)

    def rows(self) -> NDArray[np.int32]:
        return self._array(self.rows_key, "rows")

    def values_as_read(self) -> NDArray[np.float64]:
        return self._array(self.values_key, "values")

    def log_values(self) -> NDArray[np.float64]:
        return to_logs(self.values_as_read(), np.array(self.size_factors))

    def log_rows(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        return to_logs(self.values_as_read().take(rows, axis=0), np.array(self.size_factors))

    def absent(self) -> NDArray[np.bool_] | None:
        return self._array(self.values_key, "absent") if self.has_calls else None

    def expressed(self) -> NDArray[np.bool_]:
        """Which genes pass the expression filter."""
        return self.gene_flags().expressed

    def gene_flags(self) -> GeneFlags:
        return GeneFlags(*self._array(self.values_key, "gene_flags"))

    def _array(self, key: str, name: str) -> NDArray[Any]:
        try:
            return self.records.array(key, name)
        except DamagedError as error:
            way_out = f"To mend the experiment {self.name}, import {self.source} again as before"
            raise DamagedError(error.finding, way_out) from error


def to_logs(values: NDArray[np.float64], size_factors: NDArray[np.float64]) -> NDArray[np.float64]:
    """log2(x / size factor + 1) of genes x samples. With no size factors they are logs already."""
    if not len(size_factors):
        return values
    logs = np.maximum(values, 0)
    logs /= size_factors
    logs += 1
    return np.log2(logs, out=logs)
