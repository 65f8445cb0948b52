"""The network in `run` and on the command line. report.py has the rest."""

from collections.abc import Iterator

from coexa.engine.analyses.network.api import cached_network, network
from coexa.engine.analyses.network.report import NetworkReport
from coexa.engine.analyses.network.result import ENTROPY, MUTUAL_RANK, Network, NetworkParameters
from coexa.engine.analyses.results import MAIN
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.methods.network.scores import SCORES

_EXPERIMENTS_FOR_ENTROPY = 3  # with fewer, its score takes next to no different values


class NetworkAnalysis(NetworkReport):
    def steps(self) -> Iterator[Step]:
        yield Step("network", _build_main, after=(), on_device=True)
        yield Step("second network", _build_second, after=("network",), on_device=True)

    def summary(self, result: Network) -> Iterator[str]:
        statistics, experiments = result.statistics, result.experiments.dropna(subset="weight")
        if experiments["weight"].nunique() > 1:
            heaviest = experiments.nlargest(3, "weight")
            shares = zip(heaviest["experiment"], heaviest["weight_share"], strict=True)
            yield "Most weight: " + ", ".join(f"{name} {share:.0%}" for name, share in shares)

        yield (
            f"{statistics.edges:,} edges among {statistics.nodes:,} genes, scoring above "
            f"{statistics.min_score:.4g} and in at least {statistics.min_experiments} of "
            f"{len(experiments)} experiments: {result.path_of('edges.tsv')}"
        )


def _build_main(context: RunContext) -> None:
    with context.announcing("network"):
        _build(context, MAIN, context.options.score, context.options.min_score)


def _build_second(context: RunContext) -> None:
    """Beside the main network, the other of mutual rank and the paper's score."""
    main = context.results.first(Network)
    if main is None or main.replaced_experiments():
        return
    other = ENTROPY if main.parameters.score == MUTUAL_RANK else MUTUAL_RANK
    least = context.options.min_samples or SCORES[other].min_samples
    large = sum(len(own.samples) >= least for own in context.store.experiments)
    is_saved = context.store.key_at(Network.place_for(other)) is not None
    if other == MUTUAL_RANK or is_saved or large >= _EXPERIMENTS_FOR_ENTROPY:
        with context.announcing(f"{other} network"):
            _build(context, other, other)


def _build(context: RunContext, name: str, score: str, min_score: float | None = None) -> None:
    asked = NetworkParameters.of(score, min_score, context.options.min_samples)
    default = NetworkParameters(min_samples=SCORES[asked.score].min_samples)
    parameters = context.parameters(Network, Network.place_for(name), asked, default)
    compute = context.compute(on_device=True)
    cached_network(context.store, parameters, name, compute, force=context.options.force)


ANALYSIS = NetworkAnalysis(network)
