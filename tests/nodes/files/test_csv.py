import asyncio
import csv
import gzip
import io
import time

import pytest

from mulligan.core.values import Inline
from mulligan.log.payloads import MemoryPayloads
from tests.support.nodes import NodeBench, run_node

CLEAN = 'sku,name,price\n007,Käse,"12,50"\n010,"two\nlines",-3\n'
SEMICOLONS = 'sku;name;price\n007;Käse;12,50\n010;"two\nlines";-3\n'
ROWS = [{"sku": "007", "name": "Käse", "price": "12,50"}, {"sku": "010", "name": "two\nlines", "price": "-3"}]


async def read(local, content, **config):
    path = local.put("a.csv", content.encode() if isinstance(content, str) else content)
    return await run_node("read-csv", {"path": path, **config})


async def write(local, rows, **config):
    result = await run_node("write-csv", {"path": f"{local.url}/out.csv", "rows": rows, **config})
    assert result.output["count"] == len(rows)
    return list(csv.reader(io.StringIO(local.files()["out.csv"].decode(), newline="")))


SAVED = {
    "clean": (CLEAN, {}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "semicolons": (SEMICOLONS, {}),
    "tabs": (SEMICOLONS.replace(";", "\t"), {}),
    "pipes": (SEMICOLONS.replace(";", "|"), {}),
    "pipes under a title": ("Prices\n" + SEMICOLONS.replace(";", "|"), {}),
    "stated bars": (SEMICOLONS.replace(";", "|"), {"delimiter": "|"}),
    "sep line": ("\ufeffsep=|\r\n" + SEMICOLONS.replace(";", "|"), {}),
    "crlf": (CLEAN.replace("\n0", "\r\n0"), {}),
    "cr": (CLEAN.replace("\n0", "\r0").rstrip(), {}),
    "blank rows": ("\n\n" + CLEAN.replace("\n0", "\n\n,,\n \n0") + ",,\n\n", {}),
    "title": ("Price list\n" + CLEAN, {}),
    "padded title": ("Price list;;\n;;\n" + SEMICOLONS, {}),
    "title with a comma": ("Prices, March\n" + SEMICOLONS, {}),
    "title of two cells": ("Prices\nExported,2026-03-01\n\n" + CLEAN, {}),
    "stated header": ("Prices,March,2026\n" + CLEAN, {"headerLine": 2}),
    "empty columns": (SEMICOLONS.replace("\n0", ";;\n0").replace("-3", "-3;;"), {}),
    "empty first column": (";" + SEMICOLONS.replace("\n0", "\n;0"), {}),
    "typed with spaces": ('sku, name, price\n007, Käse, "12,50"\n010, "two\nlines", -3', {}),
    "typed in columns": ('sku | name  | price\n007 | Käse  | 12,50\n010 | "two\nlines"| -3', {}),
    "windows-1252": (CLEAN.encode("cp1252"), {"encoding": "windows-1252"}),
    "utf-16": (SEMICOLONS.replace(";", "\t").encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), {}),
}


@pytest.mark.parametrize("form", SAVED)
async def test_a_file_as_people_save_it_reads_as_the_clean_one(local, form):
    output = (await read(local, SAVED[form][0], **SAVED[form][1])).output
    assert (list(output["rows"]), output["count"]) == (ROWS, 2)


BROKEN = {
    "empty": ("", "EMPTY_FILE", None),
    "only blank rows": ("\ufeff\r\n;;\r\n", "EMPTY_FILE", None),
    "duplicate header": ("a,b,a\n1,2,3\n", "BAD_HEADER", 1),
    "unnamed column": ("a,,c\n1,,3\n4,5,6\n", "BAD_HEADER", 3),
    "long row": (CLEAN + "1,2,3,4\n", "BAD_ROW", 5),
    "short row": (CLEAN + "1,2", "BAD_ROW", 5),
    "short row among decimal commas": ("a;b;c\nx;1,5\ny;2,5;p\nz;3,5;q\n", "BAD_ROW", 2),
    "a second table": ("a,b\n1,2\n\nx,y,z\n3,4,5\n", "BAD_ROW", 4),
    "unclosed quote": (CLEAN + '1,"open,3\n4,5,6\n', "BAD_QUOTE", 5),
    "quote closed by a later row": ('a,b\n1,"open\n2,"x"\n', "BAD_QUOTE", 2),
    "unstated encoding": (("a,b\n" + "1,2\n" * 9000 + "3,Käse\n").encode("cp1252"), "BAD_ENCODING", 9002),
    "unstated utf-16": (CLEAN.encode("utf-16"), "BAD_ENCODING", 1),
    "two delimiters": ("a;b,c\n1;2,3\n", "AMBIGUOUS_DELIMITER", 1),
    "a title or one column": ("price\n1,5\n2,5\n", "BAD_HEADER", 1),
    "pipes or commas": ("a|b,c\n1|2,3\n", "AMBIGUOUS_DELIMITER", 1),
    "a title or a column of lists": ("product tags\nred|blue\ngreen|red\n", "BAD_HEADER", 1),
    "a title or a column of addresses": (
        "to\na@x.example;b@x.example\nc@x.example;d@x.example\n",
        "BAD_HEADER",
        1,
    ),
    "workbook": (b"PK\x03\x04\x14\x00", "NOT_CSV", None),
    "cut archive": (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "BAD_ARCHIVE", None),
}


