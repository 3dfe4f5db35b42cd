"""Filters for JSON, base64, percent-encoding and hashes. Text is UTF-8 wherever bytes are needed."""

import base64
import hashlib
import hmac
import json
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode

from ...core.exact_json import ExactEncoder, decimal_of, fraction_of, read_fraction
from ..arithmetic import representable
from ..data import integer, is_list, joined, listed, loaded, text, unreadable, written, wrong
from ..scope import ELEMENT_BYTES, Scope
from ..withheld import refuse_partial
from .registers import FILTERS, Function
from .texts import read

_ALGORITHMS = ("md5", "sha1", "sha256", "sha512")
# Far sides remember hashes as keys, so this spelling never changes.
_canonical = ExactEncoder(
    lambda number: repr(fraction_of(decimal_of(number))),
    ensure_ascii=False,
    separators=(",", ":"),
    sort_keys=True,
).encode


def _made(scope: Scope, result: str) -> str:
    scope.allocate(len(result))
    return result


@FILTERS.add("tojson")
def to_json(scope: Scope, value: Any, indent: Any = None, sort_keys: Any = False) -> str:
    if indent is not None and not 0 <= integer(indent) <= 8:
        raise wrong("an indent from 0 to 8", indent)
    separators = (",", ":") if indent is None else None
    encoder = ExactEncoder(
        ensure_ascii=False, allow_nan=False, indent=indent, separators=separators, sort_keys=bool(sort_keys)
    )
    data = loaded(scope, value)
    if indent:
        scope.allocate(_margins(scope, data, 1) * indent)
    return _made(scope, encoder.encode(data))


def _margins(scope: Scope, data: Any, depth: int) -> int:
    """How many steps of indentation the lines within a value have between them."""
    if not isinstance(data, (dict, list)):
        return 0
    scope.spend(len(data))
    parts = data.values() if isinstance(data, dict) else data
    return depth + sum([depth + _margins(scope, part, depth + 1) for part in parts])


def _finite(digits: str) -> Any:
    return representable(read_fraction(digits))


@FILTERS.add("fromjson")
def from_json(scope: Scope, value: Any) -> Any:
    source = read(scope, value)
    scope.allocate(source.count(",") * ELEMENT_BYTES)
    try:
        return json.loads(source, parse_float=_finite, parse_constant=_finite)
    except ValueError as error:
        raise unreadable(value, f"JSON: {error}") from None


@FILTERS.add("b64encode")
def base64_encode(scope: Scope, value: Any, urlsafe: Any = False) -> str:
    return _made(scope, base64.b64encode(read(scope, value).encode(), b"-_" if urlsafe else None).decode())


@FILTERS.add("b64decode")
def base64_decode(scope: Scope, value: Any) -> str:
    """Takes either alphabet, with or without padding and line breaks."""
    letters = read(scope, value).replace("\r", "").replace("\n", "").strip().rstrip("=")
    letters = letters.replace("-", "+").replace("_", "/") + "=" * (-len(letters) % 4)
    try:
        return base64.b64decode(letters, validate=True).decode()
    except ValueError:
        raise unreadable(value, "base64 of text") from None


@FILTERS.add("urlencode")
def url_encode(scope: Scope, value: Any) -> str:
    if isinstance(value, Mapping) or is_list(value):
        refuse_partial(scope, value)
        pairs = listed(scope, list(value.items()) if isinstance(value, Mapping) else value)
        for pair in pairs:
            if not isinstance(pair, (list, tuple)) or len(pair) != 2:
                raise wrong("a [key, value] pair", pair)
        fields = ((read(scope, key), read(scope, written(scope, part))) for key, part in pairs)
        return joined(scope, (urlencode([field]) for field in fields), "&")
    return _made(scope, quote(read(scope, value), safe=""))


@FILTERS.add("urldecode")
def url_decode(scope: Scope, value: Any) -> str:
    return unquote(read(scope, value), errors="strict")


def _digest_text(digest: bytes, encoding: Any) -> str:
    if encoding not in ("hex", "base64"):
        raise wrong("'hex' or 'base64'", encoding)
    return digest.hex() if encoding == "hex" else base64.b64encode(digest).decode()


def _hashed_bytes(scope: Scope, value: Any) -> bytes:
    """Keys are sorted and 19.90 is 19.9, so that equal objects have equal hashes."""
    if isinstance(value, str):
        return read(scope, value).encode()
    return _made(scope, _canonical(loaded(scope, value))).encode()


def _hash(algorithm: str) -> Function:
    def apply(scope: Scope, value: Any, encoding: Any = "hex") -> str:
        digest = hashlib.new(algorithm, _hashed_bytes(scope, value), usedforsecurity=False).digest()
        return _digest_text(digest, encoding)

    return apply


FILTERS.update({algorithm: _hash(algorithm) for algorithm in _ALGORITHMS})


@FILTERS.add("hmac")
def sign(scope: Scope, value: Any, key: Any, algorithm: Any = "sha256", encoding: Any = "hex") -> str:
    if algorithm not in _ALGORITHMS:
        raise wrong("one of " + ", ".join(_ALGORITHMS), algorithm)
    digest = hmac.digest(read(scope, key).encode(), read(scope, value).encode(), text(algorithm))
    return _digest_text(digest, encoding)
