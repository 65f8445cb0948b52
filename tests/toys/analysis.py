"""A new analysis, in one file."""

from dataclasses import dataclass

import pandas as pd

from coexa.engine.analyses.analysis import (
    Analysis,
    Export,
    Finding,
    Paragraph,
    ReportFigure,
    ReportTable,
)
from coexa.engine.analyses.running import Step
from coexa.engine.core import messages
from coexa.engine.core.files import PathLike
from coexa.engine.io.importing.study_like import as_store
from coexa.engine.store.provenance import Inputs
from coexa.engine.store.result import Nothing, Output, Result, cached


@dataclass(frozen=True)
class Parameters:
    top: int = 3


class Spread(Result[Parameters, Nothing]):
    KIND, FOLDER, FUNCTION = "spread", "spread", "spread"
    PARAMETERS, STATISTICS = Parameters, Nothing

    def plot(self):
        from coexa.engine.figures import style

        with style.styled():
            figure = style.new_figure(2)
            figure.subplots().bar("gene", "sd", data=self.table("spread"))
        return figure


def spread(study: PathLike, *, top: int = Parameters.top, force: bool = False) -> Spread:
    """Find the genes that vary most.

    Args:
        study: The study.
        top: How many genes to list.
        force: Replace a result that was made with other options.
    """
    return _cached(as_store(study), Parameters(top), force)


def _cached(store, parameters, force):
    def compute(_):
        messages.warn("Spread was measured in the first experiment only")
        first = store.experiments[0]
        sd = first.log_values().std(axis=1)
        table = pd.DataFrame({"gene": store.genes[first.rows()], "sd": sd})
        return Output(Nothing(), {"spread": table.nlargest(parameters.top, "sd")})

    inputs = Inputs.of(store.experiments)
    return cached(Spread, store, Spread.place_for(), parameters, inputs, compute, force=force)


class SpreadAnalysis(Analysis[Spread]):
    def steps(self):
        yield Step("spread", self._run)

    def _run(self, context):
        with context.announcing("spread"):
            parameters = context.parameters(Spread, Spread.place_for(), Parameters())
            _cached(context.store, parameters, context.options.force)

    def findings(self, results):
        for found in results.all(Spread):
            best = found.table("spread")["gene"][0]
            yield Finding("spread", "Variable genes", f"The gene that varies most is {best}.")

    def methods(self, results):
        for found in results.all(Spread):
            yield Paragraph(f"The {found.parameters.top} most variable genes were listed.")

    def figures(self, results):
        for found in results.all(Spread):
            yield ReportFigure("spread", "spread", "Variation", "Each bar is a gene.", found.plot)

    def tables(self, results):
        for found in results.all(Spread):
            yield ReportTable("spread", "The most variable genes", found.table("spread"))

    def exports(self, results):
        for found in results.all(Spread):
            yield Export("json", "spread.json", found.table("spread").to_json)


ANALYSIS = SpreadAnalysis(spread)
