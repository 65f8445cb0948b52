"""Progress bars for long steps, in a terminal or a notebook."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[float], object]
Display = Callable[[str, float], AbstractContextManager[Advance]]

_SECONDS_BEFORE_A_BAR = 0.5
_display: ContextVar[Display | None] = ContextVar("display", default=None)
_one_bar = threading.Lock()  # of steps that run side by side, the first has it


def step(label: str | None, total: float) -> AbstractContextManager[Advance]:
    """A long step. Call what it yields, from any thread, with the amount just finished."""
    display = _display.get() or (_bar if is_interactive() else None)
    return display(label, total) if display and label else nullcontext(lambda _: None)


def is_interactive() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the steps begun in this block to `display(label, total)`, in place of the bars."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def _bar(label: str, total: float) -> Iterator[Advance]:
    from tqdm import tqdm

    layout = "{l_bar}{bar:30}| {remaining} left"
    with ExitStack() as stack:
        if is_shown := _one_bar.acquire(blocking=False):
            stack.callback(_one_bar.release)
        bar = tqdm(
            desc=label,
            total=total,
            delay=_SECONDS_BEFORE_A_BAR,
            leave=False,
            bar_format=layout,
            disable=not is_shown,
        )
        yield stack.enter_context(bar).update
