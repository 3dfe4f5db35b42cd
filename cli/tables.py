"""Lists and single objects, as JSON or for people."""

from collections.abc import AsyncIterable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from .terminal import Part, json_text, messages, out, print_json, text_of

Item = TypeVar("Item")
Row = Sequence[Part]

_ROWS_AT_ONCE = 200
_GAP = 2
_VALUE_LINES_ON_A_TERMINAL = 40
_HANDLED = ("routed", "committed", "ignored", "substituted", "skipped")
_DELAYED = ("retrying", "held", "asking", "slowed")
_STATUS_STYLES = {
    "green": ("succeeded", "resolved", "started", "active", "ok"),
    "red": ("failed", "open", "down"),
    "yellow": (*_DELAYED, "warning", "parked", "unresolved", "scheduled", "missed", "inactive"),
    "cyan": ("running", "queued", "waiting"),
    "magenta": (*_HANDLED, "cancelled", "undone", "discarded", "superseded"),
}
_STYLE_OF = {word: style for style, words in _STATUS_STYLES.items() for word in words}


def status(word: str) -> Part:
    return word, _STYLE_OF.get(word, "")


class Table:
    """Printed in pieces, so that a list of any length takes little memory. Columns only ever widen."""

    def __init__(self, *headers: str) -> None:
        self._pending: list[Row] = [[(header.upper(), "bold") for header in headers]]
        self._widths = [0] * len(headers)

    def print(self, rows: Iterable[Row], *, fit: bool = True) -> None:
        from rich.cells import cell_len

        rows, self._pending = [*self._pending, *rows], []
        sizes = [[cell_len(text_of(cell)) for cell in row] for row in rows]
        self._widths = [max(column) for column in zip(self._widths, *sizes, strict=True)]
        out.lines(map(self._padded, rows, sizes), fit=fit)

    def _padded(self, row: Row, sizes: Sequence[int]) -> list[Part]:
        gaps = (" " * (width - size + _GAP) for width, size in zip(self._widths, sizes, strict=True))
        return [*(part for pair in zip(row[:-1], gaps, strict=False) for part in pair), row[-1]]


@dataclass(frozen=True)
class Listing(Generic[Item]):
    """How a list of one kind of thing is printed. `empty` is the message for none."""

    headers: Sequence[str]
    row: Callable[[Item], Row]
    empty: str = ""

    def print(self, items: Sequence[Item]) -> None:
        if out.as_json:
            print_json(*items)
        elif items:
            Table(*self.headers).print(map(self.row, items))
        elif self.empty:
            messages.line(self.empty)

    async def stream(self, items: AsyncIterable[Item]) -> int:
        """Print the items as they come, and return how many there were."""
        table, count = Table(*self.headers), 0
        held: list[Row] = []
        async for item in items:
            count += 1
            if out.as_json:
                print_json(item)
            else:
                held.append(self.row(item))
            if len(held) == _ROWS_AT_ONCE:
                table.print(held)
                held.clear()
        if held:
            table.print(held)
        elif not count:
            self.print([])
        return count


def print_one(item: Item, print_text: Callable[[Item], None]) -> None:
    (print_json if out.as_json else print_text)(item)


def print_fields(fields: Iterable[tuple[str, Part | list[Part] | None]]) -> None:
    """Names and values, less those that have none. A list is a value of several lines."""
    given = [(name, value if isinstance(value, list) else [value]) for name, value in fields if value]
    width = max(len(name) for name, _ in given) + _GAP
    out.lines(
        [(("" if position else name).ljust(width), "bold"), line]
        for name, lines in given
        for position, line in enumerate(lines)
    )


def value_lines(data: Any) -> list[Part]:
    """A user's value as JSON: on one line if that is short, and on a terminal no more than a screenful."""
    text = json_text(data)
    lines: list[Part] = [text] if len(text) <= 90 else [*json_text(data, indent=2).split("\n")]
    if out.is_terminal and (more := len(lines) - _VALUE_LINES_ON_A_TERMINAL) > 1:
        lines[_VALUE_LINES_ON_A_TERMINAL:] = [(f"… {more:,} more lines, which --json prints", "dim")]
    return lines
