import asyncio
import errno
import gzip
import io
import tempfile
import threading

import pytest

from mulligan.nodes.builtin import xml
from mulligan.nodes.builtin.tables import markup
from mulligan.nodes.builtin.xml.shapes import survey
from tests.support.nodes import run_node

ITEMS = '<item id="007"><name>Käse €</name></item>\n<item id="010"><name>A &amp; B</name></item>'
CLEAN = f"<items>\n{ITEMS}\n</items>"
ROWS = [{"@id": "007", "name": "Käse €"}, {"@id": "010", "name": "A & B"}]


def declaring(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\n{CLEAN}'


async def read(local, content, **config):
    path = local.put("a.xml", content.encode() if isinstance(content, str) else content)
    return await run_node("read-xml", {"path": path, **config})


async def rows_of(local, content, **config):
    return list((await read(local, content, **config)).output["rows"])


async def test_a_long_file_is_read_from_any_place(place):
    content = b"<a>" + b"".join(b"<b><n>%06d</n><t>some text</t></b>" % n for n in range(60_000)) + b"</a>"
    output = (await run_node("read-xml", {**place.access, "path": place.put("a.xml", content)})).output
    assert (output["count"], output["size"]) == (60_000, len(content))
    assert [row["n"] for row in output["rows"]] == [f"{n:06}" for n in range(60_000)]


async def test_long_reads_keep_no_csv_file_waiting(local, monkeypatch):
    begun, may_end = threading.Semaphore(0), threading.Event()

    def slow_survey(*arguments):
        begun.release()
        may_end.wait()
        return survey(*arguments)

    monkeypatch.setattr(xml, "survey", slow_survey)
    config = {"path": local.put("a.xml", CLEAN.encode())}
    reads = asyncio.gather(*(run_node("read-xml", config) for _ in range(4)))
    try:
        for _ in range(4):
            assert await asyncio.to_thread(begun.acquire, timeout=60)
        assert (await run_node("read-csv", {"path": local.put("a.csv", b"a,b\n1,2\n")})).output["count"] == 1
    finally:
        may_end.set()
        await reads


XSI = 'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"'
SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + declaring("UTF-8"),
    "blank lines first": "\n\n " + declaring("UTF-8"),
    "windows-1252": declaring("windows-1252").encode("cp1252"),
    "windows-1252 called latin-1": declaring("ISO-8859-1").encode("cp1252"),
    "latin-9": declaring("ISO-8859-15").encode("iso8859-15"),
    "gb18030": declaring("GB18030").encode("gb18030"),
    "utf-16": declaring("UTF-16").encode("utf-16"),
    "utf-8 called utf-16": declaring("utf-16"),
    "gzip": gzip.compress(declaring("windows-1252").encode("cp1252")),
    "indented": CLEAN.replace("<name>", "\r\n  <name>\r\n    ").replace("</name>", "\r\n  </name>\r\n"),
    "cdata": CLEAN.replace("A &amp; B", "<![CDATA[A & B]]>"),
    "character references": CLEAN.replace("ä", "&#228;"),
    "comments": "<!-- a --><?pi b?>" + CLEAN.replace("Kä", "K<!-- c -->ä"),
    "default namespace": CLEAN.replace("<items>", '<items xmlns="urn:a">'),
    "prefixes that vary": (
        '<items><p:item xmlns:p="urn:a" id="007"><p:name>Käse €</p:name></p:item>'
        '<q:item xmlns:q="urn:a" id="010"><q:name>A &amp; B</q:name></q:item></items>'
    ),
    "schema hints": CLEAN.replace("<name>", f'<name {XSI} xsi:nil="false">'),
    "doctype": '<!DOCTYPE items SYSTEM "items.dtd">' + CLEAN,
    "a plain entity": '<!DOCTYPE items [<!ENTITY euro "&#8364;">]>' + CLEAN.replace("€", "&euro;"),
    "wrapped": f"<feed><body>{CLEAN}</body></feed>",
}


@pytest.mark.parametrize("config", [{}, {"record": "item"}], ids=["found", "stated"])
@pytest.mark.parametrize("form", SAVED)
async def test_a_file_as_programs_save_it_reads_as_the_clean_one(local, form, config):
    assert await rows_of(local, SAVED[form], **config) == ROWS


async def test_a_stated_encoding_overrules_the_declaration(local):
    assert await rows_of(local, declaring("UTF-8").encode("cp1252"), encoding="windows-1252") == ROWS


