"""The list of what a study holds. It lives in the attributes of the store's root group."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from coexa.engine.core.checkpoints import as_json
from coexa.engine.core.errors import CoexaError
from coexa.engine.core.files import flush
from coexa.engine.core.keys import checksum_of
from coexa.engine.store import disk
from coexa.engine.store.cells import CellsEntry
from coexa.engine.store.experiment import ExperimentEntry
from coexa.engine.store.records import SIGNS_OF_DAMAGE, raise_unless_damage, read_attributes

STORE = "store.zarr"
FORMAT_VERSION = 2


class Place(NamedTuple):
    """Where a result stands: its `folder`, such as networks/main, and its `kind`, such as modules.

    Results of one kind stand side by side under different labels, such as their annotations'.
    """

    folder: str
    kind: str
    label: str = ""

    @property
    def name(self) -> str:
        """That of its network or metagenes."""
        return self.folder.partition("/")[2]

    @property
    def slot(self) -> str:
        return f"{self.kind}:{self.label}" if self.label else self.kind

    @staticmethod
    def of(folder: str, slot: str) -> "Place":
        return Place(folder, *slot.split(":", 1))

    def __str__(self) -> str:
        label = f" for {self.label}" * bool(self.label)
        return f"{self.kind.replace('_', ' ')}{label} in {self.folder}"


@dataclass(frozen=True)
class Entry:
    """A result's record, its files, and the (folder, slot) of the results that it was made from.

    Labelled results share their files, where the `label_column` tells their rows apart.
    """

    key: str
    files: list[str]
    made_from: list[tuple[str, str]]
    label_column: str = ""


@dataclass(frozen=True)
class Catalogue:
    """`import_cache[experiment]` are the keys of the records that spare reading its files again.

    `format_1_experiments` names those that the study had when it was last of that format.
    The only experiments of a study of `cells` are the metacells that its networks are built on.
    """

    experiments: list[ExperimentEntry] = field(default_factory=list)
    genes_key: str | None = None
    results: dict[str, dict[str, Entry]] = field(default_factory=dict)
    import_cache: dict[str, list[str]] = field(default_factory=dict)
    format_1_experiments: list[str] = field(default_factory=list)
    names_key: str | None = None
    cells: list[CellsEntry] = field(default_factory=list)

    def experiment_keys(self) -> set[str]:
        """The records of the experiments, the cells and their genes."""
        keys = {key for e in self.experiments for key in (e.values_key, e.rows_key)}
        return keys.union(with_spare(self.genes_key), *(each.record_keys() for each in self.cells))

    def imported_keys(self) -> set[str]:
        return self.experiment_keys().union(
            *self.import_cache.values(), filter(None, [self.names_key])
        )

    def entries(self) -> dict[Place, Entry]:
        """By folder, each after those that it was made from, and the latest of a kind last.

        So the order does not depend on which step of a run happened to finish first.
        """
        found = {
            Place.of(folder, slot): entry
            for folder, slots in self.results.items()
            for slot, entry in slots.items()
        }

        def depth(place: Place) -> int:
            sources = found[place].made_from if place in found else ()
            return max((1 + depth(Place.of(*source)) for source in sources), default=0)

        def order(place: Place) -> tuple[object, ...]:
            is_later = (not place.folder.startswith(kind) for kind in ("networks/", "metagenes/"))
            return *is_later, place.name != "main", place.folder, depth(place), place.kind

        return {place: found[place] for place in sorted(found, key=order)}

    def with_entries(self, entries: dict[Place, Entry]) -> "Catalogue":
        results: dict[str, dict[str, Entry]] = {}
        for place, entry in entries.items():
            results.setdefault(place.folder, {})[place.slot] = entry
        return replace(self, results=results)

    def dependants(self, place: Place) -> Iterator[Place]:
        """The results that were made from this one, directly or not."""
        for other, entry in self.entries().items():
            if (place.folder, place.slot) in entry.made_from:
                yield other
                yield from self.dependants(other)


def checked_name(name: str) -> str:
    """A result's name, once it is known to be safe as a folder's."""
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise CoexaError(
            f"the name {name!r} cannot be a folder's: use up to 100 letters, digits, "
            "'_', '-', '+' and '.', starting with a letter or a digit"
        )
    return name


def with_spare(genes_key: str | None) -> list[str]:
    """The gene index is saved twice, since no single file could restore it."""
    return [] if genes_key is None else [genes_key, f"{genes_key}-spare"]


def load(study: Path, *, create: bool) -> tuple[Catalogue, int]:
    """With its format. With `create`, a folder that is not yet a study gives an empty one."""
    if not (study / STORE).exists():
        if study.is_file():
            way_out = "choose another name" if create else "`coexa.import_study` makes one of it"
            raise CoexaError(f"{study} is a file, and a study is a folder: {way_out}")
        if not create:
            raise CoexaError(f"{study} is not a study: make one with `coexa.import_study`")
        return Catalogue(), FORMAT_VERSION
    try:
        stored = read_attributes(study / STORE)
        found = msgspec.convert(stored["coexa_format"], int)
        if found <= FORMAT_VERSION:
            if stored["checksum"] != checksum_of(stored["catalogue"]):
                raise ValueError("the catalogue does not match its checksum")
            listed = stored["catalogue"] if found > 1 else _renamed(stored["catalogue"])
            return msgspec.convert(listed, Catalogue), found
        writer = stored["written_by"]["coexa"]
    except SIGNS_OF_DAMAGE as error:
        raise_unless_damage(error)
        raise CoexaError(
            f"{study / STORE / 'zarr.json'} is damaged, or coexa did not write it: restore the "
            "study from a backup, or import into a new folder"
        ) from error
    raise CoexaError(
        f"{study} has store format {found}, from coexa {writer}; this coexa reads up to "
        f"format {FORMAT_VERSION}. Upgrade coexa"
    )


def _renamed(format_1: dict[str, Any]) -> dict[str, Any]:
    """Two fields had other names in format 1."""
    experiments = [entry | {"size_factors": entry["divisors"]} for entry in format_1["experiments"]]
    return format_1 | {"experiments": experiments, "import_cache": format_1.get("receipts", {})}


def save(catalogue: Catalogue, study: Path) -> None:
    """By a rename, so that readers see the old list or the new, also after a power cut."""
    import zarr

    store, listed = study / STORE, as_json(catalogue)
    attributes = {"coexa_format": FORMAT_VERSION, "written_by": releases(), "catalogue": listed}
    with disk.scratch_in(study) as scratch:
        draft = scratch / STORE
        zarr.create_group(
            draft, zarr_format=3, attributes=attributes | {"checksum": checksum_of(listed)}
        )
        flush([draft / "zarr.json"])
        if store.exists():
            (draft / "zarr.json").replace(store / "zarr.json")
        else:
            draft.rename(store)
    flush([store, study])


@cache
def releases() -> dict[str, str]:
    return {name: version(name) for name in ("coexa", "numpy", "scipy", "zarr")}
