"""A trial's differences in words, for the command and the console."""

from collections.abc import Callable, Mapping
from typing import Any

from .differences import Difference


def summary_of(difference: Difference) -> str:
    """It follows the step's name."""
    was, now = difference["recorded"], difference["replayed"]
    if difference["kind"] == "request":
        return "would ask another question" if difference["question"] else "would send another request"
    if was and now:
        same = _ending(was) == _ending(now)
        return "would have another result" if same else f"would end as {_ending(now)}; it was {_ending(was)}"
    return f"would run, and end as {_ending(now)}" if now else f"would not run; it was {_ending(was or {})}"


def _ending(side: Mapping[str, Any]) -> str:
    port = "" if side["port"] in (None, "out", "done") else f" on {side['port']}"
    attempts = f" after {side['attempts']} attempts" if side["attempts"] > 1 else ""
    return f"{side['state']}{port}{attempts}" + (f" ({side['error']['code']})" if side["error"] else "")


def changed_values(
    difference: Difference, write: Callable[[Any], str]
) -> list[tuple[str, str | None, str | None]]:
    """What its summary does not tell: each path, with what was there and what would be, if anything."""
    changed = difference["changed"]
    return [
        (path, _at(difference["recorded"], path, write), _at(difference["replayed"], path, write))
        for path in changed
        if difference["kind"] == "request" or path.startswith("output.") or path == "error.message"
        or (path == "output" and "state" not in changed)
    ]  # fmt: skip


def _at(data: Any, path: str, write: Callable[[Any], str]) -> str | None:
    for name in path.split("."):
        if not isinstance(data, dict) or name not in data:
            return None
        data = data[name]
    return write(data)
