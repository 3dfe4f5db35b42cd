"""Python data as JSON text, and back, with every digit of its numbers.

orjson writes plain data, in a third of the time. The standard library does the rest: it can refuse NaN, and
it reads and writes a lone surrogate.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NoReturn

import orjson
from pydantic import BaseModel
from pydantic_core import SchemaSerializer, core_schema, to_jsonable_python

from ..core.exact_json import ExactEncoder, ExactFloat, is_plain, read_fraction
from ..core.failure import Effect
from ..core.nesting import MAX_DEPTH, is_too_deep
from ..core.values import VALUE_LIMIT_BYTES
from .interface import NodeError, StoredRows, too_large

_ANYTHING = SchemaSerializer(core_schema.any_schema())


class TooDeepError(ValueError):
    pass


def simpler(thing: object) -> Any:
    """One step from an object that JSON has no type for towards data."""
    if isinstance(thing, Mapping):
        return dict(thing)
    if isinstance(thing, bytes | bytearray):
        raise ValueError("it holds bytes; decode them, or write them to a file")
    if isinstance(thing, Iterator):
        raise ValueError("it holds an iterator; make a list of it, or use context.rows()")
    if isinstance(thing, BaseModel):
        return _with_digits(thing.model_dump(mode="json", by_alias=True), thing.model_dump(by_alias=True))
    return _with_digits(to_jsonable_python(thing, by_alias=True), _ANYTHING.to_python(thing, by_alias=True))


def _with_digits(data: Any, source: Any) -> Any:
    """Pydantic's JSON mode makes plain floats of exact ones, which its Python mode leaves in `source`."""
    if isinstance(data, dict) and isinstance(source, dict):
        return {key: _with_digits(part, source.get(key)) for key, part in data.items()}
    if isinstance(data, list) and isinstance(source, list | tuple) and len(data) == len(source):
        return list(map(_with_digits, data, source))
    return source if isinstance(source, ExactFloat) and data == float(source) else data


def encoder(default: Callable[[Any], Any] = simpler) -> Callable[[Any], str]:
    """A function that gives compact JSON text, which is always valid UTF-8, or raises a `data` failure."""
    exact = ExactEncoder(default=default, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

    def text_of(data: Any) -> str:
        try:
            text = (is_plain(data) and _plain_text(data)) or exact(data)
        except RecursionError:
            raise not_json("it is nested too deeply") from None
        except (TypeError, ValueError) as error:
            raise not_json(_reason(error)) from None
        # Python's escape for a lone surrogate is also JSON's.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()

    return text_of


def _plain_text(data: Any) -> str | None:
    """None for a lone surrogate, a key that is no text, an integer past 64 bits, or deep nesting."""
    try:
        return orjson.dumps(data).decode()
    except orjson.JSONEncodeError:
        return None


def encode(data: Any) -> bytes:
    """The whole JSON text of some data, with its row sets written out. It blocks if there are any."""
    size_bytes = 0

    def written_out(thing: object) -> Any:
        nonlocal size_bytes
        if not isinstance(thing, StoredRows):
            return simpler(thing)
        size_bytes += thing.size_bytes
        if size_bytes > VALUE_LIMIT_BYTES:
            raise too_large("the list")
        return list(thing)

    content = encoder(written_out)(data).encode()
    if len(content) > VALUE_LIMIT_BYTES:
        raise too_large("the value")
    return content


def not_json(reason: str, effect: Effect = "none") -> NodeError:
    return NodeError("data", "NOT_JSON", f"the value cannot be written as JSON: {reason}", effect=effect)


def _reason(error: Exception) -> str:
    if "Out of range float" in str(error):
        return "it holds NaN or an infinity"
    if "integer string conversion" in str(error):
        return "it holds an integer of more than 4,300 digits"
    return str(error)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


_decode = json.JSONDecoder(parse_float=read_fraction, parse_constant=_refuse).decode


def decode(text: str | bytes) -> Any:
    """The data of a JSON text, or `ValueError`."""
    try:
        return _decode(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise TooDeepError("the JSON is nested too deeply") from None


class UnfitJsonError(ValueError):
    """It is JSON, and cannot be taken. The message is the rest of a sentence about it."""


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(members)
    if len(data) < len(members):
        for name, value in members:
            if value is not data[name] and repr(value) != repr(data[name]):
                raise UnfitJsonError(f"has an object with two different values for {name[:80]!r}")
    return data


_decode_received = json.JSONDecoder(
    object_pairs_hook=_object, parse_float=read_fraction, parse_constant=_refuse
).decode


def decode_received(text: str) -> Any:
    """Like `decode`, for what is to become a run's payload."""
    with suppress(RecursionError):
        if not is_too_deep(data := _decode_received(text), text):
            return data
    raise UnfitJsonError(f"is nested more than {MAX_DEPTH} deep")


to_text = encoder()
