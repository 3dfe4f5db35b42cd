"""Between JSON and Postgres values.

Parameters travel as text, so Postgres reads them by its own rules for the type that it expects: the CSV cell
"12.50" becomes a numeric with every digit, and "12,50" is refused.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

import asyncpg
from asyncpg.types import Type

from ....core.exact_json import decimal_of, read_fraction
from ....expressions.data import is_list
from ...interface import NodeError
from ...jsontext import decode, encode

_ISO_DATE = re.compile(r"\s*(\d{4}-\d\d-\d\d|-?infinity)")
_DATES = ("date", "timestamp", "timestamptz")
_DATE_RANGES = ("daterange", "tsrange", "tstzrange")
_OFFSET = re.compile(r":\d\d(\.\d+)?\s*[+-][0:]*[1-9]")  # any but that of UTC
_DECIMAL_COMMA = re.compile(r",(?!\d{3}(?!\d))")
_INTEGERS = ("int2", "int4", "int8", "oid")
_TEXTS = ("text", "varchar", "bpchar", "name", "citext")
_JSON = ("json", "jsonb")


def _number(text: str) -> int | float | str:
    """With every digit. Text stands in for what JSON or Python has no number for."""
    if text.lstrip("-").isdecimal():
        return int(text) if len(text) < 4000 else text  # Python converts no longer ones
    return read_fraction(text) if math.isfinite(float(text)) else text


def _float(text: str) -> float | str:
    return number if math.isfinite(number := float(text)) else text


def _timestamp(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
        return moment.isoformat().replace("+00:00", "Z")
    except (ValueError, OverflowError):  # infinity, or a year that Python does not have
        return text


_DECODERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("int2", "int4", "int8"), int),
    **dict.fromkeys(("float4", "float8"), _float),
    **dict.fromkeys(("timestamp", "timestamptz"), _timestamp),
    **dict.fromkeys(_JSON, json.JSONDecoder(parse_float=_number, parse_int=_number).decode),
    **dict.fromkeys(("date", "time", "timetz", "interval", "uuid", "bytea", "inet", "cidr"), str),
    **dict.fromkeys(("bit", "varbit", "point", "line", "lseg", "box", "path", "polygon", "circle"), str),
    "numeric": _number,
    "bool": "t".__eq__,
}
# By OID: anonymous records, a list of them, and the built-in ranges. asyncpg cannot take these apart once
# their members are text, and has no public way to read them whole.
_WHOLE = {
    2249: "record",
    2287: "_record",
    3904: "int4range",
    3906: "numrange",
    3908: "tsrange",
    3910: "tstzrange",
    3912: "daterange",
    3926: "int8range",
}


async def install_codecs(connection: "asyncpg.Connection[Any]") -> None:
    for name, decoder in _DECODERS.items():
        await connection.set_type_codec(
            name, schema="pg_catalog", encoder=str, decoder=decoder, format="text"
        )
    settings: Any = connection.get_settings()
    for oid, name in _WHOLE.items():
        settings.add_python_codec(oid, name, "pg_catalog", [], "scalar", str, str, "text")


def arguments(values: Sequence[Any], types: Sequence[Type]) -> list[Any]:
    """It may read a row set, which blocks."""
    if len(values) != len(types):
        message = f"the query takes {len(types)} parameters ($1, $2…), but `params` has {len(values)}"
        raise NodeError("config", "PARAMETER_COUNT", message)
    converted = []
    for position, (value, expected) in enumerate(zip(values, types, strict=True), 1):
        try:
            converted.append(_argument(value, expected.name.removesuffix("[]"), expected.kind == "array"))
        except ValueError as error:
            message = f"parameter ${position} ({expected.name}): {error}"
            raise NodeError("data", "BAD_PARAMETER", message, effect="none") from error
    return converted


def _argument(value: Any, type_name: str, is_array: bool = False) -> Any:
    # An empty cell is all that a CSV file has for a missing number or date.
    if value is None or (value == "" and (is_array or type_name not in _TEXTS)):
        return None
    if is_array:
        if not is_list(value):
            raise ValueError(f"expected a list, not {encode(value).decode()}")
        return [_argument(each, type_name, is_list(each) and type_name not in _JSON) for each in value]
    if type_name in _JSON and isinstance(value, str):
        return _json_text(value)
    if isinstance(value, float) and type_name in _INTEGERS and (exact := decimal_of(value)) == int(exact):
        value = int(exact)
    text = value if isinstance(value, str) else encode(value).decode()
    _refuse_misreadings(text, type_name)
    return int(text) if type_name == "oid" else text


def _refuse_misreadings(text: str, type_name: str) -> None:
    """Postgres would take each of these without a word, for something else."""
    if type_name in _DATES and not _ISO_DATE.match(text):  # 03.04.2026 for the fourth of March
        raise ValueError(f"{text!r} is not a date that begins YYYY-MM-DD")
    if type_name in _DATE_RANGES:
        bounds = (bound.strip(' "') for bound in text.strip().strip("[]()").split(","))
        if not all(bound in ("", "empty") or _ISO_DATE.match(bound) for bound in bounds):
            raise ValueError(f"the bounds of {text!r} are not dates that begin YYYY-MM-DD")
    if type_name in ("timestamp", "time") and _OFFSET.search(text):
        problem = f"the type has no zone, so the offset of {text!r} would be dropped"
        raise ValueError(f"{problem}; cast the parameter to {type_name}tz, or leave the offset out")
    if type_name == "money" and _DECIMAL_COMMA.search(text):  # 12,50 for 1250
        raise ValueError(f"the comma in {text!r} is ambiguous; send a number, cast as ::numeric::money")


def _json_text(text: str) -> str:
    """Text that spells an object or a list is that document. Any other text is a JSON string."""
    try:
        return text if isinstance(decode(text), dict | list) else json.dumps(text)
    except ValueError:
        return json.dumps(text)
