"""What the experiments say of given pairs, in float64."""

from collections.abc import Sequence

import numpy as np

from coexa.engine.network.blocks import Layout
from coexa.engine.network.sources import votes_of
from coexa.engine.network.sweeper import Sweeper
from coexa.kernels.pairs import Pairs, Panel, Support


def panel_of(k: int, layout: Layout, sweeper: Sweeper) -> Panel:
    """The layout's genes in its experiment `k` alone."""
    source = layout.sources[k]
    placed, rows = [source.placed(sweeper)], layout.rows[k, None]
    return sweeper.kernels(placed, rows, source.has_gaps, source.is_centred)


def support_of(
    pairs: Pairs, layout: Layout, weights: Sequence[float], sign: int, sweeper: Sweeper
) -> Support:
    """For pairs of the layout's genes. Each worker holds one experiment at a time."""

    def nothing() -> Support:
        return Support(np.zeros((len(pairs), 3), np.int32), np.zeros((len(pairs), 2)))

    def add(total: Support, part: Support) -> None:
        for sums, more in zip(total, part, strict=True):
            sums += more

    def summed(experiments: range) -> Support:
        total = nothing()
        for k in experiments:
            votes = votes_of([layout.sources[k]], [weights[k]], sign)
            add(total, panel_of(k, layout, sweeper).support(pairs, votes))
        return total

    workers, total = sweeper.compute.within(64 * len(pairs) + 1).workers, nothing()
    for part in sweeper.map(summed, [range(at, len(weights), workers) for at in range(workers)]):
        add(total, part)
    return total
