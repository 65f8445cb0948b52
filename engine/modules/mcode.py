"""MCODE (Bader and Hogue 2003), with the results of the Cytoscape app to the last bit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.compute import Compute, Item, Result
from coexa.engine.errors import CoexaError, require_choice, require_whole
from coexa.engine.modules.graph import Graph

Density = Literal["legacy", "current"]

_EDGES_A_TASK = 20_000


@dataclass(frozen=True)
class Settings:
    """MCODE's options. `cutoffs` fall; `fluff` is the density cutoff, or None for no fluff."""

    cutoffs: tuple[float, ...] = (0.2, 0.15, 0.1, 0.05)
    density: Density = "legacy"
    degree_cutoff: int = 2
    k_core: int = 3
    haircut: bool = True
    fluff: float | None = None
    max_depth: int = 100
    loops: bool = False

    def __post_init__(self) -> None:
        require_choice("density", self.density, ("legacy", "current"))
        if not self.cutoffs or not all(0 <= cutoff <= 1 for cutoff in self.cutoffs):
            raise CoexaError(f"cutoffs is {list(self.cutoffs)}; give one or more from 0 to 1")
        if self.fluff is not None and not 0 <= self.fluff <= 1:
            raise CoexaError(f"fluff is {self.fluff}; it is a density, from 0 to 1")
        for option, least in (("degree_cutoff", 2), ("k_core", 2), ("max_depth", 1)):
            require_whole(option, getattr(self, option), least)


@dataclass(frozen=True)
class Level:
    """The clusters at one cutoff, best first. Cluster c is `members[bounds[c]:bounds[c + 1]]`.

    `inside` is the graph of the edges within clusters, on positions in `members`.
    """

    cutoff: float
    seeds: NDArray[np.int32]
    members: NDArray[np.int32]
    bounds: NDArray[np.int64]
    inside: Graph

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.bounds)

    @property
    def numbers(self) -> NDArray[np.int64]:
        """Each member's cluster, counted from 1."""
        return np.repeat(np.arange(1, len(self.seeds) + 1), self.sizes)

    def edges(self, settings: Settings) -> NDArray[np.int64]:
        loops = np.add.reduceat(self.inside.has_loop * settings.loops, self.bounds[:-1], dtype=int)
        return np.asarray(np.diff(self.inside.starts[self.bounds]) // 2 + loops)

    def scores(self, settings: Settings) -> NDArray[np.float64]:
        return _density(self.edges(settings), self.sizes, settings) * self.sizes

    def table(self, settings: Settings) -> pd.DataFrame:
        """`clustering` is the mean of the members' clustering coefficients within the cluster."""
        degrees = self.inside.degrees
        coefficients = self.inside.triangles() / np.maximum(degrees * (degrees - 1) // 2, 1)
        columns = {
            "cutoff": np.full(len(self.seeds), self.cutoff),
            "module": np.arange(1, len(self.seeds) + 1),
            "genes": self.sizes,
            "edges": self.edges(settings),
            "score": self.scores(settings),
            "clustering": np.add.reduceat(coefficients, self.bounds[:-1]) / self.sizes,
        }
        return pd.DataFrame(columns)


def mcode(
    graph: Graph, settings: Settings, compute: Compute | None = None
) -> tuple[NDArray[np.float64], list[Level]]:
    """The node scores, and the clusters at each cutoff. With no `compute`, in this thread."""
    scores = _node_scores(graph, settings, compute)
    by_score = np.argsort(-scores, kind="stable")
    is_fluff = np.zeros(len(scores), bool)
    if settings.fluff is not None:
        is_fluff = neighbourhood_densities(graph, settings) > settings.fluff

    def level(cutoff: float) -> Level:
        from coexa.kernels.cpu.clusters import grow

        options = (float(cutoff), int(settings.k_core), settings.haircut, int(settings.max_depth))
        seeds, members = grow(graph.starts, graph.neighbours, scores, by_score, is_fluff, *options)
        as_found = np.cumsum(np.diff(seeds, prepend=-1) != 0) - 1
        unranked = _level(graph, cutoff, seeds, members, as_found)
        ranks = np.argsort(np.argsort(-unranked.scores(settings), kind="stable"))
        return _level(graph, cutoff, seeds, members, ranks[as_found])

    return scores, _each(compute, "Growing modules", level, settings.cutoffs)


def neighbourhood_densities(graph: Graph, settings: Settings) -> NDArray[np.float64]:
    degrees = graph.degrees
    loops = graph.has_loop + graph.sum_by_node(graph.has_loop[graph.neighbours])
    edges = graph.triangles() + degrees + loops * settings.loops
    return np.where(degrees < 2, degrees, _density(edges, degrees + 1, settings))


def _node_scores(graph: Graph, settings: Settings, compute: Compute | None) -> NDArray[np.float64]:
    from coexa.kernels.cpu.cores import neighbourhood_cores

    by_degree = np.argsort(-graph.degrees, kind="stable")
    label = np.argsort(by_degree)
    rows, has_loop = graph.bit_rows(label), graph.has_loop[by_degree]
    cores = np.zeros((len(label), 4), np.int64)
    # Every task takes nodes of all degrees, so that they are equally long.
    tasks = min(1 + len(graph.neighbours) // _EDGES_A_TASK, 16 * compute.workers) if compute else 1

    def score(task: int) -> None:
        neighbourhood_cores(rows, has_loop, task, tasks, cores)

    _each(compute, "Scoring genes", score, range(tasks))
    k, nodes, edges, loops = cores[label].T
    scores = _density(edges + loops * settings.loops, nodes, settings) * k
    return np.where(graph.degrees >= settings.degree_cutoff, scores, 0.0)


def _density(edges: NDArray[Any], nodes: NDArray[Any], settings: Settings) -> NDArray[np.float64]:
    if settings.density == "legacy":
        possible = nodes * nodes
    else:
        possible = nodes * (nodes + 1 if settings.loops else nodes - 1) // 2
    return np.asarray(edges / np.maximum(possible, 1))


def _level(
    graph: Graph,
    cutoff: float,
    seeds: NDArray[np.int32],
    members: NDArray[np.int32],
    cluster: NDArray[np.intp],
) -> Level:
    order = np.lexsort((members, cluster))
    bounds = np.append(0, np.cumsum(np.bincount(cluster)))
    members = members[order]
    return Level(cutoff, seeds[order][bounds[:-1]], members, bounds, graph.induced(members, bounds))


def _each(
    compute: Compute | None, label: str, function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    return compute.map(label, function, items) if compute else [function(item) for item in items]
