"""The saved metagenes of a study."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from coexa.engine.analyses.cells.selection import ChosenCells
from coexa.engine.analyses.columns import described
from coexa.engine.analyses.samples import Samples
from coexa.engine.core import optional
from coexa.engine.core.errors import CoexaError, counted, some_of
from coexa.engine.methods.nmf.consensus import consensus_matrix
from coexa.engine.methods.nmf.description import by_gene, metagene_names
from coexa.engine.methods.nmf.options import Options
from coexa.engine.store.result import Result

if TYPE_CHECKING:
    from anndata import AnnData
    from matplotlib.figure import Figure

_BY_GROUP = ["metagene", "column", "group", "cells", "usage"]
_MOST_PANELS, _MOST_SHOWN = 3, 30  # the first column is shown whatever its number of groups


@dataclass(frozen=True)
class Parameters(Options):
    """As they were asked for. `recipe` gives the preparation that they come to."""

    only: tuple[str, ...] | None = None
    where: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Statistics:
    """The `rank`, the `reason` for it, and the relative `error` of its best fit.

    The fit may have `background_factors` beside the metagenes, which `rank` does not count.
    New samples are projected as `new_values`, and with the same `shift` of negative values.
    Of single `cells`, the restarts saw `fitted_cells`.
    """

    rank: int
    reason: str
    error: float
    has_structure: bool
    restarts: int
    shift: float
    new_values: Literal["auto", "log"]
    background_factors: int = 0
    cells: int = 0
    fitted_cells: int = 0


class Metagenes(Result[Parameters, Statistics]):
    """Metagenes of a study, from `coexa.metagenes` or `Metagenes.load`."""

    KIND, FOLDER, FUNCTION = "metagenes", "metagenes/{name}", "metagenes"
    PARAMETERS, STATISTICS = Parameters, Statistics
    VERSION = 4

    @property
    def rank(self) -> int:
        """The number of metagenes."""
        return self.statistics.rank

    @property
    def fitted_rank(self) -> int:
        """The row of `ranks` that they come from: `rank`, and any factors of background."""
        return self.rank + self.statistics.background_factors

    @property
    def is_of_cells(self) -> bool:
        return self.parameters.prepare == "cells"

    @property
    def ranks(self) -> pd.DataFrame:
        """Each rank's errors and agreement between restarts, and the same for shuffled values."""
        return self.table("ranks")

    @property
    def restarted_ranks(self) -> list[int]:
        """The ranks that were fitted from many starts. Any others have only a held-out error."""
        return self.ranks.dropna(subset="best_error")["rank"].tolist()

    @property
    def summary(self) -> pd.DataFrame:
        """Each metagene's size and stability, and whether one sample drives it."""
        return self.table("summary")

    @property
    def weights(self) -> pd.DataFrame:
        """W: every factorised gene x M1, M2, ... For single cells, the consensus spectra."""
        return self._by_gene("weights", "genes")

    @property
    def scores(self) -> pd.DataFrame:
        """What genes are ranked by: their `weights`, or for single cells every gene's score."""
        return self._by_gene("scores", "scored_genes") if self.is_of_cells else self.weights

    @property
    def tpm_spectra(self) -> pd.DataFrame:
        """For single cells: every gene's TPM in a cell that uses just one metagene."""
        self._require(is_of_cells=True)
        return self._by_gene("tpm_spectra", "scored_genes")

    @cached_property
    def cells(self) -> ChosenCells:
        """For single cells: those that were used, with their metadata as it is now."""
        self._require(is_of_cells=True)
        self.require_current()
        used = [
            e.name for e in self.store.cells if e.input_name in self.provenance.inputs.experiments
        ]
        return ChosenCells.of(self.store, used).narrowed(self.array("cells"))

    @cached_property
    def usage_by_group(self) -> pd.DataFrame:
        """For single cells: each `metagene`'s mean `usage` in each `group` of each `column`."""
        activity, parts = self.activity, [pd.DataFrame(columns=_BY_GROUP)]
        for column in self.cells.groupings:
            grouped = activity.groupby(self.cells.table[column].array, observed=True)
            means = grouped.mean().assign(cells=grouped.size()).drop(index="", errors="ignore")
            table = means.set_axis(means.index.astype(str)).sort_index().reset_index(names="group")
            long = table.melt(["group", "cells"], var_name="metagene", value_name="usage")
            parts.append(long.assign(column=column)[_BY_GROUP])
        return pd.concat(parts[1:] or parts, ignore_index=True)

    @property
    def members(self) -> pd.DataFrame:
        """Each `metagene`, its member genes and their `weight`, heaviest first.

        For single cells the weight is the gene's score.
        """
        weights = self.scores
        metagene, gene = np.nonzero(self.array("members").T)
        weight = weights.to_numpy()[gene, metagene]
        order = np.lexsort((-abs(weight), metagene))
        return pd.DataFrame(
            {
                "metagene": weights.columns[metagene[order]],
                "gene": weights.index[gene[order]],
                "weight": weight[order],
            }
        )

    @property
    def activity(self) -> pd.DataFrame:
        """H transposed: samples x M1, M2, ... For single cells, usages that sum to 1 in each."""
        if self.is_of_cells:
            usages, cells = self.array("activity"), pd.Index(self.cells.table["cell"])
            shares = usages / np.maximum(usages.sum(axis=1, keepdims=True), np.float32(1e-30))
            return pd.DataFrame(shares, cells, metagene_names(self.rank))
        samples = pd.Index(self.clusters["sample"])
        return pd.DataFrame(self.array("activity"), samples, metagene_names(self.rank), copy=True)

    @property
    def clusters(self) -> pd.DataFrame:
        """Each `sample`, its consensus `cluster`, its `experiment` and most active `metagene`."""
        return self._bulk_table("clusters")

    @property
    def series(self) -> pd.DataFrame:
        """For each metagene and experiment, its members' `spread` and the Kruskal-Wallis `z`."""
        return self._bulk_table("series")

    @property
    def network(self) -> pd.DataFrame:
        """Spearman's `rho` and `p` for each pair of metagenes, and whether it is an `edge`."""
        return self.table("network")

    @property
    def batch_check(self) -> pd.DataFrame:
        """Up to 1,000 random genes' SD and mean correlation, before and after the correction."""
        return self._bulk_table("batch_check")

    def consensus(self, rank: int | None = None) -> pd.DataFrame:
        """Samples x samples: how often two cluster together, at the chosen rank or another."""
        rank, tried = self.fitted_rank if rank is None else rank, self.restarted_ranks
        if rank not in tried:
            raise CoexaError(
                f"rank {rank} was not fitted from many starts, only {some_of(tried, 50)}: "
                "give it to `coexa.metagenes` in `ranks`"
            )
        samples = pd.Index(self.clusters["sample"])
        labels = self.array("labels")[tried.index(rank)]
        return pd.DataFrame(consensus_matrix(labels), samples, samples)

    def to_anndata(self) -> "AnnData":
        """Samples x metagenes of activity, with `clusters` in `obs` and `summary` in `var`.

        `varm["weights"]` is metagenes x genes, with the gene IDs as its columns. For single
        cells, `obs` has their metadata.
        """
        obs = self.cells.table if self.is_of_cells else self.clusters
        made: AnnData = optional.library("anndata").AnnData(
            self.activity.to_numpy(copy=True),
            obs=obs.set_index(obs.columns[0]),
            var=self.summary.set_index("metagene"),
            varm={"weights": self.weights.T.rename_axis(index="metagene", columns=None)},
        )
        return made

    def plot(self) -> "Figure":
        """Draw each metagene's activity in every sample, or its usage in each group of cells."""
        from coexa.engine.analyses.metagenes import cell_figures, figures

        if self.is_of_cells:
            table = self.usage_by_group
            means: dict[str, pd.DataFrame] = {}
            for column, own in list(table.groupby("column", sort=False))[:_MOST_PANELS]:
                shown = own.pivot(index="group", columns="metagene", values="usage")
                if not means or len(shown) + sum(map(len, means.values())) <= _MOST_SHOWN:
                    means[str(column)] = shown[metagene_names(self.rank)]
            return cell_figures.by_group(means, self._labels()) if means else self.plot_cells()
        samples = self.samples().with_bars(self.activity.to_numpy().T)
        return figures.by_sample(self.activity, figures.row_labels(self.described()), samples)

    def plot_cells(self) -> "Figure":
        """Draw the usages of single cells, as a heat map."""
        from coexa.engine.analyses.metagenes import cell_figures

        groups = next((self.cells.table[column] for column in self.cells.groupings), None)
        return cell_figures.by_cell(self.activity, groups, self._labels())

    def plot_top_genes(self) -> "Figure":
        """Draw each metagene's highest-scoring genes."""
        from coexa.engine.analyses.metagenes import cell_figures

        scores = self.scores
        return cell_figures.top_genes(scores.set_axis(self.store.gene_names.labels(scores.index)))

    def plot_experiments(self) -> "Figure":
        """Draw how much each metagene responds in each experiment."""
        from coexa.engine.analyses.metagenes import figures

        labels, with_z = figures.row_labels(self.described()), self.parameters.prepare == "paper"
        return figures.by_experiment(self.series, labels, with_z=with_z)

    def plot_ranks(self) -> "Figure":
        """Draw the errors and the agreement between restarts by which the rank was chosen."""
        from coexa.engine.analyses.metagenes import cell_figures, figures

        draw = cell_figures.ranks if self.is_of_cells else figures.ranks
        return draw(self.ranks, self.fitted_rank)

    def plot_consensus(self) -> "Figure":
        """Draw the consensus matrices of the chosen rank and of a few others."""
        from coexa.engine.analyses.metagenes import figures

        self._require(is_of_cells=False)
        return figures.consensus(
            self.array("labels"), np.array(self.restarted_ranks), self.fitted_rank
        )

    def plot_network(self) -> "Figure":
        """Draw the metagenes, with lines between those whose activities are correlated."""
        from coexa.engine.analyses.metagenes import figures

        return figures.network(self.activity, self.network)

    def described(self) -> pd.DataFrame:
        """`summary`, with each metagene's leading `term`, and what else is known of it."""
        return described(self, self.summary, ["metagene"])

    def samples(self) -> Samples:
        return Samples.of(self.store, self.clusters)

    def headline(self) -> str:
        if self.is_of_cells:
            return f"rank {self.rank}, {counted(self.statistics.cells, 'cell')}"
        return f"rank {self.rank}, {counted(len(self.clusters), 'sample')}"

    def preview(self) -> pd.DataFrame:
        return self.summary

    def tables(self) -> dict[str, pd.DataFrame]:
        shared = {
            "ranks.tsv": self.ranks,
            "metagenes.tsv": self.summary,
            "weights.tsv": self.weights.reset_index(),
            "members.tsv": self.members,
            "activity.tsv": self.activity.reset_index(),
            "network.tsv": self.network,
        }
        if self.is_of_cells:
            return shared | {"scores.tsv": self.scores.reset_index()}
        return shared | {
            "clusters.tsv": self.clusters,
            "series.tsv": self.series,
            "batch_check.tsv": self.batch_check,
        }

    def _by_gene(self, name: str, of_genes: str) -> pd.DataFrame:
        genes = self.store.genes[self.array(of_genes)].rename("gene")
        values = by_gene(self.array(name), len(genes))
        return pd.DataFrame(values, genes, metagene_names(values.shape[1]), copy=True)

    def _bulk_table(self, name: str) -> pd.DataFrame:
        self._require(is_of_cells=False)
        return self.table(name)

    def _require(self, *, is_of_cells: bool) -> None:
        if is_of_cells != self.is_of_cells:
            kinds = ("bulk samples", "single cells")
            raise CoexaError(
                f"only metagenes of {kinds[is_of_cells]} have that, and these are of "
                f"{kinds[self.is_of_cells]}"
            )

    def _labels(self) -> dict[str, str]:
        """By metagene: its first genes and its name."""
        labels = self.store.gene_names.labels
        tops = {str(name): labels(own.nlargest(3).index) for name, own in self.scores.items()}
        return {name: f"{', '.join(genes)}  {name}" for name, genes in tops.items()}
