"""Metagenes in `run` and on the command line. report.py has the rest."""

from collections.abc import Iterable, Iterator

import pandas as pd

from coexa.engine.analyses.metagenes.api import cached_metagenes, metagenes
from coexa.engine.analyses.metagenes.report import MetagenesReport
from coexa.engine.analyses.metagenes.result import Metagenes, Parameters
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core.tsv import aligned


class MetagenesAnalysis(MetagenesReport):
    def steps(self) -> Iterator[Step]:
        yield Step("metagenes", self._run, after=(), on_device=True)

    def _run(self, context: RunContext) -> None:
        options = context.options
        default = Parameters(prepare="cells" if context.store.cells else "default")
        asked = Parameters(
            options.ranks,
            options.rank or "auto",
            options.restarts,
            prepare=default.prepare,
            seed=options.seed,
        )
        with context.announcing("metagenes"):
            parameters = context.parameters(Metagenes, Metagenes.place_for(), asked, default)
            compute = context.compute(on_device=True)
            cached_metagenes(context.store, parameters, compute, force=options.force)

    def summary(self, result: Metagenes) -> Iterable[str | pd.DataFrame]:
        summary, last = result.summary, "top_series"
        if result.is_of_cells:
            last = "top_symbols" if "top_symbols" in summary else "top_genes"
        yield aligned(summary.filter(["metagene", "members", "stability", "usage", last]))
        yield (
            f"Rank {result.rank}, with relative error {result.statistics.error:.4f}: "
            f"{result.path_of('metagenes.tsv').parent}"
        )


ANALYSIS = MetagenesAnalysis(metagenes)
