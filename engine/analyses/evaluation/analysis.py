"""The evaluation in `run` and on the command line. report.py has the rest."""

from collections.abc import Iterator

from coexa.engine.analyses.evaluation.api import evaluate, evaluated, networks_of
from coexa.engine.analyses.evaluation.report import EvaluationReport
from coexa.engine.analyses.evaluation.result import Evaluation, EvaluationParameters
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core.errors import TooLittleDataError
from coexa.engine.core.tsv import aligned


class EvaluationAnalysis(EvaluationReport):
    def steps(self) -> Iterator[Step]:
        yield Step("evaluation", self._run, after=("network", "second network"))

    def _run(self, context: RunContext) -> None:
        options = context.options
        if (given := options.annotation) is None:
            return
        with context.announcing("evaluation"):
            if context.results.network is None:
                raise TooLittleDataError("there is no network to evaluate")
            asked = EvaluationParameters(ontology=given.ontology_name, seed=options.seed)
            chosen = context.annotation_parameters(given, Evaluation, asked)
            if chosen and not chosen.genes_key:  # a run does not know a user's own genes
                networks = networks_of(context.store, chosen)
                evaluated(networks, given, chosen, context.compute(), options.force)

    def summary(self, result: Evaluation) -> Iterator[str]:
        terms, genes = result.statistics.terms, result.statistics.genes
        yield f"Mean AUROC over {terms:,} terms and {genes:,} annotated genes:"
        yield aligned(result.networks)
        yield result.recommendation
        yield f"By threshold and by term: {result.path_of('')}"


ANALYSIS = EvaluationAnalysis(evaluate)
