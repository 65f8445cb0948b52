"""A figure as SVG and PNG. As a program, it is the painter's process."""

import gc
import io
import pickle
import re
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from coexa.engine.figures import ticks
from coexa.engine.figures.style import SETTINGS

_PNG_DPI = 300
_RASTER_DPI = 200  # of the layers of an SVG that have too many parts to be vectors


def render(figure: Figure) -> dict[str, bytes]:
    # On the PNG's canvas from the start, text is measured once for the layout and for that file.
    canvas, svg, png = FigureCanvasAgg(figure), io.BytesIO(), io.BytesIO()
    figure.set_dpi(_PNG_DPI)
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis) if axes.axison else ():
            ticks.freeze(axis)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]
    figure.set_layout_engine(None)  # or saving would lay it out again, and draw it twice to do so
    with ThreadPoolExecutor(1) as pool:  # Pillow compresses without the GIL
        packing = pool.submit(pixels.save, png, "png", compress_level=2, dpi=(_PNG_DPI, _PNG_DPI))
        figure.savefig(svg, format="svg", dpi=_RASTER_DPI, metadata={"Date": None})
        packing.result()
    return {"svg": _shrunk(svg.getvalue()), "png": png.getvalue()}


def _shrunk(svg: bytes) -> bytes:
    """Paths to a hundredth of a point, not a millionth. Text holds no "<", so it is not touched."""

    def rounded(path: re.Match[bytes]) -> bytes:
        short = b"".join(re.split(rb"(\.\d\d)\d+", path[0]))
        return short.replace(b" \n", b"").replace(b"M ", b"M").replace(b"L ", b"L")

    return re.sub(rb'<path d="[^"]{2000,}"', rounded, svg)


def main() -> None:
    """Pickled figures come on stdin until it ends, and their files leave on stdout."""
    matplotlib.style.use(SETTINGS)
    # The SVG keeps a letter that the font lacks, and the PNG shows a box.
    warnings.filterwarnings("ignore", "Glyph .* missing from font")
    gc.disable()
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            gc.freeze()  # so that only one figure's objects are searched for garbage
            pickle.dump(render(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            gc.collect()


if __name__ == "__main__":
    main()
