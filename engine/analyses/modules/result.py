"""The modules of a network, whichever detector found them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.analyses.columns import described
from coexa.engine.analyses.network.result import Network
from coexa.engine.analyses.results import ModuleName, module_names
from coexa.engine.analyses.samples import Samples, z_scores
from coexa.engine.core import optional
from coexa.engine.core.checkpoints import as_json
from coexa.engine.core.errors import CoexaError, as_names, counted, some_of
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.methods.modules.detector import ModuleDetector
from coexa.engine.methods.modules.registry import DETECTORS
from coexa.engine.store.experiment import Experiment
from coexa.engine.store.result import Nothing, Result

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure
    from networkx import Graph
    from scipy.sparse import csr_array

    from coexa.engine.figures.layout import Subgraph, Subgraphs


@dataclass(frozen=True)
class ModuleParameters:
    """`options` are the fields of the detector as they are saved. `detector` has their types."""

    method: str = "mcode"
    options: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(method: str, **options: object) -> "ModuleParameters":
        """Check the options, and fill in the detector's defaults."""
        detector = DETECTORS[method](**options)
        # Through JSON, so that they equal those that are read back.
        saved = msgspec.json.decode(msgspec.json.encode(as_json(detector)))
        return ModuleParameters(method, saved)

    @property
    def detector(self) -> ModuleDetector:
        return msgspec.convert(self.options, DETECTORS[self.method])


