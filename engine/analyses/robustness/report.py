"""The comparison with random networks in the report."""

from collections.abc import Iterator

import pandas as pd

from coexa.engine.analyses.analysis import Analysis, Finding, Paragraph, ReportFigure, showing
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.results import Results
from coexa.engine.analyses.robustness.result import REAL, SWAPPED, Robustness
from coexa.engine.core.errors import counted

_CLEARLY_TIGHTER = 1.5


class RobustnessReport(Analysis[Robustness]):
    def findings(self, results: Results) -> Iterator[Finding]:
        for result in _with_modules(results):
            table = result.networks
            broadest = table[table.iloc[:, 0] == table.iloc[0, 0]]
            clustering = broadest.groupby("model")["clustering"].mean()
            real, random = clustering[REAL], clustering[SWAPPED]
            detail = (
                "Random networks in which each gene keeps its number of partners have no modules."
            )
            if pd.notna(random):
                detail = (
                    f"Within a module, {real:.0%} of the pairs of a gene's partners are partners "
                    f"themselves (the clustering coefficient). In random networks in which each "
                    f"gene keeps its number of partners, {random:.0%} are."
                )
            is_weak = bool(pd.isna(real) or real < _CLEARLY_TIGHTER * random)
            headline = "Modules like random ones" if is_weak else "Tighter than random"
            yield Finding("modules", headline, detail, is_weak)

    def methods(self, results: Results) -> Iterator[Paragraph]:
        for result in results.all(Robustness):
            chosen = result.parameters
            swaps = (
                "as many as in Atias et al. 2009" if chosen.swaps == "paper" else "until well mixed"
            )
            notes = [each.detector.RANDOM_NETWORKS_TEXT for each in results.all(Modules)]
            text = (
                f"The modules were compared with those of {counted(chosen.repeats, 'network')} "
                f"with shuffled scores, and of {chosen.repeats:,} with degree-preserving edge "
                f"swaps ({swaps}; seed {chosen.seed})."
            )
            yield Paragraph(" ".join([text, *notes]).strip())

    def figures(self, results: Results) -> Iterator[ReportFigure]:
        for result in _with_modules(results):
            caption = (
                "(a) The broadest modules of the real network, and of "
                f"{counted(result.parameters.repeats, 'random network')} of each kind. The "
                "clustering coefficient is the share of the pairs of a gene's partners that are "
                "partners themselves. Swapping edges keeps each gene's number of partners, and "
                "shuffling scores keeps only the number of edges. (b) The number of modules in a "
                "network, as the mean and standard deviation."
            )
            title = "Real against random modules"
            figure = ReportFigure("random-modules", "modules", title, caption, result.plot)
            yield from showing([figure], result)


def _with_modules(results: Results) -> list[Robustness]:
    return [each for each in results.all(Robustness) if (each.modules["model"] == REAL).any()]
