"""Kernels in numba. They release the GIL, so that tasks run them on all cores."""

from functools import cache
from pathlib import Path
from typing import Any

import xxhash
from numba.core import caching

_FOLDER = Path(__file__).parent


@cache
def _digest_of_all_kernels() -> bytes:
    files = sorted([*_FOLDER.glob("*.py"), *_FOLDER.parent.glob("*.py")])
    return xxhash.xxh3_128_digest(b"".join(file.read_bytes() for file in files))


def _for_kernels(locator: Any) -> Any:
    """numba checks only a kernel's own file, and would keep one whose callee has changed."""

    def from_function(cls: Any, function: Any, file: str) -> Any:
        is_ours = function.__module__.startswith(__name__)
        return locator.from_function.__func__(cls, function, file) if is_ours else None

    methods = {"from_function": classmethod(from_function)}
    return type(locator)(
        locator.__name__,
        (locator,),
        methods | {"get_source_stamp": staticmethod(_digest_of_all_kernels)},
    )


_locators: Any = caching.CacheImpl._locator_classes
_locators[:0] = [_for_kernels(locator) for locator in _locators[:3]]
