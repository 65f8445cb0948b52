"""The modules' findings, Methods text, figures and exports."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Export,
    Finding,
    PageData,
    Paragraph,
    ReportFigure,
    Section,
    showing,
)
from coexa.engine.analyses.columns import node_table
from coexa.engine.analyses.modules.page import page_data, title_of
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.network.report import thresholds_figure, weighted, whole_network_figure
from coexa.engine.analyses.results import Results
from coexa.engine.analyses.samples import SAMPLES_CAPTION
from coexa.engine.core.errors import CoexaError, counted
from coexa.engine.io.writing import gene_sets, graphs

_WITH_A_FIGURE = 3


class ModulesReport(Analysis[Modules]):
    FORMATS = ("gmt",)

    def sections(self, results: Results) -> Iterator[Section]:
        if found := modules_in(results):
            levels = (
                "Level 1 has the broadest modules. Those of deeper levels are smaller and tighter."
                if found.level_column == "level"
                else f"A lower {found.level_column} gives smaller and tighter modules."
            )
            yield Section(
                "modules",
                "A module is a group of genes that are co-expressed with each other. Its eigengene "
                f"sums up their expression in one value for each sample. {levels}",
            )

    def findings(self, results: Results) -> Iterator[Finding]:
        if (found := results.first(Modules)) is None:
            return
        if found.summary.empty:
            detail = (
                "No structure was found in the network: no group of genes is co-expressed closely "
                "enough to be a module."
            )
            yield Finding("findings", "No modules", detail, is_warning=True)
            return
        broadest, members = found.broadest, found.members
        covered = members["gene"][: broadest["genes"].sum()].nunique()
        detail = (
            f"A module is a group of co-expressed genes. These hold {covered:,} of the "
            f"{len(found.nodes):,} genes that were analysed, and the largest has "
            f"{broadest['genes'].max():,}."
        )
        if tighter := len(found.summary) - len(broadest):
            detail += f" The report also has {counted(tighter, 'smaller, tighter module')}."
        if "p_adjusted" in broadest:
            detail += " Each is significantly more coherent than it is in shuffled data."
        yield Finding(
            "modules", counted(len(broadest), "module"), detail, figure="module-expression"
        )

    def methods(self, results: Results) -> Iterator[Paragraph]:
        for found in results.all(Modules):
            yield Paragraph(
                f"Modules of the network “{found.name}” were found {found.detector.methods_text()} "
                "A module's eigengene is the first principal component of its genes' expression, "
                "centred within each experiment, and a gene's module membership (kME) is its "
                "correlation with the eigengene.",
                found.detector.REFERENCES,
            )

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        chosen = _chosen(results)
        if (found := modules_in(results)) is None:
            return
        figures = [*_of_the_network(found), *_overviews(found)]
        names = chosen or found.distinct()["name"].head(_WITH_A_FIGURE)
        figures += [_one_module(found, name) for name in names]
        yield from showing(figures, found, found.described().filter(like="term"))

    def page_data(self, results: Results) -> PageData:
        found = modules_in(results)
        return page_data(found) if found else PageData({})

    def exports(self, results: Results) -> Iterator[Export]:
        chosen = _chosen(results)
        if (found := modules_in(results)) is None:
            return
        yield Export("gmt", "modules.gmt", partial(_write_gmt, found), found.name)
        for name in chosen:
            for kind, write in (("graphml", graphs.write_graphml), ("gexf", graphs.write_gexf)):
                writer = partial(_write_graph, results, found, name, write)
                yield Export(kind, f"module-{name}.{kind}", writer, found.name, is_of_a_module=True)

    def gene_columns(self, results: Results) -> pd.DataFrame | None:
        if (found := modules_in(results)) is None:
            return None
        members = found.members.assign(kme=found.kme)
        members = members.merge(found.described()[[*found.key_columns, "term"]], "left")
        columns = dict(found.nodes.set_index("gene").filter(["node_score"]).items())
        for level, own in members.groupby(found.level_column, sort=False):
            # Where modules overlap, the one that a gene fits best stands for them.
            best = own.sort_values("kme", ascending=False, kind="stable").drop_duplicates("gene")
            best = best.set_index("gene")
            columns[f"module_{level}"] = best["module"].convert_dtypes()
            columns[f"kme_{level}"] = best["kme"]
            if (best["term"] != "").any():
                columns[f"term_{level}"] = best["term"][best["term"] != ""]
        return pd.DataFrame(columns)


def modules_in(results: Results) -> Modules | None:
    """None also if the detector found none."""
    found = results.first(Modules)
    return found if found and len(found.summary) else None


def _chosen(results: Results) -> list[str]:
    """The names of the modules that a user has asked for."""
    if not results.modules:
        return []
    if (found := modules_in(results)) is None:
        raise CoexaError("the study has no modules to choose from: run `coexa.modules` first")
    return [found.names[row] for row in found.rows_named(results.modules)]


def broadest_level(found: Modules) -> str:
    return f"{found.level_column} {found.summary[found.level_column].iloc[0]:g}"


def _which(found: Modules, most: int) -> str:
    count = len(found.broadest)
    some = f"the first {most} of the {count:,}" if count > most else "the"
    return f"{some} modules at {broadest_level(found)}"


def _of_the_network(found: Modules) -> Iterator[ReportFigure]:
    """The network's own figures, with the modules in them."""
    network = found.require_network("figures")
    plain = whole_network_figure(network)
    caption = f"{plain.caption} Colours mark the first modules at {broadest_level(found)}."
    yield replace(plain, caption=caption, draw=found.plot_network)
    if found.has_table("thresholds"):
        from coexa.engine.analyses.network.figures import thresholds

        plain = thresholds_figure(network)
        level = broadest_level(found)
        caption = f"{plain.caption} Modules are counted at {level}, from that threshold up."
        draw = partial(thresholds, found.thresholds, network.statistics.min_score)
        yield replace(plain, caption=caption, draw=draw)


