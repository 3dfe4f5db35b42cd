"""Lines of CSV as rows keyed by the header."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from ..tables.errors import ROW_LIMIT_CHARACTERS, TableError
from ..tables.headers import column_names
from .layout import find_layout
from .lines import row_too_large

_SAMPLE_LINES = 200
_SAMPLE_CHARACTERS = 1024 * 1024

# The limit is the whole process's, and by default refuses a cell of 128 KB.
csv.field_size_limit(max(csv.field_size_limit(), 2 * ROW_LIMIT_CHARACTERS))


def parse_rows(
    lines: Iterator[str], delimiter: str | None, header_line: int | None
) -> Iterator[dict[str, str]]:
    sample = _sample(lines, header_line or 1)
    layout = find_layout(sample, delimiter, header_line)
    line = layout.header_line  # where the row in hand begins
    row_characters = 0

    def bounded(rest: Iterable[str]) -> Iterator[str]:
        nonlocal row_characters
        for text in rest:
            row_characters += len(text)
            if row_characters > ROW_LIMIT_CHARACTERS:
                raise row_too_large(line)
            yield text

    rest = bounded(islice(chain(sample, lines), line - 1, None))
    reader = csv.reader(rest, delimiter=layout.delimiter, skipinitialspace=layout.spaced, strict=True)
    try:
        names = column_names(next(reader), line, "headerLine")
        width, gaps = len(names), "" in names
        line = layout.header_line + reader.line_num
        for cells in reader:
            if layout.aligned:
                cells = [cell.rstrip(" ") for cell in cells]
            if cells and (cells[0].strip() or "".join(cells).strip()):
                if gaps or len(cells) != width:
                    yield _uneven_row(names, cells, line, layout.header_line)
                else:
                    yield dict(zip(names, cells, strict=True))
            line, row_characters = layout.header_line + reader.line_num, 0
    except csv.Error as error:
        if "end of data" in str(error):
            raise TableError("BAD_QUOTE", "a quote opens in this row and is never closed", line) from None
        message = (
            'text follows a closing quote; a quote is left open, or one inside a cell is not doubled ("")'
        )
        raise TableError("BAD_QUOTE", message, line) from None


def _sample(lines: Iterator[str], first_line: int) -> list[str]:
    """Enough lines to show the layout. Those before `first_line` only keep their place."""
    sample = ["" for _ in islice(lines, first_line - 1)]
    filled = characters = 0
    for line in lines:
        sample.append(line)
        filled += bool(line.strip(",;|\t \r\n"))
        characters += len(line)
        if filled >= _SAMPLE_LINES or characters >= _SAMPLE_CHARACTERS:
            break
    return sample


def _uneven_row(names: list[str], cells: list[str], line: int, header_line: int) -> dict[str, str]:
    """A column may lack a name as long as it is empty."""
    if len(cells) < len(names) or any(cell.strip() for cell in cells[len(names) :]):
        count = f"{len(cells)} cell{'s' if len(cells) > 1 else ''}"
        message = f"the row has {count}, but the header on line {header_line} names {len(names)}"
        if line < header_line + 10:
            message += "; if that is not the header, set `headerLine`"
        raise TableError("BAD_ROW", message, line)
    for position, (name, cell) in enumerate(zip(names, cells, strict=False), 1):
        if not name and cell.strip():
            message = f"column {position} has a value, but no name in the header on line {header_line}"
            raise TableError("BAD_HEADER", message, line)
    return {name: cell for name, cell in zip(names, cells, strict=False) if name}
