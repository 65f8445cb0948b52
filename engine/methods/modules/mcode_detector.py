"""MCODE as a module detector, at several cutoffs at once, as Atias et al. 2009 used it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.core.compute import Compute
from coexa.engine.core.edges import Edges
from coexa.engine.methods.modules.detector import Detection, ModuleDetector, NetworkData
from coexa.engine.methods.modules.graph import Graph
from coexa.engine.methods.modules.levels import kinds, relate
from coexa.engine.methods.modules.mcode import Clusters, McodeParameters, mcode

# Above this many edges, clusters are counted at only every fifth score threshold.
_SMALL_NETWORK = 250_000


@dataclass(frozen=True)
class Mcode(McodeParameters, ModuleDetector):
    """Each cutoff is a level, whose modules are numbered from 1. A hub has the most edges."""

    REFERENCES: ClassVar = (
        "Bader GD, Hogue CWV (2003). An automated method for finding molecular complexes in large "
        "protein interaction networks. BMC Bioinformatics 4:2.",
    )
    LEVEL_COLUMN: ClassVar = "cutoff"
    KME_COLUMN: ClassVar = "eigengene_r"
    RANKS_MEMBERS: ClassVar = True
    POOLS_VARIANCE: ClassVar = False

    def detect(self, network: NetworkData, compute: Compute) -> Detection:
        edges = network.edges
        graph = Graph.of(len(edges.genes), edges.first, edges.second, edges.weights)
        scores, levels = mcode(graph, self, compute)
        if cut := [f"{level.cutoff:g}" for level in levels if level.is_cut_short]:
            messages.warn(
                f"MCODE's search stopped at `max_depth={self.max_depth}` before a module was whole "
                f"(cutoff {', '.join(cut)}), so one group of genes may be split into several "
                f"modules. `max_depth={len(edges.genes)}` lifts the limit"
            )
        summary = pd.concat(compute.map("Describing modules", self._summary, levels))
        members = pd.concat(_ranked_members(level, scores) for level in levels)
        modules = np.split(members.pop("node").to_numpy(), np.cumsum(summary["genes"].to_numpy()))[
            :-1
        ]
        links, stability = relate(levels)
        summary["seed"] = edges.genes[np.concatenate([level.seeds for level in levels])]
        summary["hub"] = edges.genes[np.array([nodes[0] for nodes in modules], np.intp)]
        summary["stability"], summary["kind"] = stability, kinds(stability)
        tables = {"module_links": links}
        if (thresholds := network.thresholds) is not None:
            clusters = self._count_clusters(thresholds["edges"], edges, levels[0], compute)
            tables["thresholds"] = thresholds.assign(clusters=clusters)
        return Detection(
            modules,
            levels=summary.pop("cutoff").to_numpy(),
            labels=summary.pop("module").to_numpy(),
            module_columns={name: summary[name].to_numpy() for name in summary.columns},
            member_columns={name: members[name].to_numpy() for name in members.columns},
            node_columns={"node_score": scores},
            tables=tables,
        )

    def methods_text(self) -> str:
        cutoffs = ", ".join(f"{cutoff:g}" for cutoff in self.cutoffs)
        possible = "its nodes squared" if self.density == "legacy" else "its possible edges"
        text = (
            f"with MCODE (Bader and Hogue 2003) at node score cutoffs of {cutoffs}, with a degree "
            f"cutoff of {self.degree_cutoff} and a maximum depth of {self.max_depth}. A graph's "
            f"density was its edges{', loops included,' * self.loops} over {possible}, and a "
            f"cluster had to contain a {self.k_core}-core."
        )
        if self.haircut:
            text += " Genes with a single edge within a cluster were removed from it."
        if self.fluff is not None:
            text += f" Adjacent genes whose neighbourhood had a density over {self.fluff:g} joined."
        return text

    def module_name(self, level: float, label: object) -> str:
        return f"{level:.12g}-{label}"

    def levels_searched(self, found: Sequence[float]) -> Sequence[float]:
        return self.cutoffs

    def advice_if_none(self, network: NetworkData) -> str:
        is_of_study = network.thresholds is not None
        more = "build it with a lower `min_score`" if is_of_study else "give more edges"
        # A core of 2 takes a ring of three edges or more.
        could_loosen = self.k_core > 2 and len(network.edges.first) >= 3
        return "try `k_core=2`, or " * could_loosen + more

    def module_shapes(self, edges: Edges, compute: Compute) -> pd.DataFrame:
        _, levels = mcode(Graph.of(len(edges.genes), edges.first, edges.second), self, compute)
        return pd.concat(map(self._summary, levels), ignore_index=True)

    def _summary(self, level: Clusters) -> pd.DataFrame:
        columns = {
            "cutoff": np.full(len(level.seeds), level.cutoff),
            "module": np.arange(1, len(level.seeds) + 1),
            "genes": level.subgraphs.sizes,
            "edges": level.subgraphs.edge_counts(with_loops=self.loops),
            "score": level.scores,
            "clustering": level.subgraphs.clustering(),
        }
        return pd.DataFrame(columns)

    def _count_clusters(
        self, edge_counts: "pd.Series[int]", edges: Edges, own: Clusters, compute: Compute
    ) -> "pd.Series[int]":
        """At each score threshold. A higher one's network is the top of this one."""
        first_cutoff = replace(self, cutoffs=self.cutoffs[:1])
        wanted = edge_counts[(edge_counts <= _SMALL_NETWORK) | (edge_counts.index % 5 == 0)]
        smaller = sorted({int(n) for n in wanted if n < len(edges.first)}, reverse=True)

        def count(strongest: int) -> int:
            graph = Graph.of(len(edges.genes), edges.first[:strongest], edges.second[:strongest])
            return len(mcode(graph, first_cutoff)[1][0].seeds)

        clusters = dict(zip(smaller, compute.map("Higher thresholds", count, smaller), strict=True))
        clusters[len(edges.first)] = len(own.seeds)
        return edge_counts.map(clusters).astype("Int64")


def _ranked_members(level: Clusters, scores: NDArray[np.float64]) -> pd.DataFrame:
    """Within each cluster, by degree, then by strength, and then by node score."""
    within = level.subgraphs
    columns = {
        "cluster": within.owners,
        "degree": within.inside.degrees,
        "strength": within.inside.sum_by_node(within.inside.weights).round(6),
        "node_score": scores[within.members],
    }
    table = pd.DataFrame({"node": within.members, **columns})
    return table.sort_values(list(columns), ascending=[True, False, False, False]).drop(
        columns="cluster"
    )