def _overviews(found: Modules) -> Iterator[ReportFigure]:
    from coexa.engine.analyses.modules import figures
    from coexa.engine.figures.layout import MOST_GENES

    caption = (
        f"The eigengenes of {_which(found, figures.IN_HEAT_MAP)}. An eigengene sums up the "
        "expression of a module's genes: red is above their mean in that experiment, and blue is "
        f"below it. Similar modules are adjacent. {SAMPLES_CAPTION}"
    )
    yield ReportFigure(
        "module-expression", "modules", "Expression of the modules", caption, found.plot
    )
    caption = (
        f"The strongest edges within {_which(found, figures.ON_SHEET)}. Red edges are negative "
        f"correlations. Of a larger module, the {MOST_GENES} most central genes are drawn."
    )
    yield ReportFigure(
        "modules", "modules", "The modules' subgraphs", caption, found.plot_subgraphs
    )
    if len(found.named_links()):
        caption = (
            f"On the left are {_which(found, figures.IN_HIERARCHY)}, and to their right the "
            "largest of the tighter modules within them. A dot's area grows with the module's "
            "size, and a line's width with the share of the right-hand module that lies in the "
            "left-hand one."
        )
        title = f"Modules across {found.level_column}s"
        yield ReportFigure("hierarchy", "modules", title, caption, found.plot_hierarchy)


def _one_module(found: Modules, name: str) -> ReportFigure:
    from coexa.engine.analyses.modules.figures import GENES_IN_HEAT_MAP, NAMED_GENES, NAMED_HUBS
    from coexa.engine.figures.layout import MOST_GENES

    (row,) = found.rows_named([name])
    level, label, genes, term = found.described()[[*found.key_columns, "genes", "term"]].iloc[row]
    drawn = f"the {MOST_GENES} most central of " * bool(genes > MOST_GENES)
    shown = (
        f"{GENES_IN_HEAT_MAP} genes, evenly spaced by kME"
        if genes > GENES_IN_HEAT_MAP
        else "all of them"
    )
    caption = (
        f"Above, the strongest edges among {drawn}its {genes:,} genes"
        + f", with the first {NAMED_HUBS} named" * bool(genes > NAMED_GENES)
        + f". Red edges are negative correlations. Below, the expression of {shown}, from the "
        "highest kME (correlation with the eigengene) down. z is a gene's log expression less its "
        f"mean in the experiment, divided by its standard deviation. {SAMPLES_CAPTION}"
    )
    title = title_of(found, name, label, f"{level:g}") + f": {term}" * bool(term)
    return ReportFigure(
        f"module-{name}", "modules", title, caption, partial(found.plot_module, name)
    )


def _write_gmt(found: Modules, path: Path) -> None:
    summary, members = (
        table.assign(set=[f"module_{name.replace('-', '_')}" for name in found.names_of(table)])
        for table in (found.described(), found.members)
    )
    gene_sets.write_gmt(summary, members, path)


def _write_graph(
    results: Results, found: Modules, name: str, write: graphs.GraphWriter, path: Path
) -> None:
    members = found.members.assign(kme=found.kme)
    nodes = members[[own == name for own in found.names_of(members)]].set_index("gene")[["kme"]]
    edges = found.require_network("edges").edges
    inside = edges[edges["gene_a"].isin(nodes.index) & edges["gene_b"].isin(nodes.index)]
    write(f"module {name}", node_table(results, nodes), weighted(inside), path)
