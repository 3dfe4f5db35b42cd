import io
import random
import zipfile
from datetime import date, datetime, time

import openpyxl
import pytest
from msoffcrypto.format.ooxml import OOXMLFile

from tests.nodes.files.workbooks import edited, xls, xlsx, zipped
from tests.support.nodes import NodeBench, run_node

HEADER, TEA, MATE = ["sku", "name", "price"], ["007", "Tee", 4.5], ["010", "Mate", 12]
TABLE = [HEADER, TEA, MATE]
ROWS = [{"sku": "007", "name": "Tee", "price": "4.5"}, {"sku": "010", "name": "Mate", "price": "12"}]
CLEAN = xlsx(TABLE)


@pytest.fixture(params=[xlsx, xls])
def book(request):
    return request.param


async def read(local, content, **config):
    return await run_node("read-excel", {"path": local.put("a.xlsx", content), **config})


async def rows_of(local, content, **config):
    return list((await read(local, content, **config)).output["rows"])


async def test_a_workbook_is_read_from_any_place_and_its_rows_can_be_written(place):
    async with NodeBench() as bench:
        read = await bench.run("read-excel", {**place.access, "path": place.put("a.xlsx", CLEAN)})
        config = {**place.access, "path": f"{place.url}/b.csv", "rows": "${{ input.rows }}"}
        await bench.run("write-csv", config, read.outcome.output)
    assert (read.output["count"], read.output["size"], read.output["sheet"]) == (2, len(CLEAN), "Prices")
    assert place.files()["b.csv"] == b"sku,name,price\r\n007,Tee,4.5\r\n010,Mate,12\r\n"


