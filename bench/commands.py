"""Every command and its Python function, on a small input, a real one and one ten times as large.

python -m bench.commands [--sizes SIZE...] [--commands COMMAND...] [--ways WAY...]

With --memory SIZE, the commands that take a budget are given that one.

With --against CHECKOUT, each command is also timed in that checkout's code, turn by turn, on a
study of its own. Run its docker/compile_kernels.py first. With --like-for-like both sides build
the paper's network and so find MCODE's modules, whatever their defaults are.
"""

import argparse
import inspect
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import coexa
from bench import workloads
from bench.importing import write_tables
from bench.measure import COEXA, ROOT, Run, Timing, report, run, timed
from bench.simulated_cells import planted_spectra, write_cell_ranger_h5

SIZES = ("small", "real", "tenfold")
WAYS = {
    "command": "coexa, command",
    "function": "coexa, function in a warm process",
    "again": "coexa, command again",
    "cold": "coexa, command with no compiled kernels or font list",
}
# In the order in which a study is built, each with the commands whose results it reads.
COMMANDS = {
    "--help": (),
    "doctor": (),
    "demo": (),
    "run": (),
    "import": (),
    "info": ("import",),
    "network": ("import",),
    "modules": ("network",),
    "robustness": ("modules",),
    "validate": ("modules",),
    "compare": ("modules",),
    "metagenes": ("import",),
    "project": ("metagenes",),
    "enrich": ("modules", "metagenes"),
    "evaluate": ("network",),
    "gene": ("modules", "metagenes", "evaluate"),
    "report": ("robustness", "validate", "enrich", "evaluate"),
    "export": ("modules", "metagenes"),
    "traits": ("modules", "metagenes"),
    "aggregate": (),
    "remove": ("import",),
}
_WHOLE_RUNS = ("demo", "run")
_OWN_STUDY = (*_WHOLE_RUNS, "aggregate")
_WITHOUT_INPUT = ("--help", "doctor", "demo")
_WITHOUT_FUNCTION = ("--help", "doctor")
_DATA = ROOT.parent / "shared" / "data"
_REPEATS, _SHORT = 3, 2.0  # a command of under so many seconds gets the median of so many runs
_SWEEP = {"ranks": "2:10", "restarts": 10}
_PAPERS_NETWORK = {"min_score": 0.3}
_SIMULATED_CELLS = {"small": 1000, "tenfold": 87_000}
_OTHER = "the other checkout, command"


@dataclass(frozen=True)
class Inputs:
    """`others` are files of experiments that build nothing. `options` are by command."""

    files: list[Path]
    others: list[Path]
    known: dict[str, Path]
    gene: str
    options: dict[str, dict[str, Any]]

    def call(self, command: str, study: Path) -> tuple[list[Any], dict[str, Any]]:
        """The arguments and the options, which are the same at the command line and in Python."""
        first_two = [file.name.partition(".")[0] for file in self.files[:2]]
        arguments, options = {
            "--help": ([], {}),
            "doctor": ([], {}),
            "demo": ([], {"out": study}),
            "run": ([self.files], {"out": study, **self.known}),
            "import": ([self.files], {"out": study}),
            "validate": ([study], {"against": study.with_name("others")}),
            "compare": ([study], {"by": "experiment", "groups": first_two}),
            "metagenes": ([study], _SWEEP),
            "project": ([study, self.others], {}),
            "enrich": ([study], self.known),
            "evaluate": ([study], self.known),
            "gene": ([study, self.gene], {}),
            "export": ([study], {"force": True}),
            "aggregate": ([study.with_name("cells")], {"out": study}),
            "remove": ([study, first_two[:1]], {}),
        }.get(command, ([study], {}))
        return arguments, options | self.options.get(command, {})

    def like_for_like(self) -> "Inputs":
        papers = {name: _PAPERS_NETWORK | self.options.get(name, {}) for name in ("network", "run")}
        return replace(self, options=self.options | papers)

    def within(self, memory: str) -> "Inputs":
        functions = {name: getattr(coexa, name, None) for name in COMMANDS}
        limited = {
            name: self.options.get(name, {}) | {"memory": memory}
            for name, function in functions.items()
            if function and "memory" in inspect.signature(function).parameters
        }
        return replace(self, options=self.options | limited)

    def command_line(self, command: str, study: Path) -> list[Any]:
        arguments, options = self.call(command, study)
        words = [*COEXA, command]
        for argument in arguments:
            words += argument if isinstance(argument, list) else [argument]
        for name, value in options.items():
            text = ",".join(value) if isinstance(value, list) else value
            words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={text}"))
        return words

    def in_python(self, command: str, study: Path) -> None:
        arguments, options = self.call(command, study)
        if command == "info":
            coexa.Study(study).info()
        else:
            getattr(coexa, {"import": "import_study"}.get(command, command))(*arguments, **options)


