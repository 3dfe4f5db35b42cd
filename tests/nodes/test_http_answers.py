"""What an answer may bring besides its body: cookies, a file's name, and a wrong charset."""

import httpx
import pytest

from mulligan.nodes.builtin.http.cookies import RedirectCookies
from tests.support.http_server import Reply
from tests.support.nodes import NodeBench, run_node


def redirect(to, cookie):
    return Reply(302, headers={"Location": to, "Set-Cookie": cookie})


async def test_a_cookie_holds_for_its_requests_redirects_and_no_longer(server, other):
    url = server.route("/a", redirect("/b", "session=s3ss10n; HttpOnly"), Reply())
    server.route("/b", redirect(other.route("/c", redirect(f"{server.url}/d", "theirs=1")), "step=2"))
    server.route("/d", redirect("/e", "step=; Max-Age=0"))
    server.route("/e")
    async with NodeBench() as bench:
        result = await bench.run("http-request", {"url": url, "headers": {"Cookie": "own=1; session=old"}})
        await bench.run("http-request", {"url": url})
    assert [request.headers["Cookie"] for request in server.requests()] == [
        "own=1; session=old",
        "own=1; session=s3ss10n",
        "own=1; session=s3ss10n; step=2",
        "own=1; session=s3ss10n",
        None,
    ]
    assert other.requests()[0].headers["Cookie"] is None
    assert "s3ss10n" not in repr(result.outcome)


@pytest.mark.parametrize("raw", ["name=Jörg".encode(), "name=Jörg".encode("latin-1"), "said=voilà".encode()])
async def test_a_cookie_beyond_ascii_is_sent_back_byte_for_byte(server, raw):
    cookie = raw.decode("latin-1")
    url = server.route("/a", redirect(server.route("/b"), cookie))
    assert (await run_node("http-request", {"url": url})).output["status"] == 200
    assert server.requests("/b")[0].headers["Cookie"] == cookie


@pytest.mark.parametrize(
    ("cookie", "url", "sent"),
    [
        ("a=1", "http://shop.example/x", True),
        ("a=1", "https://files.shop.example/", False),
        ("a=1; Domain=shop.example", "https://files.shop.example/", True),
        ("a=1; Domain=other.example", "https://other.example/", False),
        ("a=1; Secure", "http://shop.example/", False),
        ("a=1; Path=/in", "https://shop.example/out", False),
    ],
)
def test_a_cookie_goes_only_where_it_says(cookie, url, sent):
    cookies, headers, request = RedirectCookies(), {}, httpx.Request("GET", "https://shop.example/")
    cookies.keep(httpx.Response(302, headers={"Set-Cookie": cookie}, request=request))
    cookies.add(httpx.URL(url), headers)
    assert headers == ({"cookie": b"a=1"} if sent else {})


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ('filename="a; b.csv"', "a; b.csv"),
        ("FILENAME=my report.csv", "my report.csv"),
        ("filename=\"Marz.csv\"; filename*=UTF-8''M%C3%A4rz.csv", "März.csv"),
        ('filename="März.csv"'.encode().decode("latin-1"), "März.csv"),
        ('filename="März.csv"', "März.csv"),
        ('filename="../../.bashrc"', "bashrc"),
        (r'filename="C:\out\a.csv"', "a.csv"),
        ("filename*=UTF-8''%2Fetc%2Fa%00%0A%E2%80%AEb", "ab"),
        (f'filename="{"ä" * 300}.csv"', "ä" * 88 + ".csv"),
        ('filename=".."', "export"),
        ("filename*=a; filename*0=b", "export"),
        ("", "export"),
    ],
)
async def test_a_download_into_a_folder_takes_its_stated_name_made_safe(server, tmp_path, options, name):
    url = server.route("/export", Reply(body=b"1", headers={"Content-Disposition": f"attachment; {options}"}))
    result = await run_node("http-request", {"url": url, "saveTo": f"{tmp_path}/in/"})
    assert result.output["body"]["path"] == f"{tmp_path}/in/{name}"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "in" / name]


@pytest.mark.parametrize(
    ("kind", "body"),
    [("text/csv", '"5 €"'), ("text/csv; charset=utf-8", '"5 €"'), ("application/json", "5 €")],
)
async def test_encoding_says_how_a_response_is_read(server, kind, body):
    url = server.route("/a", Reply(body='"5 €"'.encode("cp1252"), headers={"Content-Type": kind}))
    assert "set `encoding`" in (await run_node("http-request", {"url": url})).error.message
    assert (await run_node("http-request", {"url": url, "encoding": "windows-1252"})).output["body"] == body


async def test_encoding_applies_to_a_failures_body_too(server):
    url = server.route("/a", Reply(400, "ungültig".encode("cp1252")))
    assert (await run_node("http-request", {"url": url, "encoding": "cp1252"})).details["body"] == "ungültig"


async def test_an_encoding_that_is_unknown_or_contradicted_is_named(server):
    url = server.route("/a", Reply(body="ü".encode("utf-8-sig")))
    for encoding, said in (("klingon", "not an encoding"), ("cp1252", "marked as UTF-8")):
        assert said in (await run_node("http-request", {"url": url, "encoding": encoding})).error.message