@pytest.mark.parametrize("fault", BROKEN)
async def test_a_broken_file_names_the_cause_and_line(local, fault):
    content, code, line = BROKEN[fault]
    result = await read(local, content)
    assert (result.error.kind, result.error.code, result.details["line"]) == ("data", code, line)
    assert f"a.csv, line {line}: " in result.error.message if line else "a.csv: " in result.error.message


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("a;b\n", []),
        ("name\nAnn\nSmith, John\nBo\n", [{"name": "Ann"}, {"name": "Smith, John"}, {"name": "Bo"}]),
        ("name,2025,2026\nAnn,1,2\n", [{"name": "Ann", "2025": "1", "2026": "2"}]),
        ("a,b,c\nx,,\n\nd,e,f\n", [{"a": "x", "b": "", "c": ""}, {"a": "d", "b": "e", "c": "f"}]),
        ("sku,tags\n1,a|b\n2,c|d\n", [{"sku": "1", "tags": "a|b"}, {"sku": "2", "tags": "c|d"}]),
        ("name|city\nSmith, John|Rome\n", [{"name": "Smith, John", "city": "Rome"}]),
        ("Our people\nname;city\nAnn;Rome\n", [{"name": "Ann", "city": "Rome"}]),
        ("a,b\n1," + "x" * 200_000, [{"a": "1", "b": "x" * 200_000}]),
    ],
    ids=[
        "header alone",
        "one column",
        "years",
        "sparse",
        "pipes in cells",
        "commas in cells",
        "words",
        "large cell",
    ],
)
async def test_unusual_tables_keep_every_row(local, content, rows):
    assert list((await read(local, content)).output["rows"]) == rows


async def test_a_stated_header_line_reads_a_column_of_lists(local):
    rows = (await read(local, "tags\nred|blue\ngreen|red\n", headerLine=1)).output["rows"]
    assert list(rows) == [{"tags": "red|blue"}, {"tags": "green|red"}]


@pytest.mark.parametrize(
    ("slug", "content", "encoding", "marked"),
    [
        ("read-csv", gzip.compress(CLEAN.encode("utf-8-sig")), "windows-1252", "utf-8"),
        ("read-csv", "a,b\n".encode("utf-16"), "utf-16-be", "utf-16"),
        ("read-file", CLEAN.encode("utf-8-sig"), "windows-1252", "utf-8"),
        ("read-file", CLEAN.encode("utf-16"), "latin-1", "utf-16"),
        ("read-file", CLEAN.encode("utf-32"), "utf-16", "utf-32"),
    ],
    ids=range(5),
)
async def test_a_file_marked_as_another_encoding_is_not_garbled(local, slug, content, encoding, marked):
    result = await run_node(slug, {"path": local.put("a", content), "encoding": encoding})
    assert (result.error.kind, result.error.code) == ("data", "BAD_ENCODING")
    assert f"`encoding: {marked}`" in result.error.message


@pytest.mark.parametrize("slug", ["write-csv", "write-file"])
async def test_a_character_is_not_written_as_another(local, slug):
    def config(text):
        content = {"rows": [{"a": text}]} if slug == "write-csv" else {"content": text}
        return {"path": f"{local.url}/a", "encoding": "shift_jis", **content}

    result = await run_node(slug, config("¥500"))
    assert (result.error.code, "'¥'" in result.error.message, local.files()) == ("BAD_ENCODING", True, {})
    await run_node(slug, config("500円"))
    assert "500円".encode("shift_jis") in local.files()["a"]


async def test_an_archive_that_expands_without_bound_is_refused(local):
    member = gzip.compress((b" " * 65535 + b"\n") * 128)
    result = await read(local, gzip.compress(b"a,b\n1,2\n") + member * 1000)
    assert (result.error.kind, result.error.code) == ("data", "ARCHIVE_TOO_LARGE")


async def test_an_endless_row_is_refused(local):
    result = await read(local, 'a,b\n1,"' + ("x" * 99_999 + "\n") * 200)
    assert (result.error.code, result.details["line"]) == ("ROW_TOO_LARGE", 2)


