"""One pass over all cells, as parallel tasks whose results are saved."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from coexa.engine.core.cells import Cells, Chunk, Counts
from coexa.engine.core.checkpoints import Checkpoints
from coexa.engine.core.compute import Compute
from coexa.engine.core.errors import CoexaError
from coexa.engine.core.keys import key_of
from coexa.engine.core.machine import one_blas_thread

_MOST_TASKS = 16
# The stored arrays, a few scaled copies, and the float64 and int64 that NumPy sums in.
_BYTES_PER_NONZERO = 48


class Part(NamedTuple):
    """What some cells give: `sums` are added over all chunks, and `rows` are stacked."""

    sums: tuple[NDArray[Any], ...] = ()
    rows: tuple[NDArray[Any], ...] = ()


@dataclass(frozen=True)
class Stream:
    """The keys of its checkpoints begin with `prefix`, which must change with the cells."""

    cells: Cells
    checkpoints: Checkpoints
    prefix: str
    compute: Compute

    def of(self, cells: Cells, change: object) -> "Stream":
        """Of other cells or counts, which that `change` has made."""
        return replace(self, cells=cells, prefix=f"{self.prefix}/{key_of(change)}")

    def over(self, label: str, function: Callable[[Counts, slice], Part], *inputs: object) -> Part:
        """`function` of each chunk and its cells' positions. `inputs` are what else it uses.

        The tasks, and so the order of addition, do not depend on the workers or the memory.
        """
        chunks, checkpoints = list(self.cells.chunks), self.checkpoints
        size, prefix = -(-len(chunks) // _MOST_TASKS), f"{self.prefix}/{key_of(label, *inputs)}"

        def task(own: list[Chunk]) -> Part:
            key, is_long = f"{prefix}-{own[0].start}", size > 1
            if is_long and checkpoints.has(key):
                names = checkpoints.attributes(key, list[list[str]])
                return Part(*(tuple(checkpoints.array(key, n) for n in each) for each in names))
            part = _joined(function(chunk.read(), chunk.rows) for chunk in own)
            if is_long:
                named = [
                    {f"{f}{at}": a for at, a in enumerate(p)} for f, p in part._asdict().items()
                ]
                checkpoints.save(key, named[0] | named[1], [list(each) for each in named])
            return part

        tasks = [chunks[at : at + size] for at in range(0, len(chunks), size)]
        with one_blas_thread():
            parts = self.compute.map(label, task, tasks, distributed=True, at_once=self._at_once())
        return _joined(parts)

    def _at_once(self) -> int:
        compute = self.compute.for_tasks
        needed = _BYTES_PER_NONZERO * max(chunk.nonzeros for chunk in self.cells.chunks) + 1
        if needed > compute.memory:
            raise CoexaError(
                f"a chunk of these cells needs {needed / 1e6:,.1f} MB of memory, and there are "
                f"{compute.memory / 1e6:,.1f} MB: raise `memory`"
            )
        return compute.within(needed).workers


def _joined(parts: Iterable[Part]) -> Part:
    sums: tuple[NDArray[Any], ...] = ()
    rows = []
    for part in parts:
        before = sums or tuple(np.zeros(each.shape) for each in part.sums)
        sums = tuple(total + more for total, more in zip(before, part.sums, strict=True))
        rows.append(part.rows)
    return Part(sums, tuple(np.concatenate(each) for each in zip(*rows, strict=True)))
