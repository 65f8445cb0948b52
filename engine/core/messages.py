"""How the engine tells users things: logged at once, and saved with the result being made.

Backticks hold parameters and functions as Python spells them, such as `min_score`, `force=True`
or `coexa.network`. The command line rewrites them as its own flags and commands.
"""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

logger = logging.getLogger("coexa")


@dataclass(frozen=True)
class Message:
    text: str
    is_warning: bool = False

    def without_folders(self) -> "Message":
        """To be saved, since a study or its report may be shared.

        A folder's name may have spaces or commas, so only the disk can tell where a path begins.
        """
        text = self.text
        starts = [word.start() for word in re.finditer(r"(?<![^\s(])\S", text)]
        ends = [slash.end() for slash in re.finditer(r"[/\\](?=\S)", text)]
        kept, reached = "", 0
        for start in starts:
            later = (end for end in ends if reached <= start < end)
            # Unlike pathlib's, it raises no error for a name that is too long.
            if found := [end for end in later if os.path.isdir(text[start:end])]:  # noqa: PTH112
                kept, reached = kept + text[reached:start], found[-1]
        return Message(kept + text[reached:], self.is_warning)


_collected: ContextVar[list[Message] | None] = ContextVar("collected", default=None)
_shown: ContextVar[set[Message] | None] = ContextVar("shown", default=None)
_receiver: ContextVar[Callable[[Message], None] | None] = ContextVar("receiver", default=None)


def info(text: str) -> None:
    say(Message(text))


def warn(text: str) -> None:
    say(Message(text, is_warning=True))


def say(message: Message) -> None:
    """Show the message, and save it with the result that is being made."""
    collected = _collected.get()
    if collected is None or message not in collected:
        show(message)
        if collected is not None:
            collected.append(message)


def show(message: Message) -> None:
    """Show it without saving it: it is about this run, such as its memory, and not the result."""
    if receive := _receiver.get():
        receive(message)
        return
    shown = _shown.get()
    if shown is None or message not in shown:
        logger.log(logging.WARNING if message.is_warning else logging.INFO, message.text)
    if shown is not None:
        shown.add(message)


@contextmanager
def collecting() -> Iterator[list[Message]]:
    """The messages of this block, but for those that an inner block collects."""
    collected: list[Message] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def diverted(receive: Callable[[Message], None]) -> Iterator[None]:
    """Pass on the messages that this block would show, for another thread to show in their turn."""
    token = _receiver.set(receive)
    try:
        yield
    finally:
        _receiver.reset(token)


@contextmanager
def without_repeats() -> Iterator[None]:
    """Show each message once, though several results of this block may save it."""
    token = _shown.set(set() if (shown := _shown.get()) is None else shown)
    try:
        yield
    finally:
        _shown.reset(token)