async def test_rows_pass_by_reference_from_one_place_to_another(place):
    content = b"n,text\r\n" + b"".join(b"%06d,some text\r\n" % number for number in range(60_000))
    async with NodeBench() as bench:
        read = await bench.run("read-csv", {**place.access, "path": place.put("a.csv", content)})
        config = {**place.access, "path": f"{place.url}/b.csv", "rows": "${{ input.rows }}"}
        written = await bench.run("write-csv", config, read.outcome.output)
    assert read.output["count"] == written.output["count"] == 60_000
    assert place.files()["b.csv"] == content


async def test_many_files_are_read_at_once(local):
    path = local.put("a.csv", CLEAN.encode())
    async with NodeBench() as bench:
        results = await asyncio.gather(*(bench.run("read-csv", {"path": path}) for _ in range(50)))
    assert {result.output["count"] for result in results} == {2}


async def test_a_cancel_stops_the_parser(local):
    loop, begun, pages = asyncio.get_running_loop(), asyncio.Event(), []

    class Watched(MemoryPayloads):
        def put(self, key, content):
            pages.append(key)
            loop.call_soon_threadsafe(begun.set)
            time.sleep(0.05)

    path = local.put("a.csv", b"a,b\n" + (b"1," + b"x" * 1000 + b"\n") * 20_000)
    async with NodeBench(payloads=Watched()) as bench:
        step = asyncio.create_task(bench.run("read-csv", {"path": path}))
        await begun.wait()
        step.cancel()
        await asyncio.wait([step])
        stored = len(pages)
        await asyncio.sleep(0.5)
    assert step.cancelled()
    assert len(pages) <= stored + 1


async def test_no_cell_or_header_becomes_a_formula(local):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1", "-1-1", "+49 30 1234", "\uff1d1"]
    table = await write(local, [{"=header": text} for text in texts])
    assert table == [[f"'{text}"] for text in ["=header", *texts]]


async def test_without_the_guard_cells_are_written_as_they_are(local):
    texts = ["+49 30 5550100", "=1+1", "@ann", "\t-"]
    table = await write(local, [{"-a": text} for text in texts], guardFormulas=False)
    assert table == [[text] for text in ["-a", *texts]]


@pytest.mark.parametrize("guard", [True, False])
async def test_numbers_are_written_with_their_digits(local, guard):
    numbers = ["0.00000012", "-0.00000012", "12345678901234567.89", "19.90", "123456789012345678901234"]
    rows = Inline("[" + ",".join(f'{{"n":{number},"in":[{number}]}}' for number in numbers) + "]")
    config = {"path": f"{local.url}/a.csv", "rows": "${{ input }}"} | (
        {} if guard else {"guardFormulas": False}
    )
    await run_node("write-csv", config, rows)
    await run_node("write-file", {"path": f"{local.url}/a.json", "content": "${{ input }}"}, rows)
    assert local.files()["a.csv"].decode().split()[1:] == [f"{number},[{number}]" for number in numbers]
    assert local.files()["a.json"].decode() == rows.json


async def test_negative_numbers_stay_numbers(local):
    numbers = [-3, -1.5, "-12,50", "-1.234,56", "-1 234,56", "-1e-5", "-5%", "-12,50 €", "-.5"]
    assert await write(local, [{"n": number} for number in numbers]) == [["n"], *([str(n)] for n in numbers)]


async def test_rows_with_differing_keys_lose_nothing(local):
    table = await write(local, [{"a": 'say "hi",\n'}, {"b": True, "a": None}, {"c": {"d": [1]}}])
    assert table == [["a", "b", "c"], ['say "hi",\n', "", ""], ["", "true", ""], ["", "", '{"d":[1]}']]


async def test_columns_choose_and_order_the_keys(local):
    assert await write(local, [{"a": 1, "b": 2, "c": 3}], columns=["c", "a"]) == [["c", "a"], ["3", "1"]]


@pytest.mark.parametrize(
    ("config", "code"),
    [
        ({"rows": "text"}, "NOT_A_LIST"),
        ({"rows": [{"a": 1}, 2]}, "BAD_ROW"),
        ({"rows": [{"a": 1}], "columns": ["b"]}, "MISSING_FIELD"),
        ({"rows": [{"a": "日本"}], "encoding": "windows-1252"}, "BAD_ENCODING"),
    ],
)
async def test_rows_that_cannot_be_written_leave_no_file(local, config, code):
    result = await run_node("write-csv", {"path": f"{local.url}/out.csv", **config})
    assert (result.error.kind, result.error.code, result.error.effect) == ("data", code, "none")
    assert local.files() == {}
