"""The modules in `run` and on the command line. report.py has the rest."""

from collections.abc import Iterator

import pandas as pd

from coexa.engine.analyses.modules.api import default_method, find_modules, modules
from coexa.engine.analyses.modules.report import ModulesReport
from coexa.engine.analyses.modules.result import ModuleParameters, Modules
from coexa.engine.analyses.network.result import ENTROPY, Network
from coexa.engine.analyses.running import RunContext, Step
from coexa.engine.core.errors import counted


class ModulesAnalysis(ModulesReport):
    def steps(self) -> Iterator[Step]:
        yield Step("modules", _detect_in_main, after=("network",))
        yield Step("entropy modules", _detect_in_entropy, after=("second network",))

    def summary(self, result: Modules) -> Iterator[str | pd.DataFrame]:
        if result.network is None and result.out is None:
            yield result.members
            return
        held = result.members.groupby(result.level_column)["gene"].nunique()
        for level, table in result.summary.groupby(result.level_column, sort=False):
            sizes, kinds = table["genes"], table.get("kind", pd.Series([""]))
            share = f", with {held[level]:,} of the {len(result.nodes):,} genes"
            yield (
                f"{result.level_column.capitalize()} {level}: {counted(len(table), 'module')} of "
                f"{sizes.min():,} to {sizes.max():,} genes"
                + f", {(kinds == 'stable').sum():,} stable" * bool(kinds.all())
                + share * ("kind" not in table)
            )
        file = result.out / "modules.tsv" if result.out else result.path_of("modules.tsv")
        yield f"Their genes: {file}"


def _detect_in_main(context: RunContext) -> None:
    network = context.results.first(Network)
    if network is None or not network.statistics.edges:
        context.skip("modules", "there is no network with an edge to search")
    else:
        _detect(context, network, "modules")


def _detect_in_entropy(context: RunContext) -> None:
    for network in Network.all_in(context.store, ENTROPY):
        if network.statistics.edges and not network.replaced_experiments():
            _detect(context, network, "entropy modules")


def _detect(context: RunContext, network: Network, step: str) -> None:
    with context.announcing(step):
        default = ModuleParameters.of(default_method(network))
        seed = {"seed": context.options.seed} if "seed" in default.options else {}
        asked = ModuleParameters.of(default.method, **seed)
        parameters = context.parameters(Modules, Modules.place_for(network.name), asked, default)
        find_modules(network, parameters, context.compute(), force=context.options.force)


ANALYSIS = ModulesAnalysis(modules)
