"""The log of an import: what was decided, what was left out, and what looks wrong."""

from collections.abc import Iterable

import pandas as pd

from coexa.engine.core import messages
from coexa.engine.core.errors import some_of
from coexa.engine.core.messages import Message
from coexa.engine.io.normalisation import NORMALISATIONS
from coexa.engine.store.provenance import Inputs
from coexa.engine.store.result import Nothing, Output, Result, cached
from coexa.engine.store.store import Store
from coexa.engine.store.study import Study


class ImportLog(Result[Nothing, Nothing]):
    """What the imports decided and warned of, for each experiment."""

    KIND, FOLDER, FUNCTION = "account", "import", "import_study"
    PARAMETERS = STATISTICS = Nothing


class ImportMessages:
    """Collected from any thread, and shown once the import has succeeded."""

    def __init__(self) -> None:
        self.by_experiment: dict[str, Iterable[Message]] = {}
        self.general: list[Message] = []

    def show(self, study: Store) -> None:
        cells = [entry for entry in study.cells if entry.name in self.by_experiment]
        for entry in cells:
            messages.info(
                f"{entry.name}: {entry.gene_count:,} genes x {entry.cell_count:,} single cells, "
                "raw counts"
            )
        added = [e for e in study.experiments if e.name in self.by_experiment and not cells]
        for experiment in added:
            calls = ", with detection calls" * experiment.has_calls
            messages.info(
                f"{experiment.name}: {experiment.gene_count:,} genes x "
                f"{len(experiment.samples):,} samples, {experiment.kind} values{calls}"
            )
        for kind in sorted({experiment.kind for experiment in added}):
            messages.info(f"Normalisation of {kind} values: {NORMALISATIONS[kind]}")
        concerned: dict[Message, list[str]] = {}
        for name in [each.name for each in cells or added]:
            for note in self.by_experiment[name]:
                concerned.setdefault(note, []).append(name)
        notes = [
            Message(f"{some_of(on, 3)}: {n.text}", n.is_warning) for n, on in concerned.items()
        ]
        for note in sorted([*notes, *self.general], key=lambda note: note.is_warning):
            messages.say(note)

    def save(self, study: Store) -> None:
        """As import/account.tsv, with what earlier imports said of the other experiments."""
        with study.writing():
            place = ImportLog.place_for()
            key = study.key_at(place)
            is_whole = key is not None and study.records.has(key)
            rows = Study(study).import_log.to_numpy().tolist() if is_whole else []
            rows = [row for row in rows if row[0] and row[0] not in self.by_experiment]
            kinds = {
                e.name: f"{e.kind} values: {NORMALISATIONS[e.kind]}" for e in study.experiments
            }
            kinds |= {e.name: "raw counts of single cells" for e in study.cells}
            rows = [row for row in rows if row[0] in kinds]
            for name, notes in self.by_experiment.items():
                rows += _rows(name, [Message(kinds[name]), *notes])
            rows = sorted(rows, key=lambda row: row[0]) + _rows("", self.general)
            table = pd.DataFrame(rows, columns=["experiment", "level", "note"])
            output, inputs = Output(Nothing(), {"account": table}), Inputs.of(other=rows)
            cached(ImportLog, study, place, Nothing(), inputs, lambda _: output, force=True)


def _rows(experiment: str, notes: Iterable[Message]) -> list[list[str]]:
    saved = map(Message.without_folders, notes)
    return [[experiment, "warning" if note.is_warning else "info", note.text] for note in saved]
