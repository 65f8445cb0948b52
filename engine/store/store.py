"""A study as the engine sees it: experiments on one gene index, and the records of results."""

import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from coexa.engine.core import messages
from coexa.engine.core.checkpoints import Checkpoints, MemoryCheckpoints
from coexa.engine.core.errors import CoexaError, some_of
from coexa.engine.core.expression import Expression
from coexa.engine.core.files import OutputFolder, PathLike
from coexa.engine.core.gene_ids import numbered
from coexa.engine.core.gene_names import GeneNames
from coexa.engine.core.keys import key_of
from coexa.engine.core.messages import Message
from coexa.engine.store import catalogue as catalogues
from coexa.engine.store import disk, format1
from coexa.engine.store.catalogue import Catalogue, Entry, Place, with_spare
from coexa.engine.store.cells import CellsEntry
from coexa.engine.store.experiment import Experiment, ExperimentEntry
from coexa.engine.store.provenance import Provenance
from coexa.engine.store.records import DamagedError, ZarrRecords

DAYS_KEPT = 30
# A few bytes each, that took long to find.
_KEPT_FOR_EVER = ("calibrations/",)
_in_use: WeakValueDictionary[tuple[str, int], Any] = WeakValueDictionary()
_noting_use = threading.Lock()
# Threads that are started within `writing()` inherit this, and so write without waiting for it.
_being_written: ContextVar[tuple["Store", ...]] = ContextVar("being_written", default=())


