"""What becomes of memory that has been freed. Only glibc's allocator can be told."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8  # as in malloc.h


def release_memory() -> None:
    """Give the system what has been freed, which the allocators of Arrow and glibc would keep."""
    import pyarrow

    gc.collect()
    pyarrow.default_memory_pool().release_unused()
    _glibc("malloc_trim", 0)


def use_one_heap() -> None:
    """From now on. By default each thread has its own, and keeps what it has freed there."""
    _glibc("mallopt", _M_ARENA_MAX, 1)


def keep_little_freed_memory() -> None:
    """From now on. It costs a little time, as memory that is given back must be mapped again."""
    import pyarrow

    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    use_one_heap()
    _glibc("mallopt", _M_MMAP_THRESHOLD, 1 << 21)


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Even large arrays stay on the heap, since the system would fill new ones with zeros."""
    _glibc("mallopt", _M_MMAP_MAX, 0)
    _glibc("mallopt", _M_TRIM_THRESHOLD, 1 << 30)
    try:
        yield
    finally:
        # These are the values that glibc's own settings reach once it has freed a large array.
        _glibc("mallopt", _M_MMAP_MAX, 1 << 16)
        _glibc("mallopt", _M_MMAP_THRESHOLD, 1 << 25)
        _glibc("mallopt", _M_TRIM_THRESHOLD, 1 << 26)
        _glibc("malloc_trim", 0)


def _glibc(function: str, *arguments: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        getattr(ctypes.CDLL(None), function)(*arguments)
