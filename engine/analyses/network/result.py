"""A finished network: its parameters, its statistics, and its edges."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.analyses.selection import experiments_of
from coexa.engine.core import optional
from coexa.engine.core.errors import (
    CoexaError,
    counted,
    optional_whole,
    require_choice,
    require_whole,
)
from coexa.engine.core.statistics import stable_order
from coexa.engine.methods.network.correlations import Correlation, Filter
from coexa.engine.methods.network.score import Settings
from coexa.engine.methods.network.scores import SCORES
from coexa.engine.store.experiment import Experiment
from coexa.engine.store.result import Result

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure
    from networkx import Graph
    from scipy.sparse import csr_array

MUTUAL_RANK, ENTROPY = "mutual-rank", "entropy"


@dataclass(frozen=True)
class NetworkParameters:
    """As `coexa.network` describes them. `where` holds (column, value) pairs."""

    score: str = MUTUAL_RANK
    correlation: Correlation = "pearson"
    min_score: float | None = None
    min_experiments: int | None = None
    max_edges: int | None = None
    min_samples: int = 4
    filter: Filter = "auto"
    only: tuple[str, ...] | None = None
    where: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        require_choice("score", self.score, SCORES)
        require_choice("correlation", self.correlation, get_args(Correlation))
        require_choice("filter", self.filter, get_args(Filter))
        # As plain numbers and in one order, so that equal requests have equal keys.
        vars(self).update(
            min_score=checked_min_score(self.min_score),
            min_experiments=optional_whole("min_experiments", self.min_experiments, 1),
            max_edges=optional_whole("max_edges", self.max_edges, 1),
            min_samples=require_whole("min_samples", self.min_samples, 1),
            only=None if self.only is None else tuple(sorted(self.only)),
            where=tuple(sorted(self.where)),
        )

    @staticmethod
    def of(
        score: str | None, min_score: float | None, min_samples: int | None
    ) -> "NetworkParameters":
        """With the defaults that depend on one another. A threshold alone means entropy."""
        if score is None:
            score = MUTUAL_RANK if min_score is None else ENTROPY
        require_choice("score", score, SCORES)
        min_samples = SCORES[score].min_samples if min_samples is None else min_samples
        return NetworkParameters(score, min_score=min_score, min_samples=min_samples)

    @property
    def is_as_published(self) -> bool:
        """Whether this is the method of Atias et al. 2009, with none of coexa's safeguards."""
        return self.score.startswith(ENTROPY) and self.min_score is not None

    @property
    def settings(self) -> Settings:
        """Those that the score is given."""
        return Settings(
            self.correlation, self.filter, self.min_score, self.min_experiments, self.max_edges
        )


@dataclass(frozen=True)
class NetworkStatistics:
    """`nodes` counts the genes with an edge. The two thresholds are those that were applied."""

    edges: int
    nodes: int
    min_score: float
    min_experiments: int
    has_r: bool = False  # as the networks of coexa 0.1 have not


