"""The bytes of users' files, unpacked, within the limit on size."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from coexa.engine.errors import CoexaError

MAX_BYTES = 4 << 30
# Tables of counts shrink up to about 50 times, and nearly empty ones 200 times.
MAX_EXPANSION = 500
_ALWAYS_ALLOWED = 64 << 20
_BLOCK_BYTES = 1 << 24
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def opened(path: Path) -> Iterator[IO[bytes]]:
    """The file as a stream, unpacked if it is gzip, bzip2 or xz, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.peek(8)
            unpack = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
            yield unpack(file) if unpack else file
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise CoexaError(f"{path}: {error.strerror}. Check the path") from error
        raise damaged(path, error) from error


def read_bytes(path: Path) -> bytes:
    blocks, size = [], 0
    with opened(path) as file:
        check_size(path, path.stat().st_size)
        while block := file.read(_BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            check_size(path, size)
    return b"".join(blocks)


def check_size(path: Path, unpacked: int) -> None:
    """Refuse a file that holds `unpacked` bytes or more, if that is too many."""
    if unpacked > MAX_BYTES:
        raise CoexaError(
            f"{path} holds more than {MAX_BYTES >> 30} GiB, the limit for one file: "
            "split it by experiment"
        )
    if path.is_file() and unpacked > max(_ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size):
        raise CoexaError(
            f"{path} unpacks to over {MAX_EXPANSION} times its size, the limit. "
            "If it really is data, unpack it first"
        )


def damaged(path: Path, sign: object) -> CoexaError:
    return CoexaError(f"{path} is cut short or damaged ({sign}): download or save it again")
