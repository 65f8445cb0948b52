"""Expression as the methods take it: blocks of genes x samples, on one index of genes."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core.keys import key_of
from coexa.engine.core.statistics import count_by_row


class GeneFlags(NamedTuple):
    """One entry for each gene of a block. An Absent or Marginal call counts as missing."""

    expressed: NDArray[np.bool_]
    has_values: NDArray[np.bool_]
    has_gaps: NDArray[np.bool_]


@dataclass(frozen=True)
class Block(ABC):
    """One experiment's values, which are read when asked for, with a row for each of its genes.

    `metadata` maps a column to one text a sample. `values_key` changes with the values, and
    `rows_key` with the genes. `size_factors` is empty if the values were given as logs.
    """

    name: str
    samples: list[str]
    metadata: dict[str, list[str]]
    gene_count: int
    missing_count: int
    size_factors: list[float]
    values_key: str
    rows_key: str

    @abstractmethod
    def rows(self) -> NDArray[np.int32]:
        """Where each of its genes stands in the index of genes."""

    @abstractmethod
    def log_values(self) -> NDArray[np.float64]:
        """Genes x samples of normalised log expression, NaN where a value is missing."""

    @abstractmethod
    def gene_flags(self) -> GeneFlags: ...

    def log_rows(self, rows: NDArray[np.intp]) -> NDArray[np.float64]:
        """A copy of some rows of `log_values`."""
        return self.log_values().take(rows, axis=0)

    def absent(self) -> NDArray[np.bool_] | None:
        """Where the detection call is Absent or Marginal; None if there are no calls."""
        return None

    def detected_values(self) -> NDArray[np.float64]:
        """`log_values`, with Absent and Marginal calls missing too."""
        logs, absent = self.log_values(), self.absent()
        return logs if absent is None else np.where(absent, np.nan, logs)

    def values_of(self, genes: NDArray[np.integer[Any]]) -> NDArray[np.float64]:
        """`log_values` of these positions in the index of genes, NaN for those that it lacks."""
        own = pd.Index(self.rows()).get_indexer(pd.Index(genes))
        values = self.log_rows(own)
        values[own < 0] = np.nan
        return values

    @property
    def key(self) -> str:
        """Changes with the values, the genes or the names of the samples."""
        return key_of(self.values_key, self.rows_key, self.samples)

    def part_of(self) -> "tuple[Block, tuple[int, ...]] | None":
        """If it is only some samples of an experiment: that, and their positions in it."""
        return None


@dataclass(frozen=True)
class ArrayBlock(Block):
    """Log expression that is already in memory, with no expression filter."""

    values: NDArray[np.float64] = field(repr=False)
    positions: NDArray[np.int32] = field(repr=False)

    def rows(self) -> NDArray[np.int32]:
        return self.positions

    def log_values(self) -> NDArray[np.float64]:
        return self.values

    def gene_flags(self) -> GeneFlags:
        gaps = count_by_row(np.isnan(self.values))
        return GeneFlags(gaps < len(self.samples), gaps < len(self.samples), gaps > 0)


@dataclass(frozen=True)
class Expression:
    """Several experiments. A method names a gene by its position in `genes`."""

    genes: "pd.Index[str]"
    blocks: Sequence[Block]

    @staticmethod
    def of(tables: Mapping[str, pd.DataFrame]) -> "Expression":
        """From genes x samples tables of log expression, by experiment."""
        genes = pd.Index(dict.fromkeys(g for t in tables.values() for g in t.index), dtype=str)

        def block(name: str, table: pd.DataFrame) -> Block:
            values = np.ascontiguousarray(table, np.float64)
            rows = genes.get_indexer(table.index).astype(np.int32)
            sizes = len(values), int(np.isnan(values).sum())
            keys = key_of(values), key_of(rows)
            return ArrayBlock(name, [*map(str, table)], {}, *sizes, [], *keys, values, rows)

        return Expression(genes, [block(name, table) for name, table in tables.items()])

    @property
    def samples(self) -> pd.DataFrame:
        """Each `sample` and its `experiment`. A name that several use is EXPERIMENT/SAMPLE."""
        uses = Counter(sample for block in self.blocks for sample in block.samples)
        rows = [
            (sample if uses[sample] == 1 else f"{block.name}/{sample}", block.name)
            for block in self.blocks
            for sample in block.samples
        ]
        return pd.DataFrame(rows, columns=["sample", "experiment"])

    def values_of(self, genes: NDArray[np.integer[Any]]) -> NDArray[np.float64]:
        """Those genes x all samples."""
        return np.hstack([block.values_of(genes) for block in self.blocks])