class Network(Result[NetworkParameters, NetworkStatistics]):
    """A co-expression network.

    Edges come strongest first, then in order of their genes' IDs; `gene_a` sorts before `gene_b`.
    """

    KIND, FOLDER, FUNCTION = "network", "networks/{name}", "network"
    PARAMETERS, STATISTICS = NetworkParameters, NetworkStatistics

    @property
    def edges(self) -> pd.DataFrame:
        """One row an edge: its genes and its `score`.

        `experiments` counts those in which both genes are expressed. In `significant` of them the
        correlation is significant, and it is `positive` or `negative`. `r` is the mean of their
        correlations, weighted by their degrees of freedom.
        """
        genes = pd.CategoricalDtype(self.store.genes)
        first, second, score = self.edge_arrays()
        positive, negative = self.array("positive"), self.array("negative")
        columns = {
            "gene_a": pd.Categorical.from_codes(first, dtype=genes),
            "gene_b": pd.Categorical.from_codes(second, dtype=genes),
            "score": score,
            "experiments": self.array("experiments"),
            "significant": positive + negative,
            "positive": positive,
            "negative": negative,
        }
        if (r := self.edge_correlations()) is not None:
            columns["r"] = r
        return self.store.gene_names.with_symbols(pd.DataFrame(columns))

    @property
    def experiments(self) -> pd.DataFrame:
        """Each experiment's counts and weight. One that was left out has no weight."""
        return self.table("experiments")

    @property
    def thresholds(self) -> pd.DataFrame:
        """The `nodes` and `edges` that each `min_score` would give."""
        return self.table("thresholds")

    @property
    def scores(self) -> pd.DataFrame:
        """How many `pairs`, of all that are in enough experiments, score (`above`, `up_to`]."""
        return self.table("scores")

    @property
    def threshold_text(self) -> str:
        """The threshold on the score as it was given, or to four digits if it was chosen."""
        used = self.statistics.min_score
        return f"{used:.{12 if used == self.parameters.min_score else 4}g}"

    @property
    def genes(self) -> "pd.Index[str]":
        """The genes that were analysed, with or without an edge, in the study's order."""
        return self.store.genes[self.analysed_genes()]

    def adjacency(self) -> "csr_array[np.float64]":
        """The symmetric sparse matrix of the edges' scores, whose rows and columns are `genes`."""
        from scipy.sparse import coo_array

        analysed, (first, second, scores) = self.analysed_genes(), self.edge_arrays()
        ends = np.searchsorted(analysed, first), np.searchsorted(analysed, second)
        one_way = coo_array((scores, ends), shape=(len(analysed), len(analysed))).tocsr()
        return one_way + one_way.T

    def to_networkx(self) -> "Graph[str]":
        """The genes that have an edge. Edges carry the columns of `edges`, and a `weight`."""
        return self.graph_of(self.edges)

    def graph_of(self, edges: pd.DataFrame, genes: Iterable[str] = ()) -> "Graph[str]":
        """Some of its `edges`, and further `genes`. Nodes carry the genes' names, where known."""
        table = edges.drop(columns=["symbol_a", "symbol_b"], errors="ignore")
        graph: Graph[str] = optional.library("networkx").from_pandas_edgelist(
            table.assign(weight=table["score"]), "gene_a", "gene_b", edge_attr=True
        )
        names = self.store.gene_names.known_of(dict.fromkeys([*graph, *genes]))
        attributes: dict[Any, Any] = names.to_dict("index")
        graph.add_nodes_from(attributes.items())
        return graph

    def to_anndata(self) -> "AnnData":
        """The study's samples x `genes`, with the adjacency in `varp["coexpression"]`."""
        made = self.study.to_anndata()[:, self.analysed_genes()].copy()
        made.varp["coexpression"] = adjacency = self.adjacency()
        made.var["degree"] = np.diff(adjacency.indptr)
        return made

    def plot(self) -> "Figure":
        """Draw the whole network. `Modules.plot_network` colours its modules."""
        from coexa.engine.analyses.network import figures

        if not self.statistics.edges:
            raise CoexaError(f"the network {self.name} has no edges to draw")
        return figures.whole_network(self.strongest_first[1])

    def plot_thresholds(self) -> "Figure":
        """Draw the number of edges and of genes at each threshold on the score."""
        from coexa.engine.analyses.network import figures

        return figures.thresholds(self.thresholds, self.statistics.min_score)

    def degrees(self) -> NDArray[np.intp]:
        """The number of edges of each of `study.genes`."""
        return np.bincount(np.concatenate(self.edge_arrays()[:2]), minlength=len(self.store.genes))

    def edge_signs(self) -> NDArray[np.int8]:
        """Whether each edge's correlation is positive (1), negative (-1) or evenly mixed (0)."""
        r = self.edge_correlations()
        balance = self.array("positive").astype(int) - self.array("negative") if r is None else r
        return np.asarray(np.sign(np.nan_to_num(balance)), np.int8)

    @cached_property
    def strongest_first(self) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """An order of the edges for drawing, and their (edges, 2) genes in that order.

        Ties are shuffled: in order of ID, any first so many would all be of the same few genes.
        """
        first, second, scores = self.edge_arrays()
        shuffled = np.random.default_rng(0).permutation(len(scores))
        strength = np.cumsum(np.diff(scores, prepend=scores[:1]) != 0)
        order = shuffled[stable_order(strength[shuffled])]
        return order, np.stack([first[order], second[order]], axis=1)

    def edge_arrays(self) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
        """Each edge's two genes, as positions in `study.genes`, and its score."""
        return self.array("gene_a"), self.array("gene_b"), self.array("score")

    def edge_correlations(self) -> NDArray[np.float64] | None:
        """Each edge's pooled r, if the network has it."""
        return self.array("r") if self.statistics.has_r else None

    def analysed_genes(self) -> NDArray[np.int32]:
        """The genes in enough experiments to have had an edge, as positions in `study.genes`."""
        return self.array("analysed")

    def experiments_used(self) -> list[Experiment]:
        """The study's experiments that it was built from, in the order of `experiments`."""
        return experiments_of(self)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that its folder shows, by file name."""
        return {"edges.tsv": self.edges, **super().tables()}

    def headline(self) -> str:
        edges, genes = self.statistics.edges, self.statistics.nodes
        return f"{counted(edges, 'edge')} among {counted(genes, 'gene')}"

    def preview(self) -> pd.DataFrame:
        return self.edges


def checked_min_score(min_score: object) -> float | None:
    if min_score is None:
        return None
    if not isinstance(min_score, Real) or not 0 <= float(min_score) < 1:
        raise CoexaError(f"`min_score` is {min_score!r}; it must be from 0 to just under 1")
    return float(min_score)
