"""The figures, names and failures that sentences are made of."""

from collections.abc import Iterable
from typing import Any

from ....core.spelling import cut_short

EDIT_TITLES = {"input": "Corrected input", "item": "Corrected item", "output": "Typed-in output"}
_MESSAGE_CHARACTERS = 300


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 120:
        return f"{round(seconds, 1):g} s"
    if seconds < 7200:
        return f"{round(seconds / 60, 1):g} min"
    return f"{round(seconds / 3600, 1):g} h" if seconds < 172_800 else f"{round(seconds / 86_400, 1):g} days"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_failure(error: dict[str, Any]) -> str:
    """A failure on one line: its message, then its kind and code."""
    message = cut_short(" ".join(error["message"].split()), _MESSAGE_CHARACTERS)
    return f"{message} ({error['kind']}, {error['code']})"


def step_name(node: str, bundle: Iterable[int], phase: str) -> str:
    """Such as `push[2][0]`, or `undo of push[2]`."""
    name = node + "".join(f"[{position}]" for position in bundle)
    return name if phase == "main" else f"{phase} of {name}"


def far_side_name(far_side: str, connection: str | None) -> str:
    return f"connection {connection} ({far_side})" if connection else far_side


def utc(text: str) -> str:
    return f"{text[:10]} {text[11:19]} UTC"
