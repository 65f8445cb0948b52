"""Comparisons in `run`, on the command line and in the report."""

from collections.abc import Iterator

import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Finding,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
)
from coexa.engine.analyses.comparison.api import cached_comparison, compare
from coexa.engine.analyses.comparison.result import Comparison, ModuleCoherence
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.results import MAIN, Results
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core import messages
from coexa.engine.core.errors import counted, some_of
from coexa.engine.core.tsv import aligned
from coexa.engine.methods.differential.pairs import GENES_PER_SPLIT, RANDOM_SPLITS

_SECTION = "comparisons"
_PRINTED, _MAX_ROWS = 5, 200
_REFERENCES = (
    "Boudt K, Cornelissen J, Croux C (2012). The Gaussian rank correlation estimator: robustness "
    "properties. Statistics and Computing 22:471-483.",
    "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B "
    "57:289-300.",
)
_EXCHANGED = {
    "samples": "samples within each experiment",
    "experiments": "whole experiments, and samples within any that had both groups",
    "confounded": "samples",
}


class ComparisonAnalysis(Analysis[Comparison]):
    def steps(self) -> Iterator[Step]:
        yield Step("comparisons", self._run, on_device=True)

    def _run(self, context: RunContext) -> None:
        """Makes no comparison, but keeps those of the study in step with its data and modules."""
        store = context.store
        for earlier in Comparison.all_in(store):
            with context.announcing(f"comparison {earlier.name}"):
                network = earlier.coherence.parameters.network if earlier.coherence else MAIN
                modules = next(iter(Modules.all_in(store, network)), None)
                compute, force = context.compute(on_device=True), context.options.force
                cached_comparison(
                    store, earlier.parameters, earlier.name, modules, compute, force=force
                )

    def summary(self, result: Comparison) -> Iterator[str]:
        if result.statistics.significant_pairs:
            yield f"The most rewired genes:\n{aligned(_rewired(result).head(_PRINTED))}"
        yield f"{result.headline()}: {result.path_of('edges.tsv')}"
        if coherence := result.coherence:
            if len(changed := _changed(coherence)):
                yield aligned(changed.head(_PRINTED))
            yield f"{coherence.headline()}: {coherence.path_of('modules.tsv')}"
        else:
            text = "To compare modules too, run this again after `coexa.modules`."
            messages.show(messages.Message(text))

    def sections(self, results: Results) -> Iterator[Section]:
        if results.all(Comparison):
            yield Section(
                _SECTION,
                "A comparison asks whether genes follow each other more closely in one group of "
                "samples than in another, whatever their levels. A gene is rewired if many of its "
                "correlations differ. A module's coherence is the mean correlation of its genes.",
            )

    def findings(self, results: Results) -> Iterator[Finding]:
        for result in results.all(Comparison):
            statistics, (a, b) = result.statistics, result.group_names.values()
            count, coherence = statistics.significant_pairs, _coherence(result, results)
            sentences = [
                f"Of {counted(statistics.tested_pairs, 'pair')} of genes, {count:,} "
                f"differed in correlation between {a} ({statistics.samples[0]:,} samples) and {b} "
                f"({statistics.samples[1]:,}), at a false discovery rate of "
                f"{result.parameters.fdr:g}."
            ]
            if count:
                genes = result.store.gene_names.labels(_rewired(result)["gene"][:3])
                sentences.append(f"The most rewired genes are {some_of(genes)}.")
            changed = _changed(coherence) if coherence else pd.DataFrame()
            if coherence:
                sentences.append(f"{coherence.headline()}.")
            if len(changed):
                module, group = changed.iloc[0][["module", "stronger_in"]]
                group = result.group_names[group]
                sentences.append(f"The clearest is {module}, which is more coherent in {group}.")
            yield Finding(
                _SECTION,
                f"{counted(count, 'pair')} of genes rewired between {a} and {b}",
                " ".join([*sentences, *(f"{warning}." for warning in result.warnings)]),
                is_warning=not count and changed.empty,
                figure=f"comparison-{_number(result, results)}",
            )

    def methods(self, results: Results) -> Iterator[Paragraph]:
        for result in results.all(Comparison):
            statistics, chosen = result.statistics, result.parameters
            (a, b), (size_a, size_b) = chosen.groups, statistics.samples
            among = "".join(f", where {column} was {value}" for column, value in chosen.where)
            yield Paragraph(
                f"Samples whose {chosen.by} was {a} (n = {size_a:,}) were compared with those "
                f"where it was {b} (n = {size_b:,}){among}. In each group, the log values of "
                f"{counted(statistics.genes, 'gene')} were centred within each experiment and "
                "replaced by their normal scores (Boudt et al. 2012). Each pair's two correlations "
                "were compared by Fisher's z, with atanh(0.9 r) / 0.9. For calibration, z was "
                f"divided by {statistics.scale:.2f}: the least factor, from 1 up, at which a "
                f"normal distribution covered its tails in {RANDOM_SPLITS} random splits of up to "
                f"{GENES_PER_SPLIT:,} genes each, which exchanged {_EXCHANGED[statistics.design]} "
                f"(seed {chosen.seed}). The false discovery rate was held at {chosen.fdr:g} over "
                f"all {counted(statistics.tested_pairs, 'pair')} (Benjamini and Hochberg 1995)."
                + (
                    " The difference in each module's mean correlation was divided by its standard "
                    "deviation in such splits and referred to Student's t, at the same false "
                    "discovery rate over the modules."
                )
                * bool(_coherence(result, results)),
                _REFERENCES,
            )

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for result in results.all(Comparison):
            name = f"comparison-{_number(result, results)}"
            caption = (
                "How many pairs reach each size of difference: between the groups, between random "
                "splits of the same samples, and as the calibrated test expects by chance."
            )
            if has_pairs := bool(result.statistics.significant_pairs):
                caption = (
                    f"(a) {caption} (b) Pearson's correlation of the significant pairs in each "
                    "group. (c) The genes with the most significant pairs."
                )
            yield ReportFigure(
                name, _SECTION, f"Comparison by {result.title}", caption, result.plot
            )
            if has_pairs:
                yield ReportFigure(
                    f"{name}-pairs",
                    _SECTION,
                    f"The pairs that differ most by {result.title}",
                    "The strongest pairs that share no gene. Each point is a sample. Values are "
                    "log expression, centred within each group and experiment.",
                    result.plot_pairs,
                )
            if (coherence := _coherence(result, results)) and len(coherence.named()):
                yield ReportFigure(
                    f"{name}-modules",
                    _SECTION,
                    f"The modules' coherence by {result.title}",
                    "(a) Each module's mean correlation in each group. Larger modules have larger "
                    "points. (b) The modules with the smallest p-values. A star marks those that "
                    f"pass a false discovery rate of {result.parameters.fdr:g}.",
                    result.plot_modules,
                )

    def tables(self, results: Results) -> Iterator[ReportTable]:
        for result in results.all(Comparison):
            tables = {"modules": pd.DataFrame(), "genes": _rewired(result), "edges": result.edges}
            if coherence := _coherence(result, results):
                tables["modules"] = _changed(coherence)
            titles = ("Modules that change", "Rewired genes", "Pairs that differ")
            for title, (file, table) in zip(titles, tables.items(), strict=True):
                if len(table):
                    note = f"The first {_MAX_ROWS} of {len(table):,}. " * (len(table) > _MAX_ROWS)
                    yield ReportTable(
                        _SECTION,
                        f"{title} by {result.title}",
                        table.head(_MAX_ROWS),
                        f"{note}The whole table is {result.folder}/{file}.tsv.",
                        _meanings(*result.group_names.values()),
                    )

    def gene_columns(self, results: Results) -> pd.DataFrame | None:
        columns = {
            f"{result.name}_rewired_pairs": result.genes.set_index("gene")["pairs"]
            for result in results.all(Comparison)
        }
        return pd.DataFrame(columns) if columns else None


