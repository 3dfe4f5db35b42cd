"""What makes failures alike: their node, their code, and what was said of them less its ids and numbers."""

import html
import json
import re
from contextlib import suppress
from functools import lru_cache
from hashlib import sha256
from typing import Any

from pydantic_core import from_json

from ..core import exact_json
from ..core.failure import Failure

CAUSE_DIGITS = 12
_ANSWER_CHARACTERS = 300
# The keys of a JSON answer that tell what is wrong, and those that tell where. The rest may echo the data.
_TELLING = re.compile(
    r"(?i)message|error|fault(?:string)?$|^(?:msg|details?|title|reason|description|cause|text)$"
)
_LOCATING = re.compile(r"(?i)field|param|property|pointer|source|loc")
_MARKUP = re.compile(r"(?is)<(script|style)\b.*?(?:</\1>|\Z)|<[^<>]*(?:>|\Z)")
_URL_PATH = re.compile(r"(\w://[^/\s]*)/\S*[^\s.,:;\"')]")
_FILE_PATH = re.compile(r"(?<![^\s'\"])[^\s'\"/:]*/[^\s'\"]*[^\s.,:;\"')]")
# How expressions quote the value at fault and list an object's fields, and how Postgres quotes a value.
_QUOTED_DATA = re.compile(r"""(?<=the text )(['"])(?:\\.|(?!\1)[^\\])*\1|(?<=; it has ).*|(?<=: )"[^"]*"$""")
# ASCII, since a script without spaces would make one word of a whole sentence.
_WORD = re.compile(r"(?a)(?:(?<![\w-])[-+](?=\d))?\w+(?:(?:[-.@+]|(?<=\d)[,:/](?=\d))\w+)*")
_ID = re.compile(r"\d|@|^[a-f]{16,}$|^[a-z]+_(?:[a-z]*[A-Z]){4}")


def cause_id(workflow: str, node: str | None, failure: Failure) -> str:
    parts = [workflow, node, *map(_essence, (failure, failure.first_cause))]
    return sha256(json.dumps(parts).encode()).hexdigest()[:CAUSE_DIGITS]


def answer(failure: Failure) -> str:
    """What the far side said, on one line, if the failure holds that. It is often the real cause."""
    return answer_in(failure.details)


def answer_in(details: str) -> str:
    text = _said(details)
    return text if len(text) <= _ANSWER_CHARACTERS else text[: _ANSWER_CHARACTERS - 1] + "…"


def deepest_answer(failure: Failure) -> str:
    """An error route has no answer of its own, but the failure that began it may."""
    return answer(failure) or answer(failure.first_cause)


def shared_wording(
    code: str, least_message: str, greatest_message: str, least_answer: str, greatest_answer: str
) -> tuple[str, str]:
    """A message and an answer that are true of a whole group: masked, unless all its members agree."""
    message = least_message if least_message == greatest_message else _masked_message(least_message, code)
    return message, least_answer if least_answer == greatest_answer else masked(least_answer)


@lru_cache(maxsize=1024)
def masked(text: str, code: str = "") -> str:
    """With `#` for each id and number, but for one in the failure's code, and `…` for the path of a URL."""

    def mask(word: re.Match[str]) -> str:
        return "#" if _ID.search(word[0]) and word[0] not in code.split("_") else word[0]

    return _WORD.sub(mask, _URL_PATH.sub(r"\1/…", text))


def _masked_message(message: str, code: str) -> str:
    """A node's message may name the file that it worked on, or quote the value at fault."""
    return masked(_FILE_PATH.sub("…", _QUOTED_DATA.sub("#", message)), code)


def _essence(failure: Failure) -> tuple[str, str, str]:
    if said := _said(failure.details):
        return failure.kind, failure.code, masked(said)
    # Beside a status, the message adds only the address.
    answered = failure.code == f"HTTP_{failure.status}"
    return failure.kind, failure.code, "" if answered else _masked_message(failure.message, failure.code)


@lru_cache(maxsize=1024)
def _said(details: str) -> str:
    try:
        body = exact_json.loads(details)["body"]
    except (ValueError, LookupError, TypeError):  # no event may stop the projector
        return ""
    if isinstance(body, str) and body.lstrip().startswith("<") and "</" in body:
        body = html.unescape(_MARKUP.sub(" ", body))
    elif isinstance(body, str) and body.lstrip().startswith(("{", "[")):
        with suppress(ValueError):  # JSON that was too long to be kept whole, or was labelled as text
            body = from_json(body.removesuffix("…").encode(errors="replace"), allow_partial=True) or body
    return " ".join(_words(body).split())


def _words(data: Any) -> str:
    if isinstance(data, list):
        return "; ".join(dict.fromkeys(filter(None, map(_words, data))))
    if not isinstance(data, dict):
        return "" if data is None else data if isinstance(data, str) else exact_json.dumps(data)
    parts = {name: words for name, part in sorted(data.items()) if (words := _words(part))}
    telling = [name for name in parts if _TELLING.search(name) and isinstance(data[name], str | list | dict)]
    if not telling:
        return "; ".join(f"{name}: {words}" for name, words in parts.items())
    places = [words.replace("; ", ".") for name, words in parts.items() if _LOCATING.fullmatch(name)]
    return ": ".join([*places, "; ".join(dict.fromkeys(parts[name] for name in telling))])
