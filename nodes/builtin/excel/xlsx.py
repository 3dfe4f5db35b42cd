"""The sheets of an .xlsx workbook, through openpyxl.

Its `load_workbook` refuses a file for an odd font or filter, trusts the stated size of a sheet and, when it
streams, knows no merged cells. So only its readers of the index and of a row are used.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import IO, Any
from xml.etree.ElementTree import Element

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.datetime import MAC_EPOCH
from openpyxl.worksheet._reader import WorkSheetParser

from .cells import cell_text, format_code
from .package import Package, tag
from .sheets import Merge, Row, Sheet, damage, damaged, no_result

_FORMULA, _VALUE, _TEXT, _RUN, _INLINE = map(tag, ("f", "v", "t", "r", "is"))
_ESCAPED = re.compile(r"(?:_x[0-9A-Fa-f]{4}_)+")
_ROW_LIMIT, _COLUMN_LIMIT = 1_048_576, 16_384


def xlsx_sheets(file: IO[bytes], size_bytes: int) -> list[Sheet]:
    package = Package(file, size_bytes)
    reader = ExcelReader(file, read_only=True, keep_links=False)
    reader.archive = package
    reader.read_manifest()
    reader.read_workbook()
    book = _Workbook(package, reader.parser)
    return [
        Sheet(
            sheet.name,
            sheet.state == "visible",
            partial(book.rows, link.target),
            partial(book.merges, link.target),
        )
        for sheet, link in reader.parser.find_sheets()
        if link.Type.endswith("/worksheet")
    ]


class _Workbook:
    def __init__(self, package: Package, index: Any) -> None:
        self._package = package
        self._from_1904 = index.wb.epoch == MAC_EPOCH

        def elements(kind: str, name: str, parent: str) -> Iterator[Element]:
            part = next((link.target for link in index.rels.values() if link.Type.endswith(f"/{kind}")), None)
            if part and part in package:
                yield from package.elements(part, name, parent=parent)

        self._strings = [_string(each) for each in elements("sharedStrings", "si", "sst")]
        codes = {
            int(each.attrib["numFmtId"]): each.get("formatCode", "")
            for each in elements("styles", "numFmt", "numFmts")
        }
        styles = elements("styles", "xf", "cellXfs")
        self._formats = dict(enumerate(format_code(int(each.get("numFmtId", 0)), codes) for each in styles))
        calculation = package.elements(index.workbook_part_name, "calcPr")
        self._asks_to_calculate = any(each.get("fullCalcOnLoad") in ("1", "true") for each in calculation)

    def rows(self, part: str) -> Iterator[Row]:
        """Programs that cannot calculate give a formula no result, or all 0 and a request to calculate."""
        parser = WorkSheetParser(None, self._strings, data_only=True)
        first_zero, is_calculated = None, not self._asks_to_calculate
        with damage():
            for count, element in enumerate(self._package.elements(part, "row", parent="sheetData"), 1):
                if count > _ROW_LIMIT:
                    raise damaged("it has more rows than a sheet can")
                cells, uncalculated = {}, None
                for source, column, value, style in _parsed(parser, element):
                    if source.find(_FORMULA) is not None:
                        if value is None and source.get("t") != "str":
                            uncalculated = uncalculated or column
                        elif source.findtext(_VALUE) == "0":
                            first_zero = first_zero or (parser.row_counter, column)
                        else:
                            is_calculated = True
                    text = cell_text(value, self._formats.get(style, "General"), self._from_1904)
                    if text.strip():
                        cells[column] = text
                if cells or uncalculated:
                    yield Row(parser.row_counter, cells, uncalculated)
        if first_zero and not is_calculated:
            raise no_result(*first_zero)

    def merges(self, part: str) -> list[Merge]:
        with damage():
            if not self._package.mentions(part, b"mergeCell"):
                return []
            ranges = (
                range_boundaries(each.attrib["ref"]) for each in self._package.elements(part, "mergeCell")
            )
            return [Merge(int(top), int(left), bottom, right) for left, top, right, bottom in ranges]


def _parsed(parser: WorkSheetParser, row: Element) -> Iterator[tuple[Element, int, object, int]]:
    """Each cell with its column, value and style."""
    inline = {cell: _string(text) for cell in row if (text := cell.find(_INLINE)) is not None}
    for source in inline:
        source.set("t", "str")  # spares openpyxl the fonts of rich text
    number, cells = parser.parse_row(row)
    parser.row_dimensions.clear()
    for source, cell in zip(row, cells, strict=True):
        if cell["column"] > _COLUMN_LIMIT:
            raise damaged(f"row {number} has more columns than a sheet can")
        value = inline.get(source, cell["value"])
        if isinstance(value, str):
            value = _ESCAPED.sub(_unescaped, value)
        yield source, cell["column"], value, cell["style_id"]


def _string(element: Element) -> str:
    """Less its fonts and its phonetic guide."""
    return "".join(each.findtext(_TEXT) or "" for each in (element, *element.findall(_RUN)))


def _unescaped(run: re.Match[str]) -> str:
    """Excel writes a carriage return as `_x000D_`."""
    return bytes.fromhex(run[0].replace("_x", "").replace("_", "")).decode("utf-16-be", "replace")
