"""Made-up Affymetrix chips and scans, written in each of the formats."""

import io
import struct
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

NAME = "Made-Up1"


@dataclass(frozen=True)
class MadeUpChip:
    """`matches[k]` are the perfect-match cells of probe set k. A mismatch lies one row below."""

    columns: int
    rows: int
    matches: list[NDArray[np.intp]]

    @staticmethod
    def of(columns: int = 712, rows: int = 712, sets: int = 22_810, seed: int = 0) -> "MadeUpChip":
        """By default of ATH1's size: 11 pairs in most sets, and from 8 to 20 in a few."""
        rng = np.random.default_rng(seed)
        sizes = np.where(rng.random(sets) < min(0.5, 80 / sets), rng.integers(8, 21, sets), 11)
        cells = np.arange(rows // 2 * 2 * columns).reshape(-1, columns)[::2].ravel()
        return MadeUpChip(columns, rows, np.split(rng.permutation(cells), np.cumsum(sizes))[:-1])

    def scan(self, seed: int) -> NDArray[np.float32]:
        """Every cell's intensity: noise, plus a probe's affinity times its gene's level."""
        fixed, own = np.random.default_rng(0), np.random.default_rng([1, seed])
        sizes, matches = [len(cells) for cells in self.matches], np.concatenate(self.matches)
        levels = fixed.normal(4.5, 1.7, len(sizes)) + own.normal(0, 0.3, len(sizes))
        logs = np.repeat(levels, sizes) + fixed.normal(0, 0.7, len(matches))
        cells = own.lognormal(4.3, 0.25, self.columns * self.rows)
        for offset, share in ((0, 1), (self.columns, 0.3)):
            cells[matches + offset] += share * np.exp(logs + own.normal(0, 0.2, len(logs)))
        return np.minimum(cells * own.uniform(0.7, 1.4), 65_000).round(1).astype(np.float32)

    def text_cdf(self) -> bytes:
        lines = ["[CDF]", "Version=GC3.0", "", "[Chip]", f"Name={NAME}", f"Rows={self.rows}"]
        lines += [f"Cols={self.columns}", f"NumberOfUnits={len(self.matches)}"]
        for unit, matches in enumerate(self.matches, 1):
            lines += ["", f"[Unit{unit}]", "Name=NONE", f"UnitNumber={unit}", "NumberBlocks=1", ""]
            lines += [f"[Unit{unit}_Block1]", f"Name={unit}_at", f"NumCells={2 * len(matches)}"]
            lines.append(
                "CellHeader=X\tY\tPROBE\tFEAT\tQUAL\tEXPOS\tPOS\tCBASE\tPBASE\tTBASE\tATOM"
            )
            lines += [
                f"Cell{n}={x}\t{y}\tN\tcontrol\t{unit}_at\t{atom}\t13\tA\t{base}\tA\t{atom}"
                for n, (atom, x, y, base) in enumerate(self._cells(matches), 1)
            ]
        return "\r\n".join([*lines, ""]).encode()

    def binary_cdf(self) -> bytes:
        names = [f"{unit}_at".encode() for unit in range(1, len(self.matches) + 1)]
        units = [
            struct.pack("<HBiiiiB", 1, 1, len(own), 1, 2 * len(own), 0, 2)
            + struct.pack("<iiBBii64s", len(own), 2 * len(own), 2, 1, 0, 0, name)
            + b"".join(
                struct.pack("<iHHicc", atom, x, y, atom, base.encode(), b"A")
                for atom, x, y, base in self._cells(own)
            )
            for name, own in zip(names, self.matches, strict=True)
        ]
        header = struct.pack("<iiHHiii", 67, 1, self.columns, self.rows, len(units), 0, 0)
        header += b"".join(name.ljust(64, b"\0") for name in names)
        offsets = np.cumsum([len(header) + 4 * len(units), *map(len, units[:-1])])
        return header + offsets.astype("<i4").tobytes() + b"".join(units)

    def text_cel(self, means: NDArray[np.float32]) -> bytes:
        y, x = np.divmod(np.arange(len(means)), self.columns)
        table = pa.table([x, y, means, (means / 7).round(1), np.full(len(x), 16)], [*"xymsp"])
        cells = io.BytesIO()
        csv.write_csv(table, cells, csv.WriteOptions(include_header=False, delimiter="\t"))
        start = f"[CEL]\nVersion=3\n\n[HEADER]\n{self._header()}\n[INTENSITY]\n"
        start += f"NumberCells={len(means)}\nCellHeader=X\tY\tMEAN\tSTDV\tNPIXELS\n"
        return start.encode() + cells.getvalue() + b"\n[MASKS]\nNumberCells=0\nCellHeader=X\tY\n"

    def binary_cel(self, means: NDArray[np.float32]) -> bytes:
        cells = np.zeros(len(means), "<f4,<f4,<i2")
        cells["f0"] = means
        texts = (self._header().encode(), b"Percentile", b"Percentile:75")
        start = struct.pack("<5i", 64, 4, self.rows, self.columns, len(means))
        start += b"".join(struct.pack("<i", len(text)) + text for text in texts)
        return start + bytes(16) + cells.tobytes()

    def command_console_cel(self, means: NDArray[np.float32]) -> bytes:
        def narrow(content: bytes) -> bytes:
            return struct.pack(">i", len(content)) + content

        def wide(text: str) -> bytes:
            return struct.pack(">i", len(text)) + text.encode("utf-16-be")

        parameters = {
            "affymetrix-array-type": NAME.encode("utf-16-be") + bytes(20),
            "affymetrix-cel-rows": struct.pack(">i12x", self.rows),
            "affymetrix-cel-cols": struct.pack(">i12x", self.columns),
        }
        header = narrow(b"affymetrix-calvin-intensity") + narrow(b"1") + wide("") + wide("en-US")
        header += struct.pack(">i", len(parameters))
        header += b"".join(wide(k) + narrow(v) + wide("") for k, v in parameters.items()) + bytes(4)
        group_at = 10 + len(header)
        group = struct.pack(">IIi", 0, group_at + 16, 1) + wide("")
        described = wide("Intensity") + struct.pack(">iI", 0, 1) + wide("Intensity")
        described += struct.pack(">biI", 6, 4, len(means))
        values_at = group_at + 24 + len(described)
        data_set = struct.pack(">II", values_at, values_at + means.nbytes) + described
        start = struct.pack(">BBiI", 59, 1, 1, group_at)
        return start + header + group + data_set + means.astype(">f4").tobytes()

    def _header(self) -> str:
        return (
            f"Cols={self.columns}\nRows={self.rows}\nDatHeader=[0..1] scan \x14 {NAME}.1sq \x14\n"
        )

    def _cells(self, matches: NDArray[np.intp]) -> list[tuple[int, int, int, str]]:
        return [
            (atom, cell % self.columns, cell // self.columns + below, base)
            for atom, cell in enumerate(matches.tolist())
            for below, base in ((1, "A"), (0, "T"))
        ]
