"""Enrichment in `run` and on the command line. report.py has the rest."""

from collections.abc import Iterator

import pandas as pd

from coexa.engine.analyses.annotations import GivenAnnotation
from coexa.engine.analyses.enrichment.api import enrich
from coexa.engine.analyses.enrichment.report import EnrichmentReport
from coexa.engine.analyses.enrichment.result import (
    FDR,
    Enrichment,
    EnrichmentParameters,
    ListOverlap,
    MetageneTerms,
    ModuleOverlap,
    ModuleTerms,
)
from coexa.engine.analyses.enrichment.testing import TermTester, overlap_with_modules
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.modules.report import modules_in
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core.errors import TooLittleDataError, counted

_SHOWN = 8


class EnrichmentAnalysis(EnrichmentReport):
    def steps(self) -> Iterator[Step]:
        yield Step("metagenes' enrichment", _test_metagenes, after=("metagenes",))
        yield Step("enrichment", _test_modules, after=("modules", "metagenes' enrichment"))

    def summary(self, result: Enrichment) -> Iterator[str | pd.DataFrame]:
        if (terms := result.of_modules) and terms.store.path is None:
            yield terms.terms  # with no study, there is no file to name
        elif terms:
            yield from _strongest_terms(terms.terms, "module", terms.path_of("enrichment.tsv"))
        if of_metagenes := result.of_metagenes:
            file = of_metagenes.path_of("enrichment.tsv")
            yield from _strongest_terms(of_metagenes.terms, "metagene", file)
            count = len(of_metagenes.significant_gsea())
            file = of_metagenes.path_of("gsea.tsv")
            yield f"GSEA finds {counted(count, 'enrichment')} at FDR {FDR}: {file}"
        for overlap in result:
            if isinstance(overlap, ModuleOverlap | ListOverlap):
                yield f"{overlap.headline()}: {overlap.path_of(f'{overlap.KIND}.tsv')}"


def _test_metagenes(context: RunContext) -> None:
    if (given := context.options.annotation) and (found := context.results.first(Metagenes)):
        with context.announcing("enrichment"):
            if tester := _tester(context, given, MetageneTerms):
                tester.of_metagenes(found)


def _test_modules(context: RunContext) -> None:
    """On the annotation, and against the metagenes."""
    modules, metagenes = modules_in(context.results), context.results.first(Metagenes)
    if given := context.options.annotation:
        with context.announcing("enrichment"):
            if not (modules or metagenes):
                raise TooLittleDataError("there are no modules or metagenes to test")
            if modules and (tester := _tester(context, given, ModuleTerms)):
                tester.of_modules(modules)
    if modules and metagenes:
        overlap_with_modules(metagenes, modules, context.options.force)


def _tester(
    context: RunContext, given: GivenAnnotation, kind: type[ModuleTerms | MetageneTerms]
) -> TermTester | None:
    asked = EnrichmentParameters(ontology=given.ontology_name, seed=context.options.seed)
    chosen = context.annotation_parameters(given, kind, asked)
    return TermTester(given, chosen, context.compute(), context.options.force) if chosen else None


def _strongest_terms(table: pd.DataFrame, noun: str, file: object) -> Iterator[str]:
    """The columns before `term` name the module or metagene."""
    columns = table.columns.tolist()
    keys = columns[: columns.index("term")]
    best = table.drop_duplicates(keys)
    yield f"Terms are enriched in {counted(len(best), noun)}: {file}"
    for _, row in best.nsmallest(len(best), "p").drop_duplicates("term").head(_SHOWN).iterrows():
        yield (
            f"  {', '.join(f'{key} {row[key]}' for key in keys)}: {row['name'] or row['term']} "
            f"({row['overlap']:,} of {row['size']:,} genes, p = {row['p']:.2g})"
        )


ANALYSIS = EnrichmentAnalysis(enrich)
