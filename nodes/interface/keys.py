"""What can serve as a key: for a far side, for a run's turn, or for a claim."""

from typing import Any

from ...expressions.data import as_text

_KEY_CHARACTERS = 1000


def key_fault(key: Any) -> str | None:
    """The rest of a sentence about it."""
    if isinstance(key, bool) or not isinstance(key, str | int | float):
        kind = "null" if key is None else "true or false" if isinstance(key, bool) else "a list or an object"
        return f"must be text or a number, but it is {kind}"
    if not str(key).strip():
        return "is empty"
    return f"is longer than {_KEY_CHARACTERS:,} characters" if len(str(key)) > _KEY_CHARACTERS else None


def key_text(key: Any) -> str:
    """The same for 17, 17.0 and "17", since far sides and spreadsheets give an id in any of these ways."""
    return as_text(int(key) if isinstance(key, float) and key.is_integer() else key)
