"""The experiments of a network: their expressed genes, their BH cutoffs, and their evidence."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core.checkpoints import Checkpoints
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError
from coexa.engine.core.expression import Block
from coexa.engine.core.keys import key_of
from coexa.engine.methods.network.bh_cutoff import BhCutoff, bh_cutoff
from coexa.engine.methods.network.correlations import Correlation, Filter, is_centred, transformed
from coexa.engine.methods.network.independence import SampleStructure
from coexa.kernels.backends import gene_block_class
from coexa.kernels.pairs import (
    DeviceArray,
    Floats,
    GeneBlock,
    Pairs,
    ScoreRule,
    Support,
)

BYTES_PER_VALUE = 8 + 8 + 4  # as read, in a gene block, and standardised
_CUTOFF_VERSION = 1
_WORKING_BYTES_PER_VALUE = 160  # of an experiment while its values are transformed, and to spare
_PAIRS_PER_TASK = 1 << 17

T = TypeVar("T")


@dataclass(frozen=True)
class FilteredExperiment:
    """`expressed` marks the genes that pass the filter, and `incomplete` those of them with gaps.

    `cutoff` and `critical_r`, the smallest significant |r| by the number of shared samples, are
    filled in by `with_cutoffs`, and `structure` by `with_structures`.
    """

    block: Block
    correlation: Correlation
    filter: Filter
    expressed: NDArray[np.bool_]
    incomplete: NDArray[np.bool_]
    cutoff: BhCutoff = field(default=BhCutoff(0, 0))
    critical_r: Floats = field(default_factory=lambda: np.empty(0))
    device_copy: DeviceArray | None = None
    structure: SampleStructure = field(default=SampleStructure(np.empty(0, int), np.empty(0), 0, 1))

    @staticmethod
    def of(block: Block, correlation: Correlation, filter: Filter) -> "FilteredExperiment":
        flags = block.gene_flags()
        expressed = flags.expressed if filter == "auto" else flags.has_values
        return FilteredExperiment(block, correlation, filter, expressed, expressed & flags.has_gaps)

    @property
    def name(self) -> str:
        return self.block.name

    @property
    def samples(self) -> int:
        return len(self.block.samples)

    @property
    def has_gaps(self) -> bool:
        return bool(self.block.missing_count and self.incomplete.any())

    @property
    def is_centred(self) -> bool:
        return is_centred(self.correlation)

    def values(self) -> Floats:
        return transformed(self.block.detected_values(), self.correlation)

    def on_device(self, compute: Compute) -> DeviceArray:
        if self.device_copy is not None:
            return self.device_copy
        return gene_block_class(compute.device).to_device(self.values())


def with_cutoffs(
    experiments: Sequence[FilteredExperiment],
    saved: Checkpoints,
    compute: Compute,
    *,
    keep_on_device: bool = False,
) -> list[FilteredExperiment]:
    """Test all pairs in each experiment, unless any network has done so for the same values.

    With `keep_on_device`, values that had to be read stay on the device, if all of them fit.
    """
    sizes = [e.block.gene_count * e.samples * BYTES_PER_VALUE for e in experiments]
    compute = compute.on_device
    compute.require_device_memory(max(sizes))
    keeps = keep_on_device and not compute.cluster and sum(sizes) <= compute.memory // 2
    if max(sizes) > compute.for_tasks.memory:
        largest = experiments[sizes.index(max(sizes))]
        raise CoexaError(
            f"{largest.name} alone needs {max(sizes) / 1e6:,.1f} MB, and "
            f"there are {compute.for_tasks.memory / 1e6:,.1f}: raise `memory`"
        )

    def tested(own: FilteredExperiment) -> FilteredExperiment:
        digest = key_of(_CUTOFF_VERSION, own.block.values_key, own.correlation, own.filter)
        if saved.has(key := f"calibrations/{digest}"):
            cutoff = saved.attributes(key, BhCutoff)
        else:
            values = own.on_device(compute)
            cutoff = bh_cutoff(values, own.expressed, own.incomplete, own.is_centred, compute)
            saved.save(key, {}, cutoff)
            own = replace(own, device_copy=values if keeps else None)
        return replace(own, cutoff=cutoff, critical_r=cutoff.critical_r(own.samples))

    label = "Testing correlations"
    return compute.within(2 * max(sizes)).map(label, tested, experiments, distributed=True)


def pooled_r(r_sums: Floats) -> Floats:
    """From `Support.r_sums`: the mean r, weighted by n - 1, or NaN if no experiment gives one.

    It is rounded, so that the order of the sums cannot decide a tie.
    """
    with np.errstate(invalid="ignore"):
        return np.asarray((r_sums[..., 0] / r_sums[..., 1]).round(6))


def score_rule(
    experiments: Sequence[FilteredExperiment], weights: Sequence[float], sign: int
) -> ScoreRule:
    tables = [experiment.critical_r for experiment in experiments]
    return ScoreRule(np.concatenate(tables), np.array(weights, np.float64), sign)


@dataclass(frozen=True)
class GeneRows:
    """Some genes, and where each experiment has them. Pairs name genes by their place here."""

    experiments: Sequence[FilteredExperiment]
    genes: NDArray[np.int32]  # positions in the index of genes
    rows: NDArray[np.int32]  # experiments x genes: the row there, or -1 if it is not expressed

    @staticmethod
    def of(
        experiments: Sequence[FilteredExperiment], all_genes: int, min_experiments: int = 0
    ) -> "GeneRows":
        """The genes that are expressed in at least `min_experiments`, in the index's order."""
        rows = np.full((len(experiments), all_genes), -1, np.int32)
        positions: dict[str, NDArray[np.int32]] = {}
        for own, experiment in zip(rows, experiments, strict=True):
            block, expressed = experiment.block, np.flatnonzero(experiment.expressed)
            if block.rows_key not in positions:
                positions[block.rows_key] = block.rows()
            own[positions[block.rows_key].take(expressed)] = expressed
        genes = np.flatnonzero(np.count_nonzero(rows >= 0, axis=0) >= min_experiments)
        return GeneRows(experiments, genes.astype(np.int32), rows.take(genes, axis=1))

    @cached_property
    def samples(self) -> int:
        return sum(experiment.samples for experiment in self.experiments)

    def ordered(self, order: NDArray[np.intp]) -> "GeneRows":
        return GeneRows(self.experiments, self.genes[order], self.rows.take(order, axis=1))

    def complete_genes_first(self) -> "GeneRows":
        """So that more tiles have no gaps, and take the cheaper way through the kernels."""
        gaps = np.zeros(len(self.genes), np.int32)
        for own, experiment in zip(self.rows, self.experiments, strict=True):
            if experiment.has_gaps:
                gaps += (own >= 0) & experiment.incomplete.take(own)
        return self.ordered(np.argsort(gaps, kind="stable"))

    def values_in(self, k: int) -> tuple[Floats, NDArray[np.bool_]]:
        """The genes' log values in experiment `k`, NaN if it lacks them, and which it expresses."""
        block = self.experiments[k].block
        places = pd.Index(block.rows()).get_indexer(pd.Index(self.genes))
        values = block.detected_values().take(places, axis=0)
        values[places < 0] = np.nan
        return values, self.rows[k] >= 0

    def each_experiment(self, function: Callable[[int], T], compute: Compute) -> Iterator[T]:
        """`function` of each one's number, in order, with only a few in memory at a time."""
        sizes = [each.block.gene_count * each.samples for each in self.experiments]
        compute = compute.within(_WORKING_BYTES_PER_VALUE * max(sizes, default=0) + 1)
        numbers = range(len(sizes))
        for start in numbers[:: compute.workers]:
            yield from compute.map(None, function, numbers[start : start + compute.workers])

    def gene_block(self, k: int, compute: Compute) -> GeneBlock:
        """The genes in experiment `k` alone."""
        own = self.experiments[k]
        return gene_block_class(compute.device)(
            [own.on_device(compute)], self.rows[k, None], own.has_gaps, own.is_centred
        )

    def support(
        self, pairs: Pairs, weights: Sequence[float], sign: int, compute: Compute
    ) -> Support:
        """Over all experiments, in float64, and with one experiment in memory at a time."""
        total = Support.zeros(len(pairs))

        def add(block: GeneBlock, rule: ScoreRule, part: slice) -> None:
            found = block.support(pairs[part], rule)
            total.experiments[part] += found.experiments
            total.weights[part] += found.weights
            total.r_sums[part] += found.r_sums

        for k, weight in enumerate(weights if len(pairs) else ()):
            rule = score_rule([self.experiments[k]], [weight], sign)
            compute.map(None, partial(add, self.gene_block(k, compute), rule), parts_of(pairs))
        return total


def parts_of(pairs: Pairs) -> list[slice]:
    """For one task each."""
    return [slice(at, at + _PAIRS_PER_TASK) for at in range(0, len(pairs), _PAIRS_PER_TASK)]
