"""`coexa run`, `coexa report` and `coexa export`."""

from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

import typer

import coexa
from coexa.cli import enrichment, importing, options

if TYPE_CHECKING:
    from coexa import Report, Run

commands = typer.Typer()

_ANALYSES = "Analyses"
_MAIN = "main, or the first"

Title = Annotated[
    str | None, typer.Option(help="The report's heading.", show_default="the study's name")
]
NetworkName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Which network, with its modules.", show_default=_MAIN),
]
MetagenesName = Annotated[
    str | None, typer.Option(metavar="NAME", help="Which metagenes.", show_default=_MAIN)
]


@commands.command()
def run(
    files: importing.Files,
    out: importing.Out,
    annotation: enrichment.Annotation = None,
    ontology: enrichment.Ontology = None,
    samples: importing.Samples = None,
    values: importing.Values = "auto",
    samples_in_rows: importing.SamplesInRows = False,
    force: importing.Force = False,
    title: Title = None,
    seed: options.Seed = 0,
    min_samples: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Leave smaller experiments out of the networks.",
            rich_help_panel=_ANALYSES,
        ),
    ] = 12,
    min_score: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="The entropy network's threshold.",
            show_default="0.3, or higher for 10 edges a gene",
            rich_help_panel=_ANALYSES,
        ),
    ] = None,
    ranks: Annotated[
        str | None,
        typer.Option(
            metavar="5:45",
            help="The numbers of metagenes to try.",
            show_default="by size",
            rich_help_panel=_ANALYSES,
        ),
    ] = None,
    rank: Annotated[
        str, typer.Option(metavar="auto|K", help="How many metagenes.", rich_help_panel=_ANALYSES)
    ] = "auto",
    restarts: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Fits at each rank.",
            show_default="by size",
            rich_help_panel=_ANALYSES,
        ),
    ] = None,
    probes: importing.Probes = None,
    gene_column: importing.GeneColumn = None,
    collapse: importing.Collapse = "one-to-one",
    cdf: importing.Cdf = None,
    device: options.Device = "auto",
    memory: options.Memory = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Import files, run every analysis and write the report. Run again, it redoes what changed."""
    done = coexa.run(
        files,
        out,
        annotation=annotation,
        ontology=ontology,
        min_samples=min_samples,
        min_score=min_score,
        ranks=ranks,
        rank=rank,
        restarts=restarts,
        title=title,
        force=force,
        seed=seed,
        device=device,
        memory=memory,
        workers=workers,
        scheduler=scheduler,
        samples=samples,
        probes=probes,
        gene_column=gene_column,
        collapse=collapse,
        cdf=cdf,
        values=values,
        samples_in_rows=samples_in_rows,
    )
    show_run(done)
    if annotation is None:
        print("To learn what the modules and metagenes do, run again with --annotation FILE.")


def show_run(done: "Run") -> None:
    lines = [f"{finding.headline}. {finding.detail}" for finding in done.report.findings]
    lines += [f"Skipped the {step}: {reason}" for step, reason in done.skipped.items()]
    print()
    for line in lines:
        print(
            fill(line, 100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        )
    print()
    _show_report(done.report)


def _show_report(written: "Report") -> None:
    print(f"Open {written.path} in a browser.")
    if written.figures:
        print(
            f"Its {len(written.figures) // 2} figures, as SVG and PNG: {written.figures[0].parent}"
        )


@commands.command()
def report(
    study: options.StudyFolder,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="A folder for the page and figures.", show_default="the study's"
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the report in --out.")] = False,
    network: NetworkName = None,
    metagenes: MetagenesName = None,
    module: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CUTOFF:N",
            help="Give this module a figure, as in 0.2:7. Repeatable.",
            show_default="the best three",
        ),
    ] = None,
    ontology: Annotated[
        Path | None, typer.Option(metavar="OBO", help="Collapse the pies' terms to their parents.")
    ] = None,
    title: Title = None,
) -> None:
    """Write a study's results as one page that works offline, and as figures."""
    written = coexa.report(
        study,
        out,
        network=network,
        metagenes=metagenes,
        modules=[_module(text) for text in module or []],
        ontology=ontology,
        title=title,
        force=force,
    )
    _show_report(written)


def _module(text: str) -> tuple[float, int]:
    cutoff, _, number = text.partition(":")
    try:
        return float(cutoff), int(number)
    except ValueError as error:
        raise coexa.CoexaError(
            f"--module is {text!r}; give a cutoff and a number, as in 0.2:7"
        ) from error


@commands.command()
def export(
    study: options.StudyFolder,
    format: Annotated[
        list[str] | None,
        typer.Option(
            metavar="F1,F2",
            help="graphml or sif for Cytoscape; gmt or rnk for GSEA; tsv or h5ad for the "
            "normalised expression.",
            show_default="all but h5ad",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder to write in.", show_default="STUDY/export"),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace files that are there.")] = False,
    network: NetworkName = None,
    metagenes: MetagenesName = None,
) -> None:
    """Write a study's results for Cytoscape, GSEA and other programs."""
    formats = options.split_commas(",".join(format or []).lower())
    for file in coexa.export(
        study, out, formats=formats, network=network, metagenes=metagenes, force=force
    ):
        print(file)
