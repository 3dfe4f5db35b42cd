"""JSON whose numbers keep their digits. Users' data is read and written through here, on every path.

A fraction is a `float` wherever that is spelled as it was written, and otherwise an `ExactFloat`.
"""

import json
import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any, Self

# Beyond these powers of ten a row of zeros is harder to read than an exponent.
_WRITTEN_OUT = range(-30, 21)
_FLOAT_DIGITS = 15
_SMALLEST_WRITTEN_OUT = 1e-4  # by `repr`
_SCALARS = frozenset({str, int, bool, type(None)})
_WORDS = {None: "null", True: "true", False: "false"}


def _by_digits(holds: Callable[[Any, Any], bool]) -> Callable[[float, Any], bool]:
    def compare(number: float, other: Any) -> Any:
        if isinstance(other, int) or (isinstance(other, float) and math.isfinite(other)):
            return holds(decimal_of(number), decimal_of(other))
        return holds(float(number), other) if isinstance(other, float) else NotImplemented

    return compare


class ExactFloat(float):
    """A number such as 19.90 or 12345678901234567.89: the nearest float, whose `str` is the number itself."""

    __slots__ = ("_text",)
    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __repr__(self) -> str:
        return self._text

    def __bool__(self) -> bool:
        return bool(Decimal(self._text))

    def __hash__(self) -> int:
        exact = Decimal(self._text)
        return hash(exact if exact == exact.to_integral_value() else float(self))

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self._text,)

    __eq__, __ne__ = _by_digits(operator.eq), _by_digits(operator.ne)
    __lt__, __le__ = _by_digits(operator.lt), _by_digits(operator.le)
    __gt__, __ge__ = _by_digits(operator.gt), _by_digits(operator.ge)


def number_text(number: float) -> str:
    """A number in JSON, in text, in a query or in a cell: with all its digits, and as a rule no exponent."""
    if isinstance(number, ExactFloat) or not isinstance(number, float):
        return str(number)
    text = float.__repr__(number)
    return _spelled(Decimal(text)) if "e" in text else text


def _spelled(exact: Decimal) -> str:
    if exact.adjusted() not in _WRITTEN_OUT:
        return f"{exact:e}"
    text = f"{exact:f}"
    return text if "." in text else f"{text}.0"


def read_fraction(text: str) -> float:
    """The number that JSON spells with a point or an exponent. One too large for a float is an infinity."""
    number = float(text)
    if "e" in text or "E" in text:
        try:
            text = _spelled(Decimal(text))
        except ArithmeticError:
            raise ValueError("a number's exponent is out of range") from None
    elif len(text) <= _FLOAT_DIGITS + 1 and text[-1] != "0" and abs(number) >= _SMALLEST_WRITTEN_OUT:
        return number
    return number if math.isinf(number) or repr(number) == text else ExactFloat(text)


def decimal_of(number: float) -> Decimal:
    """The value that a number's digits state, which for 0.1 is not that of the float."""
    return Decimal(str(number) if isinstance(number, float) else number)


def fraction_of(exact: Decimal) -> float:
    """The number with this value, in the fewest digits."""
    number = float(exact)
    if not math.isfinite(number) or decimal_of(number) == exact:
        return number
    sign, digits, _ = exact.as_tuple()
    figures = "".join(map(str, digits)).rstrip("0")
    return ExactFloat(_spelled(Decimal(f"{'-' * sign}{figures[0]}.{figures[1:]}e{exact.adjusted()}")))


def is_plain(data: Any) -> bool:
    """Whether data holds only JSON's types, and only numbers that `json` spells as `number_text` does."""
    kind = type(data)
    if kind is float:
        return bool(_SMALLEST_WRITTEN_OUT <= abs(data) < 1e16 or not data)
    if kind is not dict and kind is not list:
        return kind in _SCALARS
    for part in data.values() if kind is dict else data:
        if type(part) not in _SCALARS and not is_plain(part):
            return False
    return True


class ExactEncoder(json.JSONEncoder):
    """`json` has no hook for floats, so this writes them and what encloses them, and leaves it the rest."""

    def __init__(self, spell: Callable[[float], str] = number_text, **options: Any) -> None:
        super().__init__(**options)
        self._spell = spell

    def encode(self, o: Any) -> str:
        if type(o) is int:
            return repr(o)
        if isinstance(o, float) and math.isfinite(o):
            return self._spell(o)
        if o is None or type(o) is bool:
            return _WORDS[o]
        if isinstance(o, (str, int, float)) or is_plain(o):
            return super().encode(o)
        if isinstance(o, dict):
            members = sorted(o.items()) if self.sort_keys else o.items()
            return self._enclosed("{", [self._key(key) + self.encode(part) for key, part in members], "}")
        if isinstance(o, (list, tuple)):
            return self._enclosed("[", list(map(self.encode, o)), "]")
        return self.encode(self.default(o))

    def _key(self, key: Any) -> str:
        if not (key is None or isinstance(key, (str, int, float))):
            raise TypeError(f"keys must be str, int, float, bool or None, not {type(key).__name__}")
        return super().encode(key if isinstance(key, str) else self.encode(key)) + self.key_separator

    def _enclosed(self, opening: str, parts: list[str], closing: str) -> str:
        if self.indent is None or not parts:
            return opening + self.item_separator.join(parts) + closing
        lines = "\n" + f"{self.item_separator}\n".join(parts)
        return opening + lines.replace("\n", "\n" + " " * int(self.indent)) + "\n" + closing


def dumps(data: Any, **options: Any) -> str:
    """Like `json.dumps`."""
    return ExactEncoder(**options).encode(data)


_DECODER = json.JSONDecoder(parse_float=read_fraction)


def loads(text: str | bytes) -> Any:
    """Like `json.loads`."""
    return _DECODER.decode(text) if isinstance(text, str) else json.loads(text, parse_float=read_fraction)
