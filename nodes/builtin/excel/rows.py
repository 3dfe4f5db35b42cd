"""A sheet as rows keyed by its header."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, dropwhile, islice

from openpyxl.utils.cell import get_column_letter

from ..tables.errors import TableError
from .header import Merges, find_header, header_names
from .sheets import Merge, Row, Sheet, no_result

_SAMPLE_ROWS = 100


def read_table(sheet: Sheet, header_row: int | None) -> Iterator[dict[str, str]]:
    merges: dict[int, list[Merge]] = defaultdict(list)
    for merge in sheet.merges():
        merges[merge.top].append(merge)
    rows = _unmerged(sheet.rows(), merges)
    # The row above the header may hold the names of groups of columns.
    sample = list(islice(dropwhile(lambda row: row.number < (header_row or 0) - 1, rows), _SAMPLE_ROWS))
    numbers = [row.number for row in sample]
    if not sample or numbers[-1] < (header_row or 0):
        where = f"has nothing from row {header_row} on" if header_row else "is empty"
        raise TableError("EMPTY_FILE", f"the sheet {where}")
    if header_row:
        position = next(position for position, number in enumerate(numbers) if number >= header_row)
    else:
        position = find_header(sample, merges)
    _refuse_uncalculated(sample[position])
    names, last = header_names(sample, position, merges)
    columns = {column: name for column, name in enumerate(names, 1) if name}
    for row in _filled_down(chain(sample[position + 1 :], rows), merges, last):
        keyed = {name: row.cells.get(column, "") for column, name in columns.items()}
        for column in sorted(row.cells.keys() - columns.keys()):
            name = f"column {get_column_letter(column)}"
            if not header_row or name in keyed:
                message = (
                    f"{name} has a value, but no name in row {numbers[position]}; "
                    "set `headerRow` to the row that names the columns, even if it is that one"
                )
                raise TableError("BAD_HEADER", message, row.number)
            keyed[name] = row.cells[column]
        yield keyed


def _unmerged(rows: Iterable[Row], merges: Merges) -> Iterator[Row]:
    """Less the values that a merged cell covers, which some programs keep and nobody sees."""
    covering: list[Merge] = []
    waiting = sorted(merges, reverse=True)
    for row in rows:
        while waiting and waiting[-1] <= row.number:
            covering += merges[waiting.pop()]
        covering = [merge for merge in covering if merge.bottom >= row.number]
        for merge in covering:
            for column in [column for column in row.cells if merge.left <= column <= merge.right]:
                if (row.number, column) != (merge.top, merge.left):
                    del row.cells[column]
        if row.cells or row.uncalculated:
            yield row


def _filled_down(rows: Iterable[Row], merges: Merges, header_end: int) -> Iterator[Row]:
    """The rows below the header. A cell that is merged downwards stands in each of its rows."""
    standing: dict[int, tuple[int, str]] = {}
    for row in rows:
        _refuse_uncalculated(row)
        if row.number <= header_end:
            continue
        standing = {column: each for column, each in standing.items() if each[0] >= row.number}
        for merge in merges.get(row.number, ()):
            if merge.left in row.cells:
                standing[merge.left] = merge.bottom, row.cells[merge.left]
        row.cells.update((column, text) for column, (_, text) in standing.items())
        yield row


def _refuse_uncalculated(row: Row) -> None:
    if row.uncalculated:
        raise no_result(row.number, row.uncalculated)
