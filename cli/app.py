"""The `coexa` command."""

import gc
from typing import Annotated

import typer

from coexa.cli import (
    enrichment,
    evaluation,
    importing,
    metagenes,
    modules,
    network,
    report,
    setup,
    terminal,
)

app = typer.Typer(
    help="Co-expression networks, modules and metagenes from many expression experiments.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for area in (report, importing, network, modules, metagenes, enrichment, evaluation, setup):
    app.add_typer(area.commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"coexa {version('coexa')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    context.with_resource(terminal.reporting())


def main() -> None:
    # Most objects here belong to libraries and live to the end: do not search them for garbage.
    gc.set_threshold(100_000)
    try:
        app(prog_name="coexa")
    finally:
        gc.freeze()