def main(
    out: Path,
    quick: bool,
    sizes: Collection[str] = SIZES,
    commands: Collection[str] = tuple(COMMANDS),
    ways: Collection[str] = tuple(WAYS),
    other: Path | None = None,
    like_for_like: bool = False,
    memory: str | None = None,
) -> None:
    if quick:
        sizes, commands, ways = ["small"], ["--help", "import", "info"], ["function", "again"]
    timings = []
    with tempfile.TemporaryDirectory() as scratch:
        _warm_up(Path(scratch, "warming"), commands)
        for size in sizes:
            if size == "real" and not _DATA.is_dir():
                print(f"{_DATA} is not there, so the real input is not timed")
                continue
            inputs = inputs_of(size, folder := Path(scratch, size))
            inputs = inputs.like_for_like() if like_for_like else inputs
            inputs = inputs.within(memory) if memory else inputs
            for timing in time_commands(size, inputs, folder, commands, ways, other):
                peak = f", {timing.peak_mb:,.0f} MB" if timing.peak_mb else ""
                print(f"{timing.case}: {timing.method}: {timing.seconds:.2f} s{peak}", flush=True)
                timings.append(timing)
    report(out, "commands", timings)


def _warm_up(folder: Path, commands: Collection[str]) -> None:
    """Fill numba's cache, and load the libraries that the functions use."""
    inputs, steps = inputs_of("small", folder), set(commands) - set(_WHOLE_RUNS)
    is_whole = steps != set(commands)
    list(time_commands("small", inputs, folder, steps | {"report"} if is_whole else steps, ()))
    if is_whole:
        coexa.network(folder / "study", name="paper", **_PAPERS_NETWORK)
        coexa.modules(folder / "study", name="paper")


def inputs_of(size: str, folder: Path) -> Inputs:
    folder.mkdir()
    if size == "small":
        return _simulated(folder, genes=1500, experiments=6, others=2, terms=60, options={})
    if size == "real":
        known = {
            "annotation": _DATA / "go/arabidopsis_tair_2015.tsv.gz",
            "ontology": _DATA / "go/go-2015-07-11.cut.obo.gz",
        }
        files = sorted(_DATA.glob("ath-rnaseq-a/GSE*"))
        others = sorted(_DATA.glob("ath1-mini/*.tsv.gz"))
        return Inputs(files, others, known, "AT3G12580", _with_traits(files, folder))
    # Ten times the real input's experiments, samples, edges and terms.
    options = {
        "network": {"max_edges": 2_000_000, "min_score": 0.1},
        "robustness": {"repeats": 1},
    }
    return _simulated(
        folder, genes=20_000, experiments=100, others=50, terms=20_000, options=options
    )


def _simulated(
    folder: Path, genes: int, experiments: int, others: int, terms: int, options: dict[str, Any]
) -> Inputs:
    frames = workloads.as_frames(workloads.compendium(genes, experiments + others, seed=9))
    files, names = write_tables(folder / "tables", frames), frames["E000"].index
    rng = np.random.default_rng(9)
    sets = [names[rng.choice(genes, size, False)] for size in workloads.term_sizes(terms)]
    lines = pd.Series({f"T{at:05}": "\t\t" + "\t".join(own) for at, own in enumerate(sets)})
    (annotation := folder / "terms.gmt").write_text("\n".join(lines.index + lines) + "\n")
    known = {"annotation": annotation}
    options = options | (sheet := _with_traits(files[:experiments], folder))
    options["run"] = sheet["import"]
    return Inputs(files[:experiments], files[experiments:], known, names[0], options)


def _with_traits(files: list[Path], folder: Path) -> dict[str, dict[str, Any]]:
    """The options that import a sample sheet of five random numbers and five random categories."""
    samples = [name for file in files for name in pd.read_csv(file, sep="\t", nrows=0).columns[1:]]
    rng, sheet = np.random.default_rng(9), pd.DataFrame({"sample": samples})
    for number in range(5):
        sheet[f"number{number}"] = rng.normal(size=len(samples))
        sheet[f"category{number}"] = rng.choice(list("abc"), len(samples))
    sheet.to_csv(path := folder / "samples.tsv", sep="\t", index=False)
    return {"import": {"samples": path}}