class Store:
    """A study's folder, or with no path a study in memory. Users see it as a `Study`."""

    def __init__(self, path: PathLike | None = None, *, create: bool = False) -> None:
        self.path = None if path is None else Path(path)
        self.records: Checkpoints = MemoryCheckpoints()
        self.catalogue = Catalogue()
        self._genes: tuple[str | None, pd.Index[str]] = (None, pd.Index([], dtype=str))
        self._names: tuple[str | None, GeneNames] = (None, GeneNames())
        self._writer = threading.Lock()
        self.listing = threading.Lock()  # for a change to the catalogue that builds on the last
        if self.path is not None:
            self.records = ZarrRecords(self.path / catalogues.STORE)
            self._load(self.path, create=create)

    @property
    def experiments(self) -> list[Experiment]:
        """In order of name."""
        return [Experiment(**vars(e), records=self.records) for e in self.catalogue.experiments]

    @property
    def cells(self) -> list[CellsEntry]:
        """The files of single cells, in order of name. A study of bulk samples has none."""
        return self.catalogue.cells

    @property
    def cell_count(self) -> int:
        return sum(entry.cell_count for entry in self.cells)

    @property
    def is_empty(self) -> bool:
        return not (self.catalogue.experiments or self.cells)

    @property
    def genes(self) -> "pd.Index[str]":
        """Every gene of every experiment, in order of arrival: a gene never moves."""
        key = self.catalogue.genes_key
        if key is not None and key != self._genes[0]:
            self._genes = (key, pd.Index(self._gene_ids(*with_spare(key)), dtype=str))
        return self._genes[1]

    @property
    def gene_names(self) -> GeneNames:
        """The genes' symbols, synonyms and descriptions, as far as they are known."""
        key = self.catalogue.names_key
        if key is not None and key != self._names[0]:
            try:
                self._names = (key, self.names_record(key))
            except DamagedError as error:
                text = f"{error.finding}, so genes have no names. Import them again, with `genes`"
                messages.show(Message(text, is_warning=True))
                return GeneNames()
        return self._names[1]

    def names_record(self, key: str) -> GeneNames:
        table = _array_as_table(self.records.array(key, "names.arrow"))
        return GeneNames(table.astype(str).set_index("gene"))

    def save_names_record(self, names: GeneNames, kind: str) -> str:
        """Returns its key. They are not the study's names until the catalogue lists that."""
        key = f"{kind}/{names.key}"
        self.records.save(key, {"names.arrow": table_as_array(names.table.reset_index())}, {})
        return key

    def save_genes(self, genes: "pd.Index[str]") -> str:
        """Returns the key of this index. It is not the study's until the catalogue lists that."""
        names = genes.to_numpy(dtype=object)
        genes_key = f"genes/{key_of(names.tolist())}"
        for key in with_spare(genes_key):
            self.records.save(key, {"genes": names}, {})
        return genes_key

    def save_cell_table(self, cells: pd.DataFrame) -> str:
        """From categories of text, indexed by barcode. Returns its key."""
        titles = numbered(["cell", "file", *cells.columns])[2:]
        content = table_as_array(cells.set_axis(titles, axis=1).reset_index(names="cell"))
        self.records.save(key := f"cells/{key_of(content)}", {"cells.arrow": content}, {})
        return key

    def cell_table(self, entry: CellsEntry) -> pd.DataFrame:
        return _array_as_table(self.records.array(entry.table_key, "cells.arrow"))

    def cells_table(self, entries: Sequence[CellsEntry]) -> pd.DataFrame:
        """Each `cell`, its `file` if there are several, and its metadata, with "" for none.

        If barcodes recur, every label is FILE/BARCODE.
        """
        if len(entries) == 1:
            return self.cell_table(entries[0])
        tables = [self.cell_table(entry).assign(file=entry.name) for entry in entries]
        table = pd.concat([each.astype(object) for each in tables], ignore_index=True).fillna("")
        if not table["cell"].is_unique:
            table["cell"] = table["file"] + "/" + table["cell"]
        return table.astype(dict.fromkeys(table.columns[1:], "category"))

    def list_cells(self, cells: Sequence[CellsEntry], genes: "pd.Index[str]") -> None:
        """Switch, in one step, to these cells. Metacells that were made of others go."""
        listed, before = sorted(cells, key=lambda entry: entry.name), self.catalogue
        changed = replace(before, cells=listed, genes_key=self.save_genes(genes))
        if [(e.key, e.table_key) for e in listed] != [(e.key, e.table_key) for e in before.cells]:
            changed = replace(changed, experiments=[])
            if earlier := [folder for folder in changed.results if "/" in folder]:
                text = f"The cells have changed, so run these again: {some_of(earlier)}"
                messages.show(Message(text))
        self._switch_to(changed)

    def experiments_named(self, names: Sequence[str] | None) -> list[Experiment]:
        """In the study's order. None names them all."""
        known = {experiment.name: experiment for experiment in self.experiments}
        if names and self.cells and not known:
            raise CoexaError(
                "the study has single cells: `coexa.aggregate` makes experiments of them"
            )
        if unknown := [name for name in names or () if name not in known]:
            raise CoexaError(
                f"no experiment is called {some_of(unknown)}; the study has {some_of(known, 12)}"
            )
        return [experiment for name, experiment in known.items() if names is None or name in names]

    def expression(self, experiments: Sequence[Experiment] | None = None) -> Expression:
        """For the methods. By default of all experiments."""
        return Expression(self.genes, self.experiments if experiments is None else experiments)

    @property
    def entries(self) -> dict[Place, Entry]:
        """The results that the study lists."""
        return self.catalogue.entries()

    def key_at(self, place: Place) -> str | None:
        entry = self.catalogue.results.get(place.folder, {}).get(place.slot)
        return entry.key if entry else None

    def provenance(self, place: Place, key: str) -> Provenance:
        saved = self.records.attributes(key, format1.Json)
        if format1.is_format_1(saved):
            then = [e for e in self.experiments if e.name in self.catalogue.format_1_experiments]
            return format1.provenance(place, key, self.records, self.entries, then)
        return msgspec.convert(saved, Provenance)

    def table(self, key: str, name: str) -> pd.DataFrame:
        """A table of a result's record."""
        saved = self.records.attributes(key, format1.Json)
        if format1.is_format_1(saved) and name in (tables := format1.tables_in(saved)):
            return tables[name]
        array = name if format1.is_format_1(saved) else f"{name}.arrow"
        return _array_as_table(self.records.array(key, array))

    def require_disk(self, nbytes: float, what: str) -> None:
        """Refuse `what`, such as "the network", if the disk lacks the bytes it needs."""
        if self.path is not None and nbytes > (free := disk.free_bytes(self.path)):
            from dask.utils import format_bytes

            raise CoexaError(
                f"{self.path} has no room for {what}, at about {format_bytes(round(nbytes))}, with "
                f"{format_bytes(free)} free. Free some space, or put the study on another disk"
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the study against other writers. Everything that saves does so inside this."""
        if self in (others := _being_written.get()):
            yield
            return
        with self._writer, ExitStack() as stack:
            stack.callback(_being_written.reset, _being_written.set((*others, self)))
            if self.path is None:
                yield
                return
            stack.enter_context(disk.locked(self.path))
            unlisted_files = self._load(self.path, create=True)
            OutputFolder(self.path).adopt(unlisted_files)
            if unlisted_files or not (self.path / catalogues.STORE).exists():
                self.commit(self.catalogue)
            yield
            self._drop_abandoned()

    def commit(self, changed: Catalogue) -> None:
        """Switch to this catalogue, in one step."""
        if self.path is not None:
            assert self._writer.locked(), "changes to a study belong inside `writing()`"
            catalogues.save(changed, self.path)
        self.catalogue = changed

    def list_experiments(
        self,
        experiments: Sequence[ExperimentEntry],
        genes_key: str | None,
        cache_keys: Mapping[str, list[str]],
    ) -> None:
        """Switch, in one step, to these experiments on the gene index saved under that key.

        `cache_keys` replace those of the experiments that they name.
        """
        cache, names = self.catalogue.import_cache | dict(cache_keys), {e.name for e in experiments}
        changed = replace(
            self.catalogue,
            experiments=sorted(experiments, key=lambda e: e.name),
            genes_key=genes_key,
            import_cache={name: cache[name] for name in sorted(cache) if name in names},
        )
        earlier = [folder for folder in changed.results if "/" in folder and not self.cells]
        if earlier and changed.experiment_keys() != self.catalogue.experiment_keys():
            state = "lack the new values" if cache_keys else "rest on what was removed"
            text = f"Until built again, these {state}: {some_of(earlier)}"
            messages.show(Message(text))
        self._switch_to(changed)

    def _switch_to(self, changed: Catalogue) -> None:
        replaced = self.catalogue.imported_keys() - changed.imported_keys()
        self.flush(changed.experiment_keys())
        self.commit(changed)
        for key in replaced:
            self.records.remove(key)

    def flush(self, keys: Iterable[str]) -> None:
        """Wait until these records would survive a power cut."""
        if isinstance(self.records, ZarrRecords):
            self.records.flush(keys)

    def unlisted(self, kind: str = "*") -> set[str]:
        """The records on disk that no experiment needs and no folder shows."""
        # In memory a result object is the only handle on its record, and must stay usable.
        if not isinstance(self.records, ZarrRecords):
            return set()
        listed = self.catalogue.imported_keys() | {entry.key for entry in self.entries.values()}
        return set(self.records.unchecked(kind)) - listed

    def drop_unlisted(self, kind: str) -> None:
        """Remove the records under `kind/` that no folder shows any more, and nothing uses."""
        unlisted = self.unlisted(kind)
        with _noting_use:
            unlisted -= {key for key, _ in _in_use}
        for key in unlisted:
            self.records.remove(key)

    def _load(self, path: Path, *, create: bool) -> list[str]:
        """Returns the files that a study of format 1 has yet to list in a manifest."""
        stored, version = catalogues.load(path, create=create)
        self.catalogue = stored if version > 1 else format1.upgraded(stored, self.records)
        return [] if version > 1 else format1.written_files(stored, self.records)

    def _gene_ids(self, key: str, spare: str) -> NDArray[Any]:
        try:
            return self.records.array(key, "genes")
        except DamagedError as error:
            if not self.records.has(spare):
                raise DamagedError(error.finding, "Import into a new folder") from error
            text = f"{error.finding}. Its spare is used, until any import mends it"
            messages.show(Message(text, is_warning=True))
            return self.records.array(spare, "genes")

    def _drop_abandoned(self) -> None:
        """Work that was saved for a command to resume or extend, which none has for long."""
        assert isinstance(self.records, ZarrRecords)
        expiry, root = time.time() - DAYS_KEPT * 86_400, self.records.root
        for key in self.unlisted():
            if not key.startswith(_KEPT_FOR_EVER) and (root / key).stat().st_mtime < expiry:
                self.records.remove(key)


def keep_while_in_use(user: object, key: str) -> None:
    """Keep the record while this object lives, even if another result takes its place."""
    with _noting_use:
        _in_use[key, id(user)] = user


def table_as_array(table: pd.DataFrame) -> NDArray[np.uint8]:
    """Arrow's stream format, since one zarr array a table is much quicker than one a column."""
    columns, sink = pa.Table.from_pandas(table, preserve_index=False), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, columns.schema) as writer:
        writer.write_table(columns)
    return np.frombuffer(sink.getvalue(), np.uint8)


def _array_as_table(array: NDArray[np.uint8]) -> pd.DataFrame:
    table: pd.DataFrame = pa.ipc.open_stream(pa.py_buffer(array)).read_pandas()
    return table
