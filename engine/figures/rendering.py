"""Turning figures into SVG and PNG files, in other processes. As a program, it is one of them.

Matplotlib holds the GIL, so threads would gain nothing. `multiprocessing` would either fork a
process that has threads, or run the user's script a second time.
"""

import gc
import io
import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple
from xml.etree.ElementTree import iterparse

import cloudpickle
import numpy as np

from coexa.engine.core.allocator import reusing_freed_memory
from coexa.engine.core.errors import CoexaError
from coexa.engine.figures.png import as_png

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PNG_DPI = 300
_RASTER_DPI = 160  # of the layers of an SVG that have too many parts to be vectors


class Rendered(NamedTuple):
    """A figure's files."""

    svg: bytes
    png: bytes

    @property
    def inches(self) -> tuple[float, float]:
        """Its width and height."""
        _, root = next(iterparse(io.BytesIO(self.svg), ["start"]))
        width, height = (float(points) / 72 for points in root.attrib["viewBox"].split()[2:])
        return width, height


def render(figure: "Figure") -> Rendered:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    figure.set_dpi(_PNG_DPI)  # now, so that text is measured once for the layout and the drawing
    canvas, svg = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()  # type: ignore[no-untyped-call]
    png = as_png(np.asarray(canvas.buffer_rgba()), _PNG_DPI)  # type: ignore[no-untyped-call]
    figure.set_layout_engine(None)  # or it would be laid out again, and drawn twice
    figure.savefig(svg, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    return Rendered(svg.getvalue(), png)


class Renderer:
    """Several threads may use it at once. Each takes a process that is idle."""

    def __init__(self, processes: "list[subprocess.Popen[bytes]]") -> None:
        self._idle: SimpleQueue[subprocess.Popen[bytes]] = SimpleQueue()
        self._drawing = Lock()  # matplotlib's settings are global
        for process in processes:
            self._idle.put(process)

    def render(self, draw: "Callable[[], Figure]") -> Rendered:
        from coexa.engine.figures.style import styled

        with self._drawing, styled():
            figure = cloudpickle.dumps(draw())
        process = self._idle.get()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(figure)
            process.stdin.flush()
            return Rendered(*pickle.load(process.stdout))
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise CoexaError(
                f"the process that draws the figures ended with code {process.wait()}. The "
                "results are saved, and `coexa.report` tries again"
            ) from error
        finally:
            self._idle.put(process)


@contextmanager
def renderer(processes: int) -> Iterator[Renderer]:
    """Its processes end with the block, or with this process."""
    with ExitStack() as stack:
        yield Renderer([stack.enter_context(_process()) for _ in range(processes)])


@contextmanager
def _process() -> "Iterator[subprocess.Popen[bytes]]":
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ
        | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"},
        start_new_session=True,  # Ctrl-C is for this process to report
    )
    try:
        yield process
    finally:
        process.kill()
        with suppress(OSError):  # from what it had not read yet
            process.communicate()


def main() -> None:
    """Pickled figures come on stdin until it ends, and their files leave on stdout."""
    from coexa.engine.figures.style import styled

    # The SVG keeps a letter that the font lacks, and the PNG shows a box.
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    # Each figure becomes garbage as a whole, and the libraries never do.
    gc.freeze()
    gc.disable()
    with (
        styled(),
        reusing_freed_memory(),
        suppress(EOFError, BrokenPipeError, pickle.UnpicklingError),
    ):
        while True:
            pickle.dump(tuple(render(pickle.load(sys.stdin.buffer))), sys.stdout.buffer)
            sys.stdout.buffer.flush()
            gc.collect()


if __name__ == "__main__":
    main()
