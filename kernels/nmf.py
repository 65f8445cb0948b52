"""What the NMF driver needs of a device.

A *stack* holds one factor of many fits: a float32 array with a row for each component, fit after
fit, and a column for each gene (W transposed) or sample (H). Columns are padded with zeros to a
multiple of `ALIGNMENT`. Arrays on either device have `shape`, `T` and `dot`.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from coexa.kernels.devices import Device

Array = Any
Multiplier = Callable[[Array], Array]  # from a stack to `stack @ matrix`
Solver = Literal["cd", "pg"]

ALIGNMENT = 64
WIDTHS = (16, 32, 48, 64, 96, 128, 256)
MAX_PASSES = 16
# The size of the stacks that keep each device busy.
BATCH_CELLS: dict[Device, int] = {"cpu": 2_500_000, "gpu": 60_000_000}
# A component whose squared length is below this has died, and its partner is left as it is.
NEGLIGIBLE = 1e-18


def width_for(rank: int) -> int:
    """Fits whose ranks have the same width can share a stack."""
    return next(width for width in WIDTHS if width >= rank)


class FitRows(NamedTuple):
    """Fit f has the rows `starts[f]:starts[f + 1]` (int32), and at most `width` of them.

    In those places, each row of `orders` (uint8) lists the fit's components in some order.
    """

    starts: Array
    orders: Array
    width: int


class SolverPasses(NamedTuple):
    """`number` passes over the components. Pass s of `cd` takes the order `first_order + s`."""

    solver: Solver
    number: int
    first_order: int = 0


class Backend(Protocol):
    def own_queue(self) -> AbstractContextManager[object]:
        """Lets this thread's work overlap other threads'. It has all ended on leaving."""

    def upload(self, values: NDArray[Any]) -> Array:
        """A C-ordered array on the device. It may share memory with `values`."""

    def download(self, values: Array) -> NDArray[Any]: ...

    def empty(self, rows: int, columns: int) -> Array: ...

    def copy_rows(self, source: Array, rows: NDArray[Any], target: Array, to: NDArray[Any]) -> None:
        """`target[to] = source[rows]`."""

    def multiplier(self, matrix: Array) -> Multiplier:
        """For a matrix that never changes, and that many stacks will be multiplied by."""

    def grams(self, stack: Array, fit_rows: FitRows) -> Array:
        """Fits x width x width: each fit's rows times their transpose, in the top left corner."""

    def nnls_update(
        self,
        stack: Array,
        targets: Array,
        grams: Array,
        fit_rows: FitRows,
        relaxation: Array,
        passes: SolverPasses,
    ) -> Array:
        """Lower x'Gx - 2b'x over x >= 0, in place, for each fit's each column x of `stack`.

        b is in `targets`, and G in `grams`. For over-relaxation, b first moves by b - Gx times
        the fit's `relaxation` (float32), which may overwrite `targets`.

        Returns fits x 2 in float64, summed over the columns as they were on entry: the squared
        projected gradient, in units that are free of each component's scale, and x'Gx - 2b'x.
        """
