"""A network's findings, Methods text, figures and exports."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Export,
    Finding,
    PageData,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
    showing,
)
from coexa.engine.analyses.columns import node_table
from coexa.engine.analyses.network.evidence import pair_evidence, saved_network
from coexa.engine.analyses.network.page import page_data
from coexa.engine.analyses.network.result import Network
from coexa.engine.analyses.results import Results
from coexa.engine.analyses.selection import in_words
from coexa.engine.core.errors import counted
from coexa.engine.core.tsv import save_tsv
from coexa.engine.io.writing import graphs
from coexa.engine.methods.network.scores import SCORES
from coexa.kernels.pairs import Pairs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SAMPLED_PAIRS = 100_000


class NetworkReport(Analysis[Network]):
    FORMATS = ("graphml", "sif", "gexf")

    def sections(self, results: Results) -> Iterator[Section]:
        if results.network:
            yield Section(
                "network",
                "In a co-expression network, an edge joins two genes whose expression is "
                "correlated. Its score, from 0 to 1, says how strongly. The genes that a gene is "
                "joined to are its partners: search for a gene to see them.",
            )

    def findings(self, results: Results) -> Iterator[Finding]:
        for network in results.all(Network):
            edges, used = network.statistics.edges, network.experiments.dropna(subset="weight")
            total = len(results.store.experiments)
            source = counted(used["samples"].sum(), "metacell" if results.store.cells else "sample")
            if len(used) < total:
                source += f" of {len(used):,} of the {total:,} experiments"
            if not edges:
                detail = f"No pair of genes is co-expressed beyond chance in the {source}."
                yield Finding("network", "No edges", detail, is_warning=True)
                continue
            detail = (
                "An edge joins two genes whose expression is correlated: they are partners. The "
                f"network “{network.name}” has edges among "
                f"{counted(network.statistics.nodes, 'gene')}, and was built from the {source}."
            )
            if used["weight"].nunique() > 2:
                name, share = used.nlargest(1, "weight")[["experiment", "weight_share"]].iloc[0]
                detail += (
                    f" The experiment that counts most is {name}, with {share:.0%} of the weight."
                )
            yield Finding("network", counted(edges, "edge"), detail, figure="network")

    def methods(self, results: Results) -> Iterator[Paragraph]:
        for network in current_networks(results):
            chosen, found = network.parameters, network.statistics
            score, used = SCORES[chosen.score], int(network.experiments["weight"].count())
            method = score.describe(chosen.settings, used)
            if not (found.has_r or chosen.is_as_published):
                method = f"Pairs were given the {chosen.score} score of coexa 0.1."
            # The entropy score needs both genes in the same experiments, and mutual rank does not.
            how = "both" if chosen.score.startswith("entropy") else "each"
            expressed = (
                f", and whose genes were {how} expressed in at least "
                f"{counted(found.min_experiments, 'experiment')},"
            ) * (used > 1)
            yield Paragraph(
                f"The co-expression network “{network.name}” was built from "
                f"{counted(used, 'experiment')} of at least {chosen.min_samples} samples"
                f"{in_words(chosen.where)}"
                f"{', with no expression filter' * (chosen.filter == 'none')}. "
                f"{method} Pairs that scored above "
                f"{network.threshold_text}{expressed} became edges. This gave "
                f"{network.headline()}.",
                tuple(work for work in score.references if work.split()[0] in method),
            )

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for network in results.all(Network):
            yield from showing(_figures(network), network)

    def tables(self, results: Results) -> Iterator[ReportTable]:
        for network in results.all(Network):
            table = network.experiments
            table["significant_share"] = table["significant_pairs"] / table["tested_pairs"]
            meanings = {
                "significant_share": "The share of all pairs of genes whose correlation is "
                "significant in this experiment, at a false discovery rate of 0.05.",
                "used": "Whether it counts in the network's score.",
                "weight": "How much it counts.",
                "weight_share": "Its share of the weight of all experiments.",
            }
            table["used"] = table["weight"].notna()
            shown = table[["experiment", "samples", *meanings]]
            if table["weight"].nunique() < 2:
                shown = shown.drop(columns=["weight", "weight_share"])
            yield ReportTable("data", "Experiments in the network", shown, meanings=meanings)

    def page_data(self, results: Results) -> PageData:
        return page_data(current_networks(results))

    def exports(self, results: Results) -> Iterator[Export]:
        if (network := results.first(Network)) is None:
            return

        def nodes() -> pd.DataFrame:
            table = pd.DataFrame({"degree": network.degrees()}, results.store.genes)
            return node_table(results, table[table["degree"] > 0].sort_index())

        def graph(write: graphs.GraphWriter, path: Path) -> None:
            write(network.name, nodes(), weighted(network.edges), path)

        def sif(path: Path) -> None:
            graphs.write_sif(network.edges, network.edge_signs(), path)

        of = network.name
        yield Export("graphml", "network.graphml", partial(graph, graphs.write_graphml), of)
        yield Export(
            "gexf", "network.gexf", partial(graph, graphs.write_gexf), of, by_default=False
        )
        yield Export("sif", "network.sif", sif, of)
        yield Export("sif", "nodes.tsv", lambda path: save_tsv(nodes(), path), of)


def current_networks(results: Results) -> list[Network]:
    """The chosen network, and then the study's others that still agree with its experiments."""
    chosen, saved = results.all(Network), Network.all_in(results.store)
    others = [each for each in saved if each.name != results.network]
    return chosen and [*chosen, *(each for each in others if not each.replaced_experiments())]


