"""The `coexa` command."""

import gc
import os
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from coexa.cli import terminal
from coexa.engine.analyses.registry import ANALYSES
from coexa.engine.core.allocator import use_one_heap
from coexa.kernels import devices

# The commands that are not analyses. commands.py says what each calls.
_BEFORE = {
    "run": "Import files, run every analysis and write the report.",
    "import": "Read expression data into a study, or add more to it.",
    "remove": "Take experiments out of a study.",
    "aggregate": "Add up single cells into metacells or pseudobulk samples, as a new study.",
    "info": "List a study's experiments, samples or results, as a TSV.",
}
_AFTER = {
    "project": "Print the activities of a study's metagenes in new samples, as a TSV.",
    "gene": "Show a gene's partners, modules, metagenes and likely functions.",
    "report": "Write a study's results as one page that works offline, and as figures.",
    "export": "Write a study's results for Cytoscape, GSEA and other programs.",
    "demo": "Run everything on a simulated example, and compare with what was planted in it.",
    "doctor": "Show what hardware was found, and how to mend what is missing.",
}
_ON_A_GPU = ("run", "demo", "network", "metagenes", "compare")


def application(wanted: Collection[str] | None = None) -> typer.Typer:
    """With the options of the `wanted` commands, or of all. The rest are only listed.

    A command's options come from its function, and importing that takes half a second.
    """
    app = typer.Typer(
        help="Co-expression networks, modules and metagenes from gene expression data.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_before_any_command)
    analyses = {name: each.summary for name, each in ANALYSES.registrations.items()}
    for name, summary in (_BEFORE | analyses | _AFTER).items():
        if wanted is None or name in wanted:
            from coexa.cli.commands import command_named

            app.command(name, short_help=summary)(command_named(name))
        else:
            app.command(name, short_help=summary)(lambda: None)
    return app


def main() -> None:
    # Most objects here belong to libraries and live to the end: seldom search them for garbage.
    gc.set_threshold(1_000_000)
    use_one_heap()
    # An idle thread of OpenBLAS spins for 2^this cycles. Its default takes a core for 0.1 s.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "22")
    words = [word.removeprefix("--device=") for word in sys.argv[1:] if word != "--"]
    if words and words[0] in _ON_A_GPU and not {"cpu", "-h", "--help"} & set(words):
        devices.wake_gpu()  # while the libraries load
    try:
        application(words[:1])(prog_name="coexa")
    finally:
        gc.freeze()


def _show_version(wanted: bool) -> None:
    if wanted:
        import coexa

        print(f"coexa {coexa.__version__}")
        raise typer.Exit


def _before_any_command(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    context.with_resource(terminal.reporting())
