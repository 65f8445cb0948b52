"""What a module detector is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core.compute import Compute
from coexa.engine.core.edges import Edges
from coexa.engine.core.expression import Block
from coexa.engine.methods.modules.graph import Graph, Subgraphs

Columns = Mapping[str, NDArray[Any]]

MIN_SIZE = 5  # fewer genes are not called a module


@dataclass(frozen=True)
class NetworkData:
    """A network to search. An edge list, or a random network, has nothing but its `edges`.

    A study's edges come strongest first. `rows` are the nodes' positions in the index of genes of
    the `experiments`, which built it. `thresholds` has the number of `edges` at each score
    threshold. Eigengenes also cover the study's `other_experiments`.
    """

    edges: Edges
    experiments: Sequence[Block] = ()
    rows: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    thresholds: pd.DataFrame | None = None
    other_experiments: Sequence[Block] = ()


@dataclass(frozen=True)
class Detection:
    """Each module's nodes, level by level from the broadest, and the best first within a level.

    Modules may overlap. By default all are at level 1, and are numbered from 1 across the levels.
    The columns, which have a value for each module, member or node, join the tables that every
    detector has. `tables` are the detector's own, by name. If it has `experiments`, they stand in
    for the network's, one for one, when eigengenes are fitted.
    """

    modules: Sequence[NDArray[np.intp]]
    levels: NDArray[Any] | None = None
    labels: NDArray[Any] | None = None
    module_columns: Columns = field(default_factory=dict)
    member_columns: Columns = field(default_factory=dict)
    node_columns: Columns = field(default_factory=dict)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    experiments: Sequence[Block] = ()

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.array([len(nodes) for nodes in self.modules], np.int64)

    @property
    def members(self) -> NDArray[np.intp]:
        """The nodes of one module after another."""
        return np.concatenate([np.zeros(0, np.intp), *self.modules])

    def keys(self, level_column: str) -> pd.DataFrame:
        """Each module's level and label."""
        count = len(self.modules)
        levels = np.ones(count, np.int64) if self.levels is None else self.levels
        labels = np.arange(1, count + 1) if self.labels is None else self.labels
        return pd.DataFrame({level_column: levels, "module": labels})

    def shapes(self, edges: Edges, level_column: str) -> pd.DataFrame:
        """Each module's key, `genes`, `edges` and `clustering`, as `coexa.robustness` compares."""
        graph = Graph.of(len(edges.genes), edges.first, edges.second)
        within = Subgraphs.of(graph, self.members, self.sizes)
        return self.keys(level_column).assign(
            genes=within.sizes, edges=within.edge_counts(), clustering=within.clustering()
        )


class ModuleDetector(Protocol):
    """A frozen dataclass, whose fields are its parameters with their defaults.

    A field that has the name of a parameter of `coexa.modules` takes that parameter's value. Only
    `detect` and `methods_text` have to be written.
    """

    REFERENCES: ClassVar[tuple[str, ...]] = ()  # in full, of what `methods_text` cites
    VERSION: ClassVar[int] = 1  # raised when the same network would give other modules
    LEVEL_COLUMN: ClassVar[str] = "level"
    KME_COLUMN: ClassVar[str] = "kme"
    # Whether it lists each module's hub first, and names it. Otherwise members are ranked by kME.
    RANKS_MEMBERS: ClassVar[bool] = False
    # Whether eigengenes scale each gene once over all experiments, and not within each.
    POOLS_VARIANCE: ClassVar[bool] = True
    RANDOM_NETWORKS: ClassVar[int] = 10  # of each null model, by default
    # Whole sentences on how those are searched, if not just as the real network is.
    RANDOM_NETWORKS_TEXT: ClassVar[str] = ""

    def detect(self, network: NetworkData, compute: Compute) -> Detection: ...

    def methods_text(self) -> str:
        """What was done, to follow "Modules were found", with its full stop."""

    def module_name(self, level: float, label: object) -> str:
        """Unique among the modules of all levels, and fit for a file's name."""
        return str(label)

    def levels_searched(self, found: Sequence[float]) -> Sequence[float]:
        """From the broadest, given the levels of the modules that were found."""
        return sorted({1, *found})

    def advice_if_none(self, network: NetworkData) -> str:
        """What to try if a network that has edges has no modules."""
        return ""

    def module_shapes(self, edges: Edges, compute: Compute) -> pd.DataFrame:
        """The `shapes` of the modules of a random network, which has no expression."""
        return self.detect(NetworkData(edges), compute).shapes(edges, self.LEVEL_COLUMN)
