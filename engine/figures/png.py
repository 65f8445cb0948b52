"""PNG files, as https://www.w3.org/TR/png/ defines them.

Pillow tries five filters on every row. That takes eight times as long, and figures, which are
mostly flat colour, come out no smaller.
"""

import struct

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_BIT_DEPTH, _RGBA, _PER_METRE = 8, 6, 1


def as_png(pixels: NDArray[np.uint8], dpi: int) -> bytes:
    """From rows x columns x RGBA."""
    (height, width, _), density = pixels.shape, round(dpi / 0.0254)
    rows = np.pad(pixels.reshape(height, -1), ((0, 0), (1, 0)))  # each begins with 0: no filter
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, _BIT_DEPTH, _RGBA),
        b"pHYs" + struct.pack(">IIB", density, density, _PER_METRE),
        b"IDAT" + isal_zlib.compress(rows.data),
        b"IEND",
    ]
    return _SIGNATURE + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + isal_zlib.crc32(chunk).to_bytes(4)
        for chunk in chunks
    )