CELLS = [
    (12.0, None, "12"),
    (0, None, "0"),
    (-3.25, None, "-3.25"),
    (0.1 + 0.2, None, "0.3"),
    (19.99 * 100, None, "1999"),
    (100.1 - 100, "0.00", "0.10"),
    (0.1 + 0.2 - 0.3, "0.00", "0.00"),
    (1.2e-7, "0.00", "0.00000012"),
    (4006381333931, None, "4006381333931"),
    (4006381333931, "0.00E+00", "4006381333931"),
    (1234567890123456, "0", "1234567890123456"),
    (1e21, None, "1000000000000000000000"),
    (0.00000012, None, "0.00000012"),
    (4.5, "Rs. 0.00", "4.50"),
    (4.5, "kr. #,##0.00", "4.50"),
    (4.5, ".00 USD", "4.50"),
    (12, "General Stk", "12"),
    (12, "Standard", "12"),
    (46082, "yyyy-mm-dd 00:00:00", "2026-03-01"),
    (7, "000", "007"),
    (123456, "00000", "123456"),
    (1067, '"D-"00000', "D-01067"),
    (12345678, r"00000\-0000", "01234-5678"),
    (1067, r"[<=99999]00000;00000\-0000", "01067"),
    (10671234, r"[<=99999]00000;00000\-0000", "01067-1234"),
    (305550100, r"\0#", "0305550100"),
    (7.5, "000.00", "007.50"),
    (1234.5, '#,##0.00\\ "€"', "1234.50"),
    (1234.5, "#,##0.00 [$USD]", "1234.50"),
    (1234.5, "0.00 USD", "1234.50"),
    (-1234.5, "#,##0.00_);[Red](#,##0.00)", "-1234.50"),
    (0, '_-* #,##0.00_-;-* #,##0.00_-;_-* "-"??_-;_-@_-', "0.00"),
    (5, '0 "days"', "5"),
    (12.3456, "0.00", "12.3456"),
    (0.19, "0%", "19%"),
    (0.075, "0.00%", "7.50%"),
    (1.5, "# ?/?", "1.5"),
    (42, "@", "42"),
    (True, None, "true"),
    (False, None, "false"),
    (" 007 ", None, " 007 "),
    ("two\r\nlines _x0041_ 日本 🍵", None, "two\r\nlines _x0041_ 日本 🍵"),
    ("=1+1", None, "=1+1"),
    (46082, "dd.mm.yyyy", "2026-03-01"),
    (46082, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2026-03-01"),
    (46082, "mmm", "2026-03-01"),
    (46082, "m/d/yy h:mm", "2026-03-01T00:00:00"),
    (46082.5, "m/d/yy", "2026-03-01T12:00:00"),
    (46082.99999999, "m/d/yy", "2026-03-02"),
    (46082.604166666, "yyyy-mm-dd hh:mm", "2026-03-01T14:30:00"),
    (2958465, "m/d/yy", "9999-12-31"),
    (1, "m/d/yy", "1900-01-01"),
    (0.604166666, "h:mm AM/PM", "14:30:00"),
    (0, "h:mm", "00:00:00"),
    (1.25, "h:mm", "06:00:00"),
    (61.25 / 86400, "mm:ss.00", "00:01:01.250"),
    (1.5, "[h]:mm", "36:00:00"),
    (0, "m/d/yy", "0"),
    (20260301, "m/d/yy", "20260301"),
]


async def test_cells_come_out_as_a_person_reads_them(local, book):
    rows = await rows_of(local, book([["cell"], *([(value, code)] for value, code, _ in CELLS)]))
    assert [(*cell[:2], row["cell"]) for cell, row in zip(CELLS, rows, strict=True)] == CELLS


@pytest.mark.parametrize("from_1904", [False, True])
async def test_dates_are_the_same_in_both_epochs(local, book, from_1904):
    cells = [(date(2026, 3, 1), "d.m.yy"), (datetime(2026, 3, 1, 8, 5, 9), "d.m.yy h:mm"), (time(8), "h:mm")]
    rows = await rows_of(local, book([["a", "b", "c"], cells], date_1904=from_1904))
    assert rows == [{"a": "2026-03-01", "b": "2026-03-01T08:05:09", "c": "08:00:00"}]


async def test_dates_stored_as_text_or_in_a_regional_format_are_dates(local):
    workbook, content = openpyxl.Workbook(iso_dates=True), io.BytesIO()
    workbook.active.append(["a", "b"])
    workbook.active.append([date(2026, 3, 1), datetime(2026, 3, 1, 8, 5)])
    workbook.save(content)
    assert await rows_of(local, content.getvalue()) == [{"a": "2026-03-01", "b": "2026-03-01T08:05:00"}]
    assert await rows_of(local, xlsx([["a"], [(46082, 31)]])) == [{"a": "2026-03-01"}]


LAID_OUT = {
    "title": ([["Price list"], *TABLE], ()),
    "merged title": ([["Price list"], [], ["March"], *TABLE], [(0, 0, 1, 2)]),
    "title with a date": ([["Price list", None, (46082, "d.m.yy")], [], *TABLE], ()),
    "letterhead": ([["ACME"], ["Supplier:", "ACME"], ["Date:", "1.3.2026", "Page:", 1], *TABLE], ()),
    "long title": ([*([f"Note {n}"] for n in range(12)), *TABLE], ()),
    "empty rows": ([[], [], HEADER, [], TEA, [" ", ("", "0.00")], [], MATE, [("", "0.00")]], ()),
    "away from the corner": ([[], *([None, None, *row] for row in TABLE)], ()),
    "an empty column": ([[row[0], None, *row[1:]] for row in TABLE], ()),
    "spaces in names": ([[" sku", "name\n", "price\xa0"], TEA, MATE], ()),
    "a tall header": ([HEADER, [], TEA, MATE], [(0, column, 1, column) for column in range(3)]),
    "wide cells": ([[*row[:2], None, row[2]] for row in TABLE], [(row, 1, row, 2) for row in range(3)]),
    "a value under a merge": ([[*row[:2], "old", row[2]] for row in TABLE], [(n, 1, n, 2) for n in range(3)]),
}


@pytest.mark.parametrize("form", LAID_OUT)
async def test_a_sheet_as_people_lay_it_out_reads_as_the_clean_one(local, book, form):
    assert await rows_of(local, book(*LAID_OUT[form])) == ROWS


SAVED = {
    "a wrong dimension": [('ref="A1:C3"', 'ref="A1"')],
    "a vast dimension": [('ref="A1:C3"', 'ref="A1:XFD1048576"')],
    "no addresses": [(f' r="{column}{row}"', "") for column in ("A", "B", "C", "") for row in "123"],
    "a styled cell in the far corner": [
        ("</sheetData>", '<row r="1048576"><c r="XFD1048576"/></row></sheetData>')
    ],
    "an odd font": [('<family val="2"/>', '<family val="34"/>')],
    "rich text": [("<t>Tee</t>", '<r><t>T</t></r><r><rPr><b/></rPr><t>ee</t></r><rPh sb="0"><t>x</t></rPh>')],
    "strict": [
        ("schemas.openxmlformats.org/spreadsheetml/2006/main", "purl.oclc.org/ooxml/spreadsheetml/main"),
        ("schemas.openxmlformats.org/officeDocument/2006/rel", "purl.oclc.org/ooxml/officeDocument/rel"),
    ],
}


@pytest.mark.parametrize("form", SAVED)
async def test_a_workbook_as_programs_save_it_reads_as_the_clean_one(local, form):
    assert await rows_of(local, edited(CLEAN, *SAVED[form])) == ROWS


DATED = xlsx([["sku", "from"], [(7, "000"), (46082, "d.m.yy")]])
FIRST_STYLE = '<cellXfs count="3"><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/>'
TWO_WAYS = (
    '<cellXfs count="3"><mc:AlternateContent xmlns:mc="urn:mc"><mc:Choice Requires="hs"><xf/></mc:Choice>'
    "<mc:Fallback><xf/></mc:Fallback></mc:AlternateContent>"
)


def renamed(workbook, rename):
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return zipped({rename(name): archive.read(name) for name in archive.namelist()})


PACKED = {
    "capitals": lambda: renamed(DATED, lambda name: name.replace("xl/s", "xl/S")),
    "backslashes": lambda: renamed(DATED, lambda name: name.replace("/", "\\")),
    "styles of no stated type": lambda: edited(DATED, ("spreadsheetml.styles+xml", "xml")),
    "a style in two ways": lambda: edited(DATED, (FIRST_STYLE, TWO_WAYS)),
}


@pytest.mark.parametrize("form", PACKED)
async def test_texts_and_formats_are_found_however_a_program_packs_them(local, form):
    assert await rows_of(local, PACKED[form]()) == [{"sku": "007", "from": "2026-03-01"}]


@pytest.mark.parametrize("above", [[], [["Price list"], []]])
@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize("price", ["4.5", "4,50 €"])
@pytest.mark.parametrize("names", [["No.:", "name", "price"], ["No.:", "name:", "price"]])
async def test_a_colon_in_a_name_costs_no_row(local, above, gap, price, names):
    body = [["A-1", "Tee", price], ["A-2", "Mate", "12"]]
    rows = await rows_of(local, xlsx([*above, names, *gap, *body]))
    assert rows == [dict(zip(names, row, strict=True)) for row in body]


async def test_inline_strings_are_read(local):
    assert await rows_of(local, xlsx(TABLE, constant_memory=True)) == ROWS


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ([["a", "b"]], []),
        ([["Title"], ["a", "b"]], []),
        ([["a"], ["x"], [], ["y"]], [{"a": "x"}, {"a": "y"}]),
        ([["name", 2025, 2026], ["Ann", 1, 2]], [{"name": "Ann", "2025": "1", "2026": "2"}]),
        ([["Sales"], [], ["name", 2026], ["Ann", 1]], [{"name": "Ann", "2026": "1"}]),
        ([["a", "b"], ["x"], [], ["y", "z"]], [{"a": "x", "b": ""}, {"a": "y", "b": "z"}]),
        ([["a:", "b:"], ["x", "y"]], [{"a:": "x", "b:": "y"}]),
        (
            [["SKU:", "name"], ["x", "y"], ["v", "w"]],
            [{"SKU:": "x", "name": "y"}, {"SKU:": "v", "name": "w"}],
        ),
        ([["Price\n(EUR)", "b"], [1, 2]], [{"Price (EUR)": "1", "b": "2"}]),
        ([["SKU:", "n"], [], ["x", 1], ["v", 2]], [{"SKU:": "x", "n": "1"}, {"SKU:": "v", "n": "2"}]),
    ],
    ids=range(10),
)
async def test_unusual_tables_keep_every_row(local, table, rows):
    assert await rows_of(local, xlsx(table)) == rows


