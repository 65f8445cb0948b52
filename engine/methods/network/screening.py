"""Finding each experiment's independent samples, and which experiments can inform a network."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from coexa.engine.core import messages
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import some_of
from coexa.engine.methods.network.experiments import FilteredExperiment
from coexa.engine.methods.network.independence import (
    REPLICATE_R,
    SampleStructure,
    lacks_coexpression,
)

LEAST_INDEPENDENT = 3  # over two samples, every correlation is 1 or -1
_BYTES_PER_VALUE = 32

METHODS_TEXT = (
    f"Samples correlated at r ≥ {REPLICATE_R} over standardised genes were averaged as replicates, "
    "and any lone outlying sample, or experiment with next to no co-expression, was set aside."
)


def with_structures(
    experiments: Sequence[FilteredExperiment], compute: Compute
) -> list[FilteredExperiment]:
    def examined(own: FilteredExperiment) -> SampleStructure:
        return SampleStructure.of(own.block.detected_values()[own.expressed])

    largest = max(_BYTES_PER_VALUE * own.block.gene_count * own.samples for own in experiments)
    found = compute.within(largest).map("Comparing samples", examined, experiments)
    return [replace(e, structure=own) for e, own in zip(experiments, found, strict=True)]


def informative(experiments: Sequence[FilteredExperiment]) -> list[FilteredExperiment]:
    """Those that can show co-expression, with messages about what is merged or left out."""
    _explain_samples(experiments)
    large = [e for e in experiments if e.structure.count >= LEAST_INDEPENDENT]
    if small := [e.name for e in experiments if e.structure.count < LEAST_INDEPENDENT]:
        reason = f"with fewer than {LEAST_INDEPENDENT} independent samples"
        messages.warn(f"Left out, {reason}: {some_of(small, 12)}")
    if not large:
        return []
    lacks = lacks_coexpression([experiment.structure for experiment in large])
    if noise := [experiment.name for experiment in compress(large, lacks)]:
        reason = "as its genes vary independently, like those of replicates of one condition"
        messages.warn(f"Left out, {reason}: {some_of(noise, 12)}")
    return list(compress(large, ~lacks))


def _explain_samples(experiments: Sequence[FilteredExperiment]) -> None:
    averaged, outliers = [], []
    for experiment in experiments:
        name, structure = experiment.name, experiment.structure
        outlying = np.flatnonzero(structure.groups < 0)
        outliers += [f"{experiment.block.samples[at]} ({name})" for at in outlying]
        if structure.count < (others := experiment.samples - len(outlying)):
            averaged.append(f"{name} ({others} into {structure.count})")
    if averaged:
        messages.info(f"Near-identical samples count as one: {some_of(averaged, 12)}")
    if outliers:
        messages.warn(f"Outlying samples do not count towards edges: {some_of(outliers, 12)}")