def weighted(edges: pd.DataFrame) -> pd.DataFrame:
    """With the `weight` that Gephi and networkx look for. Symbols belong to the nodes."""
    return edges.drop(columns=["symbol_a", "symbol_b"], errors="ignore").assign(
        weight=edges["score"]
    )


def _figures(network: Network) -> Iterator[ReportFigure]:
    if network.statistics.edges:
        yield whole_network_figure(network)
        yield thresholds_figure(network)
    is_expressed = saved_network(network).rows.rows >= 0
    if len(genes := np.flatnonzero(is_expressed.any(axis=0))) > 1:
        # A gene, and how far round the list its partner is.
        draws = np.random.default_rng(0).integers([0, 1], len(genes), (_SAMPLED_PAIRS, 2))
        pairs = genes[draws.cumsum(axis=1) % len(genes)].astype(np.int32)
        pairs = pairs[pairs[:, 0].argsort()]  # which then are read in order
        if len(is_expressed) > 1:
            used = is_expressed[network.experiments["weight"].notna()]
            yield _support(network, used[:, pairs].all(axis=2).sum(axis=0), len(used))
        yield _experiments(network, pairs)


def whole_network_figure(network: Network) -> ReportFigure:
    from coexa.engine.analyses.network.figures import EDGES_DRAWN, EDGES_PLACED

    edges = network.statistics.edges
    caption = "Each dot is a gene, and co-expressed genes lie close together."
    if edges > EDGES_PLACED:
        caption += f" The genes were placed by the strongest {EDGES_PLACED:,} edges."
    if edges > EDGES_DRAWN:
        caption += f" The strongest {EDGES_DRAWN:,} of the {edges:,} edges are drawn."
    return ReportFigure("network", "network", "The co-expression network", caption, network.plot)


def thresholds_figure(network: Network) -> ReportFigure:
    caption = (
        "The size that the network would have at each threshold on the score. The dashed line is "
        f"the threshold that was used, {network.threshold_text}."
    )
    title = "The network at other thresholds"
    return ReportFigure("thresholds", "network", title, caption, network.plot_thresholds)


def _support(network: Network, of_pairs: "np.ndarray", experiments: int) -> ReportFigure:
    from coexa.engine.analyses.network.figures import support

    needed = network.statistics.min_experiments
    caption = (
        "(a) The number of experiments in which both genes of a pair are expressed, for "
        f"{len(of_pairs):,} random pairs. A gene must be expressed in {needed} (dashed line) to "
        "have an edge. (b) The same for the edges. (c) The number of experiments in which an "
        "edge's correlation is significant."
    )
    draw = partial(support, of_pairs, network.edges, experiments, needed)
    return ReportFigure("support", "network", "Experiments behind each edge", caption, draw)


def _experiments(network: Network, pairs: Pairs) -> ReportFigure:
    def draw() -> "Figure":
        from coexa.engine.analyses.network.figures import R_BINS, experiments

        critical = [each.critical_r[-1] for each in saved_network(network).rows.experiments]
        histograms = {
            each.experiment: np.histogram(each.r[~np.isnan(each.r)], R_BINS)[0]
            for each in pair_evidence(network, pairs)
        }
        return experiments(network.experiments.assign(critical_r=critical), histograms)

    caption = (
        f"(a) The correlations of {len(pairs):,} random pairs of genes in each experiment, whose "
        "number of samples is in brackets. Blue marks those that are significant, for a pair with "
        "no missing value. (b) The share of all pairs that are significant, at a false discovery "
        "rate of 0.05."
    )
    if network.experiments["weight"].nunique() > 1:
        caption += " (c) The experiment's share of the weight in the network's score."
    return ReportFigure("experiments", "data", "Correlations in each experiment", caption, draw)
