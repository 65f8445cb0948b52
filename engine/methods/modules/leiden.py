"""Modules at three levels, from Leiden clustering (Traag, Waltman and van Eck 2019).

Level 1 is one broad partition of the genes. Level 2 has the clusters of any resolution that stand
apart from the network, and level 3 those of them that lie within a module of level 2. Every module
must be more concordant than shuffled genes can be, beyond what its parent explains.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from coexa.engine.core.compute import ONE_THREAD, Compute
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.methods.modules import gene_sets, resolutions
from coexa.engine.methods.modules.concordance import (
    ALPHA,
    UnitProfiles,
    adjusted_p,
    differs_from,
)
from coexa.engine.methods.modules.detector import MIN_SIZE
from coexa.engine.methods.modules.gene_sets import Sets
from coexa.engine.methods.modules.membership import (
    KME_TO_STAY,
    KME_TO_STAY_IF_TIGHT,
    above,
    followers,
    refined,
    trimmed,
)
from coexa.engine.methods.modules.resolutions import REPEATS, Clustering, Repeat

SAME_FROM_JACCARD = 0.7
MIN_STABILITY = 0.2  # of a broad module
_BROAD_SIZE = 40  # from this size, a cluster needs a parent that holds half of its genes


@dataclass(frozen=True, eq=False)
class Module:
    """`genes` are rows of the network. `p_adjusted` is NaN if there was no expression."""

    genes: NDArray[np.integer]
    stability: float
    p_adjusted: float = np.nan
    parent: "Module | None" = None

    @property
    def level(self) -> int:
        return self.parent.level + 1 if self.parent else 1


def leiden_modules(
    scores: csr_array[np.float32],
    profiles: UnitProfiles | None,
    *,
    resolution: float = 1.0,
    min_size: int = MIN_SIZE,
    seed: int = 0,
    resamplings: int = REPEATS,
    compute: Compute = ONE_THREAD,
) -> list[Module]:
    """The modules by level, and the largest first. They do not depend on `compute`.

    Args:
        scores: Genes x genes, symmetric, from 0 (no edge) to 1, with no loops.
        profiles: The same genes' expression. Without it, no member or module is tested.
        resamplings: How many random samples of the edges are clustered, from 2 to `REPEATS`.
    """
    if not scores.nnz:
        return []
    # Squared, a mutual-rank score is 1 / rank.
    weights = scores.power(2)
    weights.eliminate_zeros()  # those too small to square
    clustering = Clustering(weights, resolution)
    *of_repeats, rng = np.random.default_rng(seed).spawn(REPEATS + 1)
    numbers = np.linspace(0, REPEATS, resamplings, endpoint=False, dtype=int).tolist()
    with one_blas_thread():

        def cluster(number: int | None) -> tuple[Repeat | None, Sets]:
            """A resampling, or the whole network; and the broad modules that grow from it."""
            repeat = None if number is None else clustering.repeat(number, of_repeats[number])
            broad = repeat.broad if repeat else clustering.broad(rng)
            return repeat, refined(profiles, broad, min_size) if profiles else broad

        found = compute.map("Clustering", cluster, [*numbers, None])
        *again, partition = (broad for _, broad in found)
        broad = _stable_modules(partition, again, compute)
        tight = _tight_clusters([repeat for repeat, _ in found if repeat], profiles, compute)
        tree = _Tree(scores.shape[0], profiles, min_size)
        for module in with_missed(broad, tight, scores.shape[0]):
            tree.add(module)
        for module in tight:
            tree.add_under_parent(module)
    return sorted(tree.modules, key=lambda module: (module.level, -len(module.genes)))


def _stable_modules(modules: Sets, again: Sequence[Sets], compute: Compute) -> list[Module]:
    return [
        Module(gene_sets.members(modules, row), stability)
        for row, stability in enumerate(resolutions.stability(modules, again, compute))
        if stability >= MIN_STABILITY
    ]


def _tight_clusters(
    repeats: Sequence[Repeat], profiles: UnitProfiles | None, compute: Compute
) -> list[Module]:
    """The largest first. Of clusters that are nearly the same, only the best."""
    clusters, stabilities = resolutions.outstanding(repeats, compute)
    if profiles:
        # The test of significance reads every gene, so near-duplicates are dropped before it.
        clusters = above(profiles, clusters, KME_TO_STAY_IF_TIGHT)
        rows = gene_sets.distinct(clusters, SAME_FROM_JACCARD)
        clusters, stabilities = (
            trimmed(profiles, clusters[rows], KME_TO_STAY_IF_TIGHT, compute),
            stabilities[rows],
        )
    best = [
        Module(genes, stabilities[row])
        for row in gene_sets.distinct(clusters, SAME_FROM_JACCARD)
        if len(genes := gene_sets.members(clusters, row)) >= MIN_SIZE
    ]
    return sorted(best, key=lambda cluster: -len(cluster.genes))


def with_missed(broad: Sequence[Module], tight: Sequence[Module], gene_count: int) -> list[Module]:
    """A tight cluster that would have no fitting parent becomes a broad module, with its genes."""
    modules, labels = list(broad), np.full(gene_count, -1)
    for label, module in enumerate(broad):
        labels[module.genes] = label
    for cluster in tight:
        own, size = labels[cluster.genes], len(cluster.genes)
        shared = np.bincount(own[own >= 0], minlength=len(modules))
        is_larger = np.bincount(labels[labels >= 0], minlength=len(modules)) > size
        needed = size / 2 if size >= _BROAD_SIZE else 1
        is_repeat = shared[len(broad) :].sum() > size / 2
        if not (is_repeat or np.any(is_larger & (shared >= needed))):
            labels[cluster.genes[own < len(broad)]] = len(modules)
            modules.append(cluster)
    return [replace(each, genes=np.flatnonzero(labels == at)) for at, each in enumerate(modules)]


class _Tree:
    """The modules so far, and which of them hold each gene."""

    def __init__(self, gene_count: int, profiles: UnitProfiles | None, min_size: int) -> None:
        self.profiles, self.min_size = profiles, min_size
        self.modules: list[Module] = []
        self._holders: list[list[Module]] = [[] for _ in range(gene_count)]

    def add(self, module: Module) -> None:
        """Without the genes that do not follow it; unless it is too small or not significant."""
        if profiles := self.profiles:
            min_kme = KME_TO_STAY_IF_TIGHT if module.parent else KME_TO_STAY
            genes = followers(profiles, module.genes, min_kme)
            if len(genes) < self.min_size or (p := adjusted_p(profiles, genes)) > ALPHA:
                return
            if module.parent and not differs_from(profiles, genes, module.parent.genes):
                return
            module = replace(module, genes=genes, p_adjusted=p)
        elif len(module.genes) < self.min_size:
            return
        self.modules.append(module)
        for gene in module.genes:
            self._holders[gene].append(module)

    def add_under_parent(self, cluster: Module) -> None:
        """That is the module of level 2 with most of its genes, or else the best of level 1.

        A parent is larger than its child.
        """
        size = len(cluster.genes)
        shared = Counter(module for gene in cluster.genes for module in self._holders[gene])
        if any(
            n / (size + len(other.genes) - n) >= SAME_FROM_JACCARD for other, n in shared.items()
        ):
            return
        parents = [
            other
            for other, n in shared.most_common()
            if len(other.genes) > size and (other.level == 1 or (other.level == 2 and n > size / 2))
        ]
        if parents:
            self.add(replace(cluster, parent=max(parents, key=lambda other: other.level)))
