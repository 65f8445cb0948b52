"""Drawing every figure that a study's results allow."""

import io
import re
import warnings
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from coexa.engine import progress
from coexa.engine.figures import enrichment, evaluation, metagenes, modules, network, ticks
from coexa.engine.figures.layout import Subgraphs
from coexa.engine.figures.png import as_png
from coexa.engine.figures.style import SETTINGS, Plate
from coexa.engine.results import Results

_RASTER_DPI = 200  # of the layers of an SVG that have too many parts to be vectors


class Drawing(NamedTuple):
    """A `Plate` with its figure as files. `inches` are its width and height."""

    name: str
    section: str
    title: str
    caption: str
    inches: tuple[float, float]
    svg: bytes
    png: bytes


def draw_all(
    results: Results, graphs: Subgraphs, chosen: Sequence[tuple[float, int]]
) -> list[Drawing]:
    """Whatever style the user has set for matplotlib is neither used nor changed."""
    areas = (
        network.plates(results),
        evaluation.plates(results),
        modules.plates(results, graphs, chosen),
        metagenes.plates(results),
        enrichment.plates(results),
    )
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # The SVG keeps a letter that the font lacks, and the PNG shows a box.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plates = list(chain(*areas))
        with progress.step("Drawing figures", len(plates)) as advance:
            drawings = []
            while plates:
                drawings.append(_draw(plates.pop(0)))
                advance(1)
    return drawings


def _draw(plate: Plate) -> Drawing:
    figure, svg = plate.figure, io.BytesIO()
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            ticks.freeze(axis)
    # Once for both files: saving would lay it out again, and draw it twice to do so.
    engine = figure.get_layout_engine()
    assert engine is not None
    engine.execute(figure)
    figure.set_layout_engine(None)
    assert isinstance(figure.canvas, FigureCanvasAgg)
    figure.canvas.draw()
    png = as_png(np.asarray(figure.canvas.buffer_rgba()), figure.dpi)
    figure.savefig(svg, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
    inches = (figure.get_figwidth(), figure.get_figheight())
    return Drawing(*plate[:4], inches, _shrunk(svg.getvalue()), png)


def _shrunk(svg: bytes) -> bytes:
    """Paths to a hundredth of a point, not a millionth. Text holds no "<", so it is not touched."""

    def rounded(path: re.Match[bytes]) -> bytes:
        short = b"".join(re.split(rb"(\.\d\d)\d+", path[0]))
        return short.replace(b" \n", b"").replace(b"M ", b"M").replace(b"L ", b"L")

    return re.sub(rb'<path d="[^"]{2000,}"', rounded, svg)