async def test_a_table_in_which_every_cell_is_merged_keeps_its_first_row(local):
    table = [["a", None, "b"], ["x", None, "y"], ["v", None, "w"]]
    merges = [(row, left, row, left + 1) for row in range(3) for left in (0, 2)]
    assert await rows_of(local, xlsx(table, merges)) == [{"a": "x", "b": "y"}, {"a": "v", "b": "w"}]


async def test_a_cell_merged_downwards_stands_in_each_of_its_rows(local, book):
    table = [["group", "sku"], ["Tea", "a"], [None, "b"], [None, "c"], ["Sale"]]
    rows = await rows_of(local, book(table, [(1, 0, 2, 0), (4, 0, 4, 1)]))
    assert [list(row.values()) for row in rows] == [["Tea", "a"], ["Tea", "b"], ["", "c"], ["Sale", ""]]


@pytest.mark.parametrize(
    ("header", "tall"),
    [
        ([["sku", "Buy", None, "Sell"], [None, "net", "gross", "net", "gross"]], [(0, 0, 1, 0)]),
        ([["sku", "Buy", None, "Sell"], [None, "net", "gross", "net", "gross"]], []),
        ([[None, "Buy", None, "Sell"], ["sku", "net", "gross", "net", "gross"]], []),
    ],
    ids=range(3),
)
async def test_a_header_of_two_rows_joins_its_names(local, book, header, tall):
    rows = await rows_of(local, book([*header, ["a", 1, 2, 3, 4]], [(0, 1, 0, 2), (0, 3, 0, 4), *tall]))
    assert rows == [{"sku": "a", "Buy net": "1", "Buy gross": "2", "Sell net": "3", "Sell gross": "4"}]


