"""Finding the header among the first rows of a sheet. What it cannot tell from a table is no title."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from openpyxl.utils.cell import get_column_letter

from ..tables.errors import TableError
from ..tables.headers import column_names, is_value
from .sheets import Merge, Row

_TITLE_ROWS = 30
_DRESSING = re.compile(r"^[€$£¥]|[€$£¥%]$|T\d\d:.*")  # of an amount, a share or a date

Merges = Mapping[int, Sequence[Merge]]
"""By their top row."""


def find_header(rows: Sequence[Row], merges: Merges) -> int:
    """The header's position among rows that are not blank."""
    found = 0
    for position in range(1, min(len(rows), _TITLE_ROWS + 1)):
        if _heads_table(rows, position, merges):
            found = position
    header, *below = rows[found:]
    if below and not _reaches(header, header.number + 1, merges) and _may_be_title(header, below, rows):
        message = "this may be a title, or the names of the columns; set `headerRow`"
        raise TableError("BAD_HEADER", message, header.number)
    return found


def _may_be_title(header: Row, below: Sequence[Row], rows: Sequence[Row]) -> bool:
    set_off = below[0].number > header.number + 1
    if set_off and all(len(row.cells) == 1 for row in rows):
        return True
    if _looks_like_data(below[0]):
        return False
    labels = _labels(header)
    is_letterhead = any(labels[:2]) and not all(labels) and (set_off or any(map(_looks_like_data, below)))
    return is_letterhead or (set_off and _looks_like_data(header))


def _heads_table(rows: Sequence[Row], position: int, merges: Merges) -> bool:
    """Whether this is a header under a title, and not a row of data under a header that is too short."""
    row, above, below = rows[position], rows[:position], rows[position + 1 :]
    several = [each for each in above if len(each.cells) > 1]
    if not _may_head(row) or any(_reaches(each, row.number, merges) for each in several):
        return False
    wide = [each for each in several if _may_head(each) and not _names_groups(each, row, merges)]
    since = [each for each in (*above, row) if not wide or each.number >= wide[-1].number]
    set_off = any(later.number > earlier.number + 1 for earlier, later in pairwise(since))
    width = max((len(each.cells) for each in wide), default=1)
    # A letterhead is clearly narrower than its table. One line of it need only be narrower.
    if wide and not (set_off and len(row.cells) >= (width + 1 if len(wide) == 1 else width * 2)):
        return False
    if _holds_table(wide):
        return False
    # Years or sizes may name columns, but not the first.
    if _looks_like_data(row) and (
        wide
        or not (set_off and below)
        or is_value(row.cells[min(row.cells)])
        or any(each.cells.keys() == row.cells.keys() for each in several)
    ):
        return False
    if not set_off and not all(map(_may_head, several)) and not any(map(_looks_like_data, below)):
        return False  # those labels may as well be the header
    if not below:
        return position == 1 or set_off
    # A note beside one row does not make a table.
    wider = sum(len(each.cells) > width for each in below)
    return wider * 2 >= len(below) or (set_off and not wide and wider > 0)


def _may_head(row: Row) -> bool:
    """Not a lone cell, nor labels with their values, as in `Supplier:`, `ACME`."""
    labels = _labels(row)
    if len(labels) < 2 or (any(labels[:2]) and _looks_like_data(row)):
        return False
    return labels != [True, False] * (len(labels) // 2)


def _labels(row: Row) -> list[bool]:
    return [text.rstrip().endswith(":") for text in row.cells.values()]


def _holds_table(rows: Sequence[Row]) -> bool:
    """Whether names stand over several rows of data, which are no letterhead of a wider table below."""
    return any(
        not _looks_like_data(names)
        and sum(_looks_like_data(row) and row.cells.keys() <= names.cells.keys() for row in rows[below:]) > 1
        for below, names in enumerate(rows, 1)
    )


def _looks_like_data(row: Row) -> bool:
    return any(is_value(_DRESSING.sub("", text)) for text in row.cells.values())


def _reaches(upper: Row, number: int, merges: Merges) -> bool:
    """Whether one of its cells is merged down to that row."""
    return any(merge.bottom >= number for merge in merges.get(upper.number, ()))


def _names_groups(upper: Row, row: Row, merges: Merges) -> bool:
    """Whether its cells each span several of the row's."""
    across = {merge.left for merge in merges.get(upper.number, ()) if merge.right > merge.left}
    return across.issuperset(upper.cells) and len(row.cells) >= 2 * len(upper.cells)


def header_names(rows: Sequence[Row], position: int, merges: Merges) -> tuple[list[str], int]:
    """The names from column A on, and the number of the header's last row."""
    top = rows[position]
    own = [merge for merge in merges.get(top.number, ()) if merge.left in top.cells]
    last = max((merge.bottom for merge in own), default=top.number)
    under = rows[position + 1] if position + 1 < len(rows) else None
    if under and under.number == top.number + 1 and _divides(under, top, own):
        last = max(last, under.number)
    levels = [row for row in rows[position:] if row.number <= last]
    columns = sorted({column for row in levels for column in row.cells})
    spread = [_spread(row, merges) for row in levels]
    names = {column: " ".join(level[column] for level in spread if column in level) for column in columns}
    if position and rows[position - 1].number == top.number - 1:
        groups, uses = _spread(rows[position - 1], merges), Counter(names.values())
        names |= {
            column: f"{groups[column]} {name}"
            for column, name in names.items()
            if uses[name] > 1 and column in groups
        }
    cells = [" ".join(names.get(column, "").split()) for column in range(1, max(columns, default=0) + 1)]
    return column_names(cells, top.number, "headerRow", get_column_letter), last


def _divides(under: Row, top: Row, own: Sequence[Merge]) -> bool:
    """Whether a row names the parts of the merged cells above it, as `net` and `gross` do under `Price`."""
    parts = {
        column for merge in own for column in range(merge.left, merge.right + 1) if merge.right > merge.left
    }
    return (
        parts.issuperset(under.cells)
        and not top.cells.keys() >= under.cells.keys()
        and not _looks_like_data(under)
    )


def _spread(row: Row, merges: Merges) -> dict[int, str]:
    cells = dict(row.cells)
    for merge in merges.get(row.number, ()):
        if merge.left in row.cells:
            cells.update(dict.fromkeys(range(merge.left, merge.right + 1), row.cells[merge.left]))
    return cells