@pytest.mark.parametrize(
    ("records", "rows"),
    [
        (
            ["<i>a</i>", "", "<i>b</i><n/><i>c</i>", "<n>x</n>"],
            [{"i": ["a"]}, {"i": ["b", "c"], "n": ""}, {"n": "x", "i": []}],
        ),
        (
            ["<p>1</p>", '<p in="EUR">2</p>'],
            [{"p": {"#text": "1"}}, {"p": {"@in": "EUR", "#text": "2"}}],
        ),
        (["<l/>", "<l><i>a</i><i>b</i></l>"], [{"l": {"i": []}}, {"l": {"i": ["a", "b"]}}]),
        (
            ["<d>plain</d>", '<d>Very <b class="x">good</b><br/>tea</d>'],
            [{"d": "plain"}, {"d": 'Very <b class="x">good</b><br />tea'}],
        ),
        (
            ['<link>a</link><g:link xmlns:g="urn:g">b</g:link><g:id xmlns:g="urn:g">c</g:id>'],
            [{"link": "a", "g:link": "b", "id": "c"}],
        ),
        (['<n xmlns="urn:a">a</n><n xmlns="urn:b">b</n>'], [{"{urn:a}n": "a", "{urn:b}n": "b"}]),
        (['<n xml:lang="de">Tee</n>'], [{"n": {"@lang": "de", "#text": "Tee"}}]),
        (["<r><n>inner</n></r>"], [{"r": {"n": "inner"}}]),
        (["007", "010"], [{"#text": "007"}, {"#text": "010"}]),
        (["stray<n>a</n>"], [{"n": "a", "#text": "stray"}]),
    ],
    ids=range(10),
)
async def test_an_element_has_the_same_form_in_every_row(local, records, rows):
    content = "<all>" + "".join(f"<r>{each}</r>" for each in records) + "</all>"
    assert await rows_of(local, content, record="r") == rows


async def test_stated_lists_are_lists_on_a_day_when_nothing_repeats(local):
    content = "<all><r><lines><line>a</line></lines></r></all>"
    rows = await rows_of(local, content, record="r", lists=["line", "image", "lines/note"])
    assert rows == [{"lines": {"line": ["a"], "note": []}, "image": []}]


CATALOG = f"<shop><head><by>ACME</by></head>{CLEAN}<gone><item id='1'/></gone></shop>"


@pytest.mark.parametrize(
    ("record", "rows"),
    [
        ("items/item", ROWS),
        ("/shop/items/item", ROWS),
        ("//item", [*ROWS, {"@id": "1"}]),
        ("head", [{"by": "ACME"}]),
    ],
)
async def test_a_record_is_named_by_the_end_of_its_path(local, record, rows):
    assert await rows_of(local, CATALOG, record=record) == rows


async def test_a_lone_record_is_one_row(local):
    assert await rows_of(local, '<items><item id="007"><name>Käse €</name></item></items>') == ROWS[:1]


@pytest.mark.parametrize(
    ("content", "config"),
    [
        ("<items/>", {}),
        ('<shop at="2026"><items>\n</items></shop>', {"record": "item"}),
        ("<shop><head><by>ACME</by></head><items/></shop>", {"record": "items/item"}),
        ("<rss><channel><title>News</title></channel></rss>", {"record": "channel/item"}),
    ],
)
async def test_a_feed_with_nothing_in_it_has_no_rows(local, content, config):
    assert await rows_of(local, content, **config) == []


