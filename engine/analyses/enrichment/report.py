"""The enrichment's findings, Methods text and figures, for each annotation."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Finding,
    PageData,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
    showing,
)
from coexa.engine.analyses.enrichment.page import page_data
from coexa.engine.analyses.enrichment.parents import ParentTerms, pie_slices
from coexa.engine.analyses.enrichment.result import (
    FDR,
    TERMS_A_METAGENE,
    Enrichment,
    ListOverlap,
    MetageneTerms,
    ModuleOverlap,
    ModuleTerms,
    TermTests,
    with_names,
)
from coexa.engine.analyses.metagenes.report import network_caption
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.modules.report import modules_in
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.results import Results, made_from
from coexa.engine.core.errors import counted
from coexa.engine.store.result import Result

_SUBRAMANIAN = (
    "Subramanian A, Tamayo P, Mootha VK, et al. (2005). Gene set enrichment analysis: a "
    "knowledge-based approach for interpreting genome-wide expression profiles. PNAS "
    "102:15545-15550."
)
_NAMED_TERMS, _MOST_NAMESPACES = 3, 4
_FEWEST_MODULES, _MOST_MODULES = 12, 45
# Other namespaces are users' text, and are numbered in file names.
_GO = {
    "biological_process": "process",
    "molecular_function": "function",
    "cellular_component": "component",
}


class EnrichmentReport(Analysis[Enrichment]):
    def sections(self, results: Results) -> Iterator[Section]:
        if _tests(results):
            yield Section(
                "terms",
                "A term is a known set of genes, such as a Gene Ontology process or a regulon. "
                "It is enriched in a module or a metagene that holds more of its genes than "
                "chance would put there.",
            )

    def findings(self, results: Results) -> Iterator[Finding]:
        modules, metagenes = modules_in(results), results.first(Metagenes)
        for label in dict.fromkeys(tests.label for tests in _tests(results)):
            counts, tables = [], []
            for tests in (each for each in _tests(results) if each.label == label):
                table = with_names(tests.terms)
                if isinstance(tests, ModuleTerms) and modules:
                    enriched = len(
                        table[modules.key_columns].drop_duplicates().merge(modules.broadest)
                    )
                    counts.append(
                        f"{enriched:,} of the {counted(len(modules.broadest), 'broad module')}"
                    )
                elif isinstance(tests, MetageneTerms) and metagenes:
                    enriched = table["metagene"].nunique()
                    counts.append(f"{enriched:,} of the {counted(metagenes.rank, 'metagene')}")
                tables.append(table[["term", "name", "p"]])
            terms = pd.concat(tables).sort_values("p", kind="stable").drop_duplicates("term")
            if terms.empty:
                detail = f"No module or metagene is enriched for any term of {label}."
                yield Finding("terms", "No enriched terms", detail, is_warning=True)
                continue
            best = ", ".join(f"“{name}”" for name in terms["name"].head(_NAMED_TERMS))
            detail = (
                f"A term is a known set of genes, here from {label}. {' and '.join(counts)} hold "
                f"more genes of some term than chance would give. The most significant: {best}."
            )
            yield Finding("terms", counted(len(terms), "enriched term"), detail)

    def methods(self, results: Results) -> Iterator[Paragraph]:
        """One paragraph for the modules and the metagenes, if they were tested alike."""
        by_text: dict[str, list[TermTests]] = {}
        for tests in _tests(results):
            by_text.setdefault(_methods_text(tests), []).append(tests)
        for text, alike in by_text.items():
            subjects = [
                "modules" if isinstance(t, ModuleTerms) else "metagenes' members" for t in alike
            ]
            has_gsea = any(isinstance(tests, MetageneTerms) for tests in alike)
            gsea = (
                " The metagenes' weights were also tested by preranked gene set enrichment "
                "analysis (GSEA; Subramanian et al. 2005), with as many permutations."
            )
            text = f"The {' and the '.join(subjects)} {text}{gsea * has_gsea}"
            yield Paragraph(text, (_SUBRAMANIAN,) * has_gsea)

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for number, tests in enumerate(results.all(ModuleTerms), 1):
            if len(tests.terms):
                caption = (
                    f"The most significant terms of {tests.label}, each in the module where it is "
                    "strongest, with the number of that module's genes that have the term. The "
                    "bars stop at p = 1e-300."
                )
                name, title = (
                    "module-terms" + f"-{number}" * (number > 1),
                    "Enrichment of the modules",
                )
                yield from showing([ReportFigure(name, "terms", title, caption, tests.plot)], tests)
        for number, each in enumerate(results.all(MetageneTerms), 1):
            figures = _of_metagenes(results, each, f"-{number}" * (number > 1))
            yield from showing(figures, each, results.first(ParentTerms))
        if (overlap := _overlap(results)) and (modules := modules_in(results)):
            yield from _overlap_figure(overlap.table(overlap.KIND), modules)

    def tables(self, results: Results) -> Iterator[ReportTable]:
        for overlap in results.all(ListOverlap):
            table = overlap.table(overlap.KIND).query(f"p_adjusted <= {FDR}")
            shown = table.filter(["metagene", "list", "overlap", "fold", "p", "p_adjusted"])
            note = (
                f"The lists that share more genes with a metagene than chance, at an FDR of {FDR}."
            )
            yield ReportTable("metagenes", f"Overlap with {overlap.label}", shown, note)

    def page_data(self, results: Results) -> PageData:
        return page_data(results, _overlap(results))

    def summary_columns(self, subject: Result[Any, Any]) -> pd.DataFrame | None:
        """The leading `term` is the most significant. `term_share` is that of the commonest."""
        saved = [*made_from(ModuleTerms, subject), *made_from(MetageneTerms, subject)]
        if not (tables := [with_names(each.terms) for each in saved if len(each.terms)]):
            return None
        keys = subject.key_columns if isinstance(subject, Modules) else ["metagene"]
        terms = pd.concat(tables, ignore_index=True).eval("term_share = overlap / size")
        assert isinstance(terms, pd.DataFrame)
        groups = terms.sort_values("p", kind="stable").groupby(keys, as_index=False)
        return groups.agg(term=("name", "first"), term_share=("term_share", "max"))


def _tests(results: Results) -> list[TermTests]:
    return [*results.all(ModuleTerms), *results.all(MetageneTerms)]


def _overlap(results: Results) -> ModuleOverlap | None:
    """With the modules of this network, and not of another."""
    return next(
        (each for each in results.all(ModuleOverlap) if each.label == results.network), None
    )


def _methods_text(tests: TermTests) -> str:
    chosen, sizes = tests.parameters, ""
    if chosen.min_size or chosen.max_size:
        sizes = f" of {chosen.min_size or 5} to {chosen.max_size or 3000:,} genes"
    return (
        f"were tested for over-represented terms{sizes} by hypergeometric tests against the "
        f"analysed genes. The family-wise error rate was controlled at {chosen.alpha:g} by "
        f"resampling ({chosen.permutations:,} permutations, seed {chosen.seed}), and terms that a "
        f"stronger term explained were left out. {chosen.methods_text(tests.label)}"
    )


def _of_metagenes(results: Results, tests: MetageneTerms, mark: str) -> Iterator[ReportFigure]:
    """For each namespace. `mark` tells this annotation's files from another's."""
    from coexa.engine.analyses.enrichment.figures import nes
    from coexa.engine.analyses.metagenes.figures import network

    (found,), parents, leading = (
        results.all(Metagenes),
        results.first(ParentTerms),
        tests.leading_terms(),
    )
    present = leading["namespace"].value_counts().index[:_MOST_NAMESPACES]
    namespaces = [name for name in (*_GO, *sorted(set(present) - set(_GO))) if name in present]
    for number, namespace in enumerate(namespaces, 1):
        own = leading[leading["namespace"] == namespace]
        suffix = (f"-{_GO.get(namespace, f'kind{number}')}" if namespace else "") + mark
        of = namespace.replace("_", " ") or tests.label
        caption = (
            f"Normalised enrichment scores (NES) of the leading terms of {tests.label}, by GSEA on "
            f"each metagene's weights. A dot marks an enriched term: its FDR is at most {FDR}, or "
            "it is over-represented among the members. Scores under 1, which a random set has, "
            "are white. Grey terms have no gene with any weight."
        )
        title = f"Enrichment of the metagenes: {of}"
        yield ReportFigure(
            f"nes{suffix}", "terms", title, caption, partial(nes, tests.scored_terms, own)
        )
        caption = (
            f"{network_caption(found)} The slices are its {TERMS_A_METAGENE} most enriched terms, "
            f"sized by their NES{' and grouped under broader terms' * bool(parents)}. An empty "
            "circle has no enriched term."
        )
        draw = partial(
            network,
            found.activity[:: 1 + found.statistics.cells // 20_000],
            found.network,
            pie_slices(own, parents),
        )
        title = f"The metagene network: {of}"
        yield ReportFigure(f"metagene-network{suffix}", "terms", title, caption, draw)


def _overlap_figure(table: pd.DataFrame, modules: Modules) -> Iterator[ReportFigure]:
    from coexa.engine.analyses.enrichment.figures import STRONGEST_P, overlaps
    from coexa.engine.analyses.modules.figures import row_labels

    broadest = modules.described()[: len(modules.broadest)]
    table = table.merge(broadest[modules.key_columns].assign(label=row_labels(broadest)))
    best = table[table["overlap"] > 0].sort_values("p").drop_duplicates("label")
    count = np.clip((best["p_adjusted"] <= FDR).sum(), _FEWEST_MODULES, _MOST_MODULES)
    if len(shown := best["label"].to_numpy()[:count]):
        p, adjusted = (
            table.pivot(index="label", columns="metagene", values=measure).loc[shown]
            for measure in ("p", "p_adjusted")
        )
        caption = (
            "Hypergeometric tests of the genes that each metagene shares with each of the "
            f"{counted(len(shown), 'broad module')} that overlap them most. The colours stop at "
            f"p = {STRONGEST_P:g}, and a dot marks an FDR of at most {FDR}. Rows and columns are "
            "clustered by average linkage."
        )
        draw = partial(overlaps, p, adjusted <= FDR)
        yield ReportFigure("overlaps", "metagenes", "Metagenes against modules", caption, draw)
