"""Which genes belong to a module, by their kME: their correlation with its profile.

The steps are those that follow the tree cut in WGCNA (Langfelder and Horvath 2008): drop the genes
that do not follow their module, merge modules that cannot be told apart, and reassign genes.
"""

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core.compute import ONE_THREAD, Compute
from coexa.engine.methods.modules import gene_sets
from coexa.engine.methods.modules.concordance import (
    ALPHA,
    UnitProfiles,
    Vectors,
    adjusted_p,
    least_significant_kme,
    unit_rows,
)
from coexa.engine.methods.modules.eigengenes import first_component
from coexa.engine.methods.modules.gene_sets import Sets

KME_TO_STAY, KME_TO_JOIN = 0.4, 0.5
# A member of a tight cluster has its close partners there too, so less is asked of its kME.
KME_TO_STAY_IF_TIGHT = 0.3
KME_GAIN_TO_MOVE = 0.2
MERGE_ABOVE = 0.85
_ROUNDS = 3
_MODULES_AT_ONCE, _BYTES_PER_KME = 64, 20


def above(profiles: UnitProfiles, clusters: Sets, min_kme: float) -> Sets:
    """Each with just the genes that have `min_kme` with its mean profile."""
    each = (gene_sets.members(clusters, row) for row in range(clusters.shape[0]))
    kept = [genes[profiles.values[genes] @ profiles.mean_of(genes) >= min_kme] for genes in each]
    return gene_sets.from_lists(kept, clusters.shape[1])


def trimmed(
    profiles: UnitProfiles, clusters: Sets, min_kme: float, compute: Compute = ONE_THREAD
) -> Sets:
    """As `above`, but the kME must also be significant."""

    def stays(batch: Sets) -> NDArray[np.bool_]:
        kme, significant = _kme(profiles, batch)
        rows = np.repeat(np.arange(len(kme)), gene_sets.sizes(batch))
        return np.asarray(kme[rows, batch.indices] >= np.maximum(significant, min_kme)[rows])

    compute = compute.within(_BYTES_PER_KME * _MODULES_AT_ONCE * clusters.shape[1])
    for _ in range(2):  # the profile is sharper without the genes that were dropped
        kept = [np.zeros(0, bool), *compute.map(None, stays, _batches(clusters))]
        clusters = clusters.copy()
        clusters.data *= np.concatenate(kept)
        clusters.eliminate_zeros()
    return clusters


def followers(
    profiles: UnitProfiles, genes: NDArray[np.integer], min_kme: float
) -> NDArray[np.integer]:
    """Those that have `min_kme` with their own eigengene."""
    while len(genes):
        values = profiles.values[genes]
        kme = values @ first_component(values)
        follows = kme * np.copysign(1, kme.sum()) >= min_kme
        if follows.all():
            break
        genes = genes[follows]
    return genes


def refined(profiles: UnitProfiles, clusters: Sets, min_size: int) -> Sets:
    """Modules that do not overlap, grown from the significant ones of clusters that do not."""
    labels = gene_sets.to_labels(trimmed(profiles, clusters, KME_TO_STAY))
    modules = _significant(profiles, _merged(profiles, gene_sets.from_labels(labels)), min_size)
    for _ in range(_ROUNDS):
        modules = _reassigned(profiles, modules)
    return modules


def _batches(modules: Sets) -> list[Sets]:
    starts = range(0, modules.shape[0], _MODULES_AT_ONCE)
    return [modules[start : start + _MODULES_AT_ONCE] for start in starts]


def _kme(profiles: UnitProfiles, modules: Sets) -> tuple[Vectors, Vectors]:
    """Every gene's kME with these modules, and their least significant kME."""
    means = unit_rows(modules @ profiles.values)
    kme = means @ profiles.values.T
    return kme, least_significant_kme(profiles, means, kme)


def _significant(profiles: UnitProfiles, modules: Sets, min_size: int) -> Sets:
    each = (gene_sets.members(modules, row) for row in range(modules.shape[0]))
    passes = [len(genes) >= min_size and adjusted_p(profiles, genes) <= ALPHA for genes in each]
    return modules[np.flatnonzero(passes)]


def _merged(profiles: UnitProfiles, modules: Sets) -> Sets:
    """Join modules that are each other's closest, until none are close."""
    while modules.shape[0] > 1:
        means, rows = unit_rows(modules @ profiles.values), np.arange(modules.shape[0])
        r = means @ means.T
        r[rows, rows] = -1
        closest = r.argmax(axis=1)
        merges = (closest[closest] == rows) & (r[rows, closest] > MERGE_ABOVE)
        if not merges.any():
            break
        into = np.append(np.where(merges, np.minimum(rows, closest), rows), -1)
        modules = gene_sets.from_labels(into[gene_sets.to_labels(modules)])
    return modules


def _reassigned(profiles: UnitProfiles, modules: Sets) -> Sets:
    """The network knows more than kME does, so a gene moves only for a clear gain."""
    labels, first = np.full(modules.shape[1], -1), 0
    best_merit = np.zeros(len(labels), np.float32)
    for batch in _batches(modules):
        kme, significant = _kme(profiles, batch)
        is_own = batch.toarray() > 0
        needed = np.maximum(np.where(is_own, KME_TO_STAY, KME_TO_JOIN), significant[:, None])
        merit = (kme + np.float32(KME_GAIN_TO_MOVE) * is_own) * (kme >= needed)
        is_better = merit.max(axis=0) > best_merit
        labels[is_better] = first + merit.argmax(axis=0)[is_better]
        best_merit, first = np.maximum(best_merit, merit.max(axis=0)), first + len(kme)
    return gene_sets.from_labels(labels)
