"""Python data as JSON text, and back, with every digit of its numbers.

The standard library does the work: it can refuse NaN, and it reads and writes a lone surrogate.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from json.encoder import c_make_encoder, encode_basestring  # type: ignore[attr-defined]
from typing import Any, NoReturn

from pydantic import BaseModel
from pydantic_core import SchemaSerializer, core_schema, to_jsonable_python

from ..core.exact_json import ExactEncoder, ExactFloat, is_plain, read_fraction
from ..core.failure import Effect
from .interface import NodeError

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
    # `JSONEncoder` would make this anew for each value. The flags: sort keys, skip keys, allow NaN.
    pieces = c_make_encoder(None, default, encode_basestring, None, ":", ",", False, False, False)
    exact = ExactEncoder(default=default, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode

    def text_of(data: Any) -> str:
        try:
            text = "".join(pieces(data, 0)) if type(data) is not int and is_plain(data) else exact(data)
        except RecursionError:
            raise not_json("it is nested too deeply") from None
        except (TypeError, ValueError) as error:
            raise not_json(_reason(error)) from None
        # Python's escape for a lone surrogate is also JSON's.
        return text if text.isascii() else text.encode(errors="backslashreplace").decode()

    return text_of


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


to_text = encoder()
