"""Whether random networks of the same size would have had such modules."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from coexa.engine.analyses.modules.api import ModulesLike, as_modules, network_data
from coexa.engine.analyses.modules.result import Modules
from coexa.engine.analyses.robustness.result import (
    MODELS,
    REAL,
    SHUFFLED,
    SWAPPED,
    Robustness,
    RobustnessParameters,
)
from coexa.engine.core.compute import Compute
from coexa.engine.core.edges import Edges
from coexa.engine.core.errors import optional_whole, require_choice, require_whole
from coexa.engine.methods.modules.detector import Detection
from coexa.engine.methods.modules.random_networks import Swaps, share_kept, shuffled, swapped
from coexa.engine.store.provenance import Inputs
from coexa.engine.store.result import Nothing, Output, cached

_BYTES_PER_EDGE = 200


def robustness(
    study: ModulesLike,
    *,
    name: str = "main",
    repeats: int | None = None,
    swaps: Swaps = RobustnessParameters.swaps,
    seed: int = RobustnessParameters.seed,
    force: bool = False,
    memory: int | str | None = None,
    workers: int | None = None,
) -> Robustness:
    """Compare the modules with those of the two null models of Atias et al. 2009.

    Shuffling the scores keeps the number of edges; swapping edges also keeps each gene's degree.
    Every random network is searched with the method and the options that found the real modules.
    It has no expression, so Leiden's clusters in it are not tested against shuffled data, and
    their stability is judged from two resamplings.

    Args:
        study: A study, its folder, or its `Network` or `Modules`.
        name: Which of the study's networks.
        repeats: How many random networks each model makes. By default 10 for MCODE, and 1 for
            Leiden, whose results on them hardly vary.
        swaps: "mixed" tries 10 swaps for each edge. "paper" makes 4 for each node, which leaves
            most edges of a dense network in place.
        seed: The same seed gives the same result, with any number of workers.
        force: Replace a comparison that was made with other options.
        memory: The memory to plan for, such as 2GB. By default what is free.
        workers: How many tasks run at once. By default one for each core.

    Returns:
        The number, size and clustering of the modules of each network.

    Example:
        print(coexa.robustness("study", repeats=20).summary)
    """
    require_choice("swaps", swaps, ("mixed", "paper"))
    repeats, seed = optional_whole("repeats", repeats, 1), require_whole("seed", seed, 0)
    compute = Compute.choose("cpu", memory, workers)
    found = as_modules(study, name, compute)
    parameters = RobustnessParameters(repeats or found.detector.RANDOM_NETWORKS, swaps, seed)
    return compare_with_random(found, parameters, compute, force=force)


def compare_with_random(
    found: Modules, parameters: RobustnessParameters, compute: Compute, *, force: bool = False
) -> Robustness:
    network = found.require_network("scores to shuffle")

    def compare(_: str) -> Output[Nothing]:
        edges = network_data(network).edges
        real = np.stack([edges.first, edges.second], axis=1)

        def search(run: tuple[str, int]) -> tuple[float, pd.DataFrame]:
            model, repeat = run
            if model == REAL:
                return 1.0, _real_shapes(found, edges)
            rng = np.random.default_rng([parameters.seed, MODELS.index(model), repeat])
            if model == SHUFFLED:
                ends = shuffled(len(edges.genes), len(real), rng)
            else:
                ends = swapped(real, parameters.swaps, rng)
            first, second = ends.astype(np.intp).T
            rewired = replace(edges, first=first, second=second)
            return share_kept(real, ends), found.detector.module_shapes(rewired, limited)

        repeats = range(1, parameters.repeats + 1)
        runs = [(REAL, 1), *((model, at) for model in (SWAPPED, SHUFFLED) for at in repeats)]
        limited = compute.within(_BYTES_PER_EDGE * len(real) + 1)
        searched = sorted(zip(runs, limited.map("Random networks", search, runs), strict=True))
        return Output(Nothing(), _tables(dict(searched), found))

    place, inputs = Robustness.place_for(found.name), Inputs.of(results=[found.reference])
    return cached(Robustness, found.store, place, parameters, inputs, compare, force=force)


def _real_shapes(found: Modules, edges: Edges) -> pd.DataFrame:
    summary, members = found.summary, found.membership()
    if "clustering" in summary:
        return summary.loc[:, :"clustering"]
    modules = np.split(members.indices.astype(np.intp), members.indptr[1:])[:-1]
    levels, labels = (summary[column].to_numpy() for column in found.key_columns)
    return Detection(modules, levels, labels).shapes(edges, found.level_column)


def _tables(
    searched: Mapping[tuple[str, int], tuple[float, pd.DataFrame]], found: Modules
) -> dict[str, pd.DataFrame]:
    each = pd.concat(
        {run: table for run, (_, table) in searched.items()}, names=["model", "repeat"]
    )
    column, rows = found.level_column, []
    for level in found.detector.levels_searched(each[column].tolist()):
        for (model, repeat), (kept, table) in searched.items():
            sizes, clustering = (table[table[column] == level][c] for c in ("genes", "clustering"))
            measures = (len(sizes), sizes.sum(), sizes.mean(), sizes.max(), clustering.mean())
            rows.append((level, model, repeat, *measures, kept))
    titles = f"{column} model repeat modules genes mean_size largest clustering edges_kept"
    return {
        "robustness": pd.DataFrame(rows, columns=titles.split()),
        "robustness_modules": each.reset_index(["model", "repeat"]).reset_index(drop=True),
    }