class Modules(Result[ModuleParameters, Nothing]):
    """The modules of a network, level by level from the broadest, and the best first in each.

    Every table begins with the two `key_columns` that identify a module. MCODE's levels are its
    cutoffs. The modules of an edge list have no `network`, and so no eigengenes.

    Example:
        found = coexa.Modules.load("study")
        print(found.summary, found.members)
    """

    KIND = "modules"
    FOLDER = "networks/{name}"
    FUNCTION = "modules"
    PARAMETERS = ModuleParameters
    STATISTICS = Nothing

    out: Path | None = None  # the folder that `coexa.modules` also wrote the tables to

    @cached_property
    def detector(self) -> ModuleDetector:
        """The method that found them, with its parameters as attributes."""
        return self.parameters.detector

    @cached_property
    def network(self) -> Network | None:
        """The network that they were found in, or None for an edge list."""
        return next((Network(self.store, *at) for at in self.provenance.inputs.results), None)

    @property
    def level_column(self) -> str:
        return self.detector.LEVEL_COLUMN

    @property
    def key_columns(self) -> list[str]:
        """`level` and `module`; or for MCODE, `cutoff` and `module`."""
        return [self.level_column, "module"]

    @property
    def members(self) -> pd.DataFrame:
        """One row for each `gene` of each module, with the module's hub first."""
        return self.table("modules")

    @property
    def summary(self) -> pd.DataFrame:
        """One row a module, with its number of `genes` and `edges`, and its `hub`."""
        return self.table("module_summary")

    @property
    def broadest(self) -> pd.DataFrame:
        """The rows of `summary` of the broadest level, which findings and figures are about."""
        summary = self.summary
        return summary[summary[self.level_column].isin(summary[self.level_column][:1])]

    @property
    def names(self) -> list[str]:
        """A unique name for each row of `summary`. MCODE's are like 0.2-3: cutoff and number."""
        return self.names_of(self.summary)

    @property
    def kme(self) -> "pd.Series[float]":
        """Each member's correlation with its module's eigengene, in the order of `members`."""
        members = self.members
        return members.get(self.detector.KME_COLUMN, pd.Series(np.nan, members.index)).rename("kme")

    @property
    def links(self) -> pd.DataFrame:
        """The modules of consecutive levels that share genes."""
        return self._own_table("module_links")

    @property
    def nodes(self) -> pd.DataFrame:
        """Every analysed `gene`, with its `degree`."""
        return self.table("nodes")

    @property
    def eigengenes(self) -> pd.DataFrame:
        """Each module's `eigengene` in each `sample` of each `experiment`."""
        if not self.has_table("eigengenes"):
            self.require_network("eigengenes")
        return self.table("eigengenes")

    @property
    def thresholds(self) -> pd.DataFrame:
        """The network's table, with MCODE's `clusters` at its own threshold and at those above."""
        self.require_network("score thresholds")
        return self._own_table("thresholds")

    def names_of(self, table: pd.DataFrame) -> list[str]:
        """The name of the module of each row of a table that has the `key_columns`."""
        keys = (table[column].tolist() for column in self.key_columns)
        return list(map(self.detector.module_name, *keys))

    def rows_named(self, names: Sequence[str]) -> list[int]:
        """The rows of `summary` of the modules with these `names`."""
        known = {name: row for row, name in enumerate(self.names)}
        names = [name if name in known else name.replace(":", "-") for name in names]
        if unknown := [name for name in names if name not in known]:
            raise CoexaError(
                f"no module is called {some_of(unknown)}; the network has {some_of(known, 12)}"
            )
        return [known[name] for name in names]

    def membership(self, *, signed: bool = False) -> "csr_array[np.float32]":
        """Modules x `nodes`, with 1 for a member; or if `signed`, -1 where its kME is negative."""
        from scipy.sparse import csr_array

        genes, sizes = pd.Index(self.nodes["gene"]), self.summary["genes"]
        signs = np.where(signed & (self.kme < 0), -1, 1)
        columns = genes.get_indexer(pd.Index(self.members["gene"]))
        entries = (signs, columns, np.append(0, sizes.cumsum()))
        return csr_array(entries, (len(sizes), len(genes)), dtype=np.float32)

    def eigengene_matrix(self) -> pd.DataFrame:
        """The eigengenes as samples x modules, indexed by `experiment` and `sample`."""
        table, names = self.eigengenes, self.names
        samples = table[["experiment", "sample"]][: len(table) // max(len(names), 1)].astype(str)
        values = table["eigengene"].to_numpy().reshape(len(names), len(samples))
        return pd.DataFrame(values.T, pd.MultiIndex.from_frame(samples), names)

    def to_anndata(self) -> "AnnData":
        """Samples x modules of eigengenes, with the sample sheet in `obs` and `summary` in `var`.

        `uns["members"]` has the table of members.
        """
        matrix = self.eigengene_matrix()
        sheet = self.study.samples.set_axis(self.store.expression().samples["sample"].tolist())
        keys = pd.MultiIndex.from_frame(sheet[["experiment", "sample"]])
        obs = sheet.take(keys.get_indexer(matrix.index)).drop(columns="sample").fillna("")
        made: AnnData = optional.library("anndata").AnnData(
            matrix.to_numpy(), obs, self.summary.set_axis(self.names), {"members": self.members}
        )
        return made

    def to_networkx(self, modules: str | Sequence[str] | None = None) -> "Graph[str]":
        """The members of some modules, and the network's edges among them.

        Args:
            modules: Their `names`. By default those of the broadest level.

        Returns:
            A graph whose nodes have the `module` and `kme` of the first module that holds them,
            and whose edges have the columns of the network's.
        """
        network = self.require_network("saved edges")
        edges, members = network.edges, self.members
        chosen = self.names_of(self.broadest) if modules is None else as_names(modules)
        self.rows_named(chosen)
        nodes = members[["gene"]].assign(module=self.names_of(members), kme=self.kme)
        nodes = nodes[nodes["module"].isin(chosen)].drop_duplicates("gene").set_index("gene")
        inside = edges[edges["gene_a"].isin(nodes.index) & edges["gene_b"].isin(nodes.index)]
        graph = network.graph_of(inside, nodes.index)
        for gene, module, kme in nodes.itertuples():
            graph.add_node(gene, module=module, kme=kme)
        return graph

    def plot(self) -> "Figure":
        """Draw the eigengenes of the broadest modules in every sample, as a heat map."""
        from coexa.engine.analyses.modules import figures

        shown = self._first(figures.IN_HEAT_MAP)
        values = self.eigengene_matrix().to_numpy().T[: len(shown)]
        return figures.eigengenes(shown, values, self.samples().with_bars(values))

    def plot_module(self, module: ModuleName) -> "Figure":
        """Draw one module's subgraph, and its genes' expression in every sample.

        Args:
            module: One of `names`.
        """
        from coexa.engine.analyses.modules import figures

        (row,), store = self.rows_named(module_names([module])), self.store
        (graph,), start = self.subgraphs([row]), self.summary["genes"][:row].sum()
        members = self.member_positions()[row]
        members = members[
            np.argsort(-self.kme.to_numpy()[start : start + len(members)], kind="stable")
        ]
        count = min(len(members), figures.GENES_IN_HEAT_MAP)
        shown = members[np.linspace(0, len(members) - 1, count).round().astype(int)]
        values, labels = z_scores(store, shown), store.gene_names.labels
        samples = Samples.of(store).with_bars(np.nan_to_num(values).mean(axis=0, keepdims=True))
        expression = pd.DataFrame(values, labels(store.genes[shown], with_ids=True))
        return figures.one_module(graph, labels(store.genes[graph.genes]), expression, samples)

    def plot_network(self) -> "Figure":
        """Draw the whole network, with the first of the broadest modules in colour."""
        from coexa.engine.analyses.network import figures

        members, shown = self.member_positions(), self.distinct()
        groups = [(*shown.loc[row, ["name", "term"]], members[row]) for row in shown.index]
        return figures.whole_network(self.require_network("figures").strongest_first[1], groups)

    def plot_subgraphs(self) -> "Figure":
        """Draw the edges within each of the broadest modules."""
        from coexa.engine.analyses.modules import figures

        shown = self._first(figures.ON_SHEET)
        return figures.subgraph_sheet(shown, self.subgraphs(shown.index))

    def plot_hierarchy(self) -> "Figure":
        """Draw how the tighter modules lie within the broadest ones."""
        from coexa.engine.analyses.modules import figures

        self._first(1)
        return figures.hierarchy(self.described(), self.named_links(), self.level_column)

    def described(self) -> pd.DataFrame:
        """`summary`, with each module's `name`, its leading `term`, and more."""
        return described(self, self.summary.assign(name=self.names), self.key_columns)

    def distinct(self) -> pd.DataFrame:
        """The broadest rows of `described`, without those whose term an earlier one has."""
        shown = self._first(len(self.summary))
        return shown[(shown["term"] == "") | ~shown["term"].duplicated()]

    def named_links(self) -> pd.DataFrame:
        """The `parent` and `child` of each link by name, and their `shared` genes."""
        if not self.has_table("module_links"):
            return pd.DataFrame(columns=["parent", "child", "shared", "share"])
        links = self.links
        children = links.filter(like="child_").rename(columns=lambda c: c.removeprefix("child_"))
        named = pd.DataFrame({"parent": self.names_of(links), "child": self.names_of(children)})
        sizes = named["child"].map(self.summary["genes"].set_axis(self.names))
        return named.assign(shared=links["shared"], share=links["shared"] / sizes)

    def member_positions(self) -> list[NDArray[np.intp]]:
        """Each module's members, as positions in `study.genes`."""
        positions = self.store.genes.get_indexer(pd.Index(self.members["gene"]))
        return np.split(positions, self.summary["genes"].cumsum().tolist())[:-1]

    def samples(self) -> Samples:
        return Samples.of(self.store, self.eigengene_matrix().index.to_frame())

    def subgraphs(self, rows: Iterable[int]) -> "list[Subgraph]":
        """The layouts of the modules in those rows of `summary`."""
        members = self.member_positions()
        with one_blas_thread():
            return [self._subgraphs.of(members[row]) for row in rows]

    def headline(self) -> str:
        counts = self.summary.groupby(self.level_column, sort=False).size().items()
        found = [f"{counted(n, 'module')} at {self.level_column} {at:g}" for at, n in counts]
        return ", ".join(found) or "no modules"

    def preview(self) -> pd.DataFrame:
        return self.summary

    def experiments(self) -> list[Experiment]:
        """Those that built the network, and from which kME is computed. An edge list has none."""
        return weighted_experiments(self.network) if self.network else []

    def require_network(self, wanted: str) -> Network:
        if self.network is None:
            raise CoexaError(f"an edge list has no {wanted}: use the network of a study")
        return self.network

    @cached_property
    def _subgraphs(self) -> "Subgraphs":
        from coexa.engine.figures.layout import Subgraphs

        network = self.require_network("figures")
        order, ends = network.strongest_first
        return Subgraphs(len(self.store.genes), ends, network.edge_signs()[order] < 0)

    def _first(self, most: int) -> pd.DataFrame:
        """Of the broadest modules, described for a figure."""
        if self.summary.empty:
            raise CoexaError("there are no modules to draw")
        return self.described()[: min(most, len(self.broadest))]

    def _own_table(self, name: str) -> pd.DataFrame:
        if not self.has_table(name):
            raise CoexaError(f"the method {self.parameters.method} makes no table of {name}")
        return self.table(name)


def weighted_experiments(network: Network) -> list[Experiment]:
    """The experiments that count in the network's scores."""
    names = set(network.experiments.dropna(subset="weight")["experiment"])
    return [experiment for experiment in network.experiments_used() if experiment.name in names]
