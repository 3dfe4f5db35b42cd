"""Finding the delimiter and the header in the first lines of a file. In doubt it refuses to guess."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from ..tables.errors import TableError
from ..tables.headers import is_value

_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "pipes"}
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t|]*[\r\n]*', re.IGNORECASE)
_TITLE_ROWS = 6


class _Record(NamedTuple):
    line: int
    cells: list[str]
    after_blank: bool

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())

    @property
    def width(self) -> int:
        """Less the empty cells at its end."""
        return max(position for position, cell in enumerate(self.cells, 1) if cell.strip())


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header_line: int
    spaced: bool  # typed with a space after each delimiter
    aligned: bool  # and before each
    columns: int
    rows: int
    fitting: int  # how many rows have as many cells as the header
    plausible: bool


def find_layout(lines: Sequence[str], delimiter: str | None, header_line: int | None) -> Layout:
    stated = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    if stated:
        delimiter = delimiter or stated[1]
    first_line = header_line or (2 if stated else 1)
    candidates = [
        _layout(lines, first_line, each, titled=not header_line) for each in delimiter or _DELIMITERS
    ]
    layouts = [layout for layout in candidates if layout]
    if len(layouts) < len(candidates):
        where = f"has nothing from line {header_line} on" if header_line else "is empty"
        raise TableError("EMPTY_FILE", f"the file {where}")
    tables = sorted((layout for layout in layouts if layout.columns > 1), key=_rank)
    if not tables:
        worst = min(layouts, key=lambda layout: layout.fitting)
        if not (delimiter or header_line) and worst.fitting * 2 < worst.rows:
            message = (
                f"this is one cell, but the rows below hold {_DELIMITERS[worst.delimiter]}; "
                "set `headerLine` to the line that names the columns, even if there is only one"
            )
            raise TableError("BAD_HEADER", message, worst.header_line)
        # One column. A delimiter that does not occur keeps a decimal comma or a name with a comma whole.
        return max(layouts, key=lambda layout: layout.fitting)
    best, *others = tables
    if others and _rank(others[0]) == _rank(best) and best.delimiter != "\t":
        names = f"{_DELIMITERS[best.delimiter]} or by {_DELIMITERS[others[0].delimiter]}"
        if best.fitting or best.columns == others[0].columns:
            message = f"the columns could be separated by {names}; set `delimiter`"
            raise TableError("AMBIGUOUS_DELIMITER", message, best.header_line)
        return max(best, others[0], key=lambda layout: layout.columns)
    return best


def _rank(layout: Layout) -> tuple[bool, int, int]:
    return not layout.plausible, layout.header_line, -layout.fitting


def _layout(lines: Sequence[str], first_line: int, delimiter: str, titled: bool) -> Layout | None:
    records = _records(lines, first_line, delimiter)
    if not records:
        return None
    position = _header_position(records, delimiter) if titled else 0
    header, *rows = records[position:]
    width = header.width
    fits = [row.width <= width <= len(row.cells) for row in rows]
    plausible = not rows or (fits[0] and sum(fits) * 2 >= len(fits))
    spaced = width > 1 and all(cell.startswith(" ") for cell in header.cells[1:width])
    aligned = spaced and all(cell.endswith(" ") for cell in header.cells[: width - 1])
    columns = max(width, len(header.cells))
    return Layout(delimiter, header.line, spaced, aligned, columns, len(rows), sum(fits), plausible)


def _records(lines: Sequence[str], first_line: int, delimiter: str) -> list[_Record]:
    """The rows that are not blank."""
    reader = csv.reader(lines[first_line - 1 :], delimiter=delimiter)
    records, line, after_blank = [], first_line, False
    with suppress(csv.Error):  # parsing proper will name the line
        for cells in reader:
            blank = not "".join(cells).strip()
            if not blank:
                records.append(_Record(line, cells, after_blank))
            line, after_blank = first_line + reader.line_num, blank
    return records


def _header_position(records: list[_Record], delimiter: str) -> int:
    """How many rows are a title: lone cells, and one row narrower than the table if a blank row follows."""
    found = 0
    for position, record in enumerate(records[1 : _TITLE_ROWS + 1], 1):
        above = records[:position]
        wide = [row.width for row in above if row.width > 1]
        if len(wide) > 1:
            break  # those are a table already
        set_off = record.after_blank or (not wide and any(row.after_blank for row in above[1:]))
        if (
            record.filled > max(wide, default=1)
            and (set_off or not wide)
            and _heads_table(record, above, records[position + 1 :], delimiter, set_off)
        ):
            found = position
    return found


def _heads_table(
    record: _Record, above: list[_Record], below: list[_Record], delimiter: str, set_off: bool
) -> bool:
    """Whether this is a header under a title, and not a row of data under a header that is too short."""
    values = sum(1 for cell in record.cells if is_value(cell))
    if values and not (set_off and values < record.filled and above[0].width == 1):
        return False
    own, title = "".join(record.cells), "".join(above[-1].cells)
    if any(other in own and other in title for other in _DELIMITERS if other != delimiter) and not set_off:
        return False
    padded = len(above[0].cells) > 1
    # `name`, then `Smith, John`, is one column.
    prose = record.cells[1].startswith(" ")
    if not below:
        return padded or (set_off and len(above) == 1)
    # So may `tags`, then `red|blue`, be. Numbers below the names tell a table from that.
    may_be_column = delimiter == "|" or (delimiter != "\t" and len(above) == 1 and " " not in title.strip())
    if may_be_column and not any(is_value(cell) for row in below for cell in row.cells):
        return set_off or padded
    return set_off or padded or not prose
