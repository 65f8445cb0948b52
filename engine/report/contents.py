"""All that a report says, gathered from the analyses and from the messages of their results."""

from dataclasses import dataclass
from importlib.metadata import version
from platform import python_version
from typing import NamedTuple

from coexa.engine.analyses.analysis import Finding, Paragraph, ReportFigure, ReportTable, Section
from coexa.engine.analyses.data import data_and_analyses
from coexa.engine.analyses.results import MAIN, Results
from coexa.engine.analyses.running import RunLog
from coexa.engine.core.errors import some_of
from coexa.engine.io.importing.log import ImportLog
from coexa.engine.store.catalogue import Place
from coexa.engine.store.store import Store

_LIBRARIES = ("NumPy", "SciPy", "pandas", "Numba", "Matplotlib")


class Note(NamedTuple):
    """A saved message, and the results or experiments that it is `about`.

    It `is_shown` unless it concerns only networks or metagenes that the report is not about.
    """

    about: str
    text: str
    is_warning: bool
    is_shown: bool = True


@dataclass(frozen=True)
class Contents:
    """`skipped` has the reason for each step that the last run could not do."""

    sections: list[Section]
    findings: list[Finding]
    methods: list[Paragraph]
    figures: list[ReportFigure]
    tables: list[ReportTable]
    notes: list[Note]
    skipped: dict[str, str]

    @staticmethod
    def of(results: Results) -> "Contents":
        analyses, store = data_and_analyses(), results.store
        findings = findings_of(results)
        figures = {each.name: each for analysis in analyses for each in analysis.figures(results)}
        tables = [each for analysis in analyses for each in analysis.tables(results)]
        methods = [each for analysis in analyses for each in analysis.methods(results)]
        sections = {each.name: each for analysis in analyses for each in analysis.sections(results)}
        parts: list[Finding | ReportFigure | ReportTable] = [*findings, *figures.values(), *tables]
        for part in parts:
            sections.setdefault(part.section, Section(part.section))
        return Contents(
            sections=sorted(sections.values(), key=lambda section: section.name == "data"),
            findings=findings,
            methods=[*methods, _versions()],
            figures=list(figures.values()),
            tables=tables,
            notes=[*_notes_of_results(results), *_notes_of_import(store)],
            skipped=_skipped(store),
        )

    @property
    def references(self) -> list[str]:
        return sorted({full for paragraph in self.methods for full in paragraph.references})


def findings_of(results: Results) -> list[Finding]:
    return [each for analysis in data_and_analyses() for each in analysis.findings(results)]


def _versions() -> Paragraph:
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    return Paragraph(
        f"The report was made with coexa {version('coexa')} (Python {python_version()}, "
        f"{libraries})."
    )


def _notes_of_results(results: Results) -> list[Note]:
    """Of every result in the study, whether or not the report is about it."""
    concerned: dict[tuple[str, bool], list[Place]] = {}
    for place, entry in results.store.entries.items():
        for message in results.store.provenance(place, entry.key).messages:
            concerned.setdefault((message.text, message.is_warning), []).append(place)

    def name_of(place: Place) -> str:
        return f"the {place.kind.replace('_', ' ') if results.covers(place) else place}"

    return [
        Note(
            ", ".join(dict.fromkeys(map(name_of, places))),
            *message,
            any(map(results.covers, places)),
        )
        for message, places in concerned.items()
    ]


def _notes_of_import(store: Store) -> list[Note]:
    concerned: dict[tuple[str, bool], list[str]] = {}
    for log in ImportLog.all_in(store):
        for experiment, level, text in log.table("account").to_numpy():
            concerned.setdefault((text, level == "warning"), []).append(experiment)
    everything = ([""], [experiment.name for experiment in store.experiments])
    return [
        Note("the import" + f" of {some_of(names, 12)}" * (names not in everything), *message)
        for message, names in concerned.items()
    ]


def _skipped(store: Store) -> dict[str, str]:
    """Without the steps, such as "modules" or "entropy network", that have been done since."""
    done = {f"{p.name} {p.kind}" if p.name not in ("", MAIN) else p.kind for p in store.entries}
    reasons = (log.statistics.skipped.items() for log in RunLog.all_in(store))
    return {step: reason for items in reasons for step, reason in items if step not in done}
