"""Records: named arrays and a few JSON attributes in a zarr group, checked at every read."""

import errno
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from coexa.engine.core import files, messages
from coexa.engine.core.checkpoints import Arrays, as_json
from coexa.engine.core.errors import CoexaError
from coexa.engine.core.keys import checksum_of
from coexa.engine.store import disk

T = TypeVar("T")

# Not AttributeError or TypeError, which would more likely mean that zarr's API has changed.
SIGNS_OF_DAMAGE = (ArithmeticError, LookupError, OSError, ValueError)
_CHUNK_BYTES = 1 << 25
_MOST_REMEMBERED = 200_000_000  # bytes
_remembered: ContextVar[dict[Path, NDArray[Any]] | None] = ContextVar("remembered", default=None)


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    chunk_shape: tuple[int, ...] = ()
    separator: str = ""
    endian: str = ""


class _Extension(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    configuration: _Settings | None = None


class _ArrayMetadata(msgspec.Struct):
    """What coexa's arrays have. zarr would report damage to these parts as a TypeError."""

    shape: tuple[int, ...]
    chunk_grid: _Extension
    chunk_key_encoding: _Extension
    codecs: list[_Extension]


class DamagedError(CoexaError):
    """A record that fails its checks, or has gone. Saving it again mends it."""

    def __init__(self, finding: str, way_out: str) -> None:
        super().__init__(finding, way_out)
        self.finding = finding

    def __str__(self) -> str:
        return ". ".join(self.args)


class ZarrRecords:
    """Each record is a zarr group, written under a temporary name and then renamed."""

    def __init__(self, root: Path) -> None:
        self.root = root.absolute()  # workers in other folders are handed this object

    def has(self, key: str) -> bool:
        if not (self.root / key).exists():
            return False
        if damage := self._damage(key):
            messages.show(messages.Message(f"{damage}, and is not used", is_warning=True))
        return not damage

    def save(self, key: str, arrays: Arrays, attributes: object = None) -> None:
        import zarr
        from zarr.codecs import Crc32cCodec

        place = self.root / key
        if place.exists() and not self._damage(key):
            return
        with disk.scratch_in(self.root.parent) as scratch:
            draft = scratch / "record"
            described = {"arrays": list(arrays), "facts": as_json(attributes)}
            zarr.create_group(
                draft, zarr_format=3, attributes=described | {"checksum": checksum_of(described)}
            )
            for name, values in arrays.items():
                row_bytes = max(1, values[:1].nbytes)
                rows = min(len(values), _CHUNK_BYTES // row_bytes)
                zarr.create_array(
                    draft / name,
                    data=values.astype(np.dtypes.StringDType()) if values.dtype == "O" else values,
                    chunks=tuple(max(1, size) for size in (rows, *values.shape[1:])),
                    chunk_key_encoding={"name": "default", "separator": "."},
                    zarr_format=3,
                    compressors=Crc32cCodec(),
                    attributes={"shape": list(values.shape)},
                    config={"write_empty_chunks": True, "order": "C"},
                )
            self._make_groups(place.parent)
            if place.exists() and self._damage(key):
                self.remove(key)
            try:
                draft.rename(place)
            except OSError:
                if not place.exists():  # or another task has just saved the same record
                    raise

    def attributes(self, key: str, kind: type[T]) -> T:
        return msgspec.convert(self._described(key)["facts"], kind)

    def array(self, key: str, name: str) -> NDArray[Any]:
        if (known := _remembered.get()) is None:
            return self._read(key, name)
        if (values := known.get(path := self.root / key / name)) is None:
            values = self._read(key, name)
            if sum(each.nbytes for each in [values, *known.values()]) > _MOST_REMEMBERED:
                return values
            known[path] = values
        return values.copy()

    def _read(self, key: str, name: str) -> NDArray[Any]:
        import zarr

        with self._reading(key):
            folder = self.root / key / name
            msgspec.json.decode((folder / "zarr.json").read_bytes(), type=_ArrayMetadata)
            stored = zarr.open_array(folder, mode="r", zarr_format=3)
            if list(stored.shape) != stored.attrs["shape"]:
                raise ValueError(f"the shape of {name} has changed")
            # zarr would read a lost chunk as zeros.
            chunks = np.ndindex(stored.cdata_shape if stored.size else (0,))
            if not all((folder / stored.metadata.encode_chunk_key(c)).is_file() for c in chunks):
                raise ValueError(f"a chunk of {name} is missing")
            values = np.asarray(stored[...], order="C")
        return values.astype(object) if values.dtype.kind == "T" else values

    def remove(self, key: str) -> None:
        known = _remembered.get() or {}
        for path in list(known):
            if path.is_relative_to(self.root / key):
                known.pop(path, None)  # the tasks of a faulty GPU are redone under the same keys
        if (self.root / key).exists():
            with disk.scratch_in(self.root.parent) as scratch, suppress(FileNotFoundError):
                (self.root / key).rename(scratch / "record")

    def under(self, kind: str) -> list[str]:
        keys = self.unchecked(kind)
        for damaged in [key for key in keys if not self.has(key)]:
            self.remove(damaged)  # its work may be redone under another key
            keys.remove(damaged)
        return keys

    def unchecked(self, kind: str = "*") -> list[str]:
        """The keys directly under `kind/`, or under every kind, without reading anything."""
        return sorted(f.relative_to(self.root).as_posix() for f in self.root.glob(f"{kind}/*/"))

    def flush(self, keys: Iterable[str]) -> None:
        """Make these records survive a power cut. Others may come back damaged, to be redone."""
        places = {self.root / key for key in keys if (self.root / key).exists()}
        kinds = {place.parent for place in places}
        files.flush(path for place in places for path in (*place.rglob("*"), place))
        files.flush(path for kind in kinds for path in (*kind.glob("zarr.json"), kind, kind.parent))

    def _described(self, key: str) -> dict[str, Any]:
        with self._reading(key):
            described = read_attributes(self.root / key)
            if described.pop("checksum") != checksum_of(described):
                raise ValueError("its attributes do not match their checksum")
        return described

    def _damage(self, key: str) -> str | None:
        try:
            for name in self._described(key)["arrays"]:
                self.array(key, name)
        except DamagedError as error:
            return error.finding
        return None

    def _make_groups(self, folder: Path) -> None:
        """zarr 3 has no implicit groups: every folder above a record must be one."""
        import zarr

        if not (folder / "zarr.json").exists() and folder != self.root:
            self._make_groups(folder.parent)
            with disk.scratch_in(self.root.parent) as scratch:
                zarr.create_group(scratch, zarr_format=3)
                folder.mkdir(parents=True, exist_ok=True)
                (scratch / "zarr.json").replace(folder / "zarr.json")

    @contextmanager
    def _reading(self, key: str) -> Iterator[None]:
        try:
            yield
        except SIGNS_OF_DAMAGE as error:
            raise_unless_damage(error)
            place = self.root / key
            why = str(error).split(". ")[0].rstrip(".")[:150]
            finding = f"is damaged ({why})" if place.exists() else "was deleted or replaced"
            way_out = "Run the command that made it again, with the same options"
            raise DamagedError(f"{place} {finding}", way_out) from error


@contextmanager
def reading_once() -> Iterator[None]:
    """Keep the arrays that this block reads, up to a limit."""
    token = _remembered.set({})
    try:
        yield
    finally:
        _remembered.reset(token)


def read_attributes(node: Path) -> dict[str, Any]:
    """Those of a zarr group or array, which format 3 keeps in its zarr.json."""
    return msgspec.convert(
        json.loads((node / "zarr.json").read_bytes())["attributes"], dict[str, Any]
    )


def raise_unless_damage(error: Exception) -> None:
    """A lack of permission or of file handles says nothing of what is stored."""
    if isinstance(error, OSError) and error.errno not in (None, errno.ENOENT, errno.EIO):
        raise error
