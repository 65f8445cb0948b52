"""How numba compiles the kernels, and keeps them between runs."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import xxhash
from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """For Python to call. It releases the GIL, and is compiled once for an installation."""

    def compiled(function: Function) -> Function:
        settings: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **options}
        dispatcher: Any = njit(**settings)(function)
        dispatcher._cache = KernelCache(function)
        return cast(Function, dispatcher)

    return compiled


def inner(**options: Any) -> Callable[[Function], Function]:
    """For kernels alone to call, which spares compiling a way in from Python."""
    return cast(Callable[[Function], Function], register_jitable(inline="never", **options))


def inlined(function: Function) -> Function:
    """Copied into each kernel that calls it."""
    return cast(Function, njit(inline="always")(function))


class KernelCache(FunctionCache):
    """numba has no options for these two changes, so pyproject.toml caps its version."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)  # type: ignore[no-untyped-call]
        # numba checks only a kernel's own file, and would keep one whose callee has changed.
        cast(Any, self)._cache_file._source_stamp = _digest_of_all_kernels()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Without first importing all that numba could compile, which takes longer than loading."""
        rtsys.initialize(target_context)
        return cast(Any, self)._load_overload(sig, target_context)


@cache
def _digest_of_all_kernels() -> bytes:
    folder = Path(__file__).parent
    files = sorted([*folder.glob("*.py"), *folder.parent.glob("*.py")])
    return xxhash.xxh3_128_digest(b"".join(file.read_bytes() for file in files))