def time_commands(
    size: str,
    inputs: Inputs,
    folder: Path,
    commands: Collection[str],
    ways: Collection[str],
    other: Path | None = None,
) -> Iterator[Timing]:
    """Each way but "again" starts from its own copy of the study as earlier commands left it."""
    commands = [name for name in commands if size == "small" or name not in _WITHOUT_INPUT]
    needed = _with_earlier(commands)
    if "validate" in needed:
        coexa.import_study(inputs.others, folder / "others")
        if other:
            run(*COEXA, "import", *inputs.others, "--out", folder / "other/others", env=_in(other))
    if "aggregate" in needed:
        coexa.import_study(_cells(size, folder), folder / "cells")
        if other and _has_command(other, "aggregate"):
            shutil.copytree(folder / "cells", folder / "other/cells")
    for command in filter(needed.__contains__, COMMANDS):
        study = folder / (command if command in _OWN_STUDY else "study")
        chosen = [
            way for way in ways if command in commands and (command, way) != ("remove", "again")
        ]
        rival = other if other and _has_command(other, command) else None
        found = _at_the_command_line(inputs, command, study, chosen, size == "small", rival)
        timings = {way: _median(f"{command}, {size}", way, runs) for way, runs in found.items()}
        _keep_copy(folder / "other" / study.name)
        if command not in _WITHOUT_FUNCTION and ("function" in chosen or "command" not in found):
            _, seconds = timed(partial(inputs.in_python, command, study))
            timings["function"] = Timing(f"{command}, {size}", WAYS["function"], seconds)
            shutil.rmtree(study.with_name("copy"), ignore_errors=True)
        _keep_copy(study)
        shown = [way for way in WAYS if way in chosen] + ["other"] * bool(chosen)
        yield from (timings[way] for way in shown if way in timings)


def _cells(size: str, folder: Path) -> Path:
    if size == "real":
        return _DATA / "kang-ifnb/ctrl-8684-cells.h5ad"
    file = folder / "cells.h5"
    write_cell_ranger_h5(file, planted_spectra(2000, 5), _SIMULATED_CELLS[size], depth=2000)
    return file


def _at_the_command_line(
    inputs: Inputs, command: str, study: Path, ways: Collection[str], cold: bool, other: Path | None
) -> dict[str, list[Run]]:
    found = defaultdict(list)

    def once(way: str, source: Path = study, **env: Any) -> None:
        copy = source.with_name("copy")
        if way != "again":
            shutil.rmtree(copy, ignore_errors=True)
            if source.exists():
                shutil.copytree(source, copy)
        found[way].append(run(*inputs.command_line(command, copy), env=env))

    if cold and "cold" in ways:
        with tempfile.TemporaryDirectory() as empty:
            once("cold", NUMBA_CACHE_DIR=empty, CUPY_CACHE_DIR=empty, MPLCONFIGDIR=empty)
    for _ in range(_REPEATS):
        if other:
            once("other", study.parent / "other" / study.name, **_in(other))
        if "command" in ways or "again" in ways:
            once("command")
        if "command" not in ways or found["command"][0].seconds > _SHORT:
            break
    if "again" in ways:
        once("again")
    return dict(found)


def _median(case: str, way: str, runs: list[Run]) -> Timing:
    seconds, peak, cpu = np.median([(r.seconds, r.peak_mb, r.cpu_seconds) for r in runs], axis=0)
    return Timing(case, WAYS.get(way, _OTHER), seconds, peak, f"{cpu:.2f} CPU s")


def _keep_copy(study: Path) -> None:
    """What a command made of its copy becomes the study for the next."""
    if (copy := study.with_name("copy")).exists():
        shutil.rmtree(study, ignore_errors=True)
        copy.rename(study)


def _in(checkout: Path) -> dict[str, Path]:
    return {"PYTHONPATH": checkout.absolute() / "src"}


def _has_command(checkout: Path, command: str) -> bool:
    return re.search(rf"^\W*{command} ", _help_of(checkout), re.MULTILINE) is not None


@cache
def _help_of(checkout: Path) -> str:
    return run(*COEXA, "--help", env=_in(checkout)).stdout


def _with_earlier(commands: Collection[str]) -> set[str]:
    return set(commands).union(*(_with_earlier(COMMANDS[command]) for command in commands))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.commands")
    names = {command.lstrip("-"): command for command in COMMANDS}
    for option, choices in (("--sizes", SIZES), ("--commands", names), ("--ways", WAYS)):
        parser.add_argument(option, nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--out", type=Path, default=Path("bench/out"), help="for tables and plots")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="to compare with")
    parser.add_argument("--like-for-like", action="store_true", help="use the paper's methods")
    parser.add_argument("--memory", metavar="SIZE", help="a budget, such as 1GB")
    given = parser.parse_args()
    main(
        given.out,
        False,
        given.sizes,
        [names[name] for name in given.commands],
        given.ways,
        given.against,
        given.like_for_like,
        given.memory,
    )
