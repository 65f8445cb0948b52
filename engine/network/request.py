"""What a score is asked for, and what it answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from coexa.engine.errors import CoexaError, require_choice
from coexa.engine.network.sources import Filter, Source
from coexa.engine.network.sweeper import Sweeper
from coexa.engine.store.study import Study
from coexa.kernels.pairs import Floats

TIE = 1e-12  # a score this close to a threshold does not exceed it
EDGES_PER_GENE = 10
_BYTES_PER_EDGE = 120  # at the peak, while edges are sorted and saved


@dataclass(frozen=True)
class Options:
    """The options that decide a network; `coexa.network` describes them."""

    min_score: float | None
    min_experiments: int | None
    max_edges: int | None
    min_samples: int
    filter: Filter

    def __post_init__(self) -> None:
        require_choice("filter", self.filter, ("auto", "none"))
        if self.min_score is not None and not 0 <= self.min_score < 1:
            raise CoexaError(f"min_score is {self.min_score}; it must be from 0 to just under 1")
        for option in ("min_experiments", "max_edges", "min_samples"):
            value = getattr(self, option)
            if value is not None and value < 1:
                raise CoexaError(f"{option} is {value}; it must be at least 1")

    def min_held(self, experiments: int) -> int:
        """By default the paper's 20 of 43, rounded up."""
        return self.min_experiments or max(1, -(-20 * experiments // 43))

    def edge_limit(self, genes: int) -> int | None:
        if self.max_edges is None and self.min_score is None:
            return EDGES_PER_GENE * genes
        return self.max_edges


@dataclass(frozen=True)
class Request:
    """`folder` is where tasks may save their results; `notes` are (log level, text) for users."""

    study: Study
    sources: Sequence[Source]
    options: Options
    sweeper: Sweeper
    folder: str
    notes: list[tuple[int, str]] = field(default_factory=list)

    def require_room_for(self, edges: float) -> None:
        memory = self.sweeper.compute.memory
        if edges * _BYTES_PER_EDGE > memory:
            raise CoexaError(
                f"the network would have about {edges:,.0f} edges, too many for "
                f"{memory / 1e9:.3g} GB of memory: raise --min-score, lower --max-edges, use more "
                "experiments, or raise --memory"
            )


@dataclass(frozen=True)
class Built:
    """A network before it is sorted and saved. Genes are positions in the study."""

    analysed: NDArray[np.int32]
    edges: NDArray[np.int32]  # (edges, 5): two genes; experiments holding both, positive, negative
    scores: Floats
    min_score: float
    min_experiments: int
    weights: dict[str, float]  # of the experiments that took part
    thresholds: dict[str, list[Any]]
    distribution: dict[str, list[Any]]


def threshold_for(scores: Floats, limit: int) -> float:
    """The lowest threshold that at most `limit` of these scores exceed, and some do.

    There must be more scores than that. If over `limit` tie for the top, it lets those through.
    """
    threshold = float(np.partition(scores, -limit - 1)[-limit - 1])
    return threshold if scores.max() > threshold + TIE else float(scores.max()) - 1e-9
