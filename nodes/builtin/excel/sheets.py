"""A sheet, whatever the format of its file."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from openpyxl.utils.cell import get_column_letter

from ..tables.errors import TableError


class Row(NamedTuple):
    """Rows and columns count from 1. Blank cells are left out."""

    number: int
    cells: dict[int, str]
    uncalculated: int | None = None  # the column of a formula that was saved without its result


class Merge(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


class Sheet(NamedTuple):
    name: str
    visible: bool
    rows: Callable[[], Iterator[Row]]  # those that are not blank
    merges: Callable[[], list[Merge]]


@contextmanager
def damage() -> Iterator[None]:
    """The libraries meet a damaged workbook with errors of every class."""
    try:
        yield
    except (TableError, MemoryError):
        raise
    except Exception as error:
        raise damaged(str(error)[:200] or type(error).__name__) from None


def damaged(reason: str) -> TableError:
    return TableError("BAD_WORKBOOK", f"the workbook is damaged or cut short ({reason})")


def no_result(row: int, column: int) -> TableError:
    message = (
        f"the formula in {get_column_letter(column)}{row} was saved without its result; "
        "open the workbook in Excel and save it, or have values exported"
    )
    return TableError("UNCALCULATED_FORMULA", message, row)


def protected() -> TableError:
    return TableError("PASSWORD_PROTECTED", "the workbook needs a password to open; save it without one")


def not_excel(what: str) -> TableError:
    return TableError("NOT_EXCEL", f"this is {what}")
