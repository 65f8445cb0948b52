"""`coexa modules`, `coexa robustness` and `coexa validate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import coexa
from coexa.cli import options, terminal

if TYPE_CHECKING:
    from coexa import Modules

commands = typer.Typer()

_MCODE = "MCODE"
# --network too, as it is called in the commands that also take metagenes.
NetworkName = Annotated[
    str, typer.Option("--name", "--network", metavar="NAME", help="Which of the study's networks.")
]
Permutations = Annotated[
    int, typer.Option(metavar="N", help="Random sets that each test is compared with.")
]


@commands.command()
def modules(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY|EDGES", help="A study's folder, or a file of one edge a row."
        ),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A folder for the tables.",
            show_default="the network's folder; for an edge list, stdout",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the tables in --out.")] = False,
    name: NetworkName = "main",
    cutoffs: Annotated[
        str,
        typer.Option(
            metavar="C1,C2",
            help="Node score cutoffs. Lower ones give smaller modules.",
            rich_help_panel=_MCODE,
        ),
    ] = "0.2,0.15,0.1,0.05",
    density: Annotated[
        Literal["legacy", "current"],
        typer.Option(help="As in the paper, or as in Cytoscape today.", rich_help_panel=_MCODE),
    ] = "legacy",
    degree_cutoff: Annotated[
        int,
        typer.Option(metavar="N", help="A gene with fewer edges scores 0.", rich_help_panel=_MCODE),
    ] = 2,
    k_core: Annotated[
        int,
        typer.Option(metavar="K", help="A module must hold such a core.", rich_help_panel=_MCODE),
    ] = 3,
    haircut: Annotated[
        bool, typer.Option(help="Remove genes that hang by one edge.", rich_help_panel=_MCODE)
    ] = True,
    fluff: Annotated[
        float | None,
        typer.Option(
            metavar="DENSITY",
            help="Add neighbours whose own neighbourhood is denser than this.",
            show_default="none",
            rich_help_panel=_MCODE,
        ),
    ] = None,
    max_depth: Annotated[
        int, typer.Option(metavar="N", help="The longest walk from a seed.", rich_help_panel=_MCODE)
    ] = 100,
    loops: Annotated[
        bool, typer.Option(help="Count edges from a gene to itself.", rich_help_panel=_MCODE)
    ] = False,
    workers: options.Workers = None,
) -> None:
    """Find the dense modules of a network with MCODE, at several cutoffs."""
    found = coexa.modules(
        source,
        name=name,
        cutoffs=_numbers(cutoffs),
        density=density,
        degree_cutoff=degree_cutoff,
        k_core=k_core,
        haircut=haircut,
        fluff=fluff,
        max_depth=max_depth,
        loops=loops,
        out=out,
        force=force,
        workers=workers,
    )
    if out is None and found.network is None:
        terminal.show_table(found.members)
    else:
        show_modules(found, out or source / found.folder)


def show_modules(found: "Modules", folder: Path) -> None:
    for cutoff, level in found.summary.groupby("cutoff", sort=False):
        stable = f", {(level['kind'] == 'stable').sum():,} stable" if level["kind"].all() else ""
        print(
            f"Cutoff {cutoff}: {len(level):,} module{'s' * (len(level) > 1)} of "
            f"{level['genes'].min():,} to {level['genes'].max():,} genes{stable}"
        )
    print(f"Their genes: {folder / 'modules.tsv'}")


@commands.command()
def robustness(
    study: options.StudyFolder,
    name: NetworkName = "main",
    repeats: Annotated[int, typer.Option(metavar="N", help="Random networks of each model.")] = 10,
    swaps: Annotated[
        Literal["mixed", "paper"],
        typer.Option(help="mixed tries 10 swaps for each edge; paper makes 4 for each gene."),
    ] = "mixed",
    seed: options.Seed = 0,
    memory: options.Memory = None,
    workers: options.Workers = None,
) -> None:
    """Compare the modules with those of random networks, as a TSV."""
    result = coexa.robustness(
        study, name=name, repeats=repeats, swaps=swaps, seed=seed, memory=memory, workers=workers
    )
    terminal.show_table(result.summary)
    terminal.say(f"Each repeat: {study / 'networks' / name / 'robustness.tsv'}")


@commands.command()
def validate(
    study: options.StudyFolder,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="STUDY",
            help="Another study to test in.",
            show_default="this one's experiments that the network did not use",
        ),
    ] = None,
    only: Annotated[
        str | None, typer.Option(metavar="E1,E2", help="Test in just these experiments.")
    ] = None,
    by: Annotated[
        str, typer.Option(metavar="C1,C2", help="Sample-sheet columns for the mean expression.")
    ] = "experiment",
    name: NetworkName = "main",
    permutations: Permutations = 1000,
    seed: options.Seed = 0,
    workers: options.Workers = None,
) -> None:
    """Test whether the modules hold in experiments that did not build them."""
    result = coexa.validate(
        study,
        name=name,
        against=against,
        only=options.split_commas(only),
        by=options.split_commas(by) or [],
        permutations=permutations,
        seed=seed,
        workers=workers,
    )
    for cutoff, level in result.coherence.groupby("cutoff", sort=False):
        tested = level.dropna(subset="p")
        print(
            f"Cutoff {cutoff}: {tested['holds'].sum():,} of {len(tested):,} testable modules hold; "
            f"median coherence {tested['coherence'].median():z.2f}, against "
            f"{tested['random'].median():z.2f} for random genes"
        )
    print(f"Each module: {study / 'networks' / name / 'validation.tsv'}")


def _numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in options.split_commas(text) or []]
    except ValueError as error:
        raise coexa.CoexaError(f"--cutoffs is {text!r}; give numbers, such as 0.2,0.1") from error
