"""Users' values on their way to a page and back. They stay text in the browser, so no digit is lost."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup, escape

from ...core import exact_json
from ...core.errors import RefusedError
from ...operations.arguments.keys import Edit
from ...operations.arguments.typed_json import read_typed

_SHOWN_CHARACTERS = 20_000
_TOKEN = re.compile(
    r'(?P<key>"(?:[^"\\]|\\.)*"(?=:))|(?P<string>"(?:[^"\\]|\\.)*"?)|(?P<atom>[-\w][\w.+-]*)|[^-\w"]+'
)
_REFERENCE = re.compile(r'"\$(?:stored|rows)": "[^"]+",\s+"(?:sizeBytes|start)": [0-9]')


@dataclass(frozen=True, slots=True)
class Payload:
    """A value as indented JSON. Unless it is `whole`, references stand for its large parts."""

    text: str
    whole: bool = True


def pretty(data: Any) -> str:
    return exact_json.dumps(data, indent=2, ensure_ascii=False)


def compact(data: Any) -> str:
    return exact_json.dumps(data, ensure_ascii=False)


def payload(data: Any) -> Payload:
    text = pretty(data)
    return Payload(text, not _REFERENCE.search(text))


def payloads_of(values: Mapping[str, Any]) -> dict[str, Payload]:
    return {name: payload(data) for name, data in values.items()}


def highlighted(text: str) -> Markup:
    parts: list[str] = [
        f'<span class="json-{token.lastgroup}">{escape(token[0])}</span>'
        if token.lastgroup
        else escape(token[0])
        for token in _TOKEN.finditer(text[:_SHOWN_CHARACTERS])
    ]
    if (more := len(text) - _SHOWN_CHARACTERS) > 0:
        parts.append(f'\n<span class="muted">… and {more:,} more characters</span>')
    return Markup("".join(parts))


def parsed(text: str, what: str) -> Any:
    try:
        return read_typed(text)
    except ValueError as error:
        raise RefusedError(f"The {what} is not JSON: {error}.", "bad-input") from None


def edit_from(form: Mapping[str, str], before: Mapping[str, Payload]) -> Edit:
    """What the operator changed. A field that is empty, or says what it said before, is no edit."""
    edit: Edit = {}
    if form.get("mode") == "skip":
        edit["output"] = parsed(form.get("output", ""), "output")
    elif form.get("output", "").strip():
        message = "An output is typed in, and the step is to run again. Supply that output, or clear it."
        raise RefusedError(message, "bad-input")
    for name in ("input", "item"):
        if text := form.get(name, "").strip():
            data = parsed(text, name)
            if name not in before or pretty(data) != before[name].text:
                edit[name] = data
    return edit
