"""`coexa network`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import coexa
from coexa.cli import options, terminal

if TYPE_CHECKING:
    from coexa import Network

commands = typer.Typer()

_SUBSET = "Which experiments"


@commands.command()
def network(
    study: options.StudyFolder,
    score: Annotated[
        Literal["entropy", "entropy-positive", "entropy-negative", "mutual-rank"],
        typer.Option(
            metavar="NAME",
            help="entropy is the paper's; entropy-positive and entropy-negative count one sign; "
            "mutual-rank predicts function best.",
        ),
    ] = "entropy",
    correlation: Annotated[
        Literal["pearson", "spearman", "biweight"],
        typer.Option(metavar="NAME", help="pearson, spearman or biweight."),
    ] = "pearson",
    min_score: Annotated[
        float | None,
        typer.Option(
            metavar="S",
            help="Edges score above this.",
            show_default="0.3 for entropy, raised until --max-edges is met",
        ),
    ] = None,
    min_experiments: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Experiments that must hold both genes.", show_default="20/43 of them"
        ),
    ] = None,
    max_edges: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Raise the threshold until there are no more edges than this.",
            show_default="10 a gene (50 for mutual-rank), unless --min-score is given",
        ),
    ] = None,
    filter: Annotated[
        Literal["auto", "none"],
        typer.Option(help="auto drops each experiment's weakly expressed genes."),
    ] = "auto",
    name: Annotated[str, typer.Option(help="The network's name in the study.")] = "main",
    min_samples: Annotated[
        int, typer.Option(metavar="N", help="Leave out smaller ones.", rich_help_panel=_SUBSET)
    ] = 12,
    only: Annotated[
        str | None, typer.Option(metavar="E1,E2", help="Use just these.", rich_help_panel=_SUBSET)
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN=VALUE",
            help="Use those whose samples all have this value in the sample sheet. Repeatable.",
            rich_help_panel=_SUBSET,
        ),
    ] = None,
    device: options.Device = "auto",
    memory: options.Memory = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Build the co-expression network of a study's experiments."""
    built = coexa.network(
        study,
        score=score,
        correlation=correlation,
        min_score=min_score,
        min_experiments=min_experiments,
        max_edges=max_edges,
        min_samples=min_samples,
        filter=filter,
        only=options.split_commas(only),
        where=_conditions(where or []),
        name=name,
        device=device,
        memory=memory,
        workers=workers,
        scheduler=scheduler,
    )
    show_network(built, study)


def show_network(built: "Network", study: Path) -> None:
    facts, experiments = built.facts, built.experiments.dropna()
    if experiments["weight"].nunique() > 1:
        heaviest = experiments.nlargest(3, "weight")
        shares = zip(heaviest["experiment"], heaviest["weight_share"], strict=True)
        terminal.say("Most weight: " + ", ".join(f"{name} {share:.0%}" for name, share in shares))
    print(
        f"{facts['edges']:,} edges among {facts['nodes']:,} genes, scoring above "
        f"{facts['min_score']:.4g} and in at least {facts['min_experiments']} of "
        f"{len(experiments)} experiments: {study / built.folder / 'edges.tsv'}"
    )


def _conditions(texts: list[str]) -> dict[str, str]:
    conditions: dict[str, str] = {}
    for text in texts:
        column, equals, value = (part.strip() for part in text.partition("="))
        if not equals or column in conditions:
            raise coexa.CoexaError(f"--where is {text!r}; give COLUMN=VALUE, once for a column")
        conditions[column] = value
    return conditions
