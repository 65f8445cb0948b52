"""Writes the generated parts of reference.md. Run it after changing an option or a docstring."""

import inspect
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

import typer

import coexa
from coexa.cli.app import app

PAGE = Path(__file__).with_name("reference.md")
_FOR_USERS_OF_A_STUDY = ("info", "expression", "genes", "folders")


def generated() -> str:
    """The page, with fresh text between each pair of its markers."""
    parts = {"commands": _commands(), "functions": _functions(), "classes": _classes()}
    return re.sub(
        r"(<!-- make_reference.py: (\w+) -->\n).*?(<!-- end -->)",
        lambda found: "\n".join([found[1], "\n\n".join(parts[found[2]]), "", found[3]]),
        PAGE.read_text("utf-8"),
        flags=re.DOTALL,
    )


def _commands() -> Iterator[str]:
    commands = typer.main.get_command(app).commands
    overview = [(f"[`{name}`](#coexa-{name})", each.help) for name, each in commands.items()]
    yield _table(("Command", "Does"), overview)
    for name, command in commands.items():
        hints = get_type_hints(inspect.unwrap(command.callback))
        typed = {each: _typed(each, hints[each.name]) for each in command.params}
        yield f"### coexa {name}"
        yield f"`{' '.join(['coexa', name, *(typed[each] for each in typed if each.required)])}`"
        yield command.help
        if rows := [(f"`{text}`", _default(each), each.help) for each, text in typed.items()]:
            yield _table(("Argument or option", "Default", "Meaning"), rows)


def _typed(parameter: Any, hint: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return flags
    kind = get_args(hint)[0] if NoneType in get_args(hint) else hint
    if get_origin(kind) is Literal:
        return f"{flags} {'|'.join(get_args(kind))}"
    return f"{flags} {parameter.metavar or {int: 'N', float: 'X'}.get(kind, 'TEXT')}"


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    if isinstance(parameter.show_default, str):
        return parameter.show_default
    if parameter.is_flag:
        return "on" if parameter.default else "off"
    return "" if parameter.default is None else f"`{parameter.default}`"


def _functions() -> Iterator[str]:
    for name, function in _public(inspect.isfunction):
        prose, _, described = inspect.getdoc(function).partition("\n\nArgs:\n")
        yield f"### coexa.{name}()"
        returned = inspect.formatannotation(inspect.signature(function).return_annotation)
        returned = re.sub(r"[\w.]+\.|'", "", returned)
        yield f"`coexa.{name}{_parameters(function)} -> {returned}`"
        yield prose
        if rows := re.findall(r"^    (\w[\w, ]*): (.*(?:\n {8}.*)*)", described, re.MULTILINE):
            yield _table(("Argument", "Meaning"), [(f"`{names}`", text) for names, text in rows])


def _classes() -> Iterator[str]:
    for name, kind in _public(inspect.isclass):
        yield f"### class coexa.{name}"
        yield inspect.getdoc(kind)
        if is_dataclass(kind):
            yield f"Fields: {', '.join(f'`{field.name}`' for field in fields(kind))}."
        if rows := list(_members(kind)):
            yield _table(("Member", "Meaning"), rows)


def _members(kind: type) -> Iterator[tuple[str, str]]:
    """Those with a docstring. Most of a study's serve only the engine."""
    names = _FOR_USERS_OF_A_STUDY if kind is coexa.Study else vars(kind)
    for name in (name for name in names if not name.startswith("_")):
        member = getattr(kind, name, None)
        if inspect.isfunction(member) and member.__doc__:
            yield f"`{name}{_parameters(member)}`", member.__doc__
        elif isinstance(member, property | cached_property) and member.__doc__:
            yield f"`{name}`", member.__doc__


def _public(is_wanted: Any) -> list[tuple[str, Any]]:
    return [(name, each) for name in coexa.__all__ if is_wanted(each := getattr(coexa, name))]


def _parameters(function: Any) -> str:
    parameters = inspect.signature(function).parameters
    bare = [each.replace(annotation=each.empty) for n, each in parameters.items() if n != "self"]
    return str(inspect.Signature(bare))


def _table(titles: tuple[str, ...], rows: Iterable[tuple[str | None, ...]]) -> str:
    def line(cells: Iterable[str | None]) -> str:
        texts = (" ".join((cell or "").split()).replace("|", r"\|") for cell in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(titles), "|---" * len(titles) + "|", *map(line, rows)])


if __name__ == "__main__":
    PAGE.write_text(generated(), "utf-8")
