"""JSON that a person typed or saved, such as a correction. A slip is named, and none is guessed at."""

import json
import re
from collections import Counter
from typing import Any

from ...nodes.jsontext import decode

# What stands where the parser stopped.
_SLIPS = {
    r"```": "remove the Markdown fence",
    r"//|/\*|#": "JSON has no comments",
    r"['\u2018\u2019\u201c\u201d\u201e]": 'text goes between straight double quotes (")',
    r"\u00a0": "this is a no-break space; use plain spaces",
    r"True|False|None": "write true, false or null",
    r"\\": "a backslash in text must be doubled",
}


def read_typed(text: str) -> Any:
    """The data, or a `ValueError` that says what to mend."""
    text = text.lstrip("\ufeff")
    if not text.strip():
        raise ValueError("it is empty")
    try:
        data = decode(text)
    except json.JSONDecodeError as error:
        place = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        slip = _slip(text[: error.pos], text[error.pos :])
        raise ValueError(f"{place} ({slip})" if slip else place) from None
    try:
        json.loads(text, object_pairs_hook=_refuse_twins)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    return data


def _slip(before: str, rest: str) -> str | None:
    # From Python 3.13 the parser stops at the comma, and before that behind it.
    if re.match(r",\s*[]}]", rest) or (before.rstrip().endswith(",") and rest.startswith(("]", "}"))):
        return "remove the comma after the last value"
    if rest[:1].isdigit() and before.endswith("0"):
        return "a number cannot begin with 0; put it in quotes"
    return next((advice for start, advice in _SLIPS.items() if re.match(start, rest)), None)


def _refuse_twins(members: list[tuple[str, Any]]) -> None:
    """A parser keeps the last of them, which may be the line that was to be corrected."""
    if len(dict(members)) < len(members):
        [(key, _)] = Counter(key for key, _ in members).most_common(1)
        raise ValueError(f"the key {key[:80]!r} is there twice; keep one")
