"""The bytes of users' files, unpacked, within the limit on size."""

import bz2
import gzip
import lzma
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import xxhash

from coexa.engine.errors import CoexaError

MAX_BYTES = 4 << 30
# Tables of counts shrink up to about 50 times, and nearly empty ones 200 times.
MAX_EXPANSION = 500
_ALWAYS_ALLOWED = 64 << 20
_BLOCK_BYTES = 1 << 24
_SIGNS_OF_DAMAGE = (
    ValueError,
    LookupError,
    OSError,
    OverflowError,
    RuntimeError,
    TypeError,
    struct.error,
)
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file, and its content: unpacked if it is gzip, bzip2 or xz, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.peek(8)
            unpack = next((u for magic, u in _UNPACKERS.items() if start.startswith(magic)), None)
            yield file, unpack(file) if unpack else file
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise CoexaError(f"{path}: {error.strerror}. Check the path") from error
        raise damaged(path, error) from error


def read_bytes(path: Path) -> bytes:
    blocks, size = [], 0
    with _opened(path) as (file, content):
        while block := content.read(_BLOCK_BYTES):
            blocks.append(block)
            size += len(block)
            if size > _ALWAYS_ALLOWED:
                # The rest is taken to unpack as the start did, so that a refusal is quick.
                share_read = file.tell() / path.stat().st_size if path.is_file() else 1
                check_size(path, round(size / share_read))
    return b"".join(blocks)


def first_bytes(path: Path, count: int) -> bytes:
    with _opened(path) as (_, content):
        return content.read(count)


def digest(path: Path) -> str:
    """Of the file as it is, packed or not."""
    check_size(path, path.stat().st_size)
    hashed = xxhash.xxh3_128()
    with _opened(path) as (file, _):
        while block := file.read(1 << 20):
            hashed.update(block)
    return hashed.hexdigest()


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


@contextmanager
def decoding(path: Path, *also: type[Exception]) -> Iterator[None]:
    """Damage to a binary file shows as whatever error the bytes happen to cause."""
    signs = _SIGNS_OF_DAMAGE + also
    try:
        yield
    except CoexaError:
        raise
    except signs as error:
        raise damaged(path, error) from error


def damaged(path: Path, sign: object) -> CoexaError:
    detail = " ".join(str(sign).split())[:200]
    return CoexaError(f"{path} is cut short or damaged ({detail}): download or save it again")
