"""The one error that users are meant to see."""

from collections.abc import Collection


class CoexaError(ValueError):
    """Input or options that coexa cannot use. The message names the cause and the way out."""


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise CoexaError(f"{option} is {value!r}; choose one of {', '.join(choices)}")


def some_of(names: Collection[object], most: int = 5) -> str:
    """The first few names, for a message."""
    shown = ", ".join(str(name) for name, _ in zip(names, range(most), strict=False))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