def _number(result: Comparison, results: Results) -> int:
    """For the names of its figures' files, which hold no text of the user's."""
    return results.all(Comparison).index(result) + 1


def _coherence(result: Comparison, results: Results) -> ModuleCoherence | None:
    """Only if it is of the modules that the report shows."""
    found = result.coherence
    return found if found and found.parameters.network == results.network else None


def _rewired(result: Comparison) -> pd.DataFrame:
    return result.genes.query("pairs > 0")


def _changed(coherence: ModuleCoherence) -> pd.DataFrame:
    return coherence.named().query("stronger_in != ''")


def _meanings(a: str, b: str) -> dict[str, str]:
    meanings = {
        "z": f"The test's statistic. It is positive if the correlation is higher in {a}.",
        "p_adjusted": "The false discovery rate, over all pairs or over all modules.",
        "pairs": "The number of the gene's correlations that differ significantly.",
        "stronger_in": "The group in which the module is more coherent.",
    }
    for side, group in (("a", a), ("b", b)):
        meanings |= {
            f"r_{side}": f"Pearson's correlation in {group}.",
            f"n_{side}": f"The samples of {group} in which both genes have a value.",
            f"higher_in_{side}": f"The pairs whose correlation is higher in {group}.",
            f"mean_{side}": f"Mean log expression in {group}.",
            f"coherence_{side}": f"The mean correlation of the module's genes in {group}.",
        }
    return meanings


ANALYSIS = ComparisonAnalysis(compare)
