"""Workbooks written by other libraries than those that read them."""

import io
import zipfile

import xlsxwriter
import xlwt


def xlsx(sheets, merges=(), hidden=(), **options):
    """`sheets` is rows, or rows by name. A cell is a value or `(value, format)`. A merge counts from 0."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"strings_to_formulas": False, **options}) as book:
        for name, rows in _named(sheets):
            sheet = book.add_worksheet(name)
            for top, left, bottom, right in merges:
                sheet.merge_range(top, left, bottom, right, "", book.add_format())
            for row, column, value, code in _cells(rows):
                style = book.add_format({"num_format": code}) if code else None
                if isinstance(value, dict):
                    sheet.write_formula(row, column, value["formula"], style, value.get("result", 0))
                else:
                    sheet.write(row, column, value, style)
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
    return content.getvalue()


def xls(sheets, merges=(), hidden=(), date_1904=False):
    book, content = xlwt.Workbook(), io.BytesIO()
    book.dates_1904 = date_1904
    for name, rows in _named(sheets):
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = int(name in hidden)
        for top, left, bottom, right in merges:
            sheet.merge(top, bottom, left, right)
        for row, column, value, code in _cells(rows):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save(content)
    return content.getvalue()


def _named(sheets):
    return sheets.items() if isinstance(sheets, dict) else [("Prices", sheets)]


def _cells(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, None))


def zipped(parts, compression=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", compression) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


def edited(workbook, *changes):
    """With each `(old, new)` replaced in whichever parts have it."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in changes:
        assert any(old in part for part in parts.values()), old
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    return zipped(parts)
