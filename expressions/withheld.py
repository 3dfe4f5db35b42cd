"""What a webhook leaves out of its payload, and the failure for an expression that looks for it.

The payload lists the names under `withheld`, beside its `query` and `headers`. So those two are known by the
way that an expression has reached them, in whatever step or child run the payload has come to.
"""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .errors import EvaluationError
from .scope import Scope

PAYLOAD = "(payload)"
"""Among a scope's names, a function that loads the run's payload. No expression can spell it."""

PARTS = {"query": "query parameter", "headers": "header"}
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_CREDENTIAL = re.compile(
    r"authori[sz]ation|authentic|cookie|credential|passw|passphrase|secret|signature|token"
    r"|(api|access|private|subscription|functions|license|app|client|hook|shared|signing)-?key"
    r"|(^|-)(auth|bearer|hmac|jwt|oidc|otp|pwd|sig|session|sessionid)(-|$)|^(x-)?(key|pass)$"
)
_ADMITTING = re.compile(
    r"\b(auth|authori[sz]ation|authentic\w+|cookie|signature|hmac|jwt|oidc|api-?key|forwarded|original)\b"
)
"""Headers by which a sender or a proxy gets a request in. They are meant for this server, and are no data."""
_CACHED_CHARACTERS = 100


def is_credential(name: str) -> bool:
    """Whether the name of a query parameter or a header suggests one."""
    return (_is_cached_credential if len(name) <= _CACHED_CHARACTERS else _is_credential)(name)


def _is_credential(name: str) -> bool:
    return bool(_CREDENTIAL.search(_WORD_BREAK.sub("-", name).lower()))


_is_cached_credential = lru_cache(maxsize=1024)(_is_credential)


def holds_address(header: str) -> bool:
    """Proxies put a whole address in these headers, with whatever its query holds."""
    return header.endswith(("-uri", "-url", "-path"))


def note_withheld(scope: Scope, request: Any, part: str) -> None:
    """As an expression goes from an object to its `query` or `headers`."""
    withheld = request.get("withheld") if isinstance(request, dict) else None
    names = withheld.get(part) if isinstance(withheld, dict) else None
    if names and isinstance(names, list) and isinstance(fields := request.get(part), dict):
        scope.lacking[id(fields)] = part, names, fields


def refuse_withheld(scope: Scope, fields: Mapping[str, Any], name: str) -> None:
    """For a name that `fields` lacks. One that was sent is not missing, so no `default` stands in for it."""
    part, names, _ = scope.lacking.get(id(fields), ("headers", [], None))
    if not names and "host" in fields and PAYLOAD in scope.names:
        names = _withheld_from_copy(scope.names[PAYLOAD](), fields)
    if name in names:
        raise _withheld(part, name)


def _withheld_from_copy(payload: Any, fields: Mapping[str, Any]) -> list[str]:
    """An earlier step may have passed the headers on by themselves."""
    with suppress(LookupError, TypeError, AttributeError):
        if payload["headers"].keys() == fields.keys() and payload["headers"]["host"] == fields["host"]:
            return list(payload["withheld"]["headers"])
    return []


def refuse_partial(scope: Scope, value: Any, omitted: Collection[str] = ()) -> None:
    """For a value that is taken whole."""
    part, names, _ = scope.lacking.get(id(value), ("", [], None))
    for name in names:
        if name not in omitted and not (part == "headers" and _ADMITTING.search(name)):
            raise _withheld(part, name, f"; to do without it, write `| omit({name!r})`")


def _withheld(part: str, name: str, advice: str = "") -> EvaluationError:
    return EvaluationError(
        f"the {PARTS[part]} {name!r} was sent, but withheld since it may hold a credential; "
        f"to have it in later runs and their history, give the trigger `keep: [{name!r}]`{advice}",
        "WITHHELD",
    )
