"""The metagenes' findings, figures and exports."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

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
from coexa.engine.analyses.metagenes import cell_report
from coexa.engine.analyses.metagenes.methods_text import (
    background_sentence,
    membership_rule,
    methods_of,
)
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.page_values import profiles, rows, small
from coexa.engine.analyses.results import Results
from coexa.engine.analyses.samples import SAMPLES_CAPTION
from coexa.engine.core.errors import counted, some_of
from coexa.engine.io.writing import gene_sets

_NAMED = 3
_NOT_SHOWN = ["top_series", "top_sample_share", "term_share"]


class MetagenesReport(Analysis[Metagenes]):
    FORMATS = ("gmt", "rnk", "cnmf")

    def sections(self, results: Results) -> Iterator[Section]:
        for found in results.all(Metagenes):
            text = (
                "A metagene, or gene program, is a weighted set of genes that are switched on "
                "together. Its activity says how strongly, in each sample. Its members are the "
                "genes with the highest weights, and a gene may be a member of several."
            )
            if not found.statistics.has_structure:
                text = f"No gene programs were found in these data, so treat these as noise. {text}"
            yield Section("metagenes", text)

    def findings(self, results: Results) -> Iterator[Finding]:
        for found in results.all(Metagenes):
            if not found.statistics.has_structure:
                detail = (
                    "No gene programs were found: the metagenes predict hidden values no better "
                    "than those of shuffled data do. Treat them as noise."
                )
                yield Finding("metagenes", "No reliable metagenes", detail, is_warning=True)
                continue
            if found.is_of_cells:
                yield cell_report.finding(found)
                continue
            summary, names = found.summary, found.summary["metagene"]
            detail = (
                "A metagene is a program of genes that are switched on together in some samples. "
                f"The largest has {counted(summary['members'].max(), 'member gene')}."
            )
            if len(diffuse := names[summary["members"] == 0]):
                detail += f" No gene stands out in {some_of(diffuse, _NAMED)}."
            if len(driven := names[summary["one_sample"]]):
                detail += (
                    f" {some_of(driven, _NAMED)} {'is' if len(driven) == 1 else 'are each'} driven "
                    "by one sample, which may be an outlier."
                )
            yield Finding("metagenes", counted(found.rank, "metagene"), detail, figure="activity")

    def methods(self, results: Results) -> Iterator[Paragraph]:
        for found in results.all(Metagenes):
            yield (cell_report.methods_of if found.is_of_cells else methods_of)(found)

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for found in results.all(Metagenes):
            terms = found.described()[["term"]]
            if found.is_of_cells:
                yield from showing(cell_report.figures(found), found, terms)
                continue
            yield from showing(_of_activity(found), found, terms)
            title, caption = "The metagene network", network_caption(found)
            network = ReportFigure(
                "metagene-network", "metagenes", title, caption, found.plot_network
            )
            yield from showing([network, *_of_the_fit(found)], found)

    def tables(self, results: Results) -> Iterator[ReportTable]:
        for found in results.all(Metagenes):
            yield from cell_report.tables(found) if found.is_of_cells else ()
        for found in filter(_has_experiments, results.all(Metagenes)):
            meanings = {
                "spread": "How much its members vary together within the experiment: the standard "
                "deviation of their mean log2 expression.",
                "mean_activity": "Its mean activity in the experiment's samples.",
            }
            if found.parameters.prepare == "paper":
                meanings["z"] = (
                    "The Kruskal-Wallis z of its activity here against all other samples."
                )
            table = found.series[["metagene", "experiment", *meanings]]
            yield ReportTable("metagenes", "Activity by experiment", table, meanings=meanings)

    def page_data(self, results: Results) -> PageData:
        if (found := results.first(Metagenes)) is None:
            return PageData({})
        if found.is_of_cells:
            return cell_report.page_data(found)
        samples, activity, members = found.samples(), found.activity.to_numpy().T, found.members
        summary = found.described().drop(columns=_NOT_SHOWN, errors="ignore")
        summary = summary.rename(columns={"metagene": "name"})
        summary["active_in"] = samples.active_in(activity)
        genes = results.store.genes.get_indexer(pd.Index(members["gene"]))
        metagenes = [
            {
                "summary": row,
                "members": small(genes[own := members["metagene"] == row["name"]]),
                "weights": members["weight"][own].to_numpy(np.float32),
                "profile": profile,
            }
            for row, profile in zip(rows(summary), profiles(samples, activity), strict=True)
        ]
        values = {"metagenes": metagenes, "metagene_samples": small(samples.positions)}
        return PageData(values | {"metagenes_are_noise": not found.statistics.has_structure}, genes)

    def exports(self, results: Results) -> Iterator[Export]:
        for found in results.all(Metagenes):
            yield Export("gmt", "metagenes.gmt", partial(_write_gmt, found), found.name)
            yield from cell_report.exports(found) if found.is_of_cells else ()
            for name, weights in found.scores.items():
                yield Export(
                    "rnk", f"{name}.rnk", partial(gene_sets.write_rnk, weights), found.name
                )

    def gene_columns(self, results: Results) -> pd.DataFrame | None:
        if (found := results.first(Metagenes)) is None:
            return None
        return found.members.groupby("gene")["metagene"].agg(" ".join).to_frame("metagenes")


def network_caption(found: Metagenes) -> str:
    rule = "Spearman's |ρ| ≥ 0.5 and p < 0.01"  # noqa: RUF001
    caption = "Each circle is a metagene, and its area grows with its total activity. "
    if found.network["edge"].any():
        return f"{caption}Lines join those whose activities are correlated ({rule})."
    return (
        f"{caption}No two activities are strongly correlated ({rule}), so lines mark any weaker "
        "correlations that are significant after Bonferroni's correction."
    )


def _has_experiments(found: Metagenes) -> bool:
    return not found.is_of_cells and found.series["experiment"].nunique() > 1


def _of_activity(found: Metagenes) -> Iterator[ReportFigure]:
    caption = (
        f"Each metagene's activity in each sample, where darker is more active. {SAMPLES_CAPTION}"
    )
    yield ReportFigure("activity", "metagenes", "Metagene activity by sample", caption, found.plot)
    if _has_experiments(found):
        caption = (
            "How much a metagene's members vary together within each experiment. Dark cells are "
            "the experiments in which it responds."
        )
        if found.parameters.prepare == "paper":
            caption = (
                f"(a) {caption} (b) The Kruskal-Wallis z of its activity in each experiment "
                "against all the others, as in Wilson et al. 2012."
            )
        title, draw = "Metagene activity by experiment", found.plot_experiments
        yield ReportFigure("activity-by-experiment", "metagenes", title, caption, draw)


def _of_the_fit(found: Metagenes) -> Iterator[ReportFigure]:
    from coexa.engine.analyses.metagenes import figures

    if len(found.ranks) > 1:
        panels = "The relative error on values that were hidden from the fit."
        if len(found.restarted_ranks) > 1:
            panels = (
                f"(a) {panels} (b) How well the restarts agree on the clusters of samples, where 1 "
                "is perfect. (c) The relative error on all values."
            )
        caption = (
            f"{panels} Rank {found.fitted_rank} was chosen (dashed line): "
            f"{found.statistics.reason}. {background_sentence(found)}"
        ).strip()
        title = "Choosing the number of metagenes"
        yield ReportFigure("ranks", "metagenes", title, caption, found.plot_ranks)
    caption = (
        "Rows and columns are samples. A cell shows how often two samples have the same most "
        f"active metagene, over {counted(found.statistics.restarts, 'restart')}. Sharp blocks "
        "mean that the restarts agree."
    )
    if (samples := len(found.activity)) > figures.MOST_SAMPLES:
        caption += f" A random {figures.MOST_SAMPLES} of the {samples:,} samples are shown."
    if found.statistics.restarts > 1:
        title = "Consensus matrices" if len(found.restarted_ranks) > 1 else "Consensus matrix"
        yield ReportFigure("consensus", "metagenes", title, caption, found.plot_consensus)
    caption = (
        "(a) The weights of all genes in all metagenes. A gene is a member of a metagene if its "
        f"weight exceeds {membership_rule(found)}. (b) The number of members of each metagene."
    )
    draw = partial(figures.weights, found.weights, found.array("members"))
    yield ReportFigure("weights", "metagenes", "Weights and members", caption, draw)
    if _has_experiments(found):
        caption = (
            f"Each dot is one of {len(found.batch_check):,} random genes, (a) before and (b) after "
            "the correction for differences between experiments. Batch effects raise both a gene's "
            "standard deviation (SD) and its correlation with other genes. (c) The share of each "
            "gene's variance that lies between experiments."
        )
        draw = partial(figures.batch_check, found.batch_check)
        yield ReportFigure("batch-check", "metagenes", "The batch correction", caption, draw)


def _write_gmt(found: Metagenes, path: Path) -> None:
    as_sets = {"metagene": "set"}
    summary, members = found.described(), found.members
    gene_sets.write_gmt(summary.rename(columns=as_sets), members.rename(columns=as_sets), path)
