"""`coexa import` and `coexa info`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import coexa
from coexa.cli import options, terminal

commands = typer.Typer()


@commands.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The study to make or add to.")],
    values: Literal["auto", "counts", "linear", "log-ratio", "log"] = "auto",
) -> None:
    """Read expression tables into a study."""
    coexa.import_study(files, out, values=values)


@commands.command()
def info(study: options.StudyFolder) -> None:
    """List a study's experiments, as a TSV."""
    terminal.show_table(coexa.Study(study).info())
