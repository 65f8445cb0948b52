"""Module preservation (Langfelder, Luo, Oldham and Horvath 2011, PLoS Comput Biol 7:e1001057).

Within a module, r_ij is the correlation of two genes, a_ij = |r_ij|^6 their adjacency, kIM_i the
sum of a gene's adjacencies, and kME_i its correlation with the eigengene. Each is taken in the
reference data, and (primed) in the test data.

    density:       mean(kME'^2),  |mean(sign(kME) kME')|,  mean(sign(r) r'),  mean(a')
    connectivity:  cor(kIM, kIM'),  |cor(kME, kME')|,  cor(r, r')
    Z = (observed - mean) / SD, over permutations of the genes of the test data
    Z_summary = (median Z of density + median Z of connectivity) / 2

These are the defaults of WGCNA's modulePreservation.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core.compute import Compute
from coexa.engine.core.machine import one_blas_thread
from coexa.engine.core.statistics import ratio

Floats = NDArray[np.float32]

DENSITY = ["variance_explained", "mean_kme", "mean_r", "mean_adjacency"]
CONNECTIVITY = ["cor_kim", "cor_kme", "cor_r"]
STATISTICS = DENSITY + CONNECTIVITY
# A larger module is represented by a random sample of its genes, as in WGCNA.
MOST_GENES = 1000
FEWEST_GENES = 3
Z_STRONG, Z_MODERATE = 10, 2
GRADES = ("strong", "moderate", "none")

_VALUES_PER_TASK = 1 << 23
_STRIP = 128
_LANCZOS_STEPS = 12


@dataclass(frozen=True)
class _Networks:
    """Sets of equally many genes, one a row. `r` lists the lower triangle, row by row."""

    r: Floats
    r_spread: NDArray[np.float64]  # the root of the sum of squares about the mean
    kim: Floats
    kme: Floats


@dataclass(frozen=True)
class _Reference:
    """What the statistics need of `_Networks` in the reference data: signs, and unit deviations."""

    r_sign: Floats
    kme_sign: Floats
    r: Floats
    kim: Floats
    kme: Floats

    @staticmethod
    def of(networks: _Networks) -> "_Reference":
        deviations = map(_unit_deviations, (networks.r, networks.kim, networks.kme))
        return _Reference(np.sign(networks.r), np.sign(networks.kme), *deviations)


def preservation(
    modules: Sequence[NDArray[np.intp]],
    reference: Floats,
    test: Floats,
    permutations: int,
    seed: int,
    compute: Compute,
) -> pd.DataFrame:
    """A row for each module, with the `STATISTICS`, their Z scores, and the three summary Zs.

    `reference` and `test` are genes x samples, whose rows have mean 0 and length 1. `modules` list
    rows of both; `test` may have further genes to draw from. A module of under three gets NaN.
    """
    rng = np.random.default_rng([seed, 1])
    sampled = [rng.choice(m, MOST_GENES, False) if len(m) > MOST_GENES else m for m in modules]
    counts = np.array([len(genes) for genes in sampled], int)
    sizes = np.unique(counts[counts >= FEWEST_GENES]).tolist()
    observed, z = np.full((2, len(modules), len(STATISTICS)), np.nan)

    def observe(size: int) -> _Reference:
        genes = np.array([sampled[at] for at in np.flatnonzero(counts == size)])
        own = _Reference.of(next(_nested_networks(reference[genes], [size])))
        tested = next(_nested_networks(test[genes], [size]))
        observed[counts == size] = _statistics(own, tested, np.vecdot)
        return own

    def permute(rounds: range) -> NDArray[np.float64]:
        """The sums of each statistic's distance from the observed, and of its square."""
        streams = (np.random.default_rng([seed, 2, at]) for at in rounds)
        genes = np.array([stream.choice(len(test), sizes[-1], False) for stream in streams])
        sums = np.zeros((2, *observed.shape))
        for size, own, random in zip(
            sizes, references, _nested_networks(test[genes], sizes), strict=True
        ):
            excess = observed[counts == size, None] - _statistics(own, random, _each_with_each)
            sums[:, counts == size] = excess.sum(axis=1), np.square(excess).sum(axis=1)
        return sums

    if sizes:
        batch = max(1, _VALUES_PER_TASK // (sizes[-1] * (sizes[-1] // 2 + test.shape[1])))
        batch = min(batch, -(-permutations // 2))
        batches = [range(permutations)[at : at + batch] for at in range(0, permutations, batch)]
        with one_blas_thread():
            references = compute.map("Preservation", observe, sizes)
            mean, squares = np.sum(compute.map("Permutations", permute, batches), 0) / permutations
        variance = np.maximum(squares - mean**2, 0) * permutations / max(permutations - 1, 1)
        z = ratio(mean, np.sqrt(variance))
    scores = pd.DataFrame(z, columns=STATISTICS)
    density, connectivity = (scores[group].median(axis=1) for group in (DENSITY, CONNECTIVITY))
    summaries = pd.DataFrame({"z_density": density, "z_connectivity": connectivity})
    summaries.insert(0, "z_summary", summaries.mean(axis=1))
    return summaries.join([pd.DataFrame(observed, columns=STATISTICS), scores.add_prefix("z_")])


def median_rank(table: pd.DataFrame, levels: "pd.Series[Any]") -> "pd.Series[float]":
    """The median of each module's ranks, within its level, by the statistics. The best has 1."""
    return table[STATISTICS].groupby(levels).rank(ascending=False).median(axis=1)


def grade(z_summary: "pd.Series[float]") -> NDArray[np.str_]:
    """The evidence of preservation, by the paper's thresholds. It is "" for an untested module."""
    reached = [z_summary > Z_STRONG, z_summary > Z_MODERATE, z_summary.notna()]
    return np.select(reached, GRADES, "")


def _each_with_each(first: Floats, second: Floats) -> Floats:
    """Unlike `np.inner`, this does not copy rows that lie apart."""
    return first @ second.T


def _statistics(
    reference: _Reference, test: _Networks, product: Callable[[Floats, Floats], Any]
) -> NDArray[np.float64]:
    """Along the last axis. `product` pairs the sets row by row, or each with each."""
    genes, pairs = test.kme.shape[1], test.r.shape[1]
    columns = np.broadcast_arrays(
        np.square(test.kme).mean(axis=1),
        abs(product(reference.kme_sign, test.kme)) / genes,
        product(reference.r_sign, test.r) / pairs,
        test.kim.sum(axis=1) / (2 * pairs),
        product(reference.kim, _unit_deviations(test.kim)),
        abs(product(reference.kme, _unit_deviations(test.kme))),
        ratio(product(reference.r, test.r), test.r_spread),
    )
    return np.stack(columns, axis=-1, dtype=np.float64)


def _nested_networks(profiles: Floats, sizes: Sequence[int]) -> Iterator[_Networks]:
    """Of the first so many genes of sets x genes x samples, for each of the ascending `sizes`.

    Each size adds only its new pairs, so one permutation serves modules of all sizes.
    """
    sets, genes, _ = profiles.shape
    r = np.empty((sets, genes * (genes - 1) // 2), np.float32)
    kim, (total, squares) = np.zeros((sets, genes), np.float32), np.zeros((2, sets))
    done = pairs = 0
    for size in sizes:
        for start in range(done, size, _STRIP):
            stop = min(start + _STRIP, size)
            strip = profiles[:, start:stop] @ profiles[:, :stop].mT
            strip[:, :, start:] *= np.tri(stop - start, k=-1, dtype=np.float32)
            for gene in range(start, stop):
                r[:, pairs : pairs + gene] = strip[:, gene - start, :gene]
                pairs += gene
            total += np.einsum("sij->si", strip).sum(axis=1, dtype=np.float64)
            squared = np.square(strip, out=strip)
            squares += np.einsum("sij->si", squared).sum(axis=1, dtype=np.float64)
            adjacency = np.square(squared)
            adjacency *= squared
            kim[:, start:stop] += np.einsum("sij->si", adjacency)
            kim[:, :stop] += np.einsum("sij->sj", adjacency)
        done, spread = size, np.sqrt(np.maximum(squares - total**2 / pairs, 0))
        yield _Networks(r[:, :pairs], spread, kim[:, :size], _kme(profiles[:, :size]))


def _kme(profiles: Floats) -> Floats:
    """Each gene's correlation with the first principal component of its set, up to the set's sign.

    Lanczos's method takes all sets in step, which is many times quicker than an SVD of each.
    It is approximate where two components nearly tie, but alike for real and random sets.
    """
    sets, genes, samples = profiles.shape
    steps = min(_LANCZOS_STEPS, genes, samples)
    basis = np.zeros((sets, steps, samples), np.float32)
    images = np.empty((sets, steps, genes), np.float32)
    # Any mixture of the genes will do, as long as it is not at right angles to the component.
    mixture = np.cos(np.arange(genes, dtype=np.float32))[None, None]
    for step in range(steps):
        vector, earlier = mixture @ profiles, basis[:, :step]
        before = np.vecdot(vector, vector)
        for _ in range(2):  # once leaves too much rounding error
            vector -= vector @ earlier.mT @ earlier
        after = np.vecdot(vector, vector)
        # Only rounding is left once the basis spans the genes.
        basis[:, step] = vector[:, 0] / np.sqrt(np.where(after > 1e-10 * before, after, np.inf))
        images[:, step] = (profiles @ basis[:, step, :, None])[:, :, 0]
        mixture = images[:, step, None]
    weights = np.linalg.eigh(images @ images.mT)[1][:, None, :, -1]
    return np.asarray((weights @ images)[:, 0])


def _unit_deviations(values: Floats) -> Floats:
    """Rows of mean 0 and length 1, whose dot products are correlations. NaN for a constant row."""
    deviations = values - values.mean(axis=1, keepdims=True)
    # kIM can be so small that its square would vanish in float32.
    lengths = np.sqrt(np.einsum("ij,ij->i", deviations, deviations, dtype=np.float64))
    return np.asarray(deviations * ratio(1, lengths[:, None]).astype(np.float32))
