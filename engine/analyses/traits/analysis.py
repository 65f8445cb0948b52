"""Traits in `run`, on the command line and in the report."""

from collections.abc import Iterator
from functools import partial
from textwrap import shorten
from typing import Any

import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Finding,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
)
from coexa.engine.analyses.columns import described
from coexa.engine.analyses.metagenes.result import Metagenes
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.results import Results
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.analyses.traits.api import traits
from coexa.engine.analyses.traits.result import (
    MetageneTraits,
    ModuleTraits,
    TraitParameters,
    Traits,
    TraitTests,
)
from coexa.engine.analyses.traits.testing import cached_traits
from coexa.engine.core.errors import counted, some_of
from coexa.engine.core.tsv import aligned
from coexa.engine.methods.traits.association import FDR
from coexa.engine.methods.traits.model import CONFOUNDED
from coexa.engine.methods.traits.robust import MAX_SDS
from coexa.engine.store.result import Result

_SECTION = "traits"
_PRINTED, _MAX_ROWS = 8, 500
_REFERENCES = (
    "Langfelder P, Horvath S (2008). WGCNA: an R package for weighted correlation network "
    "analysis. BMC Bioinformatics 9:559.",
    "Benjamini Y, Yekutieli D (2001). The control of the false discovery rate in multiple testing "
    "under dependency. Annals of Statistics 29:1165-1188.",
)
_UNITS = {
    "donor": " Cells were first averaged within each donor and value of the trait, and compared "
    "within donors where most had several values.",
    "cell": " No donors were known, so single cells counted as independent samples.",
}
_MEANINGS = {
    "effect": "The correlation with the trait. For more than two groups, the multiple correlation.",
    "n": "The number of samples in the test.",
    "p_adjusted": "The false discovery rate, over all tests of modules and metagenes.",
    "highest": "The group with the highest values.",
    "lowest": "The group with the lowest values.",
}


