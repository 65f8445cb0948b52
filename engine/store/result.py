"""The one shape of every result, and the one way to save, find and replace it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.core.checkpoints import Arrays, as_json
from coexa.engine.core.errors import CoexaError, some_of
from coexa.engine.core.files import Origin, OutputFolder, PathLike
from coexa.engine.core.gene_names import symbols_beside_ids
from coexa.engine.core.keys import key_of
from coexa.engine.core.messages import Message
from coexa.engine.store.catalogue import Place, checked_name
from coexa.engine.store.provenance import CPU, Inputs, Provenance, Reference
from coexa.engine.store.publishing import outdated_experiments, publish
from coexa.engine.store.records import DamagedError
from coexa.engine.store.store import Store, keep_while_in_use, table_as_array
from coexa.engine.store.study import Study, store_of

P = TypeVar("P")
S = TypeVar("S")
R = TypeVar("R", bound="Result[Any, Any]")

# An empty record inside a GPU's result, once the CPU has given the same answer.
_CONFIRMED = "confirmed-on-cpu"


@dataclass(frozen=True)
class Nothing:
    """For a result that has no parameters, or no statistics."""


@dataclass(frozen=True)
class Output(Generic[S]):
    """What an analysis computes. A table's index is not saved."""

    statistics: S
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    arrays: Arrays = field(default_factory=dict)
    device: str = CPU