@pytest.mark.parametrize(
    ("content", "config", "code", "words"),
    [
        (CATALOG, {}, "AMBIGUOUS_RECORD", "shop/items/item (2)"),
        ("<all><order><id>1</id><line/><line/></order></all>", {}, "AMBIGUOUS_RECORD", "all/order (1)"),
        ('<all><order id="1"><line n="1"/><line n="2"/></order></all>', {}, "AMBIGUOUS_RECORD", "order (1)"),
        (CATALOG, {"record": "Item"}, "NO_RECORDS", "shop/items/item (2)"),
        (CATALOG, {"record": "items/product"}, "NO_RECORDS", "shop/items/item (2)"),
        ("<error><text>Denied</text></error>", {"record": "item"}, "NO_RECORDS", "error/text"),
    ],
)
async def test_a_record_in_doubt_is_refused_with_what_the_file_has(local, content, config, code, words):
    error = (await read(local, content, **config)).error
    assert (error.kind, error.code) == ("data", code)
    assert words in error.message


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
BROKEN = {
    "empty": (" \n", "EMPTY_FILE", None),
    "csv": ("a,b\n1,2\n", "NOT_XML", None),
    "web page": ("<!DOCTYPE html><html><p>Log in</p></html>", "NOT_XML", None),
    "workbook": (b"PK\x03\x04\x14\x00", "NOT_XML", None),
    "cut short": (declaring("UTF-8").removesuffix("</items>"), "BAD_XML", 5),
    "bare ampersand": ("\n" + declaring("UTF-8").replace("&amp;", "&"), "BAD_XML", 5),
    "two documents": (f"{CLEAN}\n{CLEAN}", "BAD_XML", 5),
    "entity of a DTD": ('<!DOCTYPE a SYSTEM "a.dtd">\n<a><b>&nbsp;</b></a>', "BAD_XML", 2),
    "entity of a DTD in an attribute": (
        '<!DOCTYPE a SYSTEM "a.dtd">\n<a><b n="K&auml;se"/></a>',
        "BAD_XML",
        2,
    ),
    "unstated encoding": (
        ("<a>\n" + "<b>1</b>\n" * 90_000 + "ä</a>").encode("cp1252"),
        "BAD_ENCODING",
        90_002,
    ),
    "unknown encoding": (declaring("runes"), "BAD_ENCODING", 1),
    "cut archive": (gzip.compress(CLEAN.encode())[:-9], "BAD_ARCHIVE", None),
    "nested entities": (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', "UNSAFE_XML", 1),
    "a long entity": (f'<!DOCTYPE a [<!ENTITY e "{"x" * 50_000}">]><a>{"&e;" * 50_000}</a>', "UNSAFE_XML", 1),
    "a long default": (f'<!DOCTYPE a [<!ATTLIST b c CDATA "{"x" * 50_000}">]><a><b/></a>', "UNSAFE_XML", 1),
    "deep": ("<a>" * 100_000, "XML_TOO_COMPLEX", 1),
    "ever new names": ("<a>" + "".join(f"<b{n}/>" for n in range(30_000)) + "</a>", "XML_TOO_COMPLEX", 1),
    "an endless tag": ('<a b="' + "x" * 5_000_000, "XML_TOO_COMPLEX", 1),
    "a vast record": ("<a><b>x</b>\n<b>" + "<c/>" * 300_000 + "</b></a>", "ROW_TOO_LARGE", 2),
    "a vast text": ("<a><b/>\n<b>" + "x" * 17_000_000 + "</b></a>", "ROW_TOO_LARGE", 2),
    "small gzip bomb": (gzip.compress(b"<a>" + b" " * 20_000_000 + b"</a>"), "ARCHIVE_TOO_LARGE", None),
    "gzip bomb": (gzip.compress(b"<a>") + gzip.compress(b" " * 8_000_000) * 1000, "ARCHIVE_TOO_LARGE", None),
}


@pytest.mark.parametrize("fault", BROKEN)
async def test_a_broken_file_names_the_cause_and_line(local, fault):
    content, code, line = BROKEN[fault]
    result = await read(local, content)
    assert (result.error.kind, result.error.code, result.details["line"]) == ("data", code, line)
    assert f"a.xml, line {line}: " in result.error.message if line else "a.xml: " in result.error.message


async def test_nothing_that_a_file_points_to_is_opened(local, shop):
    private = local.put("private.txt", b"hunter2")
    for target in (f"file://{private}", f"{shop.url}/entity"):
        for declaration in (f'<!ENTITY e SYSTEM "{target}">', f'<!ENTITY % e SYSTEM "{target}">%e;'):
            error = (await read(local, f"<!DOCTYPE a [{declaration}]><a><b>&e;</b></a>")).error
            assert (error.code, "hunter2" in error.message) == ("UNSAFE_XML", False)
    assert await rows_of(local, f'<!DOCTYPE items SYSTEM "{shop.url}/a.dtd">{CLEAN}') == ROWS
    assert shop.requests() == []


async def test_a_cancel_stops_the_pass_that_stores_nothing(local, monkeypatch):
    begun, cancelled, ended, blocks = threading.Event(), threading.Event(), threading.Event(), []
    feed = markup.Markup.feed

    def watched(self, source):
        try:
            for block in feed(self, source):
                blocks.append(block)
                begun.set()
                cancelled.wait()
                yield
        finally:
            ended.set()

    monkeypatch.setattr(markup.Markup, "feed", watched)
    step = asyncio.create_task(read(local, "<a>" + "<b>text</b>" * 1_000_000 + "</a>"))
    await asyncio.to_thread(begun.wait)
    step.cancel()
    await asyncio.wait([step])
    cancelled.set()
    await asyncio.to_thread(ended.wait)
    assert len(blocks) == 1


async def test_a_full_disk_is_not_blamed_on_the_file(local, monkeypatch):
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", Full)
    error = (await read(local, CLEAN)).error
    assert (error.kind, error.code, error.effect) == ("server", "NO_SPACE", "none")
