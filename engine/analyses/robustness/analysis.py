"""The comparison with random networks in `run` and on the command line. report.py has the rest."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.robustness.api import compare_with_random, robustness
from coexa.engine.analyses.robustness.report import RobustnessReport
from coexa.engine.analyses.robustness.result import Robustness, RobustnessParameters
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core import messages


class RobustnessAnalysis(RobustnessReport):
    def steps(self) -> Iterator[Step]:
        yield Step("robustness", self._run, after=("modules",))

    def _run(self, context: RunContext) -> None:
        found = context.results.first(Modules)
        if found is None or found.summary.empty:
            return
        with context.announcing("robustness"):
            default = RobustnessParameters(found.detector.RANDOM_NETWORKS)
            asked = replace(default, seed=context.options.seed)
            place = Robustness.place_for(found.name)
            parameters = context.parameters(Robustness, place, asked, default)
            compare_with_random(found, parameters, context.compute(), force=context.options.force)

    def summary(self, result: Robustness) -> Iterator[pd.DataFrame]:
        yield result.summary
        # A message, so that what is printed is just the table.
        messages.show(messages.Message(f"Each repeat: {result.path_of('robustness.tsv')}"))


ANALYSIS = RobustnessAnalysis(robustness)
