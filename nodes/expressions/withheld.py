"""What a webhook leaves out of its payload, and the failure for an expression that looks for it.

The payload lists the names under `withheld`. Its `query` and `headers` are known by the names in them, so
a copy that an earlier step has passed on counts too.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from .errors import EvaluationError
from .scope import Scope

PAYLOAD = "(payload)"
"""Among a scope's names, a function that loads the run's payload. No expression can spell it."""

_PARTS = {"query": "query parameter", "headers": "header"}
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+")
_CREDENTIAL = re.compile(
    r"authori[sz]ation|authentic|cookie|credential|passw|passphrase|secret|signature|token"
    r"|(api|access|private|subscription|functions|license|app|client|hook|shared|signing)-?key"
    r"|(^|-)(auth|bearer|hmac|jwt|oidc|otp|pwd|sig|session|sessionid)(-|$)|^(x-)?(key|pass)$"
)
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


def refuse_withheld(scope: Scope, fields: Mapping[str, Any], name: str, where: str = "") -> None:
    """For a name that `fields` lacks. One that was sent is not missing, so no `default` stands in for it."""
    if PAYLOAD not in scope.names or not (is_credential(name) or holds_address(name)):
        return
    payload = scope.names[PAYLOAD]()
    withheld = payload.get("withheld") if isinstance(payload, Mapping) else None
    # An empty object in the body has the same names as a query that has lost them all.
    if not isinstance(withheld, Mapping) or "body" in where.split("."):
        return
    for part, noun in _PARTS.items():
        names, kept = withheld.get(part), payload.get(part)
        if (
            isinstance(names, list)
            and name in names
            and isinstance(kept, Mapping)
            and kept.keys() == fields.keys()
        ):
            raise EvaluationError(
                f"the {noun} {name!r} was sent, but withheld since it may hold a credential; "
                f"to have it in later runs and their history, give the webhook `keep: [{name!r}]`",
                "WITHHELD",
            )
