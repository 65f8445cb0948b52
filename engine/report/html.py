"""The page: its template, filled with all that it needs."""

import base64
import hashlib
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from coexa.engine.figures.rendering import Rendered
from coexa.engine.report.contents import Contents

_PARTS = Path(__file__).with_name("page")
_SCRIPTS = ("data", "elements", "tables", "charts", "graph", "gene", "sets", "search", "app")
# A page must not tell where its author keeps things, and older studies' messages have folders.
_ABSOLUTE = r"(?:[A-Za-z]:|~|\.\.?)?[/\\](?:[^/\\:;,\n]+(?<! )[/\\])+"
_RELATIVE = r"(?:[^\s/\\:;,(]*[/\\])+(?=[^\s/\\]+\.[A-Za-z]\w*)"
_HEADING = r"^[^:;,]*[/\\](?=[^:;,/\\]+\.[A-Za-z]\w*: )"  # where a folder's name may have spaces
_FOLDERS = re.compile(rf"{_HEADING}|(?<![^\s(])(?:{_ABSOLUTE}|{_RELATIVE})")


def page(title: str, contents: Contents, rendered: Mapping[str, Rendered], payload: str) -> str:
    """Users' text reaches the page escaped by the template, or inside base64."""
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"base64": _base64, "message": _message}
    script = "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    text: str = environment.from_string(_read("report.html")).render(
        title=title,
        version=version("coexa"),
        contents=contents,
        rendered=rendered,
        style=_read("report.css"),
        script=script,
        script_hash=_base64(hashlib.sha256(script.encode()).digest()),
        payload=payload,
    )
    return text


def _message(text: str) -> Markup:
    """Without folders, with a full stop, and with the parameters in its backticks set as code."""
    escaped = str(escape(_FOLDERS.sub("", text).removesuffix(".")))
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escaped) + ".")


def _read(name: str) -> str:
    return (_PARTS / name).read_text("utf-8")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()
