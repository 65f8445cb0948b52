"""Pixels as a PNG file, after https://www.w3.org/TR/png/.

Pillow cannot be kept from trying its filters on every row. That takes twenty times as long as
this, and gives no smaller a file for a figure, which is mostly flat colour.
"""

import struct

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray


def as_png(pixels: NDArray[np.uint8], dpi: float) -> bytes:
    """`pixels` are rows x columns x RGBA."""
    (height, width, _), stream = pixels.shape, isal_zlib.compressobj(2)
    rows = [stream.compress(b"\0" + row.tobytes()) for row in pixels]  # 0: with no filter
    a_metre = round(dpi / 0.0254)
    chunks = {
        b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0),
        b"pHYs": struct.pack(">IIB", a_metre, a_metre, 1),
        b"IDAT": b"".join([*rows, stream.flush()]),
        b"IEND": b"",
    }
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(f">I4s{len(body)}sI", len(body), kind, body, isal_zlib.crc32(kind + body))
        for kind, body in chunks.items()
    )