class TraitsAnalysis(Analysis[Traits]):
    def steps(self) -> Iterator[Step]:
        yield Step("traits", self._run, after=("modules", "metagenes"))

    def _run(self, context: RunContext) -> None:
        store = context.store
        has_cell_traits = any(store.cell_table(entry).shape[1] > 1 for entry in store.cells)
        if not (has_cell_traits or any(experiment.metadata for experiment in store.experiments)):
            return
        with context.announcing("traits"):
            results, asked = context.results, TraitParameters()
            kinds = (ModuleTraits, MetageneTraits)
            tuned = (context.parameters(kind, kind.place_for(), asked) for kind in kinds)
            cached_traits(
                results.first(Modules),
                results.first(Metagenes),
                next((each for each in tuned if each != asked), asked),
                context.compute(),
                force=context.options.force,
            )

    def summary(self, result: Traits) -> Iterator[str]:
        for part in result:
            if len(part.significant):
                table = part.strongest(_PRINTED).drop(columns=["p", "p_robust"])
                yield aligned(_without_empty_columns(table))
            yield f"{part.headline()}: {part.path_of('traits.tsv')}"

    def sections(self, results: Results) -> Iterator[Section]:
        if _parts(results):
            yield Section(
                _SECTION,
                "A trait is anything that the sample sheet says of the samples, such as a "
                "treatment or a weight. Each module and metagene is tested against each trait, "
                "within experiments, so that a batch cannot pass for a trait. An association "
                "does not show which is the cause.",
            )

    def findings(self, results: Results) -> Iterator[Finding]:
        if not (parts := _parts(results)):
            return
        columns = pd.concat([part.columns for part in parts]).drop_duplicates("column")
        caveat = ""
        if (confounded := columns["column"][columns["skipped"] == CONFOUNDED]).size:
            caveat = f" Not tested, as it differs only between experiments: {some_of(confounded)}."
        tested = int((columns["skipped"] == "").sum())
        if not (found := [part for part in parts if len(part.significant)]):
            headline = "No association with a trait" if tested else "No trait could be tested"
            detail = (
                f"No test of {counted(tested, 'trait')} passes a false discovery rate of {FDR}."
            )
            yield Finding(_SECTION, headline, (detail * bool(tested) + caveat).strip(), True)
            return
        linked = pd.concat([part.significant["trait"] for part in found]).unique()
        sentences = [
            _sentence(part, row, results)
            for part in found
            # In single cells the type always comes first, and would hide the condition.
            for _, row in part.strongest(1 + bool(part.statistics.unit))
            .drop_duplicates("trait")
            .iterrows()
        ]
        sentences += [f"The linked traits are {some_of(linked, 8)}."] * (len(linked) > 1)
        yield Finding(
            _SECTION,
            f"{counted(len(linked), 'trait')} linked to expression",
            " ".join(sentences) + caveat,
            figure=f"{found[0].NOUN}-traits",
        )

    def methods(self, results: Results) -> Iterator[Paragraph]:
        if not (parts := [part for part in _parts(results) if len(part.associations)]):
            return
        first = parts[0]
        profiles = " and ".join(f"each {part.NOUN}'s {part.PROFILE}" for part in parts)
        allowed = ["the experiment"] * (first.statistics.experiments > 1)
        units = _UNITS.get(parts[-1].statistics.unit, "")
        allowed += [name for name in first.parameters.covariates if name != "experiment"]
        yield Paragraph(
            f"A linear model related {profiles} to each of "
            f"{counted(first.associations['trait'].nunique(), 'trait')}"
            + f", allowing for {', '.join(allowed)}" * bool(allowed)
            + ", in the samples with a value for the trait. Effects are given as correlations"
            + " (partial)" * bool(allowed)
            + ", or for more than two groups as multiple correlations. Each F test was repeated "
            f"with both variables winsorised at {MAX_SDS} standard deviations"
            + ", and with a variance for each experiment"
            * (first.statistics.experiments > 1)
            + ". The larger of the two p-values was adjusted over all "
            f"{first.statistics.tests:,} tests (Benjamini and Yekutieli 2001), and a false "
            f"discovery rate of {FDR} was required. Gene significance is the same effect for a "
            "single gene (Langfelder and Horvath 2008)." + units,
            _REFERENCES,
        )

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for part in _parts(results):
            noun, profile = part.NOUN, part.PROFILE
            if len(part.associations):
                yield ReportFigure(
                    f"{noun}-traits",
                    _SECTION,
                    f"{noun.capitalize()}s and traits",
                    f"The correlation of each {noun}'s {profile} with each trait, for the {noun}s "
                    f"most strongly associated. Numbers mark those that pass a false discovery "
                    f"rate of {FDR}. With more than two groups the correlation has no sign.",
                    partial(part.plot, _labels(part, results)),
                )
            if len(part.significant):
                yield ReportFigure(
                    f"{noun}-trait-samples",
                    _SECTION,
                    f"The strongest associations of {noun}s",
                    f"Each point is a {part.statistics.unit or 'sample'}, and lines are the fit "
                    "or a group's mean. Adjusted values are what is left after the experiment and "
                    "any covariates.",
                    part.plot_profiles,
                )
            if len(part.significant) and isinstance(part, ModuleTraits):
                yield ReportFigure(
                    "gene-significance",
                    _SECTION,
                    "Candidate genes",
                    "Each point is a member of the module. kME is its correlation with the "
                    "eigengene, and gene significance its correlation with the trait. The genes "
                    "with the largest product of the two are named, the best first.",
                    part.plot_genes,
                )

    def tables(self, results: Results) -> Iterator[ReportTable]:
        parts = _parts(results)
        for part in parts:
            if len(table := part.named(part.significant).drop(columns=["p", "p_robust"])):
                note = f"The first {_MAX_ROWS} of {len(table):,}. " * (len(table) > _MAX_ROWS)
                yield ReportTable(
                    _SECTION,
                    f"Traits of {part.NOUN}s",
                    _without_empty_columns(table.head(_MAX_ROWS)),
                    f"{note}All tests are in {part.folder}/traits.tsv.",
                    _MEANINGS,
                )
        if parts:
            meanings = {"n": _MEANINGS["n"], "skipped": "Why the column was not tested."}
            yield ReportTable(
                _SECTION, "The sample sheet's columns", parts[0].columns, "", meanings
            )

    def summary_columns(self, subject: Result[Any, Any]) -> pd.DataFrame | None:
        kind = ModuleTraits if isinstance(subject, Modules) else MetageneTraits
        for part in kind.all_in(subject.store, subject.name):
            if subject.reference in part.provenance.inputs.results and len(part.significant):
                keys = subject.key_columns if isinstance(subject, Modules) else ["metagene"]
                return part.significant.drop_duplicates(keys)[[*keys, "trait"]]
        return None

    def gene_columns(self, results: Results) -> pd.DataFrame | None:
        if not (part := results.first(ModuleTraits)):
            return None
        titles = [f"{trait}_gs" for trait in part.significant["trait"].unique()]
        return part.gene_significance.drop_duplicates("gene").set_index("gene")[titles]


def _parts(results: Results) -> list[TraitTests]:
    return [*results.all(ModuleTraits), *results.all(MetageneTraits)]


def _without_empty_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[:, (table != "").any()]


def _terms(part: TraitTests, results: Results) -> dict[str, str]:
    """The leading term of each module or metagene that has one, by its name."""
    modules, metagenes = results.first(Modules), results.first(Metagenes)
    if isinstance(part, ModuleTraits) and modules:
        table = described(modules, modules.summary, modules.key_columns)
    else:
        assert metagenes
        table = described(metagenes, metagenes.summary, ["metagene"])
    pairs = zip(part.statistics.names, table["term"], strict=True)
    return {name: term for name, term in pairs if term}


def _labels(part: TraitTests, results: Results) -> dict[str, str]:
    return {
        name: f"{shorten(term, 30, placeholder='…')}  {name}"
        for name, term in _terms(part, results).items()
    }


def _sentence(part: TraitTests, row: "pd.Series[Any]", results: Results) -> str:
    name, trait = row[part.NOUN], row["trait"]
    term = _terms(part, results).get(name)
    subject = f"{part.NOUN.capitalize()} {name}" + f" (“{term}”)" * bool(term)
    if row["highest"]:
        relation = f"is highest where {trait} is {row['highest']}, and lowest for {row['lowest']}"
    else:
        direction = "rises" if row["effect"] > 0 else "falls"
        relation = f"{direction} with {trait} (correlation {row['effect']:.2f})"
    return f"{subject} {relation}."


ANALYSIS = TraitsAnalysis(traits)
