"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from coexa.kernels import devices

_HARDWARE = "Hardware"


def _wake(device: str) -> str:
    if device != "cpu":
        devices.wake_gpu()
    return device


StudyFolder = Annotated[Path, typer.Argument(metavar="STUDY", help="The study's folder.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
Device = Annotated[
    Literal["auto", "cpu", "gpu"],
    typer.Option(
        help="auto takes a GPU if there is one.", callback=_wake, rich_help_panel=_HARDWARE
    ),
]
Memory = Annotated[
    str | None,
    typer.Option(
        metavar="SIZE",
        help="The memory to plan for, such as 2GB.",
        show_default="what is free",
        rich_help_panel=_HARDWARE,
    ),
]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1, help="Tasks to run at once.", show_default="all cores", rich_help_panel=_HARDWARE
    ),
]


Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="Run on a Dask cluster that shares the study's folder, such as tcp://host:8786.",
        rich_help_panel=_HARDWARE,
    ),
]


def split_commas(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]