@pytest.mark.parametrize(
    ("table", "row", "words"),
    [
        ([["a", "b", "a"], [1, 2, 3]], 1, "columns A and C are both called 'a'"),
        ([HEADER, TEA, [*MATE, "new!"]], 3, "column D has a value"),
        ([["a", "b"], ["v", "w"], [], ["x", "y", "z"], [3, 4, 5]], 4, "column C has a value"),
        ([["a", "b"], [], ["x", 1, "note"], ["y", 2]], 3, "column C has a value"),
        ([["name"], ["Ann"], ["Bo", "left"], ["Cy"]], 3, "column B has a value"),
        ([["Discontinued"], [], ["sku"], ["007"]], 1, "may be a title"),
        ([["Prices", (46082, "d.m.yy")], [], ["sku", "price"], ["007", 1]], 1, "may be a title"),
        ([["a", "b"], [], ["x", "y", "note"], ["v", "w"]], 3, "column C has a value"),
        ([["sku"], ["a"], ["b"], [], ["Total", 2]], 5, "column B has a value"),
        ([["a", "b"], ["x", 1], ["y", 2], [], list("cdef"), [1, 2, 3, 4]], 5, "column C has a value"),
        ([["a", "b"], [], ["x", "y", "4,50 €"], ["v", "w", "5 €"]], 3, "column C has a value"),
        ([["No.:", "name", "price"], ["A-1", "Tee", "on request"], MATE], 1, "may be a title"),
        ([["ACME", "Contact:", "Ann"], [], *TABLE], 1, "may be a title"),
    ],
    ids=range(13),
)
async def test_a_header_in_doubt_is_refused_with_its_row(local, table, row, words):
    result = await read(local, xlsx(table))
    assert (result.error.kind, result.error.code) == ("data", "BAD_HEADER")
    assert (result.details["sheet"], result.details["row"]) == ("Prices", row)
    assert f"a.xlsx, sheet 'Prices', row {row}: " in result.error.message
    assert words in result.error.message
    assert "`headerRow`" in result.error.message


async def test_a_stated_header_is_taken_and_keeps_notes_beside_the_table(local):
    content = xlsx([["x", "y", "z"], HEADER, TEA, [*MATE, "new!"]])
    assert await rows_of(local, content, headerRow=2) == [ROWS[0], ROWS[1] | {"column D": "new!"}]
    assert (await read(local, content, headerRow=5)).error.code == "EMPTY_FILE"


async def test_the_only_sheet_with_something_to_see_needs_no_name(local, book):
    output = (await read(local, book({"Lists": [["x"]], "One": [], "Two": TABLE}, hidden=["Lists"]))).output
    assert (list(output["rows"]), output["sheet"], output["sheets"]) == (ROWS, "Two", ["One", "Two"])


async def test_one_of_several_sheets_is_chosen_by_name_or_place(local, book):
    content = book({"Lists": [["x"]], "Notes ": [["a"]], "2026": TABLE}, hidden=["Lists"])
    for wanted, name in [("notes", "Notes "), (1, "Notes "), (2, "2026"), (2026, "2026"), ("Lists", "Lists")]:
        assert (await read(local, content, sheet=wanted)).output["sheet"] == name
    for config, code in [({}, "AMBIGUOUS_SHEET"), ({"sheet": 3}, "NO_SUCH_SHEET")]:
        error = (await read(local, content, **config)).error
        assert (error.code, "'Notes ', '2026'" in error.message) == (code, True)


async def test_a_formula_gives_its_saved_result_and_an_error_its_name(local):
    results = [9, 0, "text", "#N/A", True, "gone"]
    content = xlsx([list("abcdef"), [{"formula": "=X1", "result": result} for result in results]])
    content = edited(content, ("<v>gone</v>", "<v></v>"))
    assert list((await rows_of(local, content))[0].values()) == ["9", "0", "text", "#N/A", "true", ""]


async def test_a_calculated_zero_is_a_result(local):
    content = edited(xlsx([["a"], [{"formula": "=1-1"}]]), (' fullCalcOnLoad="1"', ""))
    assert await rows_of(local, content) == [{"a": "0"}]


