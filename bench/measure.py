"""Timing a process, and writing timings up."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pandas as pd
import psutil

from coexa.engine.core.machine import cores
from coexa.kernels import devices

Result = TypeVar("Result")

ROOT = Path(__file__).resolve().parents[1]
COEXA = (sys.executable, "-m", "coexa")
_SAMPLING_SECONDS = 0.1

# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss} {usage.ru_utime + usage.ru_stime}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    seconds: float
    peak_mb: float
    stdout: str
    cpu_seconds: float


class Timing(NamedTuple):
    """One row of a report. Within a case, ratios are to the first row."""

    case: str
    method: str
    seconds: float
    peak_mb: float | None = None
    note: str = ""


def run(*command: object, env: Mapping[str, object] | None = None) -> Run:
    """Wall time and peak resident memory of a command, such as `run(*COEXA, "info", study)`.

    The memory is that of all its processes together, or the exact peak of the largest if higher.
    """
    together = 0
    with psutil.Popen(
        [sys.executable, "-S", "-c", _WATCHER, *map(str, command)],
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as watcher:
        while True:
            with suppress(subprocess.TimeoutExpired):
                stdout, stderr = watcher.communicate(timeout=_SAMPLING_SECONDS)
                break
            with suppress(psutil.Error):
                together = max(together, _resident_bytes(watcher.children(recursive=True)))
    if watcher.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{stderr}")
    stdout, _, last_line = stdout.rstrip().rpartition("\n")
    seconds, peak, cpu = map(float, last_line.split())
    largest = peak * (1 if sys.platform == "darwin" else 1024)
    return Run(seconds, max(largest, together) / 1e6, stdout, cpu)


def _resident_bytes(processes: list[psutil.Process]) -> int:
    """Libraries count once. A child that has not yet run its program has its parent's memory."""
    sizes = {process.memory_info() for process in processes}
    shared = [getattr(size, "shared", 0) for size in sizes]
    return sum(size.rss for size in sizes) - sum(shared) + max(shared, default=0)


def call(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """What a module-level function returns in a fresh process, and that one's peak MB.

    The arguments and the result travel as JSON.
    """
    module = function.__globals__["__spec__"].name  # which is not __main__ under `python -m`
    code = (
        f"import json, sys; from {module} import {function.__name__} as f; "
        "print(json.dumps(f(*json.loads(sys.argv[1]))))"
    )
    finished = run(sys.executable, "-c", code, json.dumps(arguments))
    return json.loads(finished.stdout.splitlines()[-1]), finished.peak_mb


def timed(function: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def gpu_name() -> str | None:
    try:
        return devices.find_gpu().name
    except devices.NoGpuError:
        return None


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    model = models[0] if models else platform.machine()
    return f"{cores()} cores of {model}, {gpu_name() or 'no GPU'}"


def report(out: Path, area: str, timings: Sequence[Timing]) -> pd.DataFrame:
    """Print the timings with their ratios, and save them as AREA.tsv and AREA.png."""
    table = pd.DataFrame(timings).astype({"peak_mb": float})
    table.insert(3, "ratio", table["seconds"] / table.groupby("case")["seconds"].transform("first"))
    table = table.round({"seconds": 3, "ratio": 2, "peak_mb": 0})
    print(f"{area}, on {hardware()}\n{table.to_string(index=False, na_rep='')}\n")
    out.mkdir(parents=True, exist_ok=True)
    table.assign(hardware=hardware()).to_csv(out / f"{area}.tsv", sep="\t", index=False)
    _plot(table, f"{area}: {hardware()}", out / f"{area}.png")
    return table


def _plot(table: pd.DataFrame, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 1.2 + 0.3 * len(table)), layout="constrained")
    time_axes, memory_axes = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    labels = table["case"] + ": " + table["method"]
    colours = ["#0072b2" if "coexa" in method else "#999999" for method in table["method"]]
    times = [
        f"{s:,.4g} s ({r:,.4g}x)" for s, r in zip(table["seconds"], table["ratio"], strict=True)
    ]
    bars = time_axes.barh(labels, table["seconds"].clip(lower=1e-3), color=colours, log=True)
    time_axes.bar_label(bars, times, padding=3, fontsize=8)
    bars = memory_axes.barh(labels, table["peak_mb"], color=colours)
    memory_axes.bar_label(bars, fmt="{:,.0f}", padding=3, fontsize=8)
    for axes, label in ((time_axes, "seconds"), (memory_axes, "peak host memory, MB")):
        axes.set_xlabel(label)
        axes.margins(x=0.25, y=0.01)
    time_axes.invert_yaxis()
    figure.suptitle(title)
    figure.savefig(path, dpi=110)
