import asyncio
import base64
import gzip
import json
import socket
import ssl
import threading
import tracemalloc
import zlib

import pytest

from mulligan.core.values import VALUE_LIMIT_BYTES
from mulligan.nodes.builtin.http import connections
from mulligan.nodes.builtin.http.single import http_request
from tests.support.far_sides import cancel, happens, verdict
from tests.support.http_server import HttpServer, Reply, closed_port
from tests.support.nodes import NodeBench, run_node

JSON = {"Content-Type": "application/json"}
GZIP = {"Content-Encoding": "gzip"}


async def request(url, key=None, **config):
    return await run_node("http-request", {"url": url, **config}, key=key)


async def test_json_goes_both_ways_with_every_digit(server):
    url = server.route("/a", lambda received: Reply(201, received.json(), {"X-Trace": "7"}))
    body = {"id": 2**80 + 1, "name": "Grüße"}
    output = (await request(url, method="post", body=body)).output
    assert (output["status"], output["headers"]["x-trace"], output["body"]) == (201, "7", body)
    assert server.requests()[0].headers["Content-Type"] == "application/json"


async def test_a_large_list_is_sent_whole(server):
    rows = [{"sku": f"{number:030}"} for number in range(5000)]
    config = {"method": "POST", "url": server.route("/a"), "body": {"rows": "${{ input }}"}}
    assert (await run_node("http-request", config, rows)).output["status"] == 200
    assert server.requests()[0].json() == {"rows": rows}


async def test_text_is_sent_as_it_is_under_the_stated_type(server):
    await request(server.route("/a"), method="PUT", body="<a>ü</a>", headers={"content-TYPE": "text/xml"})
    [received] = server.requests()
    assert (received.body.decode(), received.headers.get_all("Content-Type")) == ("<a>ü</a>", ["text/xml"])


async def test_the_query_joins_the_urls_own_which_stays_as_written(server):
    query = {"page": 2, "tag": ["a b", "c&d"], "all": True, "since": None}
    await request(server.route("/a") + "?sig=a%2fb+c&flag&page=1#top", query=query)
    assert server.requests()[0].target == "/a?sig=a%2fb+c&flag&page=2&tag=a%20b&tag=c%26d&all=true"


@pytest.mark.parametrize(
    "config",
    [
        {"headers": {"X-Name": "${{ input }}"}},
        {"headers": {"X\r\nY": "1"}},
        {"auth": {"bearer": "${{ input }}"}},
    ],
)
async def test_a_line_break_in_a_header_is_refused_before_sending(server, config):
    result = await run_node("http-request", {"url": server.route("/a"), **config}, "a\r\nX-Admin: 1")
    assert result.error.effect == "none"
    assert "header" in result.error.message
    assert not server.requests()


async def test_headers_may_be_numbers_non_ascii_or_null(server):
    await request(server.route("/a"), headers={"X-Count": 3, "X-Name": "Łódź", "X-None": None})
    headers = server.requests()[0].headers
    assert (headers["X-Count"], headers["X-None"]) == ("3", None)
    assert headers["X-Name"].encode("latin-1").decode() == "Łódź"


async def test_the_idempotency_key_is_sent_verbatim_or_not_at_all(server):
    await request(server.route("/a"), key='A-1/"x" 2', method="POST")
    refused = await request(server.url + "/a", key="A\nB", method="POST")
    assert [each.headers["Idempotency-Key"] for each in server.requests()] == ['A-1/"x" 2']
    assert verdict(refused) == ("data", "BAD_IDEMPOTENCY_KEY", "none")


@pytest.mark.parametrize(
    ("config", "repeats"),
    [
        ({}, True),
        ({"method": "put"}, True),
        ({"method": "DELETE"}, True),
        ({"saveTo": "a"}, True),
        ({"method": "post"}, False),
        ({"method": "PATCH"}, False),
        ({"method": "${{ input }}"}, False),
        ({"method": "PUT", "file": "a"}, False),
        ({"method": "PUT", "files": {"a": "a"}}, False),
    ],
)
def test_writes_and_uploads_run_once(config, repeats):
    assert http_request.repeats(config) is repeats


