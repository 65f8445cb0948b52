"""Records: named arrays and a few JSON facts, saved whole or not at all."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from coexa.engine.errors import CoexaError

Arrays = Mapping[str, NDArray[Any]]
Facts = Mapping[str, Any]

_CHUNK_BYTES = 1 << 25


class Records(Protocol):
    """Keys look like `kind/digest`. A record never changes, so saving it again does nothing."""

    def has(self, key: str) -> bool: ...

    def save(self, key: str, arrays: Arrays, facts: Facts) -> None:
        """Text goes in `facts` or in arrays of dtype object. The arrays must not change after."""

    def facts(self, key: str) -> Facts: ...

    def array(self, key: str, name: str) -> NDArray[Any]:
        """One array of the record. It may be shared: do not write to it."""

    def remove(self, key: str) -> None:
        """Forget a record, or all that are under `key/`."""

    def under(self, kind: str) -> list[str]:
        """The keys of the records directly under `kind/`."""


class MemoryRecords:
    """Records that last as long as the object does."""

    def __init__(self) -> None:
        self._records: dict[str, tuple[Arrays, Facts]] = {}

    def has(self, key: str) -> bool:
        return key in self._records

    def save(self, key: str, arrays: Arrays, facts: Facts) -> None:
        self._records.setdefault(key, (arrays, facts))

    def facts(self, key: str) -> Facts:
        return self._records[key][1]

    def array(self, key: str, name: str) -> NDArray[Any]:
        view = self._records[key][0][name].view()
        view.flags.writeable = False
        return view

    def remove(self, key: str) -> None:
        for found in [k for k in self._records if k == key or k.startswith(f"{key}/")]:
            del self._records[found]

    def under(self, kind: str) -> list[str]:
        return sorted(key for key in self._records if key.rpartition("/")[0] == kind)


class ZarrRecords:
    """Each record is a zarr group, written under a temporary name and then renamed."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()  # workers in other folders are handed this object
        self.unfinished = self.root.with_name(".unfinished")

    def has(self, key: str) -> bool:
        return (self.root / key / "zarr.json").exists()

    def save(self, key: str, arrays: Arrays, facts: Facts) -> None:
        import zarr
        from zarr.codecs import Crc32cCodec

        if self.has(key):
            return
        with self._scratch() as scratch:
            draft = scratch / "record"
            zarr.create_group(draft, attributes=dict(facts))
            for name, values in arrays.items():
                row_bytes = max(1, values[:1].nbytes)
                rows = min(len(values), _CHUNK_BYTES // row_bytes)
                zarr.create_array(
                    draft / name,
                    data=values.astype(np.dtypes.StringDType()) if values.dtype == "O" else values,
                    chunks=tuple(max(1, size) for size in (rows, *values.shape[1:])),
                    chunk_key_encoding={"name": "default", "separator": "."},
                    compressors=Crc32cCodec(),
                    config={"write_empty_chunks": True},
                )
            self._make_groups((self.root / key).parent)
            try:
                draft.rename(self.root / key)
            except OSError:
                if not self.has(key):  # or another task has just saved the same record
                    raise

    def facts(self, key: str) -> Facts:
        import zarr

        with self._reading(key):
            return zarr.open_group(self.root / key, mode="r", zarr_format=3).attrs.asdict()

    def array(self, key: str, name: str) -> NDArray[Any]:
        import zarr

        with self._reading(key):
            folder = self.root / key / name
            stored = zarr.open_array(folder, mode="r", zarr_format=3)
            # zarr would read a lost chunk as zeros.
            if stored.size and len(list(folder.glob("c.*"))) != stored.nchunks:
                raise ValueError(f"a chunk of {name} is missing")
            values = np.asarray(stored[...])
        return values.astype(object) if values.dtype.kind == "T" else values

    def remove(self, key: str) -> None:
        if (self.root / key).exists():
            with self._scratch() as scratch:
                (self.root / key).rename(scratch / "record")

    def under(self, kind: str) -> list[str]:
        return sorted(f"{kind}/{f.parent.name}" for f in (self.root / kind).glob("*/zarr.json"))

    def _make_groups(self, folder: Path) -> None:
        """zarr 3 has no implicit groups: every folder above a record must be one."""
        import zarr

        if not (folder / "zarr.json").exists() and folder != self.root:
            self._make_groups(folder.parent)
            with self._scratch() as scratch:
                zarr.create_group(scratch)
                folder.mkdir(parents=True, exist_ok=True)
                (scratch / "zarr.json").replace(folder / "zarr.json")

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        self.unfinished.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.unfinished))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, ValueError) as error:
            raise CoexaError(
                f"{self.root / key} is damaged ({error}). Delete that folder, then run again "
                "the command that made it"
            ) from error
