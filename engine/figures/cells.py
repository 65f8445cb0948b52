"""A matrix of colours that fills its axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from PIL import Image


def draw_cells(axes: Axes, values: Any, colours: Any, scale: Any, extent: Any = None) -> AxesImage:
    """As `imshow` does it, whose `extent` this takes."""
    image = _Cells(axes, cmap=colours, norm=scale, data=values, clip_path=axes.patch)
    left, right, bottom, top = extent or image.get_extent()
    image.set_extent((left, right, bottom, top))
    axes.set(xlim=(left, right), ylim=(bottom, top))
    return axes.add_image(image)


class _Cells(AxesImage):
    """Enlarged for the PNG as bytes. Matplotlib would colour each of its pixels in floats."""

    def make_image(self, renderer: Any, magnification: float = 1.0, unsampled: bool = False) -> Any:
        if unsampled:
            return super().make_image(renderer, magnification, unsampled)
        left, bottom, right, top = (round(e * magnification) for e in self.axes.bbox.extents)
        cells = Image.fromarray(self.to_rgba(np.ma.asarray(self.get_array()), bytes=True)[::-1])
        pixels = cells.resize((right - left, top - bottom), Image.Resampling.NEAREST)
        return np.array(pixels), left / magnification, bottom / magnification, None
