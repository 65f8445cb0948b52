"""`coexa metagenes` and `coexa project`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import coexa
from coexa.cli import importing, options, terminal

if TYPE_CHECKING:
    from coexa import Metagenes

commands = typer.Typer()

_MATRIX = "Preparing the matrix"
_FITS = "Fits and members"
_BY_RECIPE = "as --prepare has it"

Name = Annotated[str, typer.Option(help="The metagenes' name in the study.")]


@commands.command()
def metagenes(
    study: options.StudyFolder,
    ranks: Annotated[
        str | None,
        typer.Option(
            metavar="5:45",
            help="The ranks to try: FIRST:LAST, FIRST:LAST:STEP or a list.",
            show_default="from 2, up to 45 for many samples",
        ),
    ] = None,
    rank: Annotated[
        str, typer.Option(metavar="auto|K", help="How many metagenes; auto says why it chose.")
    ] = "auto",
    restarts: Annotated[
        int | None,
        typer.Option(metavar="N", help="Fits at each rank.", show_default="20 to 50, by size"),
    ] = None,
    name: Name = "main",
    seed: options.Seed = 0,
    prepare: Annotated[
        Literal["default", "paper", "none"],
        typer.Option(
            help="default centres each experiment and clips at 0; paper runs ComBat and keeps "
            "signs; none takes the stored values as they are.",
            rich_help_panel=_MATRIX,
        ),
    ] = "default",
    correction: Annotated[
        Literal["centre", "combat", "none"] | None,
        typer.Option(
            help="For differences between experiments.",
            show_default=_BY_RECIPE,
            rich_help_panel=_MATRIX,
        ),
    ] = None,
    covariates: Annotated[
        str | None,
        typer.Option(
            metavar="C1,C2",
            help="Columns of the sample sheet whose effects ComBat must keep.",
            rich_help_panel=_MATRIX,
        ),
    ] = None,
    negatives: Annotated[
        Literal["clip", "signed", "split", "shift"] | None,
        typer.Option(
            help="Set them to 0, keep them, give each gene's falls a row, or add a constant.",
            show_default=_BY_RECIPE,
            rich_help_panel=_MATRIX,
        ),
    ] = None,
    top_genes: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Keep the most variable genes.",
            show_default="7000; all with --prepare none",
            rich_help_panel=_MATRIX,
        ),
    ] = None,
    only: Annotated[
        str | None,
        typer.Option(metavar="E1,E2", help="Use just these experiments.", rich_help_panel=_MATRIX),
    ] = None,
    solver: Annotated[
        Literal["cd", "pg"],
        typer.Option(help="Coordinate descent, or projected gradient.", rich_help_panel=_FITS),
    ] = "cd",
    tolerance: Annotated[
        float, typer.Option(help="The projected gradient to stop at.", rich_help_panel=_FITS)
    ] = 1e-4,
    max_steps: Annotated[
        int, typer.Option(metavar="N", help="A fit's step limit.", rich_help_panel=_FITS)
    ] = 2000,
    scale: Annotated[
        Literal["unit", "raw"],
        typer.Option(
            help="Give each metagene's weights length 1, or leave them as fitted.",
            rich_help_panel=_FITS,
        ),
    ] = "unit",
    min_weight: Annotated[
        float | None,
        typer.Option(
            metavar="W",
            help="Members weigh more than this.",
            show_default="the metagene's mean + 3 SD",
            rich_help_panel=_FITS,
        ),
    ] = None,
    device: options.Device = "auto",
    memory: options.Memory = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Find metagenes, groups of genes that are active together, by consensus NMF."""
    found = coexa.metagenes(
        study,
        ranks=ranks,
        rank=rank,
        restarts=restarts,
        solver=solver,
        prepare=prepare,
        correction=correction,
        covariates=options.split_commas(covariates) or (),
        negatives=negatives,
        top_genes=top_genes,
        only=options.split_commas(only),
        scale=scale,
        min_weight=min_weight,
        tolerance=tolerance,
        max_steps=max_steps,
        name=name,
        seed=seed,
        device=device,
        memory=memory,
        workers=workers,
        scheduler=scheduler,
    )
    show_metagenes(found, study)


def show_metagenes(found: "Metagenes", study: Path) -> None:
    summary = found.summary[["metagene", "members", "stability", "top_series"]]
    print(summary.to_string(index=False, float_format="{:.2f}".format, na_rep=""))
    print(
        f"Rank {found.rank}, with relative error {found.facts['error']:.4f}: {study / found.folder}"
    )


@commands.command()
def project(
    study: options.StudyFolder,
    files: importing.Files,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="own|study|EXPERIMENT",
            help="Centre on each new experiment's own mean, on the study's, or on that of one of "
            "its experiments.",
            show_default="own; study if the metagenes had no correction",
        ),
    ] = None,
    controls: Annotated[
        str | None, typer.Option(metavar="S1,S2", help="Centre on the mean of these new samples.")
    ] = None,
    name: Name = "main",
    samples: importing.Samples = None,
    values: importing.Values = "auto",
    samples_in_rows: importing.SamplesInRows = False,
    probes: importing.Probes = None,
    gene_column: importing.GeneColumn = None,
    collapse: importing.Collapse = "one-to-one",
    cdf: importing.Cdf = None,
) -> None:
    """Print the activities of a study's metagenes in new samples, as a TSV."""
    found = coexa.Metagenes.load(study, name)
    new = coexa.import_study(
        files,
        samples=samples,
        probes=probes,
        gene_column=gene_column,
        collapse=collapse,
        cdf=cdf,
        values=found.facts["new_values"] if values == "auto" else values,
        samples_in_rows=samples_in_rows,
    )
    terminal.show_table(
        coexa.project(found, new, reference=reference, controls=options.split_commas(controls))
    )
