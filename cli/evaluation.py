"""`coexa evaluate` and `coexa gene`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

import coexa
from coexa.cli import options, terminal
from coexa.cli.enrichment import Annotation, Ontology
from coexa.cli.modules import NetworkName

if TYPE_CHECKING:
    import pandas as pd

commands = typer.Typer()

_TERMS = "Which terms"
_SECTIONS = {
    "partners": ("Best partners", None),
    "pair": ("The pair in each experiment", None),
    "modules": ("Modules", "coexa modules"),
    "metagenes": ("Metagenes", "coexa metagenes"),
    "functions": ("Functions that the neighbours predict", "coexa evaluate"),
}


@commands.command()
def evaluate(
    study: options.StudyFolder,
    annotation: Annotation,
    ontology: Ontology = None,
    networks: Annotated[
        str | None, typer.Option(metavar="A,B", help="The networks to judge.", show_default="all")
    ] = None,
    max_edges: Annotated[
        int | None, typer.Option(metavar="N", help="Judge only each network's best so many edges.")
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Or all.",
            show_default="biological_process",
            rich_help_panel=_TERMS,
        ),
    ] = None,
    evidence: Annotated[
        str | None,
        typer.Option(metavar="IDA,IMP", help="Keep only these codes.", rich_help_panel=_TERMS),
    ] = None,
    exclude_evidence: Annotated[
        str | None,
        typer.Option(
            metavar="IEA,RCA",
            help='Drop these codes; "" for none.',
            show_default="IEP,HEP,RCA,IEA,ND",
            rich_help_panel=_TERMS,
        ),
    ] = None,
    min_size: Annotated[
        int, typer.Option(metavar="N", help="The fewest genes in a term.", rich_help_panel=_TERMS)
    ] = 21,
    max_size: Annotated[
        int, typer.Option(metavar="N", help="The most.", rich_help_panel=_TERMS)
    ] = 999,
    seed: options.Seed = 0,
    workers: options.Workers = None,
) -> None:
    """Judge how well each network predicts gene function, and recommend one."""
    assert annotation is not None  # with no default, typer requires it
    result = coexa.evaluate(
        study,
        annotation,
        ontology=ontology,
        networks=options.split_commas(networks),
        namespace=namespace,
        evidence=options.split_commas(evidence),
        exclude_evidence=options.split_commas(exclude_evidence),
        min_size=min_size,
        max_size=max_size,
        max_edges=max_edges,
        seed=seed,
        workers=workers,
    )
    judged = result.facts["options"]
    print(f"Mean AUROC over {judged['terms']:,} terms and {judged['genes']:,} annotated genes:")
    print(f"{_aligned(result.networks)}\n{result.recommendation}")
    terminal.say(f"By threshold and by term: {study / 'evaluation'}")


@commands.command()
def gene(
    study: options.StudyFolder,
    genes: Annotated[
        list[str], typer.Argument(metavar="GENE...", help="One gene, a pair or a set.")
    ],
    name: NetworkName = "main",
    top: Annotated[int, typer.Option(metavar="N", help="Partners and functions to show.")] = 15,
    tsv: Annotated[
        Literal["partners", "pair", "modules", "metagenes", "functions"] | None,
        typer.Option(
            metavar="TABLE",
            help="Print just partners, pair, modules, metagenes or functions, as a TSV.",
        ),
    ] = None,
) -> None:
    """Show a gene's partners, modules, metagenes and likely functions."""
    ids = options.split_commas(",".join(genes)) or []
    tables = coexa.gene(study, ids, name=name, top=top).tables()
    steps = {kind: step for kind, (_, step) in _SECTIONS.items() if step and kind not in tables}
    if "modules" in steps and name != "main":
        steps["modules"] += f" --name {name}"
    if tsv is not None:
        if tsv not in tables:
            step = steps.get(tsv)
            needs = (
                f"run `{step}` first" if step else "it takes genes of the network, two for a pair"
            )
            raise coexa.CoexaError(f"there is no table of {tsv}: {needs}")
        terminal.show_table(tables[tsv])
        return
    for section, table in tables.items():
        print(f"{_SECTIONS[section][0]}\n{'none' if table.empty else _aligned(table)}\n")
    if steps:
        terminal.say(f"There will be more to show after `{'`, `'.join(steps.values())}`.")


def _aligned(table: "pd.DataFrame") -> str:
    return table.to_string(index=False, float_format="{:.3g}".format, na_rep="-", max_colwidth=50)