@pytest.mark.parametrize(
    ("status", "kind", "effect"),
    [
        (400, "data", "none"),
        (401, "auth", "none"),
        (403, "auth", "none"),
        (404, "data", "none"),
        (408, "timeout", "unknown"),
        (409, "data", "none"),
        (425, "server", "none"),
        (429, "rate-limit", "none"),
        (499, "timeout", "unknown"),
        (500, "server", "unknown"),
        (503, "server", "unknown"),
    ],
)
async def test_a_status_decides_kind_and_effect(server, status, kind, effect):
    result = await request(server.route("/a", Reply(status, {"why": "no"})) + "?key=hidden", method="POST")
    assert verdict(result) == (kind, f"HTTP_{status}", effect)
    assert (result.error.status, result.details["body"]) == (status, {"why": "no"})
    assert "hidden" not in result.error.message
    assert not result.outcome.expected
    assert len(server.requests()) == 1


async def test_a_refusal_stands_although_its_body_never_ends(server):
    def trickle():
        while not threading.Event().wait(0.05):
            yield b"."

    assert verdict(await request(server.route("/a", Reply(422, trickle())))) == ("data", "HTTP_422", "none")


async def test_accepted_statuses_add_to_the_successful_ones(server):
    url = server.route("/a", Reply(404, {"error": "gone"}), Reply(200), Reply(410))
    assert (await request(url, acceptStatus=[404])).output["body"] == {"error": "gone"}
    assert (await request(url, acceptStatus=404)).output["status"] == 200
    assert (await request(url, acceptStatus=[404])).error.status == 410


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("soon", None), ("-1", None), ("nan", None)])
async def test_retry_after_is_read_in_seconds(server, header, seconds):
    result = await request(server.route("/a", Reply(429, headers={"Retry-After": header})))
    assert result.outcome.retry_after_seconds == seconds


async def test_retry_after_as_a_date_counts_from_the_servers_clock(server):
    headers = {"Date": "Mon, 01 Jan 2001 00:00:00 GMT", "Retry-After": "Mon, 01 Jan 2001 00:02:00 GMT"}
    result = await request(server.route("/a", Reply(503, headers=headers)))
    assert result.outcome.retry_after_seconds == 120


async def test_a_refused_connection_has_no_effect():
    result = await request(f"http://127.0.0.1:{closed_port()}/", method="POST")
    assert verdict(result) == ("connection", "CONNECTION_REFUSED", "none")