class Result(Generic[P, S]):
    """A saved result. Its tables and arrays are read when they are asked for.

    A subclass names its `KIND`, its `FOLDER` and the dataclasses of its `PARAMETERS` and
    `STATISTICS`. It raises its `VERSION` when the same inputs would give another answer. With a
    `LABEL_COLUMN`, several stand side by side in a folder, and their tables are their files.
    """

    KIND: ClassVar[str]
    FOLDER: ClassVar[str]  # such as "networks/{name}"
    FUNCTION: ClassVar[str]  # the public function that makes it
    PARAMETERS: type[P]
    STATISTICS: type[S]
    VERSION: ClassVar[int] = 1
    LABEL_COLUMN: ClassVar[str] = ""

    def __init__(self, store: Store, place: Place, key: str) -> None:
        self.store, self.place, self.key = store, place, key
        self._tables: dict[str, pd.DataFrame] = {}
        keep_while_in_use(self, key)

    @classmethod
    def load(cls, study: Study | Store | PathLike, name: str = "main", label: str = "") -> Self:
        """Open a result that a study has saved.

        Args:
            study: A `Study` or its folder.
            name: The name of the network or the metagenes that it belongs to.
            label: Which of several, as `Study.results` lists them. By default the latest.
        """
        store = store_of(study if isinstance(study, Study) else Study(study))
        name = network_name(store, name) if cls.FOLDER.startswith("networks/") else name
        saved = cls.all_in(store, name)
        if found := [each for each in saved if label in ("", each.label)]:
            return found[-1]
        others = [each.label for each in saved] or [each.name for each in cls.all_in(store)]
        way_out = f"it has {some_of(others)}" if others else f"run `coexa.{cls.FUNCTION}` first"
        wanted = cls.place_for(name, label)
        raise CoexaError(f"the study has no {wanted}: {way_out}")

    @classmethod
    def all_in(cls, store: Store, name: str | None = None) -> list[Self]:
        """The study's results of this class, or those of them that belong to `name`."""
        return [
            cls(store, place, entry.key)
            for place, entry in store.entries.items()
            if place.kind == cls.KIND
            and place.folder == cls.FOLDER.format(name=place.name if name is None else name)
        ]

    @classmethod
    def place_for(cls, name: str = "main", label: str = "") -> Place:
        return Place(cls.FOLDER.format(name=checked_name(name)), cls.KIND, label)

    def __repr__(self) -> str:
        return f"<{self._title}: {self.headline()}>"

    def _repr_html_(self) -> str:
        parts = [f"<p><b>{escape(self._title)}</b>: {escape(self.headline())}</p>"]
        parts += [f"<p><b>Warning:</b> {escape(text)}</p>" for text in self.warnings]
        if (table := self.preview()) is not None:
            shown = symbols_beside_ids(table)
            parts.append(shown.to_html(index=False, max_rows=10, float_format="{:.3g}".format))
        parameters = _spelled(self.provenance.parameters)
        parts.append(f"<details><summary>Parameters</summary>{escape(parameters)}</details>")
        return "".join(parts)

    @property
    def study(self) -> Study:
        """The study that it belongs to."""
        return Study(self.store)

    @property
    def name(self) -> str:
        """The name of the network or the metagenes that it is, or belongs to."""
        return self.place.name

    @property
    def label(self) -> str:
        return self.place.label

    @property
    def folder(self) -> str:
        return self.place.folder

    @property
    def reference(self) -> Reference:
        """For the `Inputs` of a result that is made from this one."""
        return self.place, self.key

    @cached_property
    def provenance(self) -> Provenance:
        return self.store.provenance(self.place, self.key)

    @cached_property
    def parameters(self) -> P:
        """The parameters that it was made with."""
        return msgspec.convert(self.provenance.parameters, self.PARAMETERS)

    @cached_property
    def statistics(self) -> S:
        """The figures that sum it up."""
        return msgspec.convert(self.provenance.statistics, self.STATISTICS)

    @property
    def warnings(self) -> list[str]:
        """The warnings that were given when it was made."""
        return [message.text for message in self.provenance.messages if message.is_warning]

    @property
    def device(self) -> str:
        """What computed it: "cpu", or the name of a GPU. It is empty if that was not recorded."""
        is_confirmed = self.store.records.has(f"{self.key}/{_CONFIRMED}")
        return CPU if is_confirmed else self.provenance.device

    def path_of(self, file: str) -> Path:
        """Where one of its files is, for a message."""
        return Path(self.store.path or "", self.folder, file)

    def table(self, name: str) -> pd.DataFrame:
        """One of its saved tables. If the study has symbols, they are its last columns."""
        if name not in self._tables:
            self._tables[name] = self.store.table(self.key, name)
        return self.store.gene_names.with_symbols(self._tables[name].copy())

    def has_table(self, name: str) -> bool:
        return name in self.provenance.tables

    def array(self, name: str) -> NDArray[Any]:
        return self.store.records.array(self.key, name)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables that its folder shows, by file name."""
        return {f"{name}.tsv": self.table(name) for name in self.provenance.tables}

    def headline(self) -> str:
        """What it holds, in a few words."""
        return ", ".join(self.provenance.tables)

    def preview(self) -> pd.DataFrame | None:
        """The table that a notebook shows for it."""
        return next(map(self.table, self.provenance.tables), None)

    def replaced_experiments(self) -> list[str]:
        """The experiments that it was made from, and that were replaced or removed since."""
        return outdated_experiments(self.store, self.provenance.inputs)

    def require_current(self) -> None:
        """Refuse if one of its experiments has been replaced or removed."""
        require_current(self.store, self.place, self.provenance.inputs, self.FUNCTION)

    @property
    def _title(self) -> str:
        return " ".join(filter(None, [type(self).__name__, self.name, self.label]))


def cached(
    kind: type[R],
    store: Store,
    place: Place,
    parameters: object,
    inputs: Inputs,
    compute: Callable[[str], Output[Any]],
    *,
    force: bool = False,
    said: Sequence[Message] = (),
    on_cpu: bool = False,
) -> R:
    """The result at `place`, computed only if its parameters or inputs have changed.

    One that was made with other parameters is replaced only by `force`. The messages of the
    computation are saved with the result, and shown again when it is found.

    Args:
        compute: Given a prefix for the keys of its checkpoints, which go once it has finished.
        said: Messages that were shown while the inputs were chosen, to be saved too.
        on_cpu: Compute again what a GPU made. It is replaced only if the answer is another.
    """
    digest = key_of(kind.KIND, kind.VERSION, parameters, inputs)
    result, checkpoints = kind(store, place, f"{kind.KIND}/{digest}"), f"tasks/{digest}"
    with store.writing():
        # A result of an input that has since been replaced must not stand beside its files.
        is_shown = all(store.key_at(source) == key for source, key in inputs.results)
        if is_shown and (earlier := store.key_at(place)) not in (None, result.key):
            result = (
                _unless_replaceable(kind(store, place, earlier), parameters, inputs, force)
                or result
            )
        is_saved = store.records.has(result.key)
        if is_saved and not (on_cpu and result.device not in ("", CPU)):
            for message in result.provenance.messages:
                if message not in map(Message.without_folders, said):
                    messages.show(message)
        else:
            with messages.collecting() as collected:
                output = compute(checkpoints)
            if is_saved and _is_confirmed(result, output):
                store.records.save(f"{result.key}/{_CONFIRMED}", {}, {})
            else:
                if is_saved:  # another key, so that nothing made from the GPU's answer is reused
                    result = kind(store, place, f"{kind.KIND}/{key_of(result.key, CPU)}")
                _save(result, parameters, inputs, output, [*said, *collected])
        store.records.remove(checkpoints)
        if is_shown:
            with store.listing:
                publish(
                    store, place, result.key, inputs, result.tables, kind.LABEL_COLUMN, force=force
                )
    return result


def network_name(store: Store, name: str) -> str:
    """`name`; or, if no network is called so, the name of one that has a score of that name."""
    networks = {p: entry.key for p, entry in store.entries.items() if p.kind == "network"}
    if name == "main" or name in [place.name for place in networks]:
        return name
    scores = {p.name: store.provenance(p, key).parameters["score"] for p, key in networks.items()}
    scored = [own for own, score in scores.items() if score == name]
    return "main" if "main" in scored else min(scored, default=name)


def require_current(store: Store, place: Place, inputs: Inputs, function: str) -> None:
    if replaced := outdated_experiments(store, inputs):
        raise CoexaError(
            f"{some_of(replaced)} was replaced or removed after the {place} was made: "
            f"run `coexa.{function}` again"
        )


def differences(saved: object, asked: object) -> str:
    """The parameters in which a saved result differs from those asked for, for a message."""
    before, now = _flat(as_json(saved)), _flat(as_json(asked))
    return _spelled({name: value for name, value in before.items() if now.get(name) != value})


def _unless_replaceable(earlier: R, parameters: object, inputs: Inputs, force: bool) -> R | None:
    """Raises if `earlier` must stay. Returns it if it is what was asked for, under an older key."""
    store, place = earlier.store, earlier.place
    if store.path is None:  # whoever holds the earlier result can still use it
        return None
    try:
        is_alike = earlier.parameters == parameters
    except DamagedError as error:
        if force:
            return None
        way_out = "Its tables may be all that is left of it. Replace them with `force=True`"
        raise DamagedError(error.finding, way_out) from error
    saved = earlier.provenance
    if is_alike and (saved.version, saved.inputs) == (earlier.VERSION, inputs):
        return earlier if store.records.has(earlier.key) else None
    if not (is_alike or force):
        raise CoexaError(_refusal(earlier, parameters))
    files = [f"{place.folder}/{file}" for file in store.entries[place].files]
    OutputFolder(store.path, force=force).require_replaceable(files, Origin())
    return None


def _refusal(earlier: Result[Any, Any], parameters: object) -> str:
    place, others = earlier.place, differences(earlier.parameters, parameters)
    dependants = list(dict.fromkeys(earlier.store.catalogue.dependants(place)))
    is_named = bool(place.name) and not earlier.provenance.inputs.results
    return (
        f"the study has the {place} with other options ({others})"
        + f", and made these from it: {some_of(dependants, 12)}" * bool(dependants)
        + (". Give the new one another `name`, or replace" if is_named else ". Replace")
        + " the old one with `force=True`"
    )


def _is_confirmed(saved: Result[Any, Any], output: Output[Any]) -> bool:
    """Whether the CPU's `output` is what a GPU saved, to float64's rounding. It says which."""

    def are_alike(a: NDArray[Any], b: NDArray[Any]) -> bool:
        if a.shape == b.shape and a.dtype.kind == b.dtype.kind == "f":
            return np.allclose(a, b, rtol=1e-9, atol=1e-12, equal_nan=True)
        return np.array_equal(pd.isna(a), pd.isna(b)) and np.array_equal(
            a[pd.notna(a)], b[pd.notna(b)]
        )

    is_same = False
    with suppress(DamagedError, KeyError):  # which is to lack one of the output's parts
        pairs = [(saved.array(name), values) for name, values in output.arrays.items()]
        for name, table in output.tables.items():
            stored = saved.store.table(saved.key, name)
            pairs += [(np.asarray(stored[column]), np.asarray(table[column])) for column in table]
        is_same = all(are_alike(*pair) for pair in pairs)
    verdict = "is the same, so it stays" if is_same else "is not quite the same, and replaces it"
    text = f"The {saved.place} came from the {saved.device}. The CPU's answer {verdict}"
    messages.show(Message(text))
    return is_same


def _save(
    result: Result[Any, Any],
    parameters: object,
    inputs: Inputs,
    output: Output[Any],
    said: list[Message],
) -> None:
    described = as_json(parameters), as_json(output.statistics)
    names, said = list(output.tables), [message.without_folders() for message in said]
    provenance = Provenance(result.VERSION, *described, inputs, said, names, output.device)
    tables = {f"{name}.arrow": table_as_array(table) for name, table in output.tables.items()}
    result.store.records.save(result.key, {**output.arrays, **tables}, provenance)


def _flat(values: Mapping[str, object]) -> dict[str, object]:
    """With the fields of nested parameters beside the rest."""
    flat: dict[str, object] = {}
    for name, value in values.items():
        flat |= _flat(value) if isinstance(value, dict) else {name: value}
    return flat


def _spelled(values: Mapping[str, object]) -> str:
    return ", ".join(f"`{name}={value!r}`" for name, value in _flat(values).items())
