"""`coexa demo` and `coexa doctor`."""

from pathlib import Path
from typing import Annotated

import typer

import coexa
from coexa.cli import options, report

commands = typer.Typer()


@commands.command()
def demo(
    out: Annotated[Path, typer.Option(metavar="STUDY", help="The folder to make.")] = Path(
        "coexa-demo"
    ),
    seed: options.Seed = 0,
    device: options.Device = "auto",
) -> None:
    """Run everything on a simulated example, and compare with what was planted in it."""
    result = coexa.demo(out, seed=seed, device=device)
    print("\nWhat was planted, and what was found (a match of 1 has the very same genes):")
    print(result.recovery.to_string(index=False))
    report.show_run(result.run)


@commands.command()
def doctor() -> None:
    """Show what hardware was found, and how to mend what is missing."""
    from coexa.engine.doctor import examine

    is_faulty = False
    for finding in examine():
        print(f"{finding.subject + ':':<13}{finding.text}")
        is_faulty |= finding.is_fault
    raise typer.Exit(int(is_faulty))
