"""Leiden clustering as a module detector, with broad modules and tighter ones within them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd

from coexa.engine.core.compute import Compute
from coexa.engine.core.edges import Edges
from coexa.engine.core.errors import CoexaError, require_whole
from coexa.engine.methods.modules.detector import MIN_SIZE, Detection, ModuleDetector, NetworkData

# The rest is imported where it is used, so that reading saved modules does not load SciPy.
if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from coexa.engine.methods.modules.leiden import Module

# Random networks are slow to cluster, and more resamplings hardly change what is found in them.
_RESAMPLINGS_IF_RANDOM = 2


@dataclass(frozen=True)
class Leiden(ModuleDetector):
    """A module is named after its parent: Mod3.2 is the second largest under Mod3."""

    REFERENCES: ClassVar = (
        "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: guaranteeing "
        "well-connected communities. Scientific Reports 9:5233.",
    )
    RANDOM_NETWORKS: ClassVar = 1
    RANDOM_NETWORKS_TEXT: ClassVar = (
        "A random network has no expression, so its clusters were not tested for concordance. "
        f"Their stability was judged from {_RESAMPLINGS_IF_RANDOM} samples of the edges."
    )

    resolution: float = 1.0
    min_size: int = MIN_SIZE
    seed: int = 0

    def __post_init__(self) -> None:
        if not 0 < self.resolution < np.inf:
            raise CoexaError(f"`resolution` is {self.resolution}; it must be above 0")
        object.__setattr__(self, "resolution", float(self.resolution))
        object.__setattr__(self, "min_size", require_whole("min_size", self.min_size, MIN_SIZE))
        object.__setattr__(self, "seed", require_whole("seed", self.seed, 0))

    def detect(self, network: NetworkData, compute: Compute) -> Detection:
        from coexa.engine.methods.modules.concordance import UnitProfiles
        from coexa.engine.methods.modules.eigengenes import Profiles
        from coexa.engine.methods.modules.independent_samples import independent_samples
        from coexa.engine.methods.modules.leiden import leiden_modules

        experiments, profiles = [], None
        if network.experiments and len(network.edges.first):
            experiments = compute.map(None, independent_samples, network.experiments)
            profiles = UnitProfiles.of(Profiles.read(experiments, network.rows, compute))
        found = leiden_modules(
            _positive_scores(network.edges),
            profiles,
            resolution=self.resolution,
            min_size=self.min_size,
            seed=self.seed,
            compute=compute,
        )
        names = _names(found)
        columns = {
            "parent": np.array([names[m.parent] if m.parent else "" for m in names], str),
            "stability": np.round([module.stability for module in names], 3),
        }
        if network.experiments:
            columns["p_adjusted"] = np.array([module.p_adjusted for module in names])
        return replace(
            _detection(names),
            module_columns=columns,
            tables={"module_links": _links(names)},
            experiments=experiments,
        )

    def module_shapes(self, edges: Edges, compute: Compute) -> pd.DataFrame:
        from coexa.engine.methods.modules.leiden import leiden_modules

        found = leiden_modules(
            _positive_scores(edges),
            None,
            resamplings=_RESAMPLINGS_IF_RANDOM,
            compute=compute,
            **asdict(self),
        )
        return _detection(_names(found)).shapes(edges, self.LEVEL_COLUMN)

    def methods_text(self) -> str:
        from coexa.engine.methods.modules import concordance, membership, resolutions

        resolution = self.resolution * resolutions.BROAD_RESOLUTION
        return (
            "with the Leiden algorithm (Traag et al. 2019; constant Potts model, seed "
            f"{self.seed}) on the squared scores of the positively correlated edges. Level 1 is "
            f"the partition at {resolution:g} times the network's density, after merging "
            f"modules whose mean profiles correlated above {membership.MERGE_ABOVE} and "
            "reassigning genes by module membership (kME); a tight cluster that none of these held "
            "was added to it. Levels 2 and 3 are those clusters, of "
            "any finer resolution, that stood out by the share of their edge weight that they "
            "kept inside, their size and their stability: the mean Jaccard index with the closest "
            f"cluster when {resolutions.EDGES_SAMPLED:.0%} of the edges were sampled, in "
            f"{resolutions.REPEATS} repeats. Genes with a kME under {membership.KME_TO_STAY} were "
            f"removed from level 1, and under {membership.KME_TO_STAY_IF_TIGHT} from the others, "
            "as were those whose kME was not significant among all genes (FDR 0.05). "
            f"A module was kept if it had at least {self.min_size} genes and their "
            "concordance was significant against values shuffled within experiments (p ≤ "
            f"{concordance.ALPHA}, Bonferroni-corrected for all gene sets of its size); and below "
            "level 1, if it stayed so among its parent's genes once the parent's profile was "
            "regressed out. For these steps, near-identical replicates were averaged and outlying "
            "samples were left out."
        )

    def advice_if_none(self, network: NetworkData) -> str:
        if not network.experiments:
            return f"no cluster has {self.min_size} genes"
        return (
            f"no structure was found, as no {self.min_size} or more genes agree better than genes "
            "with shuffled values do. The data may be noise, or have too few samples"
        )


def _positive_scores(edges: Edges) -> "csr_array[np.float32]":
    """The members of a module rise together, so an edge of opposed genes does not count."""
    from scipy.sparse import csr_array

    counts = (edges.weights > 0) & (edges.first != edges.second)
    edges = edges.subset(counts if edges.r is None else counts & (edges.r > 0))
    ends = edges.first.astype(np.int32), edges.second.astype(np.int32)
    # In a user's list, an infinite score such as -log(0) counts as the largest.
    scores = np.minimum(
        edges.weights / (edges.weights[edges.weights < np.inf].max(initial=0) or 1), 1
    )
    one_way = csr_array((scores.astype(np.float32), ends), (len(edges.genes),) * 2)
    return csr_array(one_way + one_way.T)


def _names(found: "Sequence[Module]") -> "dict[Module, str]":
    """Level by level, and within a level by parent. `found` has the largest first."""
    numbers: dict[Module, tuple[int, ...]] = {}
    children: Counter[Module | None] = Counter()
    for module in found:
        children[module.parent] += 1
        numbers[module] = (
            *(numbers[module.parent] if module.parent else ()),
            children[module.parent],
        )
    in_order = sorted(found, key=lambda module: (module.level, numbers[module]))
    return {module: "Mod" + ".".join(map(str, numbers[module])) for module in in_order}


def _detection(names: "dict[Module, str]") -> Detection:
    return Detection(
        [module.genes.astype(np.intp) for module in names],
        levels=np.array([module.level for module in names], np.int64),
        labels=np.array(list(names.values()), str),
    )


def _links(names: "dict[Module, str]") -> pd.DataFrame:
    rows = []
    for child, name in names.items():
        if parent := child.parent:
            shared = len(np.intersect1d(child.genes, parent.genes))
            share = round(shared / len(child.genes), 6)
            rows.append((parent.level, names[parent], child.level, name, shared, share))
    types = {
        "level": int,
        "module": str,
        "child_level": int,
        "child_module": str,
        "shared": int,
        "share_of_child": float,
    }
    return pd.DataFrame(rows, columns=list(types)).astype(types)
