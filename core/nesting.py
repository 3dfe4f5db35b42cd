"""How deeply data may be nested. Python walks data by recursion, which gives out at a few hundred levels."""

from typing import Any

MAX_DEPTH = 200

_NESTING = (list, dict)


def is_too_deep(data: Any, text: str, max_depth: int = MAX_DEPTH) -> bool:
    """Whether the data, of which `text` is the JSON, is nested over `max_depth` deep."""
    if text.count("[") + text.count("{") <= max_depth:
        return False
    level = [data]
    for _ in range(max_depth):
        members = (each.values() if type(each) is dict else each for each in level if type(each) in _NESTING)
        level = [member for each in members for member in each if type(member) in _NESTING]
    return bool(level)