async def test_a_handshake_that_hangs_ends_before_the_timeout_with_no_effect(monkeypatch):
    monkeypatch.setattr("mulligan.nodes.builtin.network._CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        result = await request(f"https://127.0.0.1:{silent.getsockname()[1]}/", method="POST")
    assert verdict(result) == ("timeout", "CONNECT_TIMEOUT", "none")


@pytest.mark.parametrize(
    "reply",
    [
        Reply(drop=True),
        Reply(body=b"half", headers={"Content-Length": "100"}, close=True),
        Reply(body=gzip.compress(b"whole", mtime=0)[:-6], headers=GZIP),
    ],
)
async def test_an_answer_that_breaks_off_has_an_unknown_effect_and_is_not_asked_again(server, reply):
    result = await request(server.route("/a", reply), method="POST")
    assert verdict(result) == ("connection", "CONNECTION_LOST", "unknown")
    assert len(server.requests()) == 1


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/a", "127.0.0.1/a", "http://", "http://127.0.0.1:99999/"])
async def test_an_unusable_url_is_a_config_failure(url):
    assert verdict(await request(url)) == ("config", "BAD_URL", "none")


async def test_a_certificate_must_be_trusted(tls, monkeypatch):
    with HttpServer(tls=tls) as secure:
        assert (await request(secure.route("/a"))).output["status"] == 200
        monkeypatch.delenv("SSL_CERT_FILE")
        assert verdict(await request(secure.url + "/a")) == ("config", "BAD_CERTIFICATE", "none")
        assert len(secure.requests()) == 1


async def test_a_tls_error_after_the_handshake_is_a_lost_connection(tls):
    tls.verify_mode = ssl.CERT_REQUIRED  # under TLS 1.3, the client hears of this only when it reads
    with HttpServer(tls=tls) as secure:
        assert verdict(await request(secure.route("/a"))) == ("connection", "CONNECTION_LOST", "unknown")


async def test_a_proxy_is_used_except_for_loopback(server, other, monkeypatch):
    monkeypatch.setenv("http_proxy", other.url)
    monkeypatch.setenv("no_proxy", "")
    other.route("/a", Reply(body="proxy"))
    url = server.route("/a", Reply(body="direct"))
    assert (await request(url)).output["body"] == "direct"
    monkeypatch.setattr(connections, "is_loopback", lambda host: False)
    assert (await request(url)).output["body"] == "proxy"


@pytest.mark.parametrize(
    ("content", "headers", "body"),
    [
        ("Grüße".encode("latin-1"), {"Content-Type": "text/csv; charset=ISO-8859-1"}, "Grüße"),
        ("Grüße".encode(), {}, "Grüße"),
        (b'\xef\xbb\xbf{"a": 1}', {"Content-Type": "application/problem+json"}, {"a": 1}),
        (b'{"a": 1}', {"Content-Type": "text/plain"}, '{"a": 1}'),
        (b"", JSON, None),
        (gzip.compress(b"[1,", mtime=0) + gzip.compress(b"2]", mtime=0), JSON | GZIP, [1, 2]),
        (zlib.compress(b"abc"), {"Content-Encoding": "deflate"}, "abc"),
    ],
)
async def test_a_body_is_read_as_its_headers_say(server, content, headers, body):
    assert (await request(server.route("/a", Reply(body=content, headers=headers)))).output["body"] == body


@pytest.mark.parametrize(
    ("content", "headers", "code"),
    [
        (b"\x89PNG\r\n", {"Content-Type": "image/png"}, "NOT_TEXT"),
        (b'{"a": ', JSON, "BAD_JSON"),
        (b"[NaN]", JSON, "BAD_JSON"),
        (b"[1e999]", JSON, "NOT_JSON"),
        (b"plain", GZIP, "BAD_ENCODING"),
        (b"plain", {"Content-Encoding": "br"}, "BAD_ENCODING"),
    ],
)
async def test_an_unreadable_body_is_a_data_failure(server, content, headers, code):
    result = await request(server.route("/a", Reply(body=content, headers=headers)))
    assert verdict(result) == ("data", code, "unknown")


async def test_a_write_that_succeeded_does_not_fail_over_malformed_json(server):
    url = server.route("/a", Reply(201, b"OK", JSON))
    assert (await request(url, method="POST")).output["body"] == "OK"


async def test_a_body_past_the_limit_is_refused_whether_announced_or_endless(server):
    announced = Reply(body=iter(()), headers={"Content-Length": str(VALUE_LIMIT_BYTES + 1)})
    url = server.route("/a", announced, Reply(body=iter(lambda: bytes(2**20), None)), announced)
    assert verdict(await request(url)) == ("data", "VALUE_TOO_LARGE", "unknown")
    assert verdict(await request(url)) == ("data", "VALUE_TOO_LARGE", "unknown")
    assert (await request(url, method="HEAD")).output["body"] is None


async def test_a_compressed_body_is_not_expanded_past_the_limit(server):
    url = server.route("/a", Reply(body=gzip.compress(bytes(2**24)) * 64, headers=GZIP))
    tracemalloc.start()
    result = await request(url)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert verdict(result) == ("data", "VALUE_TOO_LARGE", "unknown")
    assert peak_bytes < 1.4 * VALUE_LIMIT_BYTES


async def test_cookies_are_neither_kept_nor_recorded(server):
    cookie = {"Set-Cookie": "session=s3ss10n"}
    config = {"url": server.route("/a", Reply(headers=cookie), Reply(500, headers=cookie))}
    async with NodeBench() as bench:
        results = [await bench.run("http-request", config) for _ in range(2)]
    assert server.requests()[1].headers["Cookie"] is None
    assert "s3ss10n" not in json.dumps(results[0].output) + results[1].error.details


@pytest.mark.parametrize("basic", [{"username": "ann", "password": "p:ä ss"}, "ann:p:ä ss", None])
async def test_basic_credentials_are_sent_and_their_echo_is_masked(server, basic):
    url = server.route("/a", lambda received: Reply(body=received.headers["Authorization"]))
    config = {"auth": {"basic": basic}} if basic else {}
    result = await request(url if basic else url.replace("//", "//ann:p%3A%C3%A4%20ss@"), **config)
    encoded = base64.b64encode("ann:p:ä ss".encode()).decode()
    assert server.requests()[0].headers["Authorization"] == f"Basic {encoded}"
    assert encoded not in result.output["body"]


async def test_a_redirect_takes_credentials_only_to_the_same_origin(server, other):
    server.route("/b", Reply(307, headers={"Location": other.route("/c", Reply(body="here"))}))
    url = server.route("/a", Reply(302, headers={"Location": "b"}))
    result = await request(url, key="k", auth={"bearer": "t0ken"}, headers={"X-Key": "1"}, query={"q": 1})
    assert result.output["body"] == "here"
    names = ("Authorization", "X-Key", "Idempotency-Key")
    assert [server.requests("/b")[0].headers[name] for name in names] == ["Bearer t0ken", "1", "k"]
    [foreign] = other.requests()
    assert [foreign.target, *(foreign.headers[name] for name in names)] == ["/c", None, None, None]


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
async def test_a_redirected_post_is_neither_repeated_nor_a_success(server, status):
    url = server.route("/a", Reply(status, headers={"Location": server.route("/login")}))
    assert verdict(await request(url, method="POST")) == ("config", f"HTTP_{status}", "unknown")
    assert (await request(url, method="POST", acceptStatus=[status])).output["status"] == status
    assert not server.requests("/login")


@pytest.mark.parametrize("status", [429, 404])
async def test_a_refusal_after_a_redirect_does_not_show_that_nothing_happened(server, status):
    url = server.route("/charge", Reply(303, headers={"Location": server.route("/receipt", Reply(status))}))
    assert verdict(await request(url))[1:] == (f"HTTP_{status}", "unknown")


async def test_a_circle_of_redirects_ends(server):
    result = await request(server.route("/a", Reply(302, headers={"Location": "/a"})))
    assert result.error.code == "TOO_MANY_REDIRECTS"


async def test_cancelling_closes_the_connection_and_frees_its_turn(server, monkeypatch):
    monkeypatch.setattr(connections, "CONNECTIONS_PER_ORIGIN", 1)
    config = {"url": server.route("/a", Reply(delay_seconds=600), Reply())}
    async with NodeBench() as bench:
        attempt = asyncio.create_task(bench.run("http-request", config))
        [received] = await asyncio.to_thread(server.wait_for, "/a")
        await cancel(attempt)
        assert await happens(received.abandoned)
        assert (await bench.run("http-request", config)).output["status"] == 200


async def test_requests_past_the_limit_queue_and_hold_up_no_other_origin(server, other, monkeypatch):
    monkeypatch.setattr(connections, "CONNECTIONS_PER_ORIGIN", 20)
    monkeypatch.setattr(connections, "IDLE_SECONDS", 600)
    gate = threading.Event()
    config = {"url": server.route("/a", Reply(gate=gate))}
    async with NodeBench() as bench:
        attempts = asyncio.gather(*(bench.run("http-request", config) for _ in range(100)))
        await asyncio.to_thread(server.wait_for, "/a", 20)
        assert (await bench.run("http-request", {"url": other.route("/b")})).output["status"] == 200
        assert len(server.requests()) == 20
        gate.set()
        assert {result.output["status"] for result in await attempts} == {200}
    assert len({received.connection for received in server.requests()}) == 20


async def test_a_post_avoids_a_connection_that_is_closed_or_long_idle(server, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.6)
    config = {"method": "POST", "url": server.route("/a", Reply(close=True), Reply())}
    async with NodeBench() as bench:
        for pause_seconds in (0.3, 0.7, 0):
            assert (await bench.run("http-request", config)).output["status"] == 200
            await asyncio.sleep(pause_seconds)
    assert len({received.connection for received in server.requests()}) == 3
