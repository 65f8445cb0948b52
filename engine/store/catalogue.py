"""The list of what a study holds. It lives in the attributes of the store's root group."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from coexa.engine.errors import CoexaError

STORE = "store.zarr"
FORMAT_VERSION = 1


@dataclass
class Catalogue:
    """`results[folder][stage]` gives a result's `key`, its `files` and what it was `made_from`."""

    experiments: list[dict[str, Any]] = field(default_factory=list)
    genes_key: str | None = None
    results: dict[str, dict[str, dict[str, Any]]] = field(default_factory=dict)

    def withdraw(
        self, folder: str, stage: str, *, with_dependants: bool
    ) -> list[tuple[str, str, list[str]]]:
        """Unlist a result. Returns the folder, stage and files of each one unlisted."""
        entry = self.results.get(folder, {}).pop(stage, None)
        withdrawn = [] if entry is None else [(folder, stage, entry["files"])]
        dependants = [
            (other_folder, other_stage)
            for other_folder, stages in self.results.items()
            for other_stage, other in stages.items()
            if with_dependants and [folder, stage] in other["made_from"]
        ]
        for dependant in dependants:
            withdrawn += self.withdraw(*dependant, with_dependants=True)
        return withdrawn


def load(study: Path, *, create: bool) -> Catalogue:
    """With `create`, a folder that is not yet a study gives an empty catalogue."""
    import zarr

    if not (study / STORE / "zarr.json").is_file():
        if not create:
            raise CoexaError(
                f"{study} is not a study: make one with `coexa import FILE... --out {study}`"
            )
        if study.is_file():
            raise CoexaError(f"{study} is a file, and a study is a folder: choose another name")
        return Catalogue()
    try:
        root = zarr.open_group(study / STORE, mode="r", zarr_format=3)
        stored: dict[str, Any] = root.attrs.asdict()
        found, writer = stored["coexa_format"], stored["written_by"]["coexa"]
    except (ValueError, KeyError) as error:
        raise CoexaError(
            f"{study / STORE} is damaged, or coexa did not write it: import into a new folder"
        ) from error
    if found > FORMAT_VERSION:
        raise CoexaError(
            f"{study} has store format {found}, from coexa {writer}; this coexa reads up to "
            f"format {FORMAT_VERSION}. Upgrade coexa"
        )
    return Catalogue(**stored["catalogue"])


def save(catalogue: Catalogue, study: Path) -> None:
    """zarr replaces the root's metadata by a rename, so readers see the old list or the new."""
    import zarr

    root = zarr.open_group(study / STORE, mode="a", zarr_format=3)
    libraries = {name: version(name) for name in ("coexa", "numpy", "scipy", "zarr")}
    root.update_attributes(
        {"coexa_format": FORMAT_VERSION, "written_by": libraries, "catalogue": vars(catalogue)}
    )


@contextmanager
def locked(study: Path) -> Iterator[None]:
    """The operating system drops the lock when its holder dies, so none goes stale."""
    from filelock import FileLock, Timeout

    study.mkdir(parents=True, exist_ok=True)
    lock, holder = FileLock(study / ".lock"), study / ".writer"
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        who = "another process"
        with suppress(OSError):
            who = holder.read_text()
        raise CoexaError(f"{study} is being written by {who}: wait for it to finish") from error
    try:
        holder.write_text(f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()