async def test_a_formula_that_was_never_calculated_is_not_read_as_zero_or_empty(local):
    workbook, empty = openpyxl.Workbook(), io.BytesIO()
    for row in (["a", "b"], [2, "=A2*2"]):
        workbook.active.append(row)
    workbook.save(empty)
    for content in (empty.getvalue(), xlsx([["a", "b"], [2, {"formula": "=A2*2"}]])):
        error = (await read(local, content)).error
        assert (error.code, "B2" in error.message) == ("UNCALCULATED_FORMULA", True)


def encrypted():
    content = io.BytesIO()
    OOXMLFile(io.BytesIO(CLEAN)).encrypt("secret", content)
    return content.getvalue()


def encrypted_xls():
    """The record that follows the start of the workbook becomes FILEPASS."""
    return xls(TABLE).replace(b"\xe1\x00\x02\x00\xb0\x04", b"\x2f\x00\x02\x00\x00\x00", 1)


def with_entities(root):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    return edited(CLEAN, (f"<{root} ", f'<!DOCTYPE a [<!ENTITY e0 "ha">{levels}]><{root} a="&e10;" '))


def with_repeated_text():
    rows = '<row><c t="s"><v>0</v></c></row>' * 5000
    return edited(CLEAN, ("<t>sku</t>", f"<t>{'x' * 32_000}</t>"), ("</sheetData>", f"{rows}</sheetData>"))


REFUSED = {
    "empty": (lambda: b"", "EMPTY_FILE", "empty"),
    "empty sheets": (lambda: xlsx({"a": [], "b": []}), "EMPTY_FILE", "empty"),
    "text": (lambda: b"sku,name\n1,tea\n", "NOT_EXCEL", "`read-csv`"),
    "web page": (lambda: b"\xef\xbb\xbf\n<html><table>", "NOT_EXCEL", "web page"),
    "zip": (lambda: zipped({"a.csv": "a"}), "NOT_EXCEL", "zip archive"),
    "ods": (lambda: zipped({"content.xml": "<a/>"}), "NOT_EXCEL", ".ods"),
    "xlsb": (lambda: zipped({"xl/workbook.bin": ""}), "NOT_EXCEL", ".xlsb"),
    "bzip2": (lambda: zipped({"[Content_Types].xml": ""}, zipfile.ZIP_BZIP2), "NOT_EXCEL", "cannot open"),
    "password": (encrypted, "PASSWORD_PROTECTED", "password"),
    "xls password": (encrypted_xls, "PASSWORD_PROTECTED", "password"),
    "cut": (lambda: CLEAN[:-200], "BAD_WORKBOOK", "cut short"),
    "cut xls": (lambda: xls(TABLE)[:2000], "BAD_WORKBOOK", "cut short"),
    "broken sheet": (lambda: edited(CLEAN, ("</sheetData>", "")), "BAD_WORKBOOK", "sheet1.xml"),
    "zip bomb": (
        lambda: edited(CLEAN, ("<sheetData>", "<sheetData>" + " " * 70_000_000)),
        "ARCHIVE_TOO_LARGE",
        "100 times",
    ),
    "small zip bomb": (
        lambda: edited(CLEAN, ("</sst>", "<si/>" * 4_000_000 + "</sst>")),
        "ARCHIVE_TOO_LARGE",
        "500 times",
    ),
    "one text in every row": (with_repeated_text, "ARCHIVE_TOO_LARGE", "1,000 times"),
    **{
        f"entities in {root}": (lambda root=root: with_entities(root), "UNSAFE_XML", "entity")
        for root in ("Types", "Relationships", "workbook", "sst", "styleSheet", "worksheet")
    },
}


@pytest.mark.parametrize("fault", REFUSED)
async def test_a_file_that_cannot_be_read_names_the_cause(local, fault):
    make, code, words = REFUSED[fault]
    error = (await read(local, make())).error
    assert (error.kind, error.code, error.effect) == ("data", code, "none")
    assert words in error.message


async def test_any_damage_is_a_data_failure(local, book):
    content, chance, kinds = book(TABLE), random.Random(1), set()
    async with NodeBench() as bench:
        for _ in range(150):
            damaged = bytearray(content)
            for _ in range(5):
                damaged[chance.randrange(len(content))] = chance.choice([0, 1, 2, 127, 255])
            outcome = (await bench.run("read-excel", {"path": local.put("a", damaged)})).outcome
            if hasattr(outcome, "error"):
                kinds.add(outcome.error.kind)
    assert kinds == {"data"}
