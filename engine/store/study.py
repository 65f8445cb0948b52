"""A study: experiments on one gene index, and the results made from them."""

import copy
import logging
import os
import re
import shutil
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from coexa.engine.errors import CoexaError, some_of
from coexa.engine.store import catalogue as catalogues
from coexa.engine.store.catalogue import Catalogue
from coexa.engine.store.experiment import Experiment
from coexa.engine.store.records import MemoryRecords, Records, ZarrRecords
from coexa.engine.store.tsv import save_tsv

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Study:
    """A study folder, or with no path a study in memory. `coexa.import_study` fills one."""

    def __init__(self, path: PathLike | None = None, *, create: bool = False) -> None:
        self.path = None if path is None else Path(path)
        self.records: Records = MemoryRecords()
        self._catalogue = Catalogue()
        self._genes: tuple[str | None, pd.Index[str]] = (None, pd.Index([], dtype=str))
        self._writer = threading.RLock()
        self._writing = False
        if self.path is not None:
            self.records = ZarrRecords(self.path / catalogues.STORE)
            self._catalogue = catalogues.load(self.path, create=create)

    def __repr__(self) -> str:
        place = "in memory" if self.path is None else f"at {self.path}"
        return f"<Study {place}: {len(self._catalogue.experiments)} experiments>"

    @property
    def experiments(self) -> list[Experiment]:
        """In order of name."""
        return [Experiment(**facts, records=self.records) for facts in self._catalogue.experiments]

    @property
    def genes(self) -> "pd.Index[str]":
        """Every gene of every experiment, in order of arrival: a gene never moves."""
        key = self._catalogue.genes_key
        if key is not None and key != self._genes[0]:
            self._genes = (key, pd.Index(self.records.array(key, "genes"), dtype=str))
        return self._genes[1]

    def experiments_named(self, names: Sequence[str]) -> list[Experiment]:
        known = {experiment.name: experiment for experiment in self.experiments}
        if unknown := [name for name in names if name not in known]:
            raise CoexaError(
                f"no experiment is called {some_of(unknown)}; the study has {some_of(known, 12)}"
            )
        return [experiment for name, experiment in known.items() if name in names]

    def expression(self, name: str) -> pd.DataFrame:
        """One experiment's log expression, genes x samples."""
        (experiment,) = self.experiments_named([name])
        genes = self.genes[experiment.rows()].rename("gene")
        return pd.DataFrame(experiment.log_values(), genes, experiment.samples, copy=True)

    def info(self) -> pd.DataFrame:
        """One row an experiment. `missing` is the share of its values that are missing."""
        rows = [
            (
                *(e.name, e.gene_count, len(e.samples)),
                round(e.missing_count / (e.gene_count * len(e.samples)), 6),
                *(e.kind, e.expressed_count, e.source),
            )
            for e in self.experiments
        ]
        columns = ["experiment", "genes", "samples", "missing", "values", "expressed", "source"]
        return pd.DataFrame(rows, columns=columns)

    def require_disk(self, nbytes: float, what: str) -> None:
        """Refuse `what`, such as "the network", if the disk lacks the bytes it is sure to need."""
        if self.path is None:
            return
        place = self.path.absolute()
        free = shutil.disk_usage(next(p for p in (place, *place.parents) if p.exists())).free
        if nbytes > free:
            from dask.utils import format_bytes

            raise CoexaError(
                f"{what} needs at least {format_bytes(round(nbytes))} of disk, and {self.path} has "
                f"{format_bytes(free)} free. Free some space, or put the study on another disk"
            )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the study against other writers. Everything that saves does so inside this."""
        with self._writer:
            if self.path is None or self._writing:
                yield
                return
            with catalogues.locked(self.path):
                self._catalogue = catalogues.load(self.path, create=True)
                self._writing = True
                try:
                    yield
                finally:
                    self._writing = False
                    assert isinstance(self.records, ZarrRecords)
                    shutil.rmtree(self.records.unfinished, ignore_errors=True)

    def list_experiments(self, experiments: Sequence[Experiment], genes_key: str) -> None:
        """Switch, in one step, to these experiments on the gene index saved under that key."""
        changed = copy.deepcopy(self._catalogue)
        changed.experiments = [e.as_facts() for e in sorted(experiments, key=lambda e: e.name)]
        changed.genes_key = genes_key
        self._commit(changed)

    def drop_unlisted_experiments(self) -> None:
        """Remove what a failed import wrote, or a finished one replaced."""
        listed = {key for e in self.experiments for key in (e.values_key, e.rows_key)}
        for kind in ("values", "rows", "genes"):
            for key in set(self.records.under(kind)) - listed - {self._catalogue.genes_key}:
                self.records.remove(key)

    def drop_unpublished(self, kind: str) -> None:
        """Remove the records under `kind/` that no folder shows any more."""
        shown = {e["key"] for stages in self._catalogue.results.values() for e in stages.values()}
        # In memory a result object is the only handle on its record, and must stay usable.
        for key in set(self.records.under(kind)) - shown if self.path else ():
            self.records.remove(key)

    def published(self, folder: str, stage: str) -> str | None:
        """The key of the result that `stage` last put in `folder`, such as networks/main."""
        entry = self._catalogue.results.get(folder, {}).get(stage)
        return None if entry is None else str(entry["key"])

    def folders(self, kind: str) -> list[str]:
        """The names of the published `networks` or `metagenes`."""
        return sorted(f.partition("/")[2] for f in self._catalogue.results if f.startswith(kind))

    def is_current(self, folder: str, stage: str, key: str) -> bool:
        """Whether `folder` already shows that result, with all of its files."""
        if self.published(folder, stage) != key:
            return False
        files = self._catalogue.results[folder][stage]["files"]
        return self.path is None or all((self.path / folder / file).exists() for file in files)

    def publish(
        self,
        folder: str,
        stage: str,
        key: str,
        tables: Mapping[str, pd.DataFrame],
        made_from: Sequence[tuple[str, str]] = (),
    ) -> None:
        """Show the result `key` as TSV files in `folder`; `tables` is by file name.

        `made_from` lists the (folder, stage) of the results it rests on. What rested on the
        result it replaces is withdrawn, so that a folder never mixes old files with new.
        """
        replaced = self.published(folder, stage)
        changed = copy.deepcopy(self._catalogue)
        stale = changed.withdraw(folder, stage, with_dependants=replaced != key)
        if stale:
            self._commit(changed)
        for old_folder, old_stage, files in stale:
            if (old_folder, old_stage) != (folder, stage):
                log.info(f"Removed the outdated {old_stage} of {old_folder}: run that step again")
            for file in files if self.path else ():
                Path(self.path or "", old_folder, file).unlink(missing_ok=True)
        if self.path is not None:
            for file, table in tables.items():
                save_tsv(table, self.path / folder / file)
        entry: dict[str, Any] = {"key": key, "files": list(tables)}
        entry["made_from"] = [list(source) for source in made_from]
        changed.results.setdefault(folder, {})[stage] = entry
        self._commit(changed)

    def _commit(self, changed: Catalogue) -> None:
        if self.path is not None:
            assert self._writing, "changes to a study belong inside `writing()`"
            catalogues.save(changed, self.path)
        self._catalogue = changed


def result_folder(kind: str, name: str) -> str:
    """`kind/name`, once the name is known to be safe as a folder's."""
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise CoexaError(
            f"the name {name!r} cannot be a folder's: use up to 100 letters, digits, "
            "'_', '-', '+' and '.', starting with a letter or a digit"
        )
    return f"{kind}/{name}"
